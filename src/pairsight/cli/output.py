"""Printing a command's result, for people or for programs."""

import logging
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from pairsight.files import to_json

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

log = logging.getLogger(__name__)


def split_lines(splits: Mapping[str, Mapping[str, int]]) -> list[str]:
    return [
        f"{split:<8}" + ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items())
        for split, counts in splits.items()
    ]


def show(result: Mapping[str, Any], as_json: bool) -> None:
    """Any `warnings` go to standard error as well."""
    for warning in result.get("warnings", []):
        log.warning("%s", warning)
    if as_json:
        print(to_json(result))
        return
    shown = {key: value for key, value in result.items() if key != "warnings"}
    width = max(map(len, shown), default=0)
    for key, value in shown.items():
        print(f"{key:<{width}}  {f'{value:.4f}' if isinstance(value, float) else value}")


def report(result: Mapping[str, Any], as_json: bool, text: str) -> None:
    """The result as JSON, or else its warnings and `text`."""
    show(result if as_json else {"warnings": result["warnings"]}, as_json)
    if text and not as_json:
        print(text.encode(errors="backslashreplace").decode())
