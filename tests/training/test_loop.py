"""Early stopping, divergence, XLA and TensorBoard."""

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from training import toy

from pairsight.errors import UserError
from pairsight.training.devices import Devices

PATIENT = {"steps": 40, "validate_every": 2, "patience": 3, "checkpoint_every": 2}


def stop_before(trainer, step):
    def stop(following):
        if following == step + 1:
            raise InterruptedError

    trainer.summaries.profile = stop
    with pytest.raises(InterruptedError):
        trainer.train()


@pytest.mark.parametrize(("final", "chosen"), [(None, 2), ("last", 5)])
def test_early_stopping(tmp_path, final, chosen):
    trainer = toy.trainer(tmp_path, scores=[1, 0, 3, 2, 3, 1, 9], final_weights=final, **PATIENT)
    progress = trainer.train()
    assert (progress.step, progress.best_step) == (12, 6)
    np.testing.assert_equal(
        trainer.model.runner.get_weights(), trainer.model.task.validated[chosen]
    )


def test_early_stopping_counts_across_a_resume(tmp_path):
    first = toy.trainer(tmp_path, scores=[1, 3, 2, 2], **PATIENT)
    stop_before(first, 9)
    # The second rerun finds a finished run, and must not train on.
    for validations in (1, 0):
        again = toy.trainer(tmp_path, scores=[2, 9], **PATIENT)
        progress = again.train()
        assert (progress.step, progress.best_step) == (10, 4)
        assert len(again.model.task.validated) == validations
        assert [row["val_score"] for row in progress.history] == [1, 3, 2, 2, 2]
        np.testing.assert_equal(again.model.runner.get_weights(), first.model.task.validated[1])


def test_a_best_that_the_rerun_does_not_reach_cannot_displace_the_real_one(tmp_path):
    values = {"steps": 12, "validate_every": 2, "checkpoint_every": 4}
    stop_before(toy.trainer(tmp_path, scores=[5, 1, 6], **values), 7)
    again = toy.trainer(tmp_path, scores=[4, 1, 1, 1], **values)
    again.train()
    assert again.checkpoints.newest()[1]["best_step"] == 2


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_state(tmp_path):
    trainer = toy.trainer(tmp_path, steps=20, checkpoint_every=4)
    trainer.sampler.poisoned = 9
    with pytest.raises(UserError, match=r"loss stopped being finite at step 10\..*learning_rate"):
        trainer.train()
    arrays, state = trainer.checkpoints.newest()
    assert state["step"] == 8
    assert all(np.isfinite(array).all() for array in arrays.values())


def test_non_finite_weights_are_not_saved(tmp_path):
    trainer = toy.trainer(tmp_path, checkpoint_every=1, learning_rate=1e38, loss_factor=100)
    with pytest.raises(UserError, match="weights stopped being finite at step 1"):
        trainer.train()
    assert trainer.checkpoints.newest() is None


def test_a_non_finite_validation_score_stops_the_run(tmp_path):
    with pytest.raises(UserError, match="validation score stopped being finite at step 8"):
        toy.trainer(tmp_path, scores=[float("nan")]).train()


def test_an_error_in_a_batch_keeps_its_message(tmp_path):
    trainer = toy.trainer(tmp_path, checkpoint_every=1)
    plan = trainer.sampler.plan

    def failing(number, part):
        if number == 3:
            raise UserError("shard 7 is damaged")
        return plan(number, part)

    trainer.sampler.plan = failing
    with pytest.raises(UserError, match=r"^shard 7 is damaged$"):
        trainer.train()
    assert trainer.progress.step <= 3


@pytest.mark.slow
def test_xla_gives_the_same_weights(tmp_path):
    """On a mirrored strategy of one device, as on one GPU. XLA draws other dropout masks."""
    weights, values = [], {"noisy": True, "dropout": 0, "accumulate": 2}
    for xla in (False, True):
        devices = Devices(tf.distribute.MirroredStrategy(["CPU:0"]))
        trainer = toy.trainer(tmp_path / str(xla), devices, xla=xla, **values)
        trainer.train()
        graph = trainer.step._accumulate._list_all_concrete_functions()[0].graph
        assert ("_XlaMustCompile" in str(graph.as_graph_def())) == xla
        weights.append(trainer.model.runner.get_weights())
    for name, value in weights[0].items():
        np.testing.assert_allclose(weights[1][name], value, atol=1e-5, err_msg=name)


def test_tensorboard_and_the_profiler(tmp_path):
    values = {"log_every": 2, "summary_every": 4, "validate_every": 4, "profile_steps": [2, 3]}
    trainer = toy.trainer(tmp_path / "checkpoints", summaries=tmp_path / "logs", **values)
    history = trainer.train().history
    events = EventAccumulator(str(tmp_path / "logs"), tensor_size_guidance={"scalars": 0}).Reload()

    def series(tag):
        return {event.step: tf.make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}

    for name in ("loss", "square_loss", "learning_rate", "examples_per_second", "input_wait_share"):
        assert series(f"train/{name}") == pytest.approx({row["step"]: row[name] for row in history})
    assert [row["step"] for row in history] == [2, 4, 6, 8]
    assert all(0 < row["input_wait_share"] <= 1 for row in history)
    assert list(series("validation/score")) == [4, 8]
    assert {"inputs/0", "inputs/3", "examples/0"} <= set(events.PluginTagToContent("images"))
    assert set(events.PluginTagToContent("histograms")) == {
        f"{group}/{name}"
        for group in ("weights", "gradients")
        for name in trainer.model.runner.variables
    }
    kernel, buckets = (
        trainer.model.runner.get_weights()["body/kernel"],
        series("weights/body/kernel")[8],
    )
    assert (buckets[0, 0], buckets[-1, 1]) == pytest.approx((kernel.min(), kernel.max()))
    assert buckets[:, 2].sum() == kernel.size
    assert series("sparsity_of_weights/body/kernel") == {4: 0, 8: 0}
    (trace,) = (tmp_path / "logs").glob("plugins/profile/*/*.xplane.pb")
    assert b"ResourceApplyMomentum" in trace.read_bytes()


def test_a_run_traces_its_step_once_and_reads_losses_only_to_log(tmp_path):
    trainer = toy.trainer(tmp_path, steps=12, log_every=5, schedule="cosine")
    unread = []
    trainer.summaries.profile = lambda following: (
        following > 0 and unread.append(len(trainer._unread))
    )
    trainer.train()
    assert trainer.step._whole.experimental_get_tracing_count() == 1
    assert unread == [0, 1, 2, 3, 4] * 2 + [0, 1]


@pytest.mark.parametrize(("count", "sizes"), [(32, [11] * 3), (13, [7] * 2), (5, [5]), (1, [2])])
def test_streamed_batches_have_one_shape(tmp_path, count, sizes):
    model, seen = toy.trainer(tmp_path, evaluation={"batch_size": 12}).model, []
    expected = [
        model.runner.run("predict", image[None])["value"][0] for image in toy.IMAGES[:count]
    ]
    ((key, traced),) = model.runner._functions.items()
    model.runner._functions[key] = lambda images: seen.append(len(images)) or traced(images)
    found = model.collect("predict", toy.IMAGES.__getitem__, range(count))["value"]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert seen == sizes
