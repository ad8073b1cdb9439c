"""The `pairsight` command. Each subcommand imports what it needs when it runs."""

import io
import sys

import typer

from pairsight.cli import (
    answers,
    catalogue,
    check,
    detect,
    doctor,
    export,
    inference,
    options,
    project,
    records,
    score,
)
from pairsight.errors import UserError
from pairsight.progress import start_logging

app = typer.Typer(
    help="From a CSV of image pairs to trained re-identification models and a report.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(project.init)
app.command()(project.upgrade)
app.command()(check.check)
app.command()(doctor.doctor)
app.command()(detect.detect)
app.command()(inference.compare)
app.command()(inference.search)
app.command()(answers.identify)
app.command()(answers.group)
app.command()(answers.review)
app.command()(answers.evaluate)
app.command()(inference.predict)
app.add_typer(catalogue.app, name="catalogue")
app.command()(export.export)
app.command()(records.write_records)
app.add_typer(score.app, name="score")
app.command()(project.record_inputs)


def main() -> None:
    start_logging()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options.refuse_repeats(sys.argv[1:])
        app(prog_name="pairsight")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"Error: {error.filename}: {error.strerror}. Check the path and its permissions.")
