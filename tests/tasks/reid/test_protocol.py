import pytest

from pairsight.errors import UserError
from pairsight.tasks.reid.evaluation.protocol import (
    Labels,
    describe,
    describe_single_shot,
    explain_unmatched,
    unmatched_queries,
)

GALLERY = Labels([1, 2, 2, -1, 4, 5], [2, 1, 1, 2, -1, 2], images=[10, 11, 12, 13, 14, 15])


def test_unmatched_queries_are_counted_by_reason():
    query = Labels([1, 2, 3, -1, 4, 5], [1, 1, 1, 1, -1, 1], images=[0, 1, 2, 3, 4, 15])
    found = unmatched_queries(query, GALLERY)
    assert {reason: rows.tolist() for reason, rows in found.items()} == {
        "absent": [2, 3, 5],
        "same_camera": [1],
    }
    text = explain_unmatched(query, GALLERY)
    assert text.startswith("4 of 6 queries")
    assert "For 3, the gallery holds no other image" in text
    assert "For 1, the gallery shows the identity only in the query's own camera" in text


def test_an_unknown_camera_drops_nothing():
    assert explain_unmatched(Labels([2, 4, 4], [-1, -1, 1]), GALLERY) is None


def test_description_names_protocol_and_ap_rule():
    text = describe(Labels([1], [1]), GALLERY)
    for part in ("Market-1501", "5 gallery images", "junk", "no re-ranking", "step rule"):
        assert part in text
    assert "own image" not in text and "rescores" not in text
    text = describe(Labels([2], [-1], [11]), GALLERY, "trapezoid", rerank=True, shortlist=3)
    for part in ("without cameras", "own image", "the top 3", "k-reciprocal", "trapezoid rule"):
        assert part in text
    assert "every pair" in describe(Labels([1], [1]), GALLERY, shortlist=5)
    assert "single-gallery-shot protocol: 4 identities" in describe_single_shot(GALLERY)


def test_an_unknown_ap_rule_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'trapezoid'"):
        describe(GALLERY, GALLERY, "trapezoidal")


def test_labels_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="cameras has shape"):
        Labels([1, 2], [1])
