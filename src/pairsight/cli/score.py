"""`pairsight score`: the workflow's metrics, for any model's output."""

from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.output import JsonFlag, show

app = typer.Typer(help="Score any model's output.", no_args_is_help=True)


@app.command()
def ranking(
    query: Annotated[Path, typer.Option(help="An .npz of embeddings, identities and cameras.")],
    gallery: Annotated[Path, typer.Option(help="The same, for the gallery.")],
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Apply k-reciprocal re-ranking.")
    ] = False,
    ap_rule: Annotated[str, typer.Option(help="step or trapezoid.")] = "step",
    as_json: JsonFlag = False,
) -> None:
    """CMC, mAP and mINP by cosine distance."""
    from pairsight.tasks.reid.evaluation.arrays import score_arrays

    show(score_arrays(query, gallery, rerank=rerank, ap_rule=ap_rule), as_json)


@app.command()
def text(
    truth: Annotated[Path, typer.Option(help="A folder or zip of gt_NAME.txt files.")],
    found: Annotated[Path, typer.Option(help="A folder or zip of res_NAME.txt files.")],
    as_json: JsonFlag = False,
) -> None:
    """Precision, recall and F by the ICDAR 2015 protocol."""
    from pairsight.tasks.text.evaluation.submission import score_files

    show(score_files(truth, found), as_json)
