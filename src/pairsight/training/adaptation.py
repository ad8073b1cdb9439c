"""A recipe is suited to the data and the machine once, and a resumed run keeps to it."""

import json
import logging
from pathlib import Path

from pairsight import formats
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json, write_json
from pairsight.training.checkpoints import RECIPE, has_checkpoint
from pairsight.training.machine import Machine

log = logging.getLogger(__name__)


def adapted(
    task: AnyTask, settings: RunSettings, data: Dataset, machine: Machine, checkpoints: Path
) -> tuple[RunSettings, Json]:
    """The settings to train with, and the keys that were chosen for them."""
    file = checkpoints / RECIPE
    if has_checkpoint(checkpoints):
        chosen = formats.read("recipe", file)["keys"] if file.exists() else {}
        reason = "as when it began"
    else:
        chosen, reason = task.adapt(settings, data, on_cpu=machine.kind == "CPU")
        if machine.chief and (chosen or file.exists()):
            write_json(file, formats.stamp("recipe") | {"keys": chosen})
    if not chosen:
        return settings, {}
    keys = "".join(f"\n  {key}: {json.dumps(value)}" for key, value in chosen.items())
    log.info(
        "%s trains with these keys, %s. Give a key to override it.%s",
        *(settings.model, reason, keys),
    )
    values = settings.model_dump(mode="json")
    for key, value in chosen.items():
        values[key] = values[key] | value if isinstance(value, dict) else value
    return settings.model_validate(values), chosen
