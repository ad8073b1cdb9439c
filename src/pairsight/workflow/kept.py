"""Finished models, kept where Snakemake deletes nothing.

An entry is a folder `<run>/<key>-<digest>/` with `model/` and `history.csv`. It never changes, and
its time says when it was last among the results.
"""

import json
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pairsight.errors import UserError
from pairsight.files import atomic_file, atomic_folder, file_digest, write_json, write_text
from pairsight.workflow.paths import KEPT, Paths

log = logging.getLogger(__name__)


@dataclass
class Trained:
    """A kept entry, or a run's folder among the results."""

    folder: Path

    @cached_property
    def description(self) -> dict[str, Any]:
        """Empty unless this is a model that the workflow trained."""
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            found = json.loads((self.folder / "model" / "model.json").read_bytes())
            if found["provenance"]["training_key"].isalnum() and found["weights_sha256"]:
                return dict(found)
        return {}

    @property
    def provenance(self) -> dict[str, Any]:
        return dict(self.description.get("provenance", {}))

    @property
    def key(self) -> str:
        return str(self.provenance["training_key"])

    @property
    def entry_name(self) -> str:
        """Two trainings under one key may differ, and both are kept."""
        digest = file_digest(self.folder / "model" / "model.json")
        return f"{self.key}-{digest[:8]}"

    def matches(self, stand_in: dict[str, Any]) -> bool:
        present = (self.folder / "model" / "weights.safetensors").is_file()
        return present and stand_in["weights_sha256"] == self.description.get("weights_sha256")

    def intact(self) -> bool:
        weights = self.folder / "model" / "weights.safetensors"
        return weights.is_file() and file_digest(weights) == self.description["weights_sha256"]

    def copy_to(self, folder: Path) -> None:
        """Copies and not links, so that damage to one leaves the other."""
        with atomic_folder(folder / "model") as partial:
            for file in _files(self.folder):
                with atomic_file(partial / file.name) as copy:
                    shutil.copyfile(file, copy)
        history = self.folder / "history.csv"
        text = history.read_text(encoding="utf-8") if history.exists() else "step,loss\n"
        if not history.exists():
            log.warning("%s is missing, so the report will have no curve of that run.", history)
        write_text(folder / "history.csv", text)

    def restore(self, folder: Path) -> None:
        """Write the outputs of the `train` rule."""
        self.copy_to(folder)
        write_stand_in(folder, self.description)
        os.utime(self.folder)


def write_stand_in(folder: Path, description: dict[str, Any]) -> None:
    """The small file by which Snakemake tells whether a run's model has changed."""
    stand_in = {key: description[key] for key in ("format_version", "weights_sha256")}
    write_json(folder / "trained.json", stand_in)


def hide_from_git() -> None:
    """The folder ignores itself, whatever the project's own .gitignore says."""
    if not (KEPT / ".gitignore").exists():
        write_text(KEPT / ".gitignore", "*\n")


def entries(paths: Paths, run: str) -> list[Trained]:
    """The most recently used first."""
    folders = sorted((paths.kept / run).glob("[!.]*"), key=lambda folder: -folder.stat().st_mtime)
    return [entry for entry in map(Trained, folders) if entry.description]


def is_kept(paths: Paths, run: str, key: str) -> bool:
    return any(entry.key == key for entry in entries(paths, run))


def keep(paths: Paths, folder: Path) -> None:
    """Keep the model in a run's `folder`, be it from another Pairsight or another machine."""
    model = Trained(folder)
    if not model.description:
        return
    entry = paths.kept / folder.name / model.entry_name
    try:
        if _untouched(entry) and _sizes(entry) == _sizes(folder):
            os.utime(entry)
        elif model.intact():
            hide_from_git()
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
    return [file for file in folder.glob("model/[!.]*") if file.is_file()]


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in _files(folder)}
