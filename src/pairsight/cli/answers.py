"""`pairsight identify`, `group`, `review` and `evaluate`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from pairsight.cli.options import (
    PAGE_SUFFIXES,
    DetectorOption,
    FindOption,
    InputsArgument,
    ModelArgument,
    PageOption,
    RootOption,
    SetOption,
    check_output,
    finding,
    keys_of,
)
from pairsight.cli.output import JsonFlag, report
from pairsight.errors import UserError
from pairsight.inference.records import TABLE_SUFFIXES, write_table

SHOWN = 20

OutputOption = Annotated[
    Path | None, typer.Option(metavar="FILE.csv", help="Write a table, as CSV or .xlsx.")
]
ListArgument = Annotated[
    Path, typer.Argument(metavar="LIST", help="A labelled list, or a folder of folders.")
]

log = logging.getLogger(__name__)


def _check_outputs(output: Path | None, page: Path | None, inputs: list[Path]) -> None:
    if output and page and output.resolve() == page.resolve():
        raise UserError(f"`--output` and `--page` are both {page}. Give each its own name.")
    check_output(output, inputs, TABLE_SUFFIXES)
    check_output(page, inputs, PAGE_SUFFIXES)


def _write(
    command: str, answer: dict[str, Any], output: Path | None, page: Path | None, **shown: bool
) -> None:
    from pairsight.tasks.reid.questions import sheets, tables
    from pairsight.tasks.reid.questions.page import write_page

    if output:
        write_table(output, tables.TABLES[command](answer))
        answer["output"] = str(output)
        log.info("Wrote %s.", output)
    if page:
        write_page(page, sheets.SHEETS[command](answer, **shown))
        answer["page"] = str(page)
        log.info("Wrote %s.", page)


def _some(lines: list[str], everything: bool) -> list[str]:
    if everything or len(lines) <= SHOWN:
        return lines
    return [*lines[:SHOWN], f"... and {len(lines) - SHOWN:,} more"]


def _identify_text(answer: dict[str, Any], everything: bool) -> Iterator[str]:
    from pairsight.tasks.reid.questions import wording
    from pairsight.tasks.reid.questions.verdicts import percent

    results = [(result, result["candidates"][0]) for result in answer["results"]]
    notes = {"unsure": "unsure (perhaps {})", "new": "new (closest: {})", "named": "{}"}
    names = [notes[result["verdict"]].format(best["identity"]) for result, best in results]
    width = max(map(len, [*names, "empty"]))
    yield from _some(
        [
            f"{name:<{width}}  {percent(best['probability']):>4}  {best['score']:>6.3f}  "
            f"{result['image']}"
            for name, (result, best) in zip(names, results, strict=True)
            if result["closest"]
        ]
        + [f"{'empty':<{width + 14}}  {path}" for path in answer["empty"]],
        everything,
    )
    yield f"{wording.identified(answer)}. {wording.identify_threshold(answer)}"


def identify(
    model: ModelArgument,
    inputs: InputsArgument,
    known: Annotated[
        list[Path],
        typer.Option(
            metavar="LIST_OR_DIR",
            help="The catalogue: `image,identity`, or a folder for each. It may be repeated.",
        ),
    ],
    false_match_rate: Annotated[
        float, typer.Option(help="The share of strangers that may get a name.")
    ] = 0.05,
    miss_rate: Annotated[
        float, typer.Option(help="The share of known individuals' photos that may be called new.")
    ] = 0.05,
    top: Annotated[int, typer.Option(min=1, help="Candidates to give for each image.")] = 3,
    output: OutputOption = None,
    page: PageOption = None,
    coordinates: Annotated[
        bool, typer.Option("--coordinates", help="Show on the page where each photo was taken.")
    ] = False,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Name each image from a catalogue of known individuals, or call it new or unsure."""
    from pairsight.api import open_model

    _check_outputs(output, page, [*inputs, *known])
    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, root, finding(settings, find, detector))
    answer = predictor.identify(
        inputs,
        known,
        false_match_rate=false_match_rate,
        miss_rate=miss_rate,
        top=top,
        settings=keys,
    )
    log.info(
        "The catalogue has %d images, %d of them newly encoded.",
        *(answer["known_images"], answer["newly_encoded"]),
    )
    _write("identify", answer, output, page, coordinates=coordinates)
    report(answer, as_json, "\n".join(_identify_text(answer, not (output or page))))


