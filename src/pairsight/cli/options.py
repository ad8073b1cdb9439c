"""Options that several commands share, and their checks."""

import os
import re
from collections import Counter
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
import yaml

from pairsight.errors import UserError

if TYPE_CHECKING:
    from pairsight.data.settings import DatasetSettings

REPEATABLE = ("--set", "--known", "--json", "--help")
PAGE_SUFFIXES = (".html", ".htm")

ModelArgument = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A model folder, such as results/<run>/model, or an ONNX export."
    ),
]
InputsArgument = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Images, folders or lists.")
]
PageOption = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page with the pictures.")
]
RootOption = Annotated[Path | None, typer.Option(help="Where a list's image paths start.")]
FindOption = Annotated[
    str | None,
    typer.Option(
        metavar="animal|person|none",
        help="Look for these in whole photos and clips. `none` says that they are cropped.",
    ),
]
DetectorOption = Annotated[
    Path | None, typer.Option(metavar="FILE.onnx", help="Your own detector, for `--find`.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any dataset key, such as on_bad_rows=skip."),
]


def _setting(text: str) -> tuple[str, Any]:
    from pairsight.config.yamlfile import StrictLoader

    # Messages give a setting as a config has it, and that may be pasted here.
    if not (match := re.fullmatch(r"([^=:]*)(?:=|: )(.*)", text, re.DOTALL)):
        raise UserError(f"--set {text}: write KEY=VALUE, such as `--set same_label=0`.")
    key, value = match.groups()
    try:
        return key, yaml.load(value, StrictLoader) if value.startswith(("{", "[")) else value
    except yaml.YAMLError:
        raise UserError(f"--set {text}: the value is not valid YAML.") from None


def finding(settings: list[str] | None, find: str | None, detector: Path | None) -> list[str]:
    """`--set`, with `--find` and `--detector` as the dataset keys that they are."""
    given = {"find": find and find.lower(), "detector": detector and os.path.abspath(detector)}
    return [*(settings or []), *(f"{key}={value}" for key, value in given.items() if value)]


def dataset_of(
    task: str, source: Path, root: Path | None, settings: list[str] | None
) -> "DatasetSettings":
    """The dataset that a list and the options `--root` and `--set` describe."""
    from pairsight.config.loading import parse_dataset

    values = {"task": task, "train": str(source), "root": root and str(root)}
    return parse_dataset(values | dict(map(_setting, settings or [])), "")


def keys_of(task: str, root: Path | None, settings: list[str] | None) -> dict[str, Any]:
    """The dataset keys that `--root` and `--set` give, checked as a config's would be."""
    if settings:
        dataset_of(task, Path("list"), root, settings)
    return {"root": root and str(root)} | dict(map(_setting, settings or []))


def refuse_repeats(arguments: list[str]) -> None:
    """Of an option that takes one value, all but the last would be dropped."""
    names = (text.partition("=")[0] for text in takewhile("--".__ne__, arguments))
    counts = Counter(name for name in names if name.startswith("--") and name not in REPEATABLE)
    for name in (name for name, count in counts.items() if count > 1):
        raise UserError(
            f"`{name}` is given {counts[name]} times, and takes one value. Give it once."
        )


def check_output(path: Path | None, inputs: list[Path], suffixes: tuple[str, ...]) -> None:
    """Refuse, before the work is done, a file that cannot or must not be written."""
    if path is None:
        return
    if path.is_dir():
        raise UserError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise UserError(f"{path} is an input too. Give the output another name.")
    if path.suffix and path.suffix.lower() not in suffixes:
        raise UserError(
            f"{path} cannot be written in that form. End its name in {' or '.join(suffixes)}."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"Cannot write {path}: {folder} is not a writable folder. Give another.")
