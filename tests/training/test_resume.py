"""A run that is killed, signalled or short of disk ends where an unbroken one does."""

import random
import shutil
import signal

import numpy as np
import pytest
from support.cases import CASES
from training import scenarios
from training.processes import can_unshare, in_process, on_two_workers
from training.scenarios import TOY

pytestmark = pytest.mark.slow

# Every kind of state: slots, averages, a schedule and, in the toy, batch norm, dropout and a best.
STATEFUL = {
    "deterministic": True,
    "optimizer": "adam",
    "schedule": {"name": "cosine", "warmup": 0.2},
    "average_decay": 0.9,
    "checkpoint_every": 2,
}
LONG = STATEFUL | {"noisy": True, "steps": 24, "validate_every": 5, "final_weights": "best"}
KILLED = -signal.SIGKILL


def assert_identical(weights, expected):
    assert weights.keys() == expected.keys()
    assert [name for name in weights if weights[name].tobytes() != expected[name].tobytes()] == []


def assert_resumed(run, unbroken, first_steps):
    assert run.error is None
    assert run.steps[0] in first_steps
    assert_identical(run.weights, unbroken.weights)
    assert run.progress.best_step == unbroken.progress.best_step


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return in_process(scenarios.train, TOY, tmp_path_factory.mktemp("unbroken"), **LONG)


@pytest.mark.parametrize("count", [1, 2])
def test_kills_at_random_moments_and_during_a_save(unbroken, tmp_path, count):
    if count > 1:
        unbroken = in_process(scenarios.train, TOY, tmp_path / "unbroken", count, **LONG)
    rng, folder = random.Random(count), tmp_path / "broken"
    for step in (rng.randint(1, 5), rng.randint(8, 13)):
        delay = rng.uniform(0, 0.01)
        assert in_process(scenarios.killed, TOY, folder, count, step, delay, **LONG) == KILLED
    assert in_process(scenarios.killed, TOY, folder, count, 19, None, **LONG) == KILLED
    assert list(folder.glob(".partial-*step-000000020*"))

    assert_resumed(in_process(scenarios.train, TOY, folder, count, **LONG), unbroken, [18])
    assert not list(folder.glob(".partial-*"))


@pytest.mark.parametrize(
    ("task", "run", "count"), [*((*c, 1) for c in CASES), ("reid", "mining", 2)]
)
def test_every_task_resumes_bit_for_bit(get_case, tmp_path, task, run, count):
    case, values = get_case(task, run), STATEFUL | {"steps": 10}
    if "dropout" in case[1]:
        values["dropout"] = 0.3
    if run == "growing":
        values["optimizer"] = "muon"
    rng, reference = random.Random(f"{task} {run} {count}"), tmp_path / "unbroken.npz"
    moment = rng.randint(4, 6), rng.uniform(0, 0.02)
    arguments = (case, tmp_path / "checkpoints", count)
    assert (
        in_process(scenarios.unbroken_then_killed, *arguments, *moment, reference, **values)
        == KILLED
    )

    resumed = in_process(scenarios.train, *arguments, **values)
    assert resumed.steps[0] in (4, 6, 8)
    assert_identical(resumed.weights, dict(np.load(reference)))


def test_a_checkpoint_of_two_replicas_resumes_on_one(tmp_path):
    values = STATEFUL | {"steps": 12}
    whole = in_process(scenarios.train, TOY, tmp_path / "whole", **values)
    assert in_process(scenarios.killed, TOY, tmp_path / "moved", 2, 7, None, **values) == KILLED
    moved = in_process(scenarios.train, TOY, tmp_path / "moved", **values)
    assert moved.steps[0] == 6
    for name, value in whole.weights.items():
        assert np.abs(value - whole.start[name]).max() > 0.01
        np.testing.assert_allclose(moved.weights[name], value, atol=1e-5)


def test_two_workers_resume_after_a_kill_and_a_signal(tmp_path):
    whole, _ = on_two_workers(scenarios.train, TOY, tmp_path / "whole", **LONG)
    folder = tmp_path / "checkpoints"
    assert on_two_workers(scenarios.killed, TOY, folder, 1, 7, None, **LONG)[0] == KILLED
    for run in on_two_workers(scenarios.signalled, tmp_path, signal.SIGUSR1, 12, **LONG):
        assert run.steps == [6, 7, 8, 9, 10, 11, 12]
        assert "saved at step 13" in run.error
    assert [path.name for path in tmp_path.glob("summaries-*")] == ["summaries-0"]

    # Only the chief finds the newest file damaged, and the other worker must follow it.
    view = shutil.copytree(folder, tmp_path / "view")
    before = sorted(view.iterdir())
    (folder / "step-000000013.safetensors").write_bytes(b"")
    for run in on_two_workers(scenarios.train_with_views, [folder, view], **LONG):
        assert_resumed(run, whole, [12])
    assert sorted(view.iterdir()) == before


def test_each_stop_signal_saves_the_step_in_hand(unbroken, tmp_path):
    for first, number in ((0, signal.SIGTERM), (5, signal.SIGUSR1), (10, signal.SIGINT)):
        run = in_process(scenarios.signalled, tmp_path, number, first + 4, **LONG)
        assert run.steps == list(range(first, first + 5))
        assert f"saved at step {first + 5} of 24. Run the same command" in run.error
    resumed = in_process(scenarios.train, TOY, tmp_path / "checkpoints", **LONG)
    assert_resumed(resumed, unbroken, [15])


def test_a_full_disk_loses_no_checkpoint(unbroken, tmp_path):
    mountable = can_unshare("--mount", "mount", "-t", "tmpfs", "tmpfs", str(tmp_path))
    values = LONG | {"log_every": 1, "summary_every": 1}
    failed, left, rerun = in_process(scenarios.fill_disk, tmp_path, mountable, 7, **values)
    assert f"Cannot save {tmp_path}/checkpoints/step-000000008.safetensors" in failed.error
    assert ("No space left" if mountable else "File too large") in failed.error
    assert "free some space" in failed.error
    assert left == [
        f"{name}.safetensors" for name in ("best-000000005", "step-000000004", "step-000000006")
    ]
    assert_resumed(rerun, unbroken, [6])
