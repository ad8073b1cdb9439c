"""`pairsight doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.output import JsonFlag, show


def doctor(
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="Try the devices in a job of this profile, such as workflow/profiles/slurm.",
        ),
    ] = None,
    configfile: Annotated[
        Path | None, typer.Option(help="The runs to check for. By default config/config.yaml.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check before a long run: the environment, the GPUs, downloads, disk space and DVC."""
    from pairsight.doctor.examination import examine

    result = examine(configfile, profile)
    if as_json:
        show(result, True)
    else:
        width = max(len(check["name"]) for check in result["checks"])
        for name, ok, detail in (check.values() for check in result["checks"]):
            print(f"{'ok' if ok else 'FAILED':<6}  {name:<{width}}  {detail}")
    if not result["ok"]:
        raise typer.Exit(1)
