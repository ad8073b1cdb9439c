"""Every stored format, and the steps from each of its versions to the next.

Readers see only the newest version. To change a format, append a step: its version is one more
than the number of its steps.
"""

import sqlite3
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

from pairsight.errors import UserError, reading
from pairsight.files import Json, read_json

Step = Callable[[Json], None]
"""Changes a stored JSON object in place."""


def _without_other_kinds(settings: Json) -> None:
    for key in ("fit", "effort", "patches", "base"):
        if settings.get(key, True) is None:
            del settings[key]


def for_settings(change: Step) -> Step:
    """A step that applies `change` to each run's settings that a file holds."""

    def step(content: Json) -> None:
        holders = (content, "settings"), (content.get("meta"), "base")
        for holder, key in (*holders, (content.get("origin"), "settings")):
            if isinstance(holder, dict) and isinstance(holder.get(key), dict):
                change(holder[key])

    return step


SETTINGS_STEPS: list[Step] = [for_settings(_without_other_kinds)]
"""Shared by the formats that hold a run's settings, so one step renames a key in all of them."""

STEPS: dict[str, list[Step]] = {
    "model": SETTINGS_STEPS,
    "export": SETTINGS_STEPS,
    "origin": SETTINGS_STEPS,
    "checkpoint": [],
    "recipe": [],
    "shards": [],
    "weights": [],
    "plan": [],
    "mined": [],
    "metrics": [],
    "receipt": [],
    "graphs": [],
    "index": [],
    "catalogue": [],
    "features": [],
    "encoded": [],
    "seen": [],
    "splits": [],
    "tuning": [],
    "doctor": [],
}
CATALOGUE, APPLICATION = "catalogue.sqlite", 0x50414952
"""A catalogue's database, and the number by which SQLite's header says whose it is."""
KEPT_MODELS = 2
"""The version of a folder of kept models. Its step, `workflow.migration`, needs a config."""


def stamp(kind: str) -> Json:
    return {"format_version": len(STEPS[kind]) + 1}


def migrated(kind: str, content: Json, path: object) -> Json:
    """`content` as the newest version has it. `path` is where it came from."""
    found, newest = int(content["format_version"]), stamp(kind)
    if found > newest["format_version"]:
        raise UserError(
            f"{path} has format version {found}, so it is from a newer Pairsight: this one reads "
            f"up to {newest['format_version']}. Upgrade Pairsight."
        )
    for step in STEPS[kind][found - 1 :]:
        step(content := deepcopy(content))
    return content | newest


def read_as_stored(path: Path) -> Json:
    try:
        with reading(path):
            content: Json = read_json(path)
        if int(content["format_version"]) < 1:
            raise ValueError
    except (ValueError, KeyError, TypeError, OverflowError):
        raise UserError(f"{path} is damaged or not Pairsight's. Restore or rebuild it.") from None
    return content


def read(kind: str, path: Path) -> Json:
    return migrated(kind, read_as_stored(path), path)


def database_marks(kind: str) -> str:
    """The SQL that gives a new database its format."""
    return f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {len(STEPS[kind]) + 1};"


def check_database(kind: str, connection: sqlite3.Connection, path: object) -> None:
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION:
        raise UserError(f"{path} is not a {kind} of Pairsight's. Give another folder.")
    migrated(
        kind, {"format_version": connection.execute("PRAGMA user_version").fetchone()[0]}, path
    )
