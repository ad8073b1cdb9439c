"""`pairsight check`."""

import statistics
from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.options import (
    DetectorOption,
    FindOption,
    RootOption,
    SetOption,
    dataset_of,
    finding,
)
from pairsight.cli.output import JsonFlag, show, split_lines
from pairsight.errors import UserError
from pairsight.tasks import get_task


def check(
    source: Annotated[Path, typer.Argument(metavar="LIST", help="A list or a folder.")],
    task: Annotated[str, typer.Option(help="reid, classify, attributes or text.")] = "reid",
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a list and its images as the workflow would, and summarise it."""
    from pairsight.data.lists import Lists
    from pairsight.data.shrinking import side_warnings
    from pairsight.data.store.dataset import Arranged
    from pairsight.data.store.ingest import prepare, with_skipped
    from pairsight.detection.labelled import with_subjects

    dataset = dataset_of(task, source, root, finding(settings, find, detector))
    reader = get_task(dataset.task)

    def arrange(scanned: Lists) -> Arranged:
        try:
            return reader.arrange(scanned, dataset)
        except UserError as error:
            refusal = f"As the only list of a dataset, this would be refused: {error}"
            return Arranged({}, {}, {}, warnings=[refusal])

    scanned, arranged = prepare(with_subjects(reader.read(dataset), dataset), dataset, arrange)
    summary = reader.describe(scanned)
    if scanned.box_areas:
        summary["box_area"] = round(statistics.median(scanned.box_areas), 2)
        summary["boxes_turned"] = scanned.boxes_turned
    warnings = arranged.warnings + summary.pop("warnings", [])
    warnings += side_warnings(scanned.sizes, dataset.max_side, reader.usual_view)
    result = summary | {"warnings": with_skipped(warnings, scanned)}
    if as_json:
        show(result | {"splits": arranged.counts, "notes": arranged.notes}, True)
        return
    show(result, False)
    print("", *split_lines(arranged.counts), *arranged.notes, sep="\n")
