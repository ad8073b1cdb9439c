"""An export's folder: the format's files, and `export.json` beside them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pairsight import formats
from pairsight.core.model_folder import ModelFolder
from pairsight.errors import UserError, suggest
from pairsight.files import atomic_folder, read_json, write_json
from pairsight.inference.export.stored import Export
from pairsight.inference.predictor import Predictor
from pairsight.inference.runners import with_tensorflow
from pairsight.progress import ticking

FORMATS = ("onnx", "savedmodel")


def default_folder(model_folder: Path, kind: str) -> Path:
    """Outside results/, where Snakemake deletes and DVC stores whatever it finds."""
    folder = model_folder.resolve()
    return Path(
        "exports", f"{folder.parent.name if folder.name == 'model' else folder.name}-{kind}"
    )


def _check_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    try:
        own = {"export.json", *read_json(folder / "export.json")["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        own = set()
    if not folder.is_dir() or any(path.name not in own for path in folder.iterdir()):
        raise UserError(
            f"{folder} holds something other than an earlier export, and would be replaced. "
            "Give `--output` a new folder."
        )


def export_model(predictor: Predictor, kind: str, output: Path | None = None) -> dict[str, Any]:
    """Write the folder only if the export agrees with TensorFlow."""
    if kind not in FORMATS:
        raise UserError(f"There is no export format '{kind}'. {suggest(kind, FORMATS)}")
    if isinstance(predictor.stored, Export):
        raise UserError(f"{predictor.folder} is an export already. Give the model that it is of.")
    folder = output or default_folder(predictor.folder, kind)
    _check_replaceable(folder)
    with atomic_folder(folder.resolve()) as partial, ticking("Exporting", 3) as step:
        model = with_tensorflow(ModelFolder(predictor.folder), predictor.task)
        step()
        from pairsight.inference.export.formats import WRITERS
        from pairsight.inference.export.functions import functions_of
        from pairsight.inference.export.parity import BATCHES, check_parity

        functions = functions_of(model, model.prepare.max_side)
        written = WRITERS[kind](functions, partial)
        step()
        differences = check_parity(functions, written)
        step()
        if model.seen:
            model.seen.write(partial)
        files = sorted(path.name for path in partial.iterdir())
        description = {
            **formats.stamp("export"),
            "format": kind,
            "task": model.task.name,
            "files": files,
            "functions": {function.name: function.describe() for function in functions},
            "traits": sorted(model.runner.traits),
            "boxes": predictor.stored.trained_on_boxes,
            "shapes": predictor.stored.shapes(predictor.spec),
            "preprocessing": asdict(model.prepare),
            "parity": {"batch_sizes": list(BATCHES), "largest_difference": differences},
        }
        kept = ("calibration", "meta", "weights_sha256", "settings")
        write_json(
            partial / "export.json", description | {k: predictor.description[k] for k in kept}
        )
    return {
        "output": str(folder),
        "format": kind,
        "files": [*files, "export.json"],
        "functions": list(differences),
        "largest_difference": max(differences.values()),
    }
