"""Classification as a task of the engine. Heavy modules are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.tasks.classify.settings import PRESETS, ClassifyDataset, ClassifyRun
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


class Classify(Task):
    name = "classify"
    dataset_type = ClassifyDataset
    run_type = ClassifyRun
    presets = PRESETS
    generators = {"shapes": "pairsight.tasks.classify.synthetic:draw_shapes"}

    def read(self, dataset: ClassifyDataset) -> Lists:
        from pairsight.tasks.classify.lists import read_lists

        return read_lists(dataset)

    def describe(self, scanned: Lists) -> dict[str, Any]:
        from pairsight.data.labelled.arrange import describe_classes

        return describe_classes(scanned)

    def arrange(self, scanned: Lists, dataset: ClassifyDataset) -> Arranged:
        from pairsight.data.labelled.arrange import arrange_classes, split_frames

        frames, notes = split_frames(scanned, dataset)
        return arrange_classes(frames, scanned, notes)

    def check_settings(self, settings: ClassifyRun) -> None:
        super().check_settings(settings)
        if side := settings.auxiliary():
            backbone, top = get_backbone(settings.backbone), settings.top_endpoint()
            backbone.check(side, settings.image_size)
            order = list(backbone.endpoints)
            if order.index(side) >= order.index(top):
                raise UserError(
                    f"`auxiliary_endpoint` {side} does not come before `endpoint` {top}. "
                    "Choose an earlier layer, or set `auxiliary_weight: 0`."
                )

    def sampler(self, settings: ClassifyRun, data: Dataset) -> Sampler:
        from pairsight.training.labelled.batches import LabelledSampler

        # Halving the original's 100 for a small dataset would not split over four GPUs.
        usual = 100 if len(data.arrays["train_images"]) >= 400 else 64
        return LabelledSampler(settings, data, usual)

    def network(
        self, settings: ClassifyRun, meta: Mapping[str, Any], norm: NormSettings
    ) -> Network:
        from pairsight.tasks.classify.network import Classifier

        return Classifier(settings, len(meta["classes"]), norm)

    def central_fraction(self, settings: ClassifyRun) -> float:
        return settings.central_fraction

    def prepare(self, settings: ClassifyRun, image: np.ndarray) -> np.ndarray:
        from pairsight.training.labelled.batches import framed_image

        return framed_image(image, settings)

    def validate(self, model: Model, data: Dataset) -> dict[str, float]:
        from pairsight.training.labelled.answers import validation_metrics

        outputs = model.collect("predict", data.images.load, data.arrays["val_images"])
        return validation_metrics(outputs["probabilities"], data.arrays["val_labels"])

    def evaluate(
        self, model: Model, data: Dataset, options: Any, others: Callable[[str], Model]
    ) -> Evaluation:
        from pairsight.tasks.classify.evaluation.evaluate import evaluate

        return evaluate(model, data, options)

    def predict(self, model: Model, references: list[str]) -> list[dict[str, Any]]:
        from pairsight.data.images import load
        from pairsight.training.labelled.answers import class_record

        return [
            class_record(row, model.meta["classes"])
            for batch in model.stream("predict", load, references)
            for row in batch["probabilities"]
        ]
