"""`pairsight detect`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pairsight.cli.options import (
    DetectorOption,
    RootOption,
    SetOption,
    check_output,
    dataset_of,
    finding,
)
from pairsight.cli.output import JsonFlag, report
from pairsight.errors import UserError
from pairsight.inference.records import TABLE_SUFFIXES, write_table

if TYPE_CHECKING:
    import pandas as pd

CORNERS = ("left", "top", "right", "bottom")
KEYS = ("confidence", "sighting", "time", "latitude", "longitude", "camera")

log = logging.getLogger(__name__)


def _table(boxes: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    from pairsight.data.lists import name_key

    own = ("image", "frame", *CORNERS, *KEYS)
    rows = (box | dict(zip(CORNERS, box["box"] or (), strict=False)) for box in boxes)
    table = pd.DataFrame(rows, columns=list(own), dtype=object)
    listed = pd.DataFrame([box["columns"] for box in boxes])
    return table.join(listed[[title for title in listed if name_key(title) not in own]])


def detect(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="Photos, clips, folders, lists or other tools' boxes."
        ),
    ],
    find: Annotated[
        str | None, typer.Option(metavar="animal|person", help="What to look for.")
    ] = None,
    detector: DetectorOption = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Write a list of the boxes.")
    ] = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the individuals in whole photos and clips, and link their boxes into sightings."""
    from pairsight.data.images import header_of
    from pairsight.detection.shots import about
    from pairsight.errors import Problem
    from pairsight.inference.inputs import check_rows, read_shots

    check_output(output, inputs, TABLE_SUFFIXES)
    dataset = dataset_of("reid", inputs[0], root, finding(settings, find, detector))
    shots, lists = read_shots([*map(str, inputs)], dataset, None)
    if not dataset.finds() and len(shots) and shots["box"].isna().all():
        raise UserError("Say what to look for: add `--find animal` or `--find person`.")
    unread = shots["path"].isin([path for path in shots["path"].unique() if not header_of(path)])
    places = shots[unread][["file", "row", "path"]].itertuples(index=False)
    problems = [Problem(f, n, f"{p}: no such file, or it is damaged") for f, n, p in places]
    shots, problems = shots[~unread], sorted(lists.problems + problems)
    check_rows(shots, problems, dataset, inputs[0], may_be_empty=bool(lists.empty))
    boxes = [
        {"image": facts.pop("path"), "sighting": sighting} | facts
        for sighting, facts in zip(shots["sighting"].tolist(), about(shots), strict=True)
    ]
    result: dict[str, Any] = {"boxes": boxes, "empty": list(dict.fromkeys(lists.empty))}
    result["warnings"] = lists.warnings + [f"Skipped {problem}" for problem in problems]
    if output:
        write_table(output, _table(boxes))
        result["output"] = str(output)
        log.info("Wrote %s.", output)
    lines = [
        f"{box['sighting']:>5}  {box['image']}"
        + ("" if box["frame"] is None else f", frame {box['frame']}")
        + f": {', '.join(map(str, box['box'] or ['whole']))}"
        for box in ([] if output else boxes)
    ]
    lines += [f"empty  {path}" for path in ([] if output else result["empty"])]
    total = f"{len(boxes):,} boxes in {shots['sighting'].nunique():,} sightings"
    report(
        result, as_json, "\n".join([*lines, f"{total}; {len(result['empty']):,} files are empty."])
    )
