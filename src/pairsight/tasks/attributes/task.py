"""Attributes as a task of the engine. Heavy modules are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.tasks.attributes.settings import PRESETS, AttributesDataset, AttributesRun
from pairsight.training.task import Task

if TYPE_CHECKING:
    import numpy as np

    from pairsight.backbones.normalization import NormSettings
    from pairsight.data.dataset import Arranged, Dataset
    from pairsight.data.lists import Lists
    from pairsight.training.model import Model
    from pairsight.training.network import Network
    from pairsight.training.results import Evaluation
    from pairsight.training.sampling import Sampler


class Attributes(Task):
    name = "attributes"
    dataset_type = AttributesDataset
    run_type = AttributesRun
    presets = PRESETS
    generators = {"badges": "pairsight.tasks.attributes.synthetic:draw_badges"}

    def read(self, dataset: AttributesDataset) -> Lists:
        from pairsight.tasks.attributes.lists import read_lists

        return read_lists(dataset)

    def describe(self, scanned: Lists) -> dict[str, Any]:
        from pairsight.tasks.attributes.arrange import describe

        return describe(scanned)

    def arrange(self, scanned: Lists, dataset: AttributesDataset) -> Arranged:
        from pairsight.tasks.attributes.arrange import arrange

        return arrange(scanned, dataset)

    def check_settings(self, settings: AttributesRun) -> None:
        super().check_settings(settings)
        try:
            get_backbone(settings.backbone).check(settings.top_endpoint(), settings.branch_size())
        except UserError as error:
            raise UserError(str(error).replace("image_size", "crop_size")) from None

    def sampler(self, settings: AttributesRun, data: Dataset) -> Sampler:
        from pairsight.tasks.attributes.targets import AttributeSampler

        return AttributeSampler(settings, data)

    def network(
        self, settings: AttributesRun, meta: Mapping[str, Any], norm: NormSettings
    ) -> Network:
        from pairsight.tasks.attributes.network import WindowNetwork

        return WindowNetwork(settings, len(meta["classes"]), len(meta["attributes"]), norm)

    def central_fraction(self, settings: AttributesRun) -> float:
        return settings.central_fraction

    def prepare(self, settings: AttributesRun, image: np.ndarray) -> np.ndarray:
        from pairsight.training.labelled.batches import framed_image

        return framed_image(image, settings)

    def validate(self, model: Model, data: Dataset) -> dict[str, float]:
        from pairsight.tasks.attributes.answers import validate

        return validate(model, data)

    def pictures(self, model: Model, data: Dataset) -> dict[str, list[np.ndarray]]:
        from pairsight.tasks.attributes.evaluation.figures import window_pictures

        return {"windows": window_pictures(model, data, data.arrays["val_images"][:4])}

    def evaluate(
        self, model: Model, data: Dataset, options: Any, others: Callable[[str], Model]
    ) -> Evaluation:
        from pairsight.tasks.attributes.evaluation.evaluate import evaluate

        return evaluate(model, data, options)

    def predict(self, model: Model, references: list[str]) -> list[dict[str, Any]]:
        from pairsight.tasks.attributes.answers import records

        return records(model, references)
