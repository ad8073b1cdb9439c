import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support.cases import reid


def pairsight(*arguments):
    """Also proves that the command does not import TensorFlow."""
    command = [sys.executable, "-X", "importtime", "-m", "pairsight", *map(os.fspath, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    lines = result.stderr.splitlines()
    assert "tensorflow" not in {line.rpartition("|")[2].strip() for line in lines}
    assert "Traceback" not in result.stderr
    result.stderr = "\n".join(line for line in lines if not line.startswith("import time:"))
    return result


@pytest.mark.slow
def test_check_summarises_a_pair_list(tmp_path):
    rows = reid.pair_rows(reid.write_people(tmp_path / "images"))
    source = reid.write_list(tmp_path / "pairs.csv", "image_a,image_b,label", rows)
    summary = json.loads(pairsight("check", source, "--root", tmp_path / "images", "--json").stdout)
    positives = sum(label for *_, label in rows)
    expected = {"pairs": len(rows), "positives": positives, "negatives": len(rows) - positives}
    splits, notes = summary.pop("splits"), summary.pop("notes")
    assert summary == expected | {"images": 120, "identities": 20, "unlabelled": 0, "warnings": []}
    assert [splits[split]["identities"] for split in ("train", "val", "test")] == [14, 2, 4]
    assert "by identity" in notes[0]


@pytest.mark.slow
def test_check_names_bad_rows_and_can_skip_them(tmp_path):
    reid.write_people(tmp_path, 2)
    rows = [
        ("p00/0.png", "p00/1.png", 1),
        ("p00/0.png", "gone.png", 0),
        ("p00/0.png", "p01/0.png", 0),
    ]
    source = reid.write_list(tmp_path / "pairs.csv", "image_a,image_b,label", rows)
    refused = pairsight("check", source, "--json")
    assert refused.returncode and not refused.stdout
    assert "pairs.csv, row 3" in refused.stderr and "gone.png: no such file" in refused.stderr
    assert (
        json.loads(pairsight("check", source, "--set", "on_bad_rows=skip", "--json").stdout)[
            "pairs"
        ]
        == 2
    )


def test_score_ranking_prints_one_json_object(tmp_path):
    np.savez(tmp_path / "q.npz", embeddings=[[1.0, 0]], identities=[1], cameras=[0])
    gallery = {"embeddings": [[1, 0], [1, 0.1], [1, 0.2], [0, 1]], "identities": [1, 2, 1, 1]}
    np.savez(tmp_path / "g.npz", **gallery, cameras=[0, 1, 1, 1])
    result = pairsight(
        "score", "ranking", "--query", tmp_path / "q.npz", "--gallery", tmp_path / "g.npz", "--json"
    )
    scores = json.loads(result.stdout)
    assert scores["rank1"] == 0 and scores["mAP"] == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_help_lists_the_commands():
    shown = pairsight("--help").stdout
    assert all(
        name in shown for name in ("init", "check", "compare", "search", "predict", "export")
    )
