"""The keys and the preset of classification."""

from typing import Any

from pairsight.data.labelled.settings import LabelledDataset
from pairsight.training.labelled.settings import LabelledRun
from pairsight.training.settings import Rate, RunSettings


class ClassifyDataset(LabelledDataset):
    """`train`, `val` and `test` are `path,label` lists, or hold a folder for each class."""


class ClassifyRun(LabelledRun):
    preset_dependents = RunSettings.preset_dependents | {
        "backbone": ("endpoint", "auxiliary_endpoint"),
        "endpoint": ("auxiliary_endpoint",),
    }

    auxiliary_endpoint: str | None = None
    """The layer of the backbone that feeds a second head, in training only."""
    auxiliary_weight: Rate = 0.4
    """Of that head's loss; 0 leaves the head out."""

    def auxiliary(self) -> str | None:
        return self.auxiliary_endpoint if self.auxiliary_weight else None


PRESETS: dict[str, dict[str, Any]] = {
    "inception_v3_classifier": {
        "backbone": "inception_v3",
        "endpoint": "Mixed_7c",
        "auxiliary_endpoint": "Mixed_6e",
        "image_size": [299, 299],
        "augment": {"crop": True},
        "dropout": 0.2,
        "label_smoothing": 0.1,
        "optimizer": {"name": "adam"},
        "learning_rate": 0.001,
        "schedule": {"name": "exponential", "factor": 0.16, "epochs": 30},
        "average_decay": 0.9999,
        "epochs": 90,
        "min_steps": 200,
    }
}
