"""The run keys of a model that matches patterns."""

import numpy as np
from pydantic import PositiveInt

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.sizes import Size, fitting_size
from pairsight.errors import UserError
from pairsight.settings import ImageSize, Settings, Share
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.settings import ReidRun

FINE, COARSE = 8, 16
"""The strides of the cells, and of the maps that find the foreground."""
LEAST_SIDE, MOST_SIDE = 64, 2000
WIDTH = 48
"""Of a stored cell."""


class LocalSettings(Settings):
    backbone: str | None = None
    """A convolutional one. By default the run's first such, or else `resnet18`."""
    weights: WeightSettings | None = None
    """By default those of that backbone in the run."""
    image_size: ImageSize | None = None
    """By default about 220,000 pixels at the photos' usual shape, or fewer for small photos."""
    steps: PositiveInt | None = None
    """Of learning the cells from warped copies. By default 300, or more at a higher `effort`."""
    share: Share | None = None
    """Of the score that goes to the fitted embedding. With 0, no label has a part in a ranking. By
    default it is chosen on held-out individuals."""
    upright: bool | None = None
    """False for subjects that lie at any angle. By default the training photos decide."""


def endpoint_at(backbone: str, stride: int) -> str | None:
    known = get_backbone(backbone)
    return next((name for name in known.pyramid if known.stride(name) == stride), None)


def size_for_cells(sizes: np.ndarray, pixels: float) -> Size:
    height, width = (max(side, LEAST_SIDE) for side in fitting_size(sizes, pixels))
    return height, width


def has_cells(backbone: str) -> bool:
    return get_backbone(backbone).any_size and all(endpoint_at(backbone, s) for s in (FINE, COARSE))


class CorrespondenceRun(FittedRun):
    marked_by = "local"

    local: LocalSettings
    """For `model: correspondence`: the local features that are matched."""

    def local_backbone(self) -> tuple[str, WeightSettings]:
        views = {view.name: view.weights for view in self.views()}
        name = self.local.backbone or next(filter(has_cells, views), "resnet18")
        usual = WeightSettings(source="none" if self.weights.source == "none" else "imagenet")
        return name, self.local.weights or views.get(name) or usual

    def starting_weights(self) -> dict[str, WeightSettings]:
        name, weights = self.local_backbone()
        own = {} if weights.source == "none" else {name: weights}
        return super().starting_weights() | own

    def direct_runner(self) -> None:
        return None

    def check(self) -> None:
        super().check()
        name, weights = self.local_backbone()
        if not has_cells(name):
            raise UserError(f"{name} has no cells to match. Set `local.backbone: resnet18`.")
        if any(view.name == name and view.weights != weights for view in self.views()):
            raise UserError(f"{name} can start from one file only. Remove `local.weights`.")
        if not all(LEAST_SIDE <= side <= MOST_SIDE for side in self.local.image_size or ()):
            raise UserError(f"The sides of `local.image_size` go from {LEAST_SIDE} to {MOST_SIDE}.")
        if self.evaluation.rerank:
            raise UserError("Cells make their own shortlist, so remove `evaluation.rerank`.")


class DescriptorRun(ReidRun):
    """The training of the cells, which a user's run leads to. No config has one."""

    upright: bool = True

    def direct_runner(self) -> str | None:
        written = get_backbone(self.backbone).graph
        return written and "pairsight.tasks.reid.models.correspondence.runner:UntrainedCells"

    def direct_scopes(self) -> list[tuple[str, str]]:
        return [(self.backbone, "local/backbone/")]
