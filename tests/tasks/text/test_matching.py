import json
import subprocess
import sys
import zipfile
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.errors import UserError
from pairsight.tasks.text.evaluation.matching import match, rates
from pairsight.tasks.text.evaluation.submission import score_files, submission_zip
from pairsight.tasks.text.words import Words


def quads(boxes):
    corners = [[x, y, x + w, y, x + w, y + h, x, y + h] for x, y, w, h in boxes]
    return np.reshape(corners, (-1, 4, 2))


def counts(truth, found, ignored=()):
    flags = np.array([False] * len(truth) + [True] * len(ignored), bool)
    return match(Words(quads([*truth, *ignored]), flags), quads(found)).counts()


def test_the_protocols_edges():
    word = (0, 0, 10, 10)
    assert counts([word], [(0, 0, 10, 5)]) == (0, 1, 1), "an IoU of exactly a half is no match"
    assert counts([word], [(0, 0, 10, 6)]) == (1, 1, 1)
    assert counts([word], [word, word]) == (1, 1, 2)
    assert counts([word, word], [word]) == (1, 2, 1)
    assert counts([], [(5, 0, 10, 10)], [word]) == (0, 0, 1), "exactly half inside still counts"
    assert counts([], [(1, 1, 2, 2)], [word]) == (0, 0, 0), "by the detection's own area"
    assert counts([word], [word], [word]) == (0, 1, 0)
    assert counts([(0, 0, 0, 0)], [(0, 0, 0, 0), (0, 0, 5, 0)]) == (0, 1, 2)
    nothing = match(Words(quads([]), np.zeros(0, bool)), quads([]))
    assert rates([nothing]) == {"f": 0, "precision": 0, "recall": 0}


BOXES = st.lists(st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(3, 6)] * 2), max_size=5)


@given(BOXES, BOXES, BOXES, st.permutations(range(4)))
def test_matching_equals_counting_pixels_in_any_corner_order(truth, found, ignored, order):
    def cells(x, y, w, h):
        return {(x + i, y + j) for i in range(w) for j in range(h)}

    ignored = ignored[:1]
    free = [cells(*box) for box in found]
    free = [d for d in free if not any(2 * len(d & cells(*box)) > len(d) for box in ignored)]
    detections = len(free)
    for word in (cells(*box) for box in truth):
        if fitting := [d for d in free if 2 * len(d & word) > len(d | word)]:
            free.remove(fitting[0])
    flags = np.arange(len(truth) + len(ignored)) >= len(truth)
    result = match(Words(quads(truth + ignored)[:, order], flags), quads(found)[:, ::-1])
    assert result.counts() == (detections - len(free), len(truth), detections)


def test_the_scorer_agrees_with_the_competitions(real_data):
    folder = real_data / "icdar2015"
    scores = score_files(folder / "test_truth.zip", folder / "test_pixellink_results.zip")
    found = [scores[key] for key in ("precision", "recall", "f")]
    assert found == pytest.approx([0.855197, 0.816081, 0.835181], abs=5e-7)


@pytest.fixture
def truth(tmp_path):
    (tmp_path / "truth").mkdir()
    (tmp_path / "truth" / "README.txt").write_text("Not a ground truth.")
    for name in ("a", "b"):
        (tmp_path / "truth" / f"gt_{name}.txt").write_text("0,0,10,0,10,10,0,10,word\n")
    return tmp_path / "truth"


def test_the_command_scores_a_submission_without_tensorflow(truth, tmp_path):
    (tmp_path / "found.zip").write_bytes(submission_zip(["a"], [quads([(0, 0, 10, 9)])]))
    arguments = ["score", "text", "--truth", truth, "--found", tmp_path / "found.zip", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "pairsight", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    scores = json.loads(result.stdout)
    assert (scores["precision"], scores["recall"]) == (1, 0.5)
    assert "1 images have no result file" in scores["warnings"][0]
    assert "tensorflow" not in result.stderr


def test_results_that_cannot_be_scored_are_refused(truth, tmp_path):
    (found := tmp_path / "found").mkdir()
    with pytest.raises(UserError, match=r"holds no \.txt file"):
        score_files(truth, found)
    (found / "res_a.txt").write_text("0,0,10,0,10,10,0,10,0.9\n0,0,10,10\n")
    with pytest.raises(UserError, match=r"res_a\.txt, row 2"):
        score_files(truth, found)
    (found / "res_c.txt").touch()
    with pytest.raises(UserError, match=r"no ground truth .*res_c\.txt"):
        score_files(truth, found)


def test_images_of_one_name_keep_their_own_result_files():
    archive = zipfile.ZipFile(
        BytesIO(submission_zip(["a", "a"], [quads([]), quads([(1, 2, 3, 4)])]))
    )
    files = {name: archive.read(name) for name in archive.namelist()}
    assert files == {"res_a.txt": b"", "res_a_2.txt": b"1,2,4,2,4,6,1,6\r\n"}
