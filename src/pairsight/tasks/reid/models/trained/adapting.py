"""Suiting an original preset, written for batches of 200 on four GPUs, to what the user has."""

import math
from contextlib import suppress

from pairsight.backbones.catalog import get_backbone
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.files import Json
from pairsight.tasks.reid.losses import ON_EMBEDDINGS
from pairsight.tasks.reid.matchers import design_of
from pairsight.tasks.reid.models.trained.samplers import Identities, make_sampler
from pairsight.tasks.reid.models.trained.settings import TrainedRun
from pairsight.tasks.reid.presets import ORIGINAL_BATCH, ORIGINAL_RATE

LARGE_SET = 10_000
"""Training images. The original presets were written for CUHK03's 12,000."""
WARMUP = 0.1
ADAM_RATE, ADAM_BATCH, ADAM_WIDTH = 0.002, 32, 64
"""Adam moves every weight alike, so a wider layer needs a lower rate."""
BACKBONE_RATE = 0.0002
FROZEN_STRIDE = 16


def _lower_scopes(run: TrainedRun) -> list[str]:
    """The backbone up to stride 16; or its first two thirds, if an embedding is to learn."""
    from pairsight.backbones.build import scopes_through

    backbone, top = get_backbone(run.backbone), run.top_endpoint()
    names = list(backbone.endpoints)
    names = names[: names.index(top) + 1]
    lower = [name for name in names if backbone.stride(name) <= FROZEN_STRIDE]
    if lower == names and (
        run.matcher.name == "embedding"
        or ON_EMBEDDINGS & {*run.loss_weights(design_of(run.matcher.name).losses)}
    ):
        lower = names[: 2 * len(names) // 3]
    if lower == names:
        return ["backbone"]
    scopes = scopes_through(run.backbone, lower[-1], run.image_size) if lower else []
    return [f"backbone/{scope}" for scope in scopes]


def _takes_identities(run: TrainedRun, data: Dataset) -> bool:
    with suppress(UserError):
        return not run.hard_negatives and bool(Identities(run, data))
    return False


def _light(run: TrainedRun, data: Dataset, batch: int) -> Json:
    adapts, chosen = run.adapts or [], Json()
    if "freeze" in adapts and run.starting_weights():
        chosen["freeze"] = _lower_scopes(run)
    same_size = run.model_copy(update={"batch_size": batch})
    listed = not isinstance(make_sampler(run, data), Identities)
    if "sampler" in adapts and listed and _takes_identities(same_size, data):
        chosen |= {"sampler": "identities", "batch_size": batch}
    if "subtracts" in adapts and run.matcher.name in ("concat", "align", "gated"):
        chosen["matcher"] = {"subtracts": True}
    if "dropout" in adapts and run.matcher.name != "embedding":
        chosen["dropout"] = 0
    if "optimizer" in adapts and "learning_rate" in adapts:
        scale = math.sqrt(min(1, batch * run.accumulate / ADAM_BATCH))
        rate = ADAM_RATE * scale * min(1, ADAM_WIDTH / run.width) ** 0.75
        chosen |= {"optimizer": {"name": "adam"}, "learning_rate": float(f"{rate:.2g}")}
        if chosen.get("freeze", ["backbone"]) != ["backbone"] and not run.learning_rate_multipliers:
            factor = float(f"{BACKBONE_RATE * scale / rate:.2g}")
            chosen["learning_rate_multipliers"] = {"backbone": factor}
    return chosen


def adapt(run: TrainedRun, data: Dataset, on_cpu: bool) -> tuple[Json, str]:
    if not run.adapts:
        return {}, ""
    batch, images = make_sampler(run, data).batch_size, len(data.arrays["train_images"])
    step, small, chosen = batch * run.accumulate, images < LARGE_SET, Json()
    if step != ORIGINAL_BATCH and "learning_rate" in run.adapts and run.learning_rate:
        chosen["learning_rate"] = float(f"{ORIGINAL_RATE * step / ORIGINAL_BATCH:.3g}")
    light = small or (on_cpu and step < ORIGINAL_BATCH)
    if light:
        chosen |= _light(run, data, batch)
    if "schedule" in run.adapts and "learning_rate" in chosen:
        chosen["schedule"] = {"warmup": WARMUP}
    machine = "a CPU" if on_cpu else "GPUs"
    return chosen, f"which suit {images:,} images in batches of {step} on {machine}"
