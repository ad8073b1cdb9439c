"""The run keys of a model that learns by gradient steps."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pairsight.core.settings import OptimizerSettings, ScheduleSettings
from pairsight.errors import UserError
from pairsight.settings import Added
from pairsight.tasks.reid.matchers import design_of
from pairsight.tasks.reid.presets import ORIGINAL_RATE, PRESETS
from pairsight.tasks.reid.settings import AugmentSettings, ReidRun

Adaptable = Literal[
    "freeze", "sampler", "subtracts", "dropout", "optimizer", "learning_rate", "schedule"
]


class TrainedRun(ReidRun):
    outside_training_key = ReidRun.outside_training_key | {"adapts"}

    adapts: Annotated[list[Adaptable] | None, Added(None)] = None
    """What an original preset may suit to the data and the machine: by default each of `freeze`,
    `sampler`, `subtracts`, `dropout`, `optimizer`, `learning_rate` and `schedule` left out."""

    def may_keep_maps(self) -> bool:
        """Whether frozen layers would see each image, or its mirror image, always the same."""
        steady = self.augment == AugmentSettings(flip=self.augment.flip) and not self.grows()
        return steady and bool(self.freeze)

    def leaving_open(self, given: Mapping[str, Any]) -> Self:
        if self.adapts is None:
            return self
        taken = {*given} | {"subtracts"} if self.matcher.subtracts is not None else {*given}
        if "learning_rate_multipliers" in given:
            taken.add("freeze")
        return self.model_copy(update={"adapts": [key for key in self.adapts if key not in taken]})

    def held(self) -> list[str]:
        if self.adapts is None:
            return super().held()
        as_preset = {
            "freeze": not (self.freeze or self.learning_rate_multipliers),
            "sampler": self.sampler is None,
            "subtracts": self.matcher.subtracts is None,
            "dropout": self.dropout is None,
            "optimizer": self.optimizer == OptimizerSettings(),
            "learning_rate": self.learning_rate == ORIGINAL_RATE,
            "schedule": self.schedule == ScheduleSettings(),
        }
        held = [key for key, usual in as_preset.items() if usual and key not in self.adapts]
        return held + super().held()

    def check_given(self, keys: Collection[str]) -> None:
        if self.model == "rescorer":
            raise UserError(
                "`model: rescorer` needs `base`, as in `{model: rescorer, base: first}`, where "
                "`first` is another run."
            )
        if "adapts" in keys and "adapts" not in PRESETS[self.model]:
            raise UserError(f"`adapts` is for the original presets, and not for `{self.model}`.")
        weights = self.loss_weights(design_of(self.matcher.name).losses)
        if {name for name in weights if weights[name]} == {"match"} and not self.weights.path:
            raise UserError(
                "The loss `match` alone ranks no better than chance here: it trains on the pairs "
                "that the embedding finds hardest, and nothing trains the embedding. Give `losses: "
                "{pair: 1}`, or build on a finished run with `{model: rescorer, base: RUN}`."
            )
