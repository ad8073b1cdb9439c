"""The test figures of a class head."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError, some
from pairsight.evaluation import drawing
from pairsight.evaluation.bootstrap import draw_counts, mean_draws
from pairsight.evaluation.results import Chart, Evaluation, Gallery, Picture
from pairsight.files import csv_text
from pairsight.tasks.labelled.answers import cross_entropy

CHARTED = 30
BASELINE = "majority-class"


def places_among(names: Sequence[str], known: Sequence[str], noun: str) -> np.ndarray:
    """The model's output for each of a dataset's names, or -1: another dataset's may differ."""
    places = pd.Index(known).get_indexer(names)
    if (places < 0).all():
        raise UserError(
            f"The model's {noun} ({some(known)}) and the dataset's ({some(names)}) have no name in "
            "common. Name them alike, or take the dataset out of `evaluation.datasets`."
        )
    return np.asarray(places)


def true_ranks(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """How many classes come before the true one. A tie goes to the lower index, as in argmax."""
    given = probabilities[np.arange(len(labels)), labels][:, None]
    earlier = np.arange(probabilities.shape[1]) < labels[:, None]
    ranks = ((probabilities > given) | ((probabilities == given) & earlier)).sum(axis=1)
    return np.where(labels < 0, np.inf, ranks)


def mean_recalls(
    right: np.ndarray, labels: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """For each row of group `weights`, the mean recall over the classes that occur."""
    hits, sizes = (
        sparse.coo_array((values.astype(float), (labels, groups))).tocsr() @ weights.T
        for values in (right, np.ones(len(right)))
    )
    return np.asarray((hits / np.maximum(sizes, 1)).sum(axis=0) / (sizes > 0).sum(axis=0))


def class_metrics(ranks: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    recall = mean_recalls(ranks == 0, labels, np.zeros_like(labels), np.ones((1, 1)))[0]
    return {
        "top1": float((ranks < 1).mean()),
        "top5": float((ranks < 5).mean()),
        "mean_recall": float(recall),
    }


def _majority(data: Dataset) -> dict[str, float]:
    """Ranks the classes by their training counts, whatever the image."""
    sizes = np.bincount(data.arrays["train_labels"], minlength=len(data.meta["classes"]))
    ranks, labels = np.argsort(np.argsort(-sizes, kind="stable")), data.arrays["test_labels"]
    return class_metrics(ranks[labels], labels)


def _per_class(scores: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    by_label, by_answer = (scores.groupby(key)["correct"] for key in ("label", "predicted"))
    columns = {"images": by_label.size(), "recall": by_label.mean(), "precision": by_answer.mean()}
    table = pd.DataFrame(columns).reindex(pd.Index(classes, name="class"))
    return table.dropna(subset="images").astype({"images": int})


def _charts(scores: pd.DataFrame, per_class: pd.DataFrame) -> list[Chart]:
    weakest = per_class["recall"].sort_values(kind="stable")[:CHARTED]
    which = f" ({CHARTED} weakest classes)" if len(per_class) > CHARTED else ""
    names = [name for name in per_class.index if name in weakest.index]
    rows = scores[scores["label"].isin(names)]
    # A last column takes the answers that the chart has no row for, so that the rows add up.
    truth, answers = (pd.Index(names).get_indexer(rows[key]) for key in ("label", "predicted"))
    names += ["(others)"] * bool((answers < 0).any())
    matrix = np.zeros((len(names), len(names)), int)
    np.add.at(matrix, (truth, answers), 1)
    bars = {"x": list(weakest.index), "y": weakest.tolist()}
    cells = {"labels": names, "values": matrix.tolist()}
    return [
        Chart(f"Recall by class{which}", "bars", {"": bars}, y_label="recall"),
        Chart(f"Confusion{which}", "matrix", {"": cells}, "predicted", "true"),
    ]


def _mistakes(scores: pd.DataFrame, data: Dataset, count: int) -> Gallery:
    pictures = [
        Picture.of(
            drawing.thumbnail(data.images.load(data.arrays["test_images"][row.Index]), 128),
            f"{row.label}, taken for {row.predicted} ({row.probability:.0%})",
            row.image,
        )
        for row in scores[scores["correct"] == 0].nlargest(count, "probability").itertuples()
    ]
    return Gallery("Most confident mistakes", "Wrong labels tend to show up here.", pictures)


def score_classes(
    probabilities: np.ndarray, known: Sequence[str], data: Dataset, examples: int
) -> Evaluation:
    """`probabilities` has a row for each test row, and a column for each class in `known`."""
    classes, labels = data.meta["classes"], data.arrays["test_labels"]
    groups, outputs = data.arrays["test_groups"], places_among(classes, known, "classes")[labels]
    ranks = true_ranks(probabilities, outputs)
    scores = pd.DataFrame(
        {
            "image": data.names[data.arrays["test_images"]],
            "label": np.array(classes, object)[labels],
            "predicted": np.array(known, object)[probabilities.argmax(axis=1)],
            "probability": probabilities.max(axis=1),
            "correct": (ranks == 0).astype(int),
        }
    )
    per_class = _per_class(scores, classes)
    confusion = scores.groupby(["label", "predicted"]).size().reset_index(name="images")
    evaluation = Evaluation(
        metrics=class_metrics(ranks, labels),
        # With five classes or fewer, any answer is in the top five.
        headline=["top1", *["top5"] * (len(known) > 5), "mean_recall"],
        scores=scores,
        protocol=f"One view of each of {len(labels):,} test images in {len(per_class)} classes.",
        draws={
            "top1": mean_draws(ranks < 1, groups),
            "top5": mean_draws(ranks < 5, groups),
            "mean_recall": mean_recalls(ranks == 0, labels, groups, draw_counts(groups.max() + 1)),
        },
        charts=_charts(scores, per_class),
        galleries=[_mistakes(scores, data, examples)],
        baselines={BASELINE: _majority(data)},
        files={
            "classes.csv": csv_text(per_class.reset_index()).encode(),
            "confusion.csv": csv_text(confusion).encode(),
        },
    )
    if unknown := sorted(set(scores["label"][outputs < 0])):
        evaluation.warnings.append(
            f"The model lacks {len(unknown)} of these classes ({some(unknown)}). "
            "Their images count as mistakes."
        )
    else:
        evaluation.metrics["cross_entropy"] = cross_entropy(probabilities, outputs)
    return evaluation
