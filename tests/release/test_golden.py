"""The same settings give the same results, unless a revision says that they no longer do."""

import os
import subprocess
import sys

import pytest

from pairsight.workflow.revisions import revision
from release import golden, tiny
from release.project import HERE, unpack
from release.values import json_keys, read_columns, read_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    path = os.pathsep.join(filter(None, [str(HERE.parent), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "release.golden", "run", "--folder", folder],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return folder


def test_results_move_only_with_a_revision(fresh):
    today = golden.stamped(golden.read_groups(fresh), revision)
    if message := golden.complaints(read_json(golden.GOLDEN), today):
        pytest.fail(message, pytrace=False)


def test_stored_files_keep_their_released_names_and_keys(fresh, tmp_path):
    def keys(path):
        if path.suffix == ".json":
            # There is a commit only inside a repository.
            return json_keys(read_json(path)) - {".provenance.commit: text"}
        return set(read_columns(path)) if path.suffix == ".csv" else set()

    release, gone = unpack(tmp_path).folder, []
    folders = ["results/_datasets", "results-summary", *(f"results/{run}" for run in tiny.RUNS)]
    files = [path for name in folders for path in (release / name).rglob("[!.]*.*")]
    for path in files:
        name = path.relative_to(release)
        if not (fresh / name).exists():
            gone.append(str(name))
            continue
        # The summary has a key for each run, and the plugin's is not among the golden ones.
        missing = {key for key in keys(path) - keys(fresh / name) if not key.startswith(".plugin")}
        gone += [f"{name}: {key}" for key in sorted(missing)]
    assert len(files) > 100
    assert not gone


def test_a_recorded_run_exercises_the_choice_of_the_best_checkpoint():
    values = read_json(golden.GOLDEN)["training hybrid"]["values"]
    scores = values["history"]["val_mAP"]
    assert values["best_step"] == scores.index(max(scores)) + 1 < len(scores)


def groups(images=4, loss=1.0, score=0.5, raised=(), **more):
    stages = ["ingest reid", "training reid", "evaluation reid"]
    found = {
        "ingest a": (stages[:1], {"images": images}),
        "training a": (stages[:2], {"loss": loss}),
        "evaluation a": (stages, {"mAP": score} | more),
    }
    return golden.stamped(found, lambda kind, task: 1 + (kind in raised))


@pytest.fixture
def file(tmp_path):
    golden.record(groups(), tmp_path / "golden.json")
    return tmp_path / "golden.json"


@pytest.mark.parametrize(
    ("today", "culprit"),
    [
        (groups(loss=1.01), "training a"),
        (groups(loss=float("nan")), "training a"),
        (groups(score=0.505), "evaluation a"),
        (groups(images=5, raised=["training"]), "ingest a"),
        (groups(loss=1.01, raised=["evaluation"]), "training a"),
        (groups(loss=1.01, raised=["ingest"]), "training a"),
    ],
)
def test_a_move_without_its_revision_fails_and_cannot_be_recorded(file, today, culprit):
    before, message = file.read_bytes(), golden.complaints(read_json(file), today)
    assert f"`{culprit}` moved" in message and "Undo the change" in message
    with pytest.raises(SystemExit, match="Nothing was recorded"):
        golden.record(today, file)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    "today",
    [
        groups(raised=["evaluation"]),
        groups(raised=["ingest"]),
        groups(loss=1.01, score=0.6, raised=["training"]),
        groups(images=5, loss=1.01, score=0.6, raised=["ingest"]),
    ],
)
def test_a_raised_revision_fails_until_it_is_recorded(file, today):
    assert "recorded under another revision" in golden.complaints(read_json(file), today)
    golden.record(today, file)
    assert read_json(file) == today


def test_recording_adds_new_values_and_lets_no_old_one_creep(file):
    today = groups(score=0.50001, rank1=0.7)
    assert not golden.complaints(read_json(file), today)
    golden.record(today, file)
    assert read_json(file) == groups(rank1=0.7)
