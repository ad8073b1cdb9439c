"""What a result was made with."""

import platform
import subprocess
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

LIBRARIES = ("pairsight", "tensorflow", "keras", "numpy", "pillow", "snakemake", "dvc")


def _commit() -> str | None:
    command = [
        "git",
        "describe",
        "--always",
        "--abbrev=40",
        "--exclude=*",
        "--dirty=, with changes",
    ]
    try:
        answer = subprocess.run(command, capture_output=True, text=True)
    except OSError:
        return None
    return answer.stdout.strip() or None


def provenance() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        for found in metadata.distributions(name=name):
            versions.setdefault(name, found.version)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return {"finished": now, "commit": _commit(), "versions": versions}
