"""A config's input files: drawing the synthetic ones, and digesting them all."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import yaml
from filelock import FileLock

from pairsight.data.digest import content_digest
from pairsight.data.references import source_file
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.files import atomic_folder, value_digest
from pairsight.tasks import get_spec, get_task
from pairsight.workflow.paths import STATE
from pairsight.workflow.revisions import revision

# The shipped data.dvc. Another platform's JPEG encoder may draw the demo with other bytes.
DEMO_MD5 = "c3c1dec3f15094ad496b33f8832cf4fe.dir"

log = logging.getLogger(__name__)


def tracking_file(path: Path) -> Path | None:
    """The .dvc file that describes `path` or a folder above it."""
    candidates = (p.with_name(f"{p.name}.dvc") for p in (path, *path.parents) if p.name)
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def dvc_folder_md5(folder: Path, prefix: str = "") -> str:
    """DVC's hash of a folder that holds just these files, under `prefix`."""
    files = {prefix + p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}
    listing = [
        {
            "md5": hashlib.md5(files[name].read_bytes(), usedforsecurity=False).hexdigest(),
            "relpath": name,
        }
        for name in sorted(files)
    ]
    return hashlib.md5(json.dumps(listing).encode(), usedforsecurity=False).hexdigest() + ".dir"


def _described(tracker: Path) -> str:
    try:
        return str(yaml.safe_load(tracker.read_bytes())["outs"][0]["md5"])
    except (yaml.YAMLError, LookupError, TypeError):
        raise UserError(f"{tracker} is damaged. Restore it with git.") from None


def _absent(path: Path, tracker: Path) -> UserError:
    return UserError(
        f"{path} is absent, and {tracker} describes data that is not in this copy. "
        f"Run `dvc pull {tracker}` to fetch it. Nothing was changed."
    )


def _draw(dataset: DatasetSettings, folder: Path) -> None:
    tracker = tracking_file(folder)
    tracked = tracker.with_suffix("") if tracker and not tracker.with_suffix("").exists() else None
    inside = folder.relative_to(tracked) if tracked else Path()
    generator = get_spec(dataset.task).generators[str(dataset.synthetic)]
    with atomic_folder(tracked or folder) as partial:
        (partial / inside).mkdir(parents=True, exist_ok=True)
        resolve_name(generator)(partial / inside)
        if tracker and tracked and _described(tracker) not in (DEMO_MD5, dvc_folder_md5(partial)):
            raise _absent(Path(dataset.train), tracker)
    log.info("Drew the synthetic dataset '%s' into %s.", dataset.synthetic, folder)


def ensure_present(dataset: DatasetSettings) -> None:
    """Draw a synthetic dataset whose folder is absent. Existing files are never touched."""
    folder = Path(dataset.train).parent
    if dataset.synthetic and not folder.exists():
        STATE.mkdir(exist_ok=True)
        with FileLock(STATE / "drawing.lock"):
            if not folder.exists():
                _draw(dataset, folder)
    for path in map(Path, [*dataset.sources().values(), *dataset.roots()]):
        tracker = tracking_file(path)
        if tracker and not tracker.with_suffix("").exists() and _described(tracker) != DEMO_MD5:
            raise _absent(path, tracker)


def dataset_digest(dataset: DatasetSettings) -> str:
    """Of the dataset's settings, lists and images, wherever the files live."""

    def files() -> Iterator[str]:
        lists = get_task(dataset.task).read(dataset)
        yield from map(str, [*lists.watched, *filter(None, [dataset.detector])])
        yield from map(source_file, lists.references())

    ensure_present(dataset)
    return value_digest([dataset.keyed(), content_digest(files, _digests(dataset))])


def _digests(dataset: DatasetSettings) -> Path:
    key = value_digest([dataset.keyed(), revision("ingest", dataset.task)])
    return STATE / "digests" / f"{key}.json"


def file_count(dataset: DatasetSettings) -> int:
    """Of a dataset whose digest has been taken."""
    return str(json.loads(_digests(dataset).read_bytes())["paths"]).count("\0")


def files_digest(files: list[Path]) -> str:
    names = [os.fspath(path) for path in files]
    return (
        content_digest(lambda: names, STATE / "digests" / f"{value_digest(names)}.json")
        if names
        else ""
    )
