"""Commands that act on a project folder."""

import shlex
from pathlib import Path
from typing import Annotated, Any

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


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or an existing folder.")],
    train: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="Your list or folder. Without it, the demo is set up."),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="reid (the default), classify, attributes or text.")
    ] = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a project in which `snakemake` and `dvc repro` work. No file of yours is replaced."""
    from pairsight.project.creation import check_folder, create_project

    if train is None and (task not in (None, "reid") or root or settings or find):
        raise UserError("`--task`, `--root` and `--set` describe your data. Give `--train` too.")
    check_folder(folder, train is not None)
    config = None
    data: dict[str, Any] = {"splits": {}, "warnings": []}
    if train is not None:
        from pairsight.project.starter import starter_config

        config, data = starter_config(
            dataset_of(task or "reid", train, root, finding(settings, find, detector)), folder
        )
    result = create_project(folder, config)
    result |= data | {"warnings": data["warnings"] + result["warnings"]}
    show(result if as_json else {"warnings": result["warnings"]}, as_json)
    if as_json:
        return
    for line in split_lines(result["splits"]):
        print(line)
    print(
        f"The project is ready, and config/config.yaml says what it trains. Next:\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  snakemake --cores all    # or `dvc repro`, which also versions the results\n"
        "Then open results/report.html."
    )


def upgrade(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The project.")] = Path(),
    as_json: JsonFlag = False,
) -> None:
    """Convert a project of an earlier Pairsight. What you edited is kept."""
    from pairsight.project.upgrade import upgrade_project

    result = upgrade_project(folder)
    show(result if as_json else {"warnings": result["warnings"]}, as_json)
    if not as_json:
        lines = [f"Wrote {name}" for name in result["written"]]
        lines += [f"Kept {name}, which you edited" for name in result["kept"]]
        print("\n".join(lines) or "The project is up to date.")


def record_inputs() -> None:
    """Version data/ and digest every dataset of config/config.yaml. `dvc repro` calls this."""
    from pairsight.workflow import versioning

    versioning.record_inputs()
