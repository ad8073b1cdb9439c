"""Refreshing the files that `init` copied into a project.

`copied.json` has the digest of every version of each. `python -m pairsight.project.upgrade` adds
today's to it.
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from pairsight.errors import UserError
from pairsight.files import write_json
from pairsight.project.creation import about_kept, check_folder, write_copy
from pairsight.project.template import CONFIG, template_files

VERSIONS = Path(__file__).with_name("copied.json")


def digest(path: Path) -> str:
    """Git may have changed the line ends, which is no edit."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _refreshed() -> dict[str, Path]:
    return {name: source for name, source in template_files().items() if name != CONFIG}


def upgrade_project(folder: Path) -> dict[str, Any]:
    if not (folder / "workflow").is_dir() or not (folder / "config").is_dir():
        raise UserError(
            f"{folder} is not a Pairsight project: it lacks workflow/ or config/. Give the "
            "project's folder, or make one with `pairsight init`."
        )
    check_folder(folder, own_config=False)
    versions = json.loads(VERSIONS.read_bytes())
    written, kept, warnings = [], [], []
    for name, source in _refreshed().items():
        path = folder / name
        found = digest(path) if path.is_file() else None
        # An example that the user deleted stays deleted.
        unwanted = name.startswith("config/") and not os.path.lexists(path)
        if found == digest(source) or unwanted:
            continue
        if not os.path.lexists(path) or (found in versions[name] and not path.is_symlink()):
            write_copy(path, source.read_bytes(), source)
            written.append(name)
            continue
        kept.append(name)
        if name.endswith("ignore"):
            warnings += about_kept(folder, name, source.read_bytes())
        elif len(versions[name]) > 1:
            warnings.append(f"{path} is edited. Merge in what you need from {source}.")
    return {"project": str(folder), "written": written, "kept": kept, "warnings": warnings}


def known_versions() -> dict[str, list[str]]:
    """Those on record, and today's."""
    versions = dict(json.loads(VERSIONS.read_bytes()))
    for name, source in _refreshed().items():
        versions[name] = list(dict.fromkeys([*versions.get(name, []), digest(source)]))
    return versions


if __name__ == "__main__":
    write_json(VERSIONS, known_versions())
