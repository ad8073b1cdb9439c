"""The confirmed sightings, in the forms that other programs read."""

from collections.abc import Callable
from pathlib import Path

from pairsight.catalogue.exports import camtrap_dp, captures, tables
from pairsight.catalogue.exports.rows import Options
from pairsight.catalogue.store import Store
from pairsight.catalogue.views import counts
from pairsight.errors import UserError, suggest
from pairsight.files import Json

WRITERS: dict[str, Callable[[Store, Path, Options], list[Path]]] = {
    "sightings": tables.write_sightings,
    "pairs": tables.write_pairs,
    "mark": captures.write_mark,
    "secr": captures.write_secr,
    "camtrap-dp": camtrap_dp.write_package,
}


def export(store: Store, file: Path, kind: str, options: Options) -> Json:
    if kind not in WRITERS:
        raise UserError(f"There is no export '{kind}'. {suggest(kind, WRITERS)}")
    if (whole := file.resolve()) == store.file.resolve() or store.folder.resolve().is_relative_to(
        whole
    ):
        raise UserError(f"{file} is the catalogue itself. Give the export another name.")
    with store.reading():
        if not (found := counts(store))["confirmed"] and kind != "sightings":
            raise UserError("No sighting is confirmed yet, so there is nothing to export.")
        files = WRITERS[kind](store, file, options)
    figures = {key: found[key] for key in ("confirmed", "waiting")}
    return figures | {"output": [*map(str, files)], "warnings": options.warnings}
