"""`pairsight export`."""

from pathlib import Path
from typing import Annotated

import typer

from pairsight.cli.options import ModelArgument
from pairsight.cli.output import JsonFlag, show


def export(
    model: ModelArgument,
    kind: Annotated[str, typer.Option("--format", help="onnx or savedmodel.")] = "onnx",
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, exports/<run>-<format>.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a model for deployment, preprocessing included, and check it against TensorFlow."""
    from pairsight.api import open_model
    from pairsight.inference.export.folder import export_model

    result = export_model(open_model(model), kind.lower(), output)
    if as_json:
        show(result, as_json)
        return
    print(
        f"Wrote {result['output']}: {', '.join(result['files'])}.\n"
        f"At batch sizes 1 and 7 it is within {result['largest_difference']:.1e} of TensorFlow."
    )
