"""`pairsight check`."""

from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from pairsight.cli.output import JsonFlag, show
from pairsight.errors import UserError


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise UserError(f"--set {text}: write KEY=VALUE, such as `--set same_label=0`.")
    try:
        return key, yaml.safe_load(value) if value.startswith(("{", "[")) else value
    except yaml.YAMLError:
        raise UserError(f"--set {text}: the value is not valid YAML.") from None


def check(
    source: Annotated[Path, typer.Argument(metavar="LIST", help="A list or a folder.")],
    task: Annotated[str, typer.Option(help="reid, classify, attributes or text.")] = "reid",
    root: Annotated[Path | None, typer.Option(help="Where image paths start.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Any dataset key, such as on_bad_rows=skip."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a list and its images as the workflow would, and summarise it."""
    from pairsight.config.loading import parse_dataset
    from pairsight.data.audit import audit_images
    from pairsight.data.ingest import refuse_bad_rows, refuse_empty_splits, scan
    from pairsight.tasks import get_task

    values = {"task": task, "train": str(source), "root": root and str(root)}
    dataset = parse_dataset(values | dict(map(_setting, settings or [])), "")
    reader = get_task(dataset.task)
    lists = reader.read(dataset)
    scanned = scan(lists)
    if dataset.on_bad_rows == "stop":
        refuse_bad_rows(scanned.problems)
    refuse_empty_splits(scanned, dataset)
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
