"""A first config for a user's data: small enough to train in a few minutes on a laptop."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
import yaml

from pairsight.backbones.sizes import fitting_size
from pairsight.config.runs import resolve_run
from pairsight.data.settings import DatasetSettings
from pairsight.data.shrinking import advised_side
from pairsight.data.store.ingest import prepare, with_skipped
from pairsight.detection.labelled import with_subjects
from pairsight.settings import PathText
from pairsight.tasks import get_spec, get_task

Keys = dict[str, tuple[Any, str]]
"""A config key's value, and its comment."""

DATASET, RUN = "own", "baseline"
BATCH = 32

HEADER = """\
# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A quick first run. config/README.md lists every key.
# After an edit, run `snakemake --cores all` again: it redoes only what the edit affects.
"""


def _reid(sizes: np.ndarray, train: dict[str, int]) -> Keys:
    return {
        "model": ("auto", "keeps the best of what it tries; add `effort: standard` to try more"),
    }


def _pretrained(model: str, sizes: np.ndarray, train: dict[str, int]) -> Keys:
    keys: Keys = {
        "model": (model, "a preset, which the keys below shrink"),
        "backbone": ("resnet18", ""),
        "weights": ("imagenet", "downloaded once; `none` starts from random weights"),
        "image_size": (fitting_size(sizes), "height and width; more pixels find finer detail"),
        "optimizer": ("adam", ""),
        "learning_rate": (0.0005, ""),
        "schedule": ({"name": "cosine", "warmup": 0.1}, ""),
        "steps": (300, "more steps fit a large dataset better"),
    }
    return keys | ({"batch_size": (BATCH, "")} if train["images"] >= 4 * BATCH else {})


def _attributes(sizes: np.ndarray, train: dict[str, int]) -> Keys:
    return _pretrained("spatial_transformer", sizes, train) | {
        "transformers": (1, "windows, each with a backbone of its own"),
        "windows": ("fixed", "`learned` lets a further backbone choose where to look"),
        "window_scale": (1.0, "the share of each side that a window covers"),
        "crop_size": (fitting_size(sizes), "the size to which a window is sampled"),
    }


def _text(sizes: np.ndarray, train: dict[str, int]) -> Keys:
    whole = fitting_size(sizes, min(384 * 640, int(np.median(sizes.prod(axis=1)))), 32)
    # Words keep their size between crops and whole images, as in the published recipe.
    side = 32 * max(2, round((whole[0] * whole[1] / 3.75) ** 0.5 / 32))
    return _pretrained("pixellink_4s", sizes, train) | {
        "image_size": ([side, side], "of the training crops; double both sizes for small print"),
        "evaluation": ({"image_size": whole}, "of whole images, at their aspect ratio"),
        "batch_size": (4, ""),
    }


RECIPES: dict[str, Callable[[np.ndarray, dict[str, int]], Keys]] = {
    "reid": _reid,
    "classify": partial(_pretrained, "inception_v3_classifier"),
    "attributes": _attributes,
    "text": _text,
}


def _path_keys(dataset: DatasetSettings) -> list[str]:
    hints = get_type_hints(type(dataset), include_extras=True)

    def holds_path(hint: object) -> bool:
        return hint == PathText or any(map(holds_path, get_args(hint)))

    return [key for key, hint in hints.items() if holds_path(hint)]


def _from_project(path: str, project: Path) -> str:
    """Relative inside the project, which can then move; absolute outside it."""
    absolute = Path(os.path.abspath(os.path.expanduser(path)))
    # After a symbolic link, `..` does not undo the step before it.
    if os.path.realpath(absolute) != os.path.realpath(os.path.expanduser(path)):
        absolute = Path(path).expanduser().resolve()
    for candidate, home in (
        (absolute, project.absolute()),
        (absolute.resolve(), project.resolve()),
    ):
        if candidate.is_relative_to(home):
            return candidate.relative_to(home).as_posix()
    return absolute.as_posix()


def _lines(keys: Keys) -> str:
    def line(key: str, value: Any, comment: str) -> str:
        # In a list, a scalar is dumped on one line and quoted where it must be.
        text = yaml.safe_dump(
            [value], default_flow_style=True, allow_unicode=True, width=sys.maxsize
        )
        return f"    {key}: {text.strip()[1:-1]}" + (f"  # {comment}" if comment else "")

    return "".join(line(key, *entry) + "\n" for key, entry in keys.items())


def starter_config(dataset: DatasetSettings, project: Path) -> tuple[str, dict[str, Any]]:
    """The config's text, and what the data holds. Raises what the workflow would raise."""
    task = get_task(dataset.task)
    lists = with_subjects(task.read(dataset), dataset)
    scanned, arranged = prepare(lists, dataset, partial(task.arrange, dataset=dataset))

    paths = {key: getattr(dataset, key) for key in _path_keys(dataset) if getattr(dataset, key)}
    roots = paths.pop("root") if isinstance(dataset.root, dict) else {}
    placed, rooted = ({k: _from_project(p, project) for k, p in d.items()} for d in (paths, roots))
    given = {"task": task.name} | dataset.model_dump(mode="json", exclude_defaults=True) | placed
    given |= {"root": rooted} if rooted else {}
    data: Keys = {key: (value, "") for key, value in given.items()}
    if arranged.counts.keys() - {*scanned.frames} and not {"val", "test"} & paths.keys():
        data["train"] = (placed["train"], "`val` and `test` may name lists of their own")
    recipe: Keys = {"model": (next(iter(get_spec(task.name).presets)), "")}
    if task.name in RECIPES:
        recipe = RECIPES[task.name](scanned.sizes, arranged.counts["train"])
    run: Keys = {"dataset": (DATASET, ""), **recipe, "seed": (0, "")}
    settings = resolve_run(get_spec(task.name), {key: value for key, (value, _) in run.items()})
    if task.name in RECIPES and not dataset.max_side:
        side = advised_side(scanned.sizes, settings.finest_view())
        data["max_side"] = (side, "larger images are shrunk once; raise it with `image_size`")
        data.setdefault("reduced_decoding", (True, "large JPEGs are read faster"))

    text = f"{HEADER}datasets:\n  {DATASET}:\n{_lines(data)}\nruns:\n  {RUN}:\n{_lines(run)}"
    warnings = with_skipped(arranged.warnings, scanned)
    inside = [Path(path).parts[:1] == ("data",) for path in [*placed.values(), *rooted.values()]]
    if not all(inside):
        warnings.append(
            "DVC notices changes to this data, but stores only what lies in the project's data/. "
            "To have it stored too, copy it there and correct the paths in config/config.yaml."
        )
    if any(inside) and not (project / "data").is_symlink():
        warnings.append(
            "Keep a copy of data/ outside the project. `git clean -x` deletes that folder, and "
            "DVC's cache with it."
        )
    return text, {"splits": arranged.counts, "warnings": warnings}
