"""Whether the project, the cache and the temporary folder can take what a run writes."""

import os
import shutil
import tempfile
from pathlib import Path

from pairsight.config.loading import Config
from pairsight.data.references import source_file
from pairsight.data.settings import DatasetSettings
from pairsight.doctor.check import Check
from pairsight.errors import UserError
from pairsight.files import cache_folder
from pairsight.tasks import get_task
from pairsight.workflow.paths import Paths

RESERVE = 10**9
"""For checkpoints, models and downloads: about what one run of ResNet-50 leaves."""
SAMPLE = 200
BYTES_PER_PIXEL = 0.3
"""Of a detailed photo that `max_side` has shrunk."""


def _shard_bytes(dataset: DatasetSettings) -> float:
    """From a sample of the files. Raises UserError if the lists cannot be read."""
    references = get_task(dataset.task).read(dataset).references()
    files = list(dict.fromkeys(map(source_file, references)))
    sample = [file for file in files[:: len(files) // SAMPLE + 1] if os.path.isfile(file)]
    if not sample:
        raise UserError(f"The images of {dataset.train} are absent. Check `root`, or `dvc pull`.")
    size = sum(map(os.path.getsize, sample)) / len(sample) * len(files)
    side = dataset.max_side
    return min(size, len(references) * side**2 * BYTES_PER_PIXEL) if side else size


def _check_folder(name: str, folder: Path, needed: float, remedy: str) -> Check:
    there = next(path for path in (folder, *folder.absolute().parents) if path.exists()).absolute()
    try:
        # A quota does not show in the free space.
        with tempfile.TemporaryFile(dir=there, buffering=0) as file:
            file.write(bytes(1 << 20))
            os.fsync(file.fileno())
    except OSError as error:
        return Check(name, False, f"Cannot write in {there}: {error.strerror}. {remedy}")
    free = shutil.disk_usage(there).free
    detail = f"{there} has {free / 1e9:,.1f} GB free, and needs about {needed / 1e9:,.1f}."
    return Check(name, free >= needed, detail + f" {remedy}" * (free < needed))


def check_disk(config: Config | None) -> list[Check]:
    checks, shards, pending = [], {}, 0.0
    runs = [run.settings for run in config.runs.values()] if config else []
    paths = Paths(config.results_dir if config else Path("results"))
    used = {name for run in runs for name in (run.dataset, *run.evaluation.datasets)}
    for name, dataset in config.datasets.items() if config else ():
        undrawn = dataset.synthetic and not Path(dataset.train).parent.exists()
        if name in used and not undrawn:
            try:
                shards[name] = _shard_bytes(dataset)
            except UserError as error:
                checks.append(Check(f"dataset {name}", False, str(error)))
                continue
            pending += 0 if (paths.dataset(name) / "shards").exists() else shards[name]
    copied = max((shards.get(run.dataset, 0) for run in runs if run.local_copy), default=0)
    folders = (
        ("project", paths.results, pending + RESERVE, "Free some space, or move the project."),
        ("cache", cache_folder(""), RESERVE, "Set PAIRSIGHT_CACHE to another folder."),
        ("temporary", Path(tempfile.gettempdir()), copied + RESERVE / 10, "Set TMPDIR to another."),
    )
    return checks + [_check_folder(f"disk: {folder[0]}", *folder[1:]) for folder in folders]
