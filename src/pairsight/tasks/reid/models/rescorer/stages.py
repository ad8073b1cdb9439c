"""Which of its base's maps a rescorer reads."""

from pairsight.backbones.catalog import get_backbone
from pairsight.tasks.reid.models.fitted.settings import usual_stages
from pairsight.tasks.reid.models.rescorer.settings import BaseSettings
from pairsight.tasks.reid.settings import ReidRun

MOST_CELLS = 64


def below_the_top(asked: BaseSettings, base: ReidRun) -> BaseSettings:
    """`asked`, with the two stages below a trained base's top unless it names others.

    The top has learnt the training images by heart, and leaves a matcher nothing to learn.
    """
    backbone = get_backbone(base.backbone)
    finer = usual_stages(base.backbone, base.top_endpoint())[:-1] if backbone.pyramid else []
    if asked.stages or len(finer) < 2 or not base.gradient_run():
        return asked
    rows, columns = (-(-side // backbone.stride(finer[-1])) for side in base.image_size)
    while rows * columns > MOST_CELLS:
        if rows > 2 * columns:
            rows = -(-rows // 2)
        else:
            columns = -(-columns // 2)
    return asked.model_copy(update={"stages": finer[-2:], "grid": asked.grid or (rows, columns)})
