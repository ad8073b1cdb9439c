"""The keys and the preset of classification."""

from typing import Any

from pairsight.backbones.catalog import get_backbone
from pairsight.core.settings import RunSettings, TaskSpec
from pairsight.errors import UserError
from pairsight.settings import Rate
from pairsight.tasks.labelled.settings import LabelledDataset, LabelledRun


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

    def check(self) -> None:
        super().check()
        if side := self.auxiliary():
            backbone, top = get_backbone(self.backbone), self.top_endpoint()
            backbone.check(side, self.image_size)
            order = list(backbone.endpoints)
            if order.index(side) >= order.index(top):
                raise UserError(
                    f"`auxiliary_endpoint` {side} does not come before `endpoint` {top}. "
                    "Choose an earlier layer, or set `auxiliary_weight: 0`."
                )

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


SPEC = TaskSpec(
    *("classify", "pairsight.tasks.classify.task:Classify", ClassifyDataset, ClassifyRun, PRESETS),
    generators={"shapes": "pairsight.tasks.classify.synthetic:draw_shapes"},
)
