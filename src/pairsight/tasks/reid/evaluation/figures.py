"""The report's charts and pictures of pairs and rankings."""

from collections.abc import Sequence

import cv2
import numpy as np

from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Chart, Gallery, Picture
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.evaluation.ranking import Ranking
from pairsight.tasks.reid.evaluation.verification import roc_points


def roc_chart(scores: np.ndarray, labels: np.ndarray) -> Chart:
    far, tar = roc_points(scores, labels)
    series = {"": {"x": far, "y": tar}}
    return Chart(
        "ROC", "lines", series, "different pairs accepted", "same pairs accepted", True, shared=True
    )


def cmc_chart(result: Ranking) -> Chart:
    series = {"": {"x": np.arange(1, 21), "y": result.cmc(20)}}
    return Chart("CMC", "lines", series, "rank", "queries matched", shared=True)


def score_chart(scores: np.ndarray, labels: np.ndarray, threshold: float) -> Chart:
    edges = np.histogram_bin_edges(scores.astype(np.float64), 40)
    series = {
        name: {"edges": edges, "counts": np.histogram(scores[labels == label], edges)[0]}
        for name, label in (("same", 1), ("different", 0))
    }
    return Chart(
        "Test scores", "histogram", series, "score", "pairs", marker=("threshold", threshold)
    )


def _name(data: Dataset, image: int) -> str:
    """Of its individual, or else of its file."""
    place = data.facts["names"][image]
    return str(
        data.facts["called"][place] if place >= 0 else "/".join(data.names[image].split("/")[-2:])
    )


def strip(
    data: Dataset, images: np.ndarray, caption: str, frames: Sequence[drawing.Colour] = ()
) -> Picture:
    """Photos side by side, each above its name."""
    small = [drawing.thumbnail(data.images.load(image)) for image in images]
    small = [drawing.framed(*both) for both in zip(small, frames, strict=False)] or small
    picture = Picture.of(drawing.side_by_side(small), caption, "\n".join(data.names[images]))
    picture.names = [(_name(data, n), p.shape[1]) for n, p in zip(images, small, strict=True)]
    return picture


def worst_pairs(data: Dataset, pairs: np.ndarray, scores: np.ndarray, count: int) -> list[Gallery]:
    def pictures(label: int, order: np.ndarray) -> list[Picture]:
        rows = order[pairs[order, 2] == label][:count]
        return [strip(data, pairs[row, :2], f"score {scores[row]:.2f}") for row in rows]

    order = np.argsort(scores, kind="stable")
    return [
        Gallery("Worst same pairs", "One identity, yet the lowest scores.", pictures(1, order)),
        Gallery(
            "Worst different pairs",
            "Two identities, yet the highest scores.",
            pictures(0, order[::-1]),
        ),
    ]


def draw_attention(
    images: list[np.ndarray], maps: list[np.ndarray], height: int = 128
) -> np.ndarray:
    """The pair, and the pair under its attention maps."""
    plain = [drawing.thumbnail(image, height) for image in images]
    return drawing.side_by_side(
        plain + [drawing.heat_overlay(*both) for both in zip(plain, maps, strict=True)]
    )


def draw_matches(images: list[np.ndarray], places: list[list[float]], height: int) -> np.ndarray:
    """The pair, with a ring of one colour on each side of each matched place."""
    pair = [drawing.thumbnail(image, height).copy() for image in images]
    for number, row in enumerate(places):
        hue = np.array([[[150 * number // len(places), 255, 255]]], np.uint8)
        colour = cv2.cvtColor(hue, cv2.COLOR_HSV2RGB).ravel().tolist()
        for picture, place in zip(pair, np.reshape(row, (2, 2)), strict=True):
            centre = np.rint(place * picture.shape[1::-1]).astype(int).tolist()
            for paint, thickness in ((0, 0, 0), 4), (colour, 2):
                cv2.circle(picture, centre, max(3, height // 60), paint, thickness, cv2.LINE_AA)
    return drawing.side_by_side(pair)


def attention_pictures(encoded: Encoded, data: Dataset, pairs: np.ndarray) -> list[np.ndarray]:
    """Empty if the matcher has no attention or gates."""
    if scorer := encoded.cells:
        return [
            draw_matches(
                [*map(data.images.load, pair)],
                scorer.matched_places(*(int(np.searchsorted(encoded.images, own)) for own in pair)),
                192,
            )
            for pair in pairs[:, :2]
        ]
    result = encoded.compare(pairs[:, 0], pairs[:, 1], "explain") if len(pairs) else {}
    return [
        draw_attention([data.images.load(image) for image in pair[:2]], [on_a, on_b])
        for pair, on_a, on_b in zip(
            pairs, result.get("attention_a", []), result.get("attention_b", []), strict=False
        )
    ]


def example_pairs(pairs: np.ndarray, count: int) -> np.ndarray:
    """Half same and half different, spread over the list."""
    kinds = [pairs[pairs[:, 2] == label] for label in (1, 0)]
    return np.concatenate(
        [rows[np.linspace(0, len(rows) - 1, count // 2, dtype=int)] for rows in kinds]
    )


def attention_gallery(encoded: Encoded, data: Dataset, pairs: np.ndarray, count: int) -> Gallery:
    chosen = example_pairs(pairs, count)
    pictures = [
        Picture.of(pixels, "same" if pair[2] else "different", "\n".join(data.names[pair[:2]]))
        for pair, pixels in zip(chosen, attention_pictures(encoded, data, chosen), strict=False)
    ]
    if encoded.cells:
        note = "Rings of one colour mark a place that matched. True matches keep their order."
        return Gallery("Where the patterns match", note, pictures)
    note = "Each pair, then its attention or gate maps. Yellow marks what counted most."
    return Gallery("Where the matcher looks", note, pictures)


def ranked_strips(
    data: Dataset, result: Ranking, query: np.ndarray, gallery: np.ndarray, count: int
) -> Gallery:
    """`query` and `gallery` are rows of (image, identity). Shows queries from best to worst."""
    order = np.flatnonzero(result.valid)[np.argsort(-result.ap[result.valid], kind="stable")]
    pictures = []
    for row in order[np.unique(np.linspace(0, len(order) - 1, count, dtype=int))]:
        probe, found = query[result.queries[row]], gallery[result.top[row][result.top[row] >= 0]]
        colours = [drawing.RIGHT if same else drawing.WRONG for same in found[:, 1] == probe[1]]
        caption = f"AP {result.ap[row]:.2f}, first true match at rank {result.first_hit[row] + 1}"
        images = np.append(probe[0], found[:, 0])
        pictures.append(strip(data, images, caption, [drawing.NEUTRAL, *colours]))
    note = "A query, then its best matches: blue is right, orange is wrong. Best query first."
    return Gallery("Ranked matches", note, pictures)
