from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, recall_score, top_k_accuracy_score

from pairsight.errors import UserError
from pairsight.tasks.labelled.answers import cross_entropy
from pairsight.tasks.labelled.scores import class_metrics, mean_recalls, score_classes, true_ranks


def dataset(classes, labels, train):
    rows = np.arange(len(labels))
    arrays = {
        "test_labels": labels,
        "train_labels": train,
        "test_images": rows,
        "test_groups": rows,
    }
    return SimpleNamespace(
        meta={"classes": classes},
        arrays={key: np.array(values) for key, values in arrays.items()},
        names=np.array([f"{row}.jpg" for row in rows], object),
        images=SimpleNamespace(load=lambda _: np.zeros((8, 8, 3), np.uint8)),
    )


@given(st.integers(0, 999), st.integers(6, 12), st.integers(1, 40))
def test_the_metrics_equal_scikit_learns(seed, classes, rows):
    rng, every = np.random.default_rng(seed), np.arange(classes)
    scores, labels = rng.dirichlet(np.ones(classes), rows), rng.integers(classes, size=rows)
    options = {"labels": np.unique(labels), "average": "macro"}
    assert class_metrics(true_ranks(scores, labels), labels) == pytest.approx(
        {
            "top1": top_k_accuracy_score(labels, scores, k=1, labels=every),
            "top5": top_k_accuracy_score(labels, scores, k=5, labels=every),
            "mean_recall": recall_score(labels, scores.argmax(1), **options),
        }
    )
    assert cross_entropy(scores, labels) == pytest.approx(log_loss(labels, scores, labels=every))


def test_a_model_that_cannot_decide_is_not_always_right():
    assert true_ranks(np.full((3, 3), 1 / 3), np.arange(3)).tolist() == [0, 1, 2]


def test_a_draw_weighs_whole_groups():
    right, labels = np.array([True, False, True, False]), np.array([0, 0, 1, 1])
    weights = np.array([[2, 1, 0], [3, 0, 0]])
    recalls = mean_recalls(right, labels, np.array([0, 1, 1, 2]), weights)
    assert recalls == pytest.approx([(2 / 3 + 1) / 2, 1])


def test_figures_baseline_and_mistakes():
    data = dataset(["cat", "dog"], [0, 0, 0, 1], train=[1, 1, 0])
    scores = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8], [0.3, 0.7]])
    result = score_classes(scores, ["cat", "dog"], data, 8)
    assert result.headline == ["top1", "mean_recall"]
    assert result.baselines["majority-class"]["top1"] == 0.25
    assert result.charts[0].series[""] == {"x": ["cat", "dog"], "y": [1 / 3, 1]}
    assert result.charts[1].series[""]["values"] == [[1, 2], [0, 1]]
    assert [picture.detail for picture in result.galleries[0].pictures] == ["2.jpg", "1.jpg"]
    assert result.draws["top1"].mean() == pytest.approx(result.metrics["top1"], abs=0.05)


def test_another_datasets_classes_are_matched_by_name():
    data = dataset(["dog", "emu"], [0, 1], train=[0, 1])
    scores = np.array([[0.1, 0.9], [0.1, 0.9]])
    result = score_classes(scores, ["cat", "dog"], data, 0)
    assert result.scores["correct"].tolist() == [1, 0]
    assert result.metrics["top5"] == 0.5
    assert "'emu'" in result.warnings[0]
    with pytest.raises(UserError, match="no name in common"):
        score_classes(scores, ["0", "1"], data, 0)


def test_the_confusion_of_many_classes_keeps_every_image_of_its_rows():
    classes = [f"c{number}" for number in range(40)]
    data = dataset(classes, range(40), train=range(40))
    chart = score_classes(np.eye(40)[[39] * 40], classes, data, 0).charts[1].series[""]
    assert chart["labels"][-1] == "(others)"
    assert [row[-1] for row in chart["values"][:-1]] == [1] * (len(chart["labels"]) - 1)
