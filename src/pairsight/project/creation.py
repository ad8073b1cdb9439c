"""Filling a project folder, and setting up git and DVC in it. No existing file is changed."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from pairsight.errors import UserError
from pairsight.files import atomic_file
from pairsight.project.template import CONFIG, template_files

# What `dvc init` would write, without its usage report. The repository's own may name a remote.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
DVC_IGNORE = "/config.local\n/tmp\n/cache\n"


def check_folder(folder: Path, own_config: bool) -> None:
    for name in (*template_files(), ".dvc/config"):
        for parent in (folder / name).parents:
            if os.path.lexists(parent) and not parent.is_dir():
                raise UserError(f"{parent} is in the way of a folder. Rename it, or give another.")
    if own_config and os.path.lexists(folder / CONFIG):
        raise UserError(
            f"{folder / CONFIG} exists, and `--train` would replace it. Add the dataset to that "
            "file, move it away, or give another folder."
        )


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def _start_git(folder: Path, written: list[str]) -> list[str]:
    """A new repository gets a first commit, which `dvc exp run` needs. Returns warnings."""
    if (folder / ".git").exists():
        return []
    if not shutil.which("git"):
        return ["git is not installed. Snakemake works without it; DVC needs it, and `git init`."]
    steps = [
        ("init", "--quiet"),
        ("add", "--force", "--", *written),
        ("commit", "--quiet", "--message", "Start a Pairsight project"),
    ]
    for step in steps:
        if (result := _git(folder, *step)).returncode:
            cause = "".join(result.stderr.strip().splitlines()[-1:])
            return [f"`git {step[0]}` failed ({cause}). Make the first commit yourself."]
    return []


def about_kept(folder: Path, name: str, ours: bytes) -> list[str]:
    path = folder / name
    theirs = path.read_bytes() if path.is_file() else b""
    if theirs == ours or name == ".dvc/.gitignore":
        return []
    if name.endswith("ignore"):
        missing = [line.decode() for line in ours.splitlines() if line not in theirs.splitlines()]
        return [f"Kept your {path}. Add these lines: {' '.join(missing)}"] if missing else []
    if name == ".dvc/config":
        remedy = "`dvc config core.analytics false` turns DVC's usage reports off."
        return [] if b"analytics = false" in theirs else [f"Kept your {path}. {remedy}"]
    return [f"Kept your {path}, which differs from Pairsight's."]


def write_copy(path: Path, content: bytes, source: Path | None) -> None:
    with atomic_file(path) as partial:
        partial.write_bytes(content)
        if source and source.stat().st_mode & 0o100:
            partial.chmod(partial.stat().st_mode | 0o111)


def create_project(folder: Path, config: str | None = None) -> dict[str, Any]:
    """`config` takes the place of the demo's. Files that are there already are kept."""
    check_folder(folder, config is not None)
    sources = template_files()
    contents = {name: path.read_bytes() for name, path in sources.items()}
    contents |= {".dvc/config": DVC_CONFIG.encode(), ".dvc/.gitignore": DVC_IGNORE.encode()}
    if config is not None:
        contents[CONFIG] = config.encode()
    written, kept, warnings = [], [], []
    for name, content in contents.items():
        if os.path.lexists(folder / name):
            kept.append(name)
            warnings += about_kept(folder, name, content)
            continue
        write_copy(folder / name, content, sources.get(name))
        written.append(name)
    warnings += _start_git(folder, written)
    return {"project": str(folder), "written": written, "kept": kept, "warnings": warnings}
