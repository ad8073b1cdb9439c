"""Finished models, kept under what they were made from, where Snakemake deletes nothing.

An entry is a folder `<run>/<key>-<digest>/` with `model/`, `history.csv` and `trained.json`, which
holds its origin. It never changes, and its time says when it was last among the results.
"""

import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pairsight import formats
from pairsight.core.model_folder import KEPT, TUNING
from pairsight.core.settings import RunSettings
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file, atomic_folder, file_digest, write_json, write_text
from pairsight.workflow.paths import Paths
from pairsight.workflow.revisions import revision

log = logging.getLogger(__name__)


@dataclass
class Trained:
    """A kept entry, or a run's folder among the results."""

    folder: Path

    @cached_property
    def description(self) -> Json:
        """As it is stored. Empty unless this is a model that the workflow trained."""
        with suppress(UserError, KeyError, TypeError):
            found = formats.read_as_stored(self.folder / "model" / "model.json")
            if found["provenance"]["training_key"].isalnum() and found["weights_sha256"]:
                return found
        return {}

    @property
    def origin(self) -> Json | None:
        """None unless `trained.json` has one, and stands for the very model beside it."""
        with suppress(UserError, KeyError):
            found = formats.read("origin", self.folder / "trained.json")
            if found["weights_sha256"] == self.description["weights_sha256"]:
                return found["origin"] if self._weights.is_file() else None
        return None

    @property
    def key(self) -> str:
        return str(self.description["provenance"]["training_key"])

    @property
    def _weights(self) -> Path:
        return self.folder / "model" / "weights.safetensors"

    def intact(self) -> bool:
        expected = self.description["weights_sha256"]
        return self._weights.is_file() and file_digest(self._weights) == expected

    def record(self, origin: Json | None, folder: Path | None = None) -> None:
        """Write the small file that stands for the model among a job's inputs."""
        content = {"weights_sha256": self.description["weights_sha256"], "origin": origin}
        write_json((folder or self.folder) / "trained.json", formats.stamp("origin") | content)

    def copy_to(self, folder: Path) -> None:
        """The outputs of `train`: copies and not links, so that damage to one leaves the other."""
        with atomic_folder(folder / "model") as partial:
            for file in _files(self.folder):
                with atomic_file(partial / file.name) as copy:
                    shutil.copyfile(file, copy)
        history = self.folder / "history.csv"
        text = history.read_text(encoding="utf-8") if history.exists() else "step,loss\n"
        if not history.exists():
            log.warning("%s is missing, so the report will have no curve of that run.", history)
        write_text(folder / "history.csv", text)
        self.record(self.origin, folder)

    def restore(self, folder: Path) -> None:
        self.copy_to(folder)
        os.utime(self.folder)


def origin_of(
    task: str,
    settings: RunSettings,
    data: str,
    weights: str | None,
    earlier: Mapping[str, Trained],
    plugins: Sequence[str],
) -> Json:
    """What a training starts from: the content of its `data`, and the key of its `weights`.

    The `earlier` runs that lend it `weights` or are its `miner` count by their own weights, so
    they may be renamed.
    """
    values = settings.training_key()
    digests = {role: run.description["weights_sha256"] for role, run in earlier.items()}
    if "weights" in earlier:
        values["weights"]["source"] = None
    for section in filter(values.get, settings.mining_sections):
        values[section]["run"] = None
    revisions = [revision("training", task, settings.corrected_as())]
    if settings.builds_on_miner():  # What was wrong with a model was wrong with this part of it.
        revisions.append((earlier["miner"].origin or {}).get("revision", 1))
    return {
        "task": task,
        "settings": values,
        "data": data,
        "weights": digests.get("weights", weights),
        "miner": digests.get("miner"),
        "revision": max(revisions),
        "plugins": list(plugins),
    }


def as_written(origin: Json) -> Json:
    """That of a training which took its preset as written, and so serves whatever a run holds."""
    return origin | {"settings": {k: v for k, v in origin["settings"].items() if k != "adapts"}}


def entries(paths: Paths, run: str) -> list[Trained]:
    """The most recently used first."""
    folders = sorted((paths.kept / run).glob("[!.]*"), key=lambda folder: -folder.stat().st_mtime)
    return [entry for entry in map(Trained, folders) if entry.description]


def is_kept(paths: Paths, run: str, key: str) -> bool:
    return any(entry.key == key for entry in entries(paths, run))


def shelter(paths: Paths) -> None:
    """Make git ignore the kept models, and `git clean` pass them by as another repository."""
    marks = {KEPT / ".gitignore": "*\n", paths.kept / ".git/HEAD": "ref: refs/heads/main\n"}
    marks |= {paths.kept / ".git" / name / ".keep": "" for name in ("objects", "refs")}
    for file in (file for file in marks if not file.exists()):
        write_text(file, marks[file])


def keep(paths: Paths, folder: Path) -> None:
    """Keep the model in a run's `folder`, be it from another Pairsight or another machine."""
    model = Trained(folder)
    if model.origin is None:
        return
    # Two trainings under one key may differ, and both are kept.
    entry = paths.kept / folder.name / f"{model.key}-{file_digest(folder / 'model/model.json')[:8]}"
    try:
        if _untouched(entry) and _sizes(entry) == _sizes(folder):
            os.utime(entry)
        elif model.intact():
            with atomic_folder(entry) as partial:
                model.copy_to(partial)
    except OSError as error:
        raise UserError(
            f"Cannot keep a copy of {folder / 'model'} in {KEPT}: {error.strerror}. Free some "
            "space or mend the permissions, and run again."
        ) from None


def _untouched(entry: Path) -> bool:
    """No file was written after its folder. Hashing every model on every call would be slow."""
    return all(f.stat().st_mtime <= f.parent.stat().st_mtime for f in _files(entry))


def _files(folder: Path) -> list[Path]:
    """Those that training wrote."""
    return [f for f in folder.glob("model/[!.]*") if f.is_file() and f.name != TUNING]


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in _files(folder)}
