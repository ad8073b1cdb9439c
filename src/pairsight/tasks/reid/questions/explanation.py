"""A picture of what decided a pair's score."""

from itertools import product

import numpy as np

from pairsight.core.model import Model
from pairsight.core.settings import RunSettings
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.evaluation.figures import draw_attention, draw_matches
from pairsight.tasks.reid.retrieval.cell_index import records

HEIGHT = 256
CELLS = 32


def _occluded(image: np.ndarray) -> tuple[list[np.ndarray], tuple[int, int]]:
    """A copy of the image for each cell of a grid, with that cell greyed out; and the grid."""
    height, width = image.shape[:2]
    rows = min(height, max(1, round((CELLS * height / width) ** 0.5)))
    columns = min(width, max(1, round(CELLS / rows)))
    copies = []
    for row, column in product(range(rows), range(columns)):
        copy = image.copy()
        top, bottom = (height * edge // rows for edge in (row, row + 1))
        left, right = (width * edge // columns for edge in (column, column + 1))
        copy[top:bottom, left:right] = 128
        copies.append(copy)
    return copies, (rows, columns)


def _occlusion_maps(
    model: Model[RunSettings], pair: list[np.ndarray], score: float
) -> list[np.ndarray]:
    """How far the score moves when each part of each image is hidden."""
    a, b = (model.prepare(image) for image in pair)
    (hidden_a, grid), (hidden_b, _) = _occluded(a), _occluded(b)
    features = model.collect("encode", np.asarray, [a, b, *hidden_a, *hidden_b])
    cells = np.arange(len(hidden_a))
    rows_a = np.concatenate([2 + cells, np.full_like(cells, 0)])
    rows_b = np.concatenate([np.full_like(cells, 1), 2 + len(cells) + cells])
    scores = encoding.compare(model, features, features, rows_a, rows_b)["score"]
    return list(np.abs(scores - score).reshape(2, *grid))


def draw_explanation(model: Model[RunSettings], pair: list[np.ndarray]) -> np.ndarray:
    """The pair, then the pair under its attention or occlusion maps; or with its matched places."""
    features = model.collect("encode", np.asarray, pair)
    if encoding.HAS_CELLS in model.runner.traits:
        scorer = encoding.cell_scorer(model, records(features, model.calibration), 1)
        return draw_matches(pair, scorer.matched_places(0, 1), 2 * HEIGHT)
    result = encoding.compare(model, features, features, np.array([0]), np.array([1]), "explain")
    if "attention_a" in result:
        maps = [result["attention_a"][0], result["attention_b"][0]]
    else:
        maps = _occlusion_maps(model, pair, result["score"][0])
    return draw_attention(pair, maps, HEIGHT)
