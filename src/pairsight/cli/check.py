"""`pairsight check`."""

from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.options import RootOption, SetOption, dataset_of
from pairsight.cli.output import JsonFlag, show
from pairsight.errors import UserError


def check(
    source: Annotated[Path, typer.Argument(metavar="LIST", help="A list or a folder.")],
    task: Annotated[str, typer.Option(help="reid, classify, attributes or text.")] = "reid",
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a list and its images as the workflow would, and summarise it."""
    from pairsight.data.audit import audit_images
    from pairsight.data.ingest import checked_scan
    from pairsight.tasks import get_task

    dataset = dataset_of(task, source, root, settings)
    reader = get_task(dataset.task)
    lists = reader.read(dataset)
    scanned = checked_scan(lists, dataset)
    summary = reader.describe(scanned)
    warnings = [*lists.warnings, *summary.pop("warnings", [])]
    warnings += [f"Skipped {problem}" for problem in scanned.problems]
    try:
        arranged = reader.arrange(scanned, dataset)
        warnings += arranged.warnings + audit_images(
            arranged.images, scanned.contents, scanned.names
        )
    except UserError as error:
        warnings += [f"As the only list of a dataset, this would be refused: {error}"]
        warnings += audit_images({}, scanned.contents, scanned.names)
    show(summary | {"warnings": list(dict.fromkeys(warnings))}, as_json)
