"""The run keys of a rescorer."""

from collections.abc import Collection, Iterable

from pydantic import Field

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.settings import ImageSize, Named
from pairsight.tasks.reid.losses import ON_EMBEDDINGS
from pairsight.tasks.reid.settings import AugmentSettings, ReidRun

TAKEN_FROM_BASE = (
    *("backbone", "endpoint", "weights", "image_size", "last_stride"),
    *("grow", "lookalikes", "hard_negatives", "freeze", "freeze_batch_norm", "sampler"),
)
"""Run keys that would have no effect."""


class BaseSettings(Named):
    """A plain string stands for `run`."""

    name_key = "run"

    run: str
    """The finished run whose frozen features the matcher learns from, and whose score it joins."""
    stages: list[str] | None = Field(None, min_length=1)
    """The endpoints of its backbone that the matcher reads. By default the two stages below the
    top of a trained one, and otherwise the last two."""
    grid: ImageSize | None = None
    """Rows and columns that they are averaged to. By default the coarsest stage's, halved until
    there are at most 64 cells."""


class RescorerRun(ReidRun):
    marked_by = "base"
    mining_sections = ("base",)

    base: BaseSettings
    """For `model: rescorer`: the run that it builds on."""

    def builds_on_miner(self) -> bool:
        return True

    def subtracts(self) -> bool:
        return self.matcher.subtracts is not False

    def loss_weights(self, usual: Iterable[str]) -> dict[str, float]:
        return super().loss_weights(["match"])

    def check_given(self, keys: Collection[str]) -> None:
        if self.model != "rescorer":
            raise UserError("`base` is for `model: rescorer`. Remove it, or change the model.")
        if idle := [f"`{key}`" for key in TAKEN_FROM_BASE if key in keys]:
            raise UserError(
                f"A rescorer reads the frozen features of {self.base.run}. "
                f"Remove {', '.join(idle)}."
            )

    def check(self) -> None:
        self._check_drawn_negatives("base")
        if self.matcher.name in ("metric", "embedding", "hybrid"):
            raise UserError(
                f"The {self.matcher.name} matcher learns an embedding, which {self.base.run} has "
                "already. Choose one that compares maps, such as `cells`."
            )
        if unfit := sorted(ON_EMBEDDINGS & {*(self.losses or ())}):
            raise UserError(
                f"A rescorer's embedding is frozen, so `{unfit[0]}` trains nothing. Use the losses "
                "`match` and `pair`."
            )
        if self.augment != AugmentSettings(flip=self.augment.flip):
            raise UserError("A rescorer's features are cached, so of `augment` it has only `flip`.")
        self._check_losses()

    def check_miner(self, miner: ReidRun) -> None:
        if isinstance(miner, RescorerRun):
            raise UserError(
                f"{self.base.run} is a rescorer itself. Set `base: {miner.base.run}` instead."
            )
        if self.base.stages and getattr(miner, "effort", None):
            raise UserError(
                f"`base.stages` cannot be known before {self.base.run} has chosen its backbone. "
                "Remove them, or build on the run that its report prints."
            )
        backbone = get_backbone(miner.backbone)
        for stage in self.base.stages or ():
            backbone.check(stage, miner.image_size)
            names = list(backbone.endpoints)
            if names.index(stage) > names.index(miner.top_endpoint()):
                raise UserError(
                    f"{self.base.run} ends at {miner.top_endpoint()}, so it has no {stage}. "
                    "Remove that from `base.stages`."
                )
