"""Classification as a task of the engine."""

from typing import TYPE_CHECKING

from pairsight.core.model import Model, Others
from pairsight.core.task import Task
from pairsight.data.lists import Lists
from pairsight.data.store.dataset import Arranged, Dataset
from pairsight.evaluation.results import Evaluation
from pairsight.files import Json
from pairsight.tasks.classify.lists import read_lists
from pairsight.tasks.classify.settings import ClassifyDataset, ClassifyRun
from pairsight.tasks.labelled.answers import (
    class_record,
    no_better_than_majority,
    validation_metrics,
)
from pairsight.tasks.labelled.arrange import arrange_classes, describe_classes, split_frames
from pairsight.tasks.labelled.batches import LabelledSampler
from pairsight.tasks.labelled.scores import score_classes

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network


class Classify(Task[ClassifyDataset, ClassifyRun]):
    read = staticmethod(read_lists)
    describe = staticmethod(describe_classes)

    def arrange(self, scanned: Lists, dataset: ClassifyDataset) -> Arranged:
        frames, notes = split_frames(scanned, dataset)
        return arrange_classes(frames, scanned, notes)

    def sampler(self, settings: ClassifyRun, data: Dataset) -> LabelledSampler:
        # Halving the original's 100 for a small dataset would not split over four GPUs.
        usual = 100 if len(data.arrays["train_images"]) >= 400 else 64
        return LabelledSampler(settings, data, usual)

    def network(self, settings: ClassifyRun, meta: Json, norm: "NormSettings") -> "Network":
        from pairsight.tasks.classify.network import Classifier

        return Classifier(settings, len(meta["classes"]), norm)

    def validate(self, model: Model[ClassifyRun], data: Dataset) -> dict[str, float]:
        outputs = model.collect("predict", data.images.load, data.arrays["val_images"])
        return validation_metrics(outputs["probabilities"], data.arrays["val_labels"])

    def at_chance(self, metrics: dict[str, float], data: Dataset) -> bool:
        return no_better_than_majority(metrics["top1"], data.arrays["val_labels"])

    def evaluate(self, model: Model[ClassifyRun], data: Dataset, others: Others) -> Evaluation:
        outputs = model.collect("predict", data.images.load, data.arrays["test_images"])
        examples = model.settings.evaluation.examples
        return score_classes(outputs["probabilities"], model.meta["classes"], data, examples)

    def predict(self, model: Model[ClassifyRun], references: list[str]) -> list[Json]:
        return [
            class_record(row, model.meta["classes"])
            for batch in model.stream("predict", model.load, references)
            for row in batch["probabilities"]
        ]
