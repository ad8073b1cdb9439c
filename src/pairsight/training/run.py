"""One training, from a dataset to a model folder and its history."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.core.budget import Budget
from pairsight.core.sampling import Sampler
from pairsight.core.settings import RunSettings
from pairsight.core.task import AnyTask
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json, write_csv
from pairsight.training.devices import Devices
from pairsight.training.loop import Trainer
from pairsight.training.provenance import provenance
from pairsight.training.setup import initial_model

log = logging.getLogger(__name__)


def run(
    task: AnyTask,
    settings: RunSettings,
    data: Dataset,
    sampler: Sampler,
    plan: Budget,
    devices: Devices,
    *,
    weights: Path | None,
    checkpoints: Path,
    summaries: Path,
    folder: Path,
    record: Json,
) -> None:
    """The chief writes `model/` and `history.csv` into `folder`. `record` joins the provenance."""
    if not devices.chief:
        logging.getLogger("pairsight").setLevel(logging.ERROR)
    log.info(
        "%s: %s, %d steps of %d (%.1f epochs) on %s.",
        *(folder.name, settings.model, plan.steps, plan.batch_size),
        *(plan.steps / plan.steps_per_epoch, devices.describe()),
    )
    model, loaded = initial_model(task, settings, data, plan, devices, weights)
    progress = Trainer(model, data, sampler, plan, checkpoints, summaries).train()
    model.calibrate(data)
    if devices.chief:
        facts = {
            "data_digest": data.manifest["digest"],
            "devices": devices.describe(),
            "budget": asdict(plan),
            "warm_start": loaded,
            "steps": progress.step,
            "best_step": progress.best_step,
            "seconds": round(progress.seconds, 1),
            "parameters": sum(int(np.prod(v.shape)) for v in model.runner.variables.values()),
        }
        # A model is kept as soon as it is there, and should have its history with it.
        write_csv(folder / "history.csv", pd.DataFrame(progress.history))
        model.save(folder / "model", provenance() | record | facts)
