"""Attribute targets, which are dense only within one batch."""

import numpy as np
from scipy import sparse

from pairsight.core.sampling import Batch
from pairsight.data.store.dataset import Dataset
from pairsight.tasks.attributes.settings import AttributesRun
from pairsight.tasks.labelled.batches import LabelledSampler

USUAL_BATCH = 64  # The original's 16 on each of four GPUs.


def attribute_matrix(data: Dataset, split: str) -> sparse.csr_array:
    """Boolean, with a row for each of the split's rows and a column for each attribute."""
    attributes, starts = data.arrays[f"{split}_attributes"], data.arrays[f"{split}_starts"]
    shape = (len(starts) - 1, len(data.meta["attributes"]))
    return sparse.csr_array((np.ones(len(attributes), bool), attributes, starts), shape, copy=True)


class AttributeSampler(LabelledSampler):
    def __init__(self, settings: AttributesRun, data: Dataset) -> None:
        super().__init__(settings, data, USUAL_BATCH)
        self.attributes = attribute_matrix(data, "train")

    def targets(self, rows: np.ndarray) -> Batch:
        dense = self.attributes[rows].toarray().astype(np.uint8)
        return super().targets(rows) | {"attributes": dense}
