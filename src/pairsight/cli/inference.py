"""`pairsight compare`, `search` and `predict`."""

import logging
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
    dataset_of,
    finding,
    keys_of,
)
from pairsight.cli.output import JsonFlag, report
from pairsight.errors import UserError
from pairsight.files import atomic_file, csv_text

log = logging.getLogger(__name__)


def compare(
    model: ModelArgument,
    a: Annotated[Path, typer.Argument(metavar="A", help="An image.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another image.")],
    explain: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw where the matcher looked.")
    ] = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Say whether two images show the same identity, with a calibrated probability."""
    from PIL import Image

    from pairsight.api import open_model
    from pairsight.tasks.reid.questions.verdicts import describe_threshold, percent

    check_output(explain, [a, b], (".png", ".jpg", ".jpeg"))
    if explain and not explain.suffix:
        raise UserError(f"--explain {explain}: give a name that ends in .png or .jpg.")
    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, None, finding(None, find, detector))
    result = predictor.compare(a, b, settings=keys)
    close = " (a close call)" if abs(result["probability"] - 0.5) < 0.1 else ""
    lines = [
        "unsure (perhaps the same)" if result["verdict"] == "unsure" else result["verdict"] + close,
        f"probability of same  {percent(result['population_probability'])} if B was picked among "
        f"{result['population']:,} individuals; {percent(result['probability'])} at even odds",
        f"score                {result['score']:.3f}",
        describe_threshold(result),
    ]
    if explain:
        with atomic_file(explain) as partial:
            Image.fromarray(predictor.explain(result["image_a"], result["image_b"])).save(partial)
        result["explanation"] = str(explain)
        log.info("Wrote %s. Its colours mark what counted most.", explain)
    report(result, as_json, "\n".join(lines))


def _search_text(search: dict[str, Any]) -> str:
    from pairsight.tasks.reid.questions import wording
    from pairsight.tasks.reid.questions.verdicts import percent

    def line(match: dict[str, Any]) -> str:
        notes = [match["identity"], "the query itself" * match["is_query"]]
        return (
            f"  {match['rank']:>4}  {'found' if match['found'] else match['verdict']:<9}  "
            f"{percent(match['probability']):>11}  {match['score']:>7.3f}  {match['image']}"
            + "".join(f" ({note})" for note in notes if note)
        )

    lines = []
    for result in search["results"]:
        note = "" if result["found"] else f": {wording.NOT_FOUND}"
        lines += [result["query"] + note, "  rank  verdict    probability    score  image"]
        lines += [*map(line, result["matches"]), ""]
    lines += [f"{path}: empty" for path in search["empty"]]
    return "\n".join([*lines, wording.search_threshold(search)])


def search(
    model: ModelArgument,
    queries: Annotated[
        list[Path], typer.Argument(metavar="QUERY...", help="Images, folders or lists.")
    ],
    gallery: Annotated[Path, typer.Option(metavar="LIST_OR_DIR", help="The images to search in.")],
    top: Annotated[int, typer.Option(min=1, help="Matches to show for each query.")] = 10,
    shortlist: Annotated[
        int, typer.Option(min=1, help="Nearest embeddings that the matcher scores.")
    ] = 100,
    index: Annotated[
        Path | None, typer.Option(help="The gallery's index. By default, a file in the cache.")
    ] = None,
    page: PageOption = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best matches of each query in a folder or a list of images."""
    from pairsight.api import open_model
    from pairsight.tasks.reid.questions.page import write_page
    from pairsight.tasks.reid.questions.sheets import search_sheet

    check_output(page, [*queries, gallery], PAGE_SUFFIXES)
    predictor = open_model(model)
    keys = keys_of(predictor.spec.name, root, finding(settings, find, detector))
    result = predictor.search(
        queries, gallery, top=top, shortlist=shortlist, index=index, settings=keys
    )
    log.info(
        "The gallery has %d images, %d of them newly encoded.",
        result["gallery_images"],
        result["newly_encoded"],
    )
    if page:
        write_page(page, search_sheet(result))
        result["page"] = str(page)
        log.info("Wrote %s.", page)
    report(result, as_json, _search_text(result))


def predict(
    model: ModelArgument,
    inputs: InputsArgument,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="By default, the CSV is printed.")
    ] = None,
    find: FindOption = None,
    detector: DetectorOption = None,
    root: RootOption = None,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Run any task's model on images. A pair model scores a pair list, and embeds images."""
    from pairsight.api import open_model
    from pairsight.inference.inputs import gather
    from pairsight.inference.records import TABLE_SUFFIXES, as_table, write_sheet

    check_output(output, inputs, TABLE_SUFFIXES)
    predictor = open_model(model)
    dataset = dataset_of(predictor.spec.name, inputs[0], root, finding(settings, find, detector))
    rows, warnings = gather(list(map(str, inputs)), dataset, predictor.read_list, predictor.shapes)
    warnings = predictor.warnings(rows.to_numpy().ravel()) + warnings
    records = predictor.predict_rows(rows) if len(rows) else []
    result = {"task": predictor.spec.name, "predictions": records, "warnings": warnings}
    if output:
        write_sheet(output, as_table(records))
        result["output"] = str(output)
        log.info("Wrote %d rows to %s.", len(records), output)
    report(result, as_json, "" if output or as_json else csv_text(as_table(records)).rstrip("\n"))
