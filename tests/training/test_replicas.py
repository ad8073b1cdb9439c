"""One objective on any devices. `pytest -s` prints the measured differences."""

import functools

import numpy as np
import pytest
from support.cases import CASES
from training import scenarios, toy
from training.processes import in_process, on_two_workers

pytestmark = pytest.mark.slow

FIVE_STEPS = {
    "steps": 5,
    "optimizer": "momentum",
    "learning_rate": 0.001,
    "schedule": "fixed",
    "sync_batch_norm": True,
}
# The cases in which a replica needs the other replicas' images.
REID = [case for case in CASES if case[0] == "reid" and case[1] != "listed"]


def difference(run, reference):
    """As a share of the change in the weights: the worse of trained ones and stored statistics."""
    shares = []
    for names in (reference.trained, set(reference.weights) - set(reference.trained)):
        start, ours, theirs = (
            np.concatenate([[], *(weights[name].ravel() for name in names)])
            for weights in (reference.start, run.weights, reference.weights)
        )
        if names is reference.trained or (theirs != start).any():
            shares.append(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs - start))
    print(f"differs by {np.max(shares):.1e} of the change")
    return np.max(shares)


@pytest.fixture(scope="module")
def trained(get_case, tmp_path_factory):
    @functools.cache
    def train(case, count):
        folder = tmp_path_factory.mktemp("run")
        run = in_process(scenarios.train, get_case(*case), folder, count, **FIVE_STEPS)
        assert (run.replicas, run.steps, run.error) == (count, [0, 1, 2, 3, 4], None)
        return run

    return train


@pytest.fixture(scope="module")
def on_workers(get_case, tmp_path_factory):
    cases = {case: get_case(*case) for case in REID}
    folder = tmp_path_factory.mktemp("workers")
    return on_two_workers(scenarios.train_each, cases, folder, **FIVE_STEPS)


def assert_agrees(run, reference):
    assert difference(run, reference) < 0.01
    ours, theirs = run.progress.history[-1], reference.progress.history[-1]
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-3)
    for name in (name for name in theirs if name.startswith("val_")):
        assert ours[name] == pytest.approx(theirs[name], abs=0.02)


@pytest.mark.parametrize(
    ("task", "run", "count"), [*((*c, 2) for c in CASES), *((*c, 4) for c in REID)]
)
def test_replicas_agree_with_one_device(trained, task, run, count):
    assert_agrees(trained((task, run), count), trained((task, run), 1))


@pytest.mark.parametrize(("task", "run"), CASES)
def test_a_step_has_gpu_kernels_and_few_collectives(trained, task, run):
    found = trained((task, run), 2)
    assert not found.graph["on_the_cpu"]
    assert 0 < found.graph["for_norms"] <= 2 * found.norms
    assert found.graph["collectives"] - found.graph["for_norms"] <= 5


@pytest.mark.parametrize(("task", "run"), REID)
def test_two_workers_agree_with_one_device(trained, on_workers, task, run):
    chief, other = (worker[task, run] for worker in on_workers)
    assert chief.replicas == 2
    assert_agrees(chief, trained((task, run), 1))
    np.testing.assert_equal(other.weights, chief.weights)


def test_muon_whitens_the_gradient_of_the_global_batch(get_case, tmp_path):
    case, values = get_case("reid", "growing"), FIVE_STEPS | {"optimizer": "muon", "steps": 7}
    one, two = (in_process(scenarios.train, case, tmp_path / str(n), n, **values) for n in (1, 2))
    assert two.replicas == 2
    assert_agrees(two, one)


def test_a_wrong_reduction_does_not_agree(trained, get_case, tmp_path):
    case = ("reid", "listed")
    run = in_process(scenarios.train_with_local_means, get_case(*case), tmp_path, 2, **FIVE_STEPS)
    assert difference(run, trained(case, 1)) > 0.1


CONTROLS = {
    "together": (
        None,
        {"clip_norm": 1, "accumulate": 2, "average_decay": 0.9, "weight_decay": 0.1}
        | {"optimizer": "adamw", "summary_every": 4},
    ),
    "loss scaling": (None, {"precision": "mixed_float16", "loss_factor": 0.01, "learning_rate": 1}),
}


@pytest.fixture(scope="module")
def controlled(tmp_path_factory):
    return in_process(scenarios.train_each, CONTROLS, tmp_path_factory.mktemp("controls"))


@pytest.mark.parametrize("workers", [1, 2])
def test_controls_act_on_the_global_batch(controlled, tmp_path, workers):
    if workers == 1:
        runs = in_process(scenarios.train_each, CONTROLS, tmp_path, 2)
    else:
        runs, _ = on_two_workers(
            scenarios.train_each_on_two_replicas_per_worker, CONTROLS, tmp_path
        )
    for name in CONTROLS:
        assert runs[name].replicas == 2 * workers
        assert difference(runs[name], controlled[name]) < 0.01


@pytest.mark.parametrize(("count", "workers"), [(1, 1), (2, 1), (4, 1), (1, 2)])
def test_evaluation_returns_each_example_once(tmp_path, count, workers):
    sizes = [1, 3, 4, 7, 32]
    arguments = (scenarios.predict, tmp_path, count, sizes)
    for weights, outputs in (
        [in_process(*arguments)] if workers == 1 else on_two_workers(*arguments)
    ):
        expected = (toy.INPUTS @ weights["body/kernel"] @ weights["head/kernel"])[:, 0]
        for size, values in zip(sizes, outputs, strict=True):
            np.testing.assert_allclose(values, expected[:size], atol=1e-5, strict=False)
            assert len(values) == size


def test_no_worker_leaves_before_the_chief_is_done(tmp_path):
    assert on_two_workers(scenarios.leave_before_a_slow_chief, tmp_path / "done") == [True, True]


def test_a_batch_that_does_not_split_is_refused(tmp_path):
    with pytest.raises(ChildProcessError, match="batch of 8 does not split over 3 replicas"):
        in_process(scenarios.train, scenarios.TOY, tmp_path, 3)