def _group_text(answer: dict[str, Any], everything: bool) -> Iterator[str]:
    from pairsight.tasks.reid.questions import wording

    if everything:
        for name, images in zip(answer["names"], answer["groups"], strict=True):
            yield from (name, *(f"  {image}" for image in images))
    yield f"{wording.grouped(answer)}."


def group(
    model: ModelArgument,
    inputs: InputsArgument,
    strictness: Annotated[
        float, typer.Option(help="Above 1 gives smaller, purer groups; below 1, larger ones.")
    ] = 1.0,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write a list that `init` and `identify` accept."),
    ] = None,
    page: PageOption = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Sort unlabelled images into individuals, without being told how many."""
    from pairsight.api import open_model

    _check_outputs(output, page, inputs)
    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, root, finding(settings, find, detector))
    answer = predictor.group(inputs, strictness=strictness, settings=keys)
    _write("group", answer, output, page)
    report(answer, as_json, "\n".join(_group_text(answer, not output)))


def _review_text(answer: dict[str, Any], everything: bool) -> Iterator[str]:
    from pairsight.tasks.reid.questions import wording

    def suspect(s: dict[str, Any]) -> str:
        images = " and ".join(s[side] for side in ("image", "other") if side in s)
        return f"  {s['score']:>6.3f}  {wording.suspicion(s)}: {wording.place(s)}{images}"

    sections = {
        "Probably wrong:": [suspect(s) for s in answer["suspects"] if s["likely"]],
        "Two names, perhaps one individual:": [
            f"  {m['score']:>6.3f}  {' and '.join(m['identities'])}" for m in answer["merges"]
        ],
        "Near copies across splits:": [
            f"  {c['image']} ({c['split']}) and {c['other']} ({c['other_split']})"
            for c in answer["copies"]
        ],
    }
    for title, lines in sections.items():
        yield from [title, *_some(lines, everything)] if lines else []
    if less_sure := [suspect(s) for s in answer["suspects"] if not s["likely"]]:
        yield from ["Less sure:", *_some(less_sure, False)]
    yield f"{wording.reviewed(answer)}."


def review(
    model: ModelArgument,
    source: ListArgument,
    top: Annotated[
        int | None,
        typer.Option(min=1, help="Suspects to give. By default the probable ones, or a tenth."),
    ] = None,
    output: OutputOption = None,
    page: PageOption = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the labels that are most likely to be wrong."""
    from pairsight.api import open_model

    _check_outputs(output, page, [source])
    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, root, finding(settings, find, detector))
    answer = predictor.review(source, top=top, settings=keys)
    _write("review", answer, output, page)
    report(answer, as_json, "\n".join(_review_text(answer, not (output or page))))


def _metrics_text(metrics: dict[str, Any]) -> Iterator[str]:
    rest = [key for key, value in metrics.items() if isinstance(value, int | float)]
    rest = [key for key in rest if not key.endswith(("_low", "_high", "format_version"))]
    keys = list(dict.fromkeys([*metrics["headline"], *rest]))
    for key in keys:
        value, low, high = (metrics.get(key + end) for end in ("", "_low", "_high"))
        figure = f"{value:.4f}" if isinstance(value, float) else f"{value:,}"
        interval = "" if low is None else f"  (95%: {low:.4f} to {high:.4f})"
        yield f"{key:<{max(map(len, keys))}}  {figure}{interval}"
    yield metrics["protocol"]


def evaluate(
    model: ModelArgument,
    source: ListArgument,
    gallery: Annotated[
        Path | None,
        typer.Option(metavar="LIST", help="Search for the images of the first list in these."),
    ] = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on new labelled data, as the workflow would, with no project."""
    from pairsight.api import open_model

    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, root, finding(settings, find, detector))
    metrics = predictor.evaluate(source, gallery, settings=keys)
    report(metrics, as_json, "\n".join(_metrics_text(metrics)))
