"""The path that GPUs take, on CPU replicas: its collectives, its kernels and its loop."""

import os
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from support.cases import CASES, reid
from tensorflow.python.distribute.cross_device_utils import CollectiveKeys
from training import graphs, scenarios, toy
from training.processes import in_process, on_two_workers

from pairsight.core import replicas
from pairsight.core.sampling import Part
from pairsight.training.devices import Devices, transport

pytestmark = pytest.mark.slow

# test_replicas.py has every task in float32, with synchronized batch norm.
HALF_PRECISIONS = ("mixed_float16", "mixed_bfloat16")
# Tracing dominates, and grows with the layers and their collectives.
QUICK = {"sync_batch_norm": False}
SHALLOW = {"attributes": {"transformers": 1}, "text": {"endpoint": "stage2"}}
TASKS = [case for case in CASES if case[0] != "reid" or case[1] == "mining"]


def rehearse(trainer, steps=2):
    """Trace the step as on a GPU, and take some."""
    os.environ["PAIRSIGHT_FAST_CONVOLUTIONS"] = "0"
    with closing(trainer.pipeline(0, steps)) as pipeline:
        take = trainer.step.looped(pipeline.next_in_graph)
        losses = take(0, [1e-4] * steps).values.numpy()[:, 0] if steps else None
    return SimpleNamespace(losses=losses, **graphs.facts(take.graph))


def rehearse_precisions(cases, folder):
    devices = scenarios.devices_of(2)
    return {
        name: [
            rehearse(scenarios.trainer_of(case, folder, devices, precision=precision))
            for precision in HALF_PRECISIONS
        ]
        for name, case in cases.items()
    }


@pytest.mark.exhaustive
def test_every_task_trains_in_half_precision_with_gpu_kernels_only(get_case, tmp_path):
    cases = {task: get_case(task, run) for task, run in TASKS}
    cases = {t: (data, run | QUICK | SHALLOW.get(t, {})) for t, (data, run) in cases.items()}
    # Each type draws dropout masks of its own.
    cases["synchronized"] = (None, {"noisy": True, "dropout": 0, "loss_factor": 0.01})
    for name, both in in_process(rehearse_precisions, cases, tmp_path).items():
        np.testing.assert_allclose(both[0].losses, both[1].losses, 0.1, 0, False, name)
        for found in both:
            assert not found.on_the_cpu, name
            assert found.collectives <= 5, name


def test_the_kernel_check_finds_an_op_and_a_type_that_a_gpu_lacks():
    @tf.function
    def function(x):
        return tf.strings.as_string(x), tf.math.cumprod(tf.cast(x, tf.int16)), tf.math.cumprod(x)

    graph = function.get_concrete_function(tf.ones(3)).graph
    assert graphs.without_gpu_kernel(graph) >= {"AsString(float32)", "Cumprod(int16, int32)"}
    assert "Cumprod(float32, int32)" not in graphs.without_gpu_kernel(graph)


def trace_resnet(data, folder):
    run = reid.TINY | {"model": "embedding", "backbone": "resnet18", "endpoint": None}
    run |= {"image_size": [32, 32], "sync_batch_norm": False}
    return rehearse(scenarios.trainer_of((data, run), folder, scenarios.devices_of(4)), steps=0)


def test_a_resnet_18_step_on_four_replicas_makes_four_collectives(get_case, tmp_path):
    """The embeddings and their gradients, the count of anchors, and all that is summed."""
    found = in_process(trace_resnet, get_case("reid", "mining")[0], tmp_path)
    assert found.collectives == 4
    assert not found.on_the_cpu


def keys_drawn(folder, count):
    """How many instance keys TensorFlow has handed out, before each call of a run."""
    values = {"noisy": True, "steps": 12, "log_every": 3, "steps_per_call": 2}
    trainer = toy.trainer(folder, scenarios.devices_of(count), **values)
    with mock.patch.object(
        CollectiveKeys,
        "get_instance_key",
        autospec=True,
        side_effect=CollectiveKeys.get_instance_key,
    ) as draw:
        counts = []
        trainer.summaries.profile = lambda step: step > 0 and counts.append(draw.call_count)
        trainer.train()
    return counts


def test_calls_draw_no_new_collective_keys(tmp_path):
    """Each would cost a kilobyte for good. The switch that prevents it is TensorFlow's private."""
    on_workers = on_two_workers(keys_drawn, tmp_path / "workers", 1)
    for counts in (in_process(keys_drawn, tmp_path / "replicas", 2), *on_workers):
        assert len(counts) == 8
        assert counts[1] == counts[-1] > 0


def gather_all_types():
    strategy = scenarios.devices_of(2).strategy

    def on_replica():
        own = tf.cast(replicas.replica_index(), tf.float32)
        rows = tf.constant([[1.0, 2.0]]) + 2 * own
        values = {"half": tf.cast(rows, tf.bfloat16), "flag": rows[:, 0] > 1}
        values["id"] = tf.cast(rows[:, 0], tf.int32) + 2**30
        with tf.GradientTape() as tape:
            tape.watch(values["half"])
            everyone = replicas.gather(values)
            loss = tf.reduce_sum(tf.gather(everyone["half"], [1, 1, 0]))
        return everyone | {"gradient": tape.gradient(loss, values["half"])}

    results = strategy.experimental_local_results(tf.function(lambda: strategy.run(on_replica))())
    return [{k: (v.dtype.name, v.numpy().tolist()) for k, v in one.items()} for one in results]


def test_gather_keeps_types_and_values_and_returns_gradients_to_their_replica():
    shared = {
        "half": ("bfloat16", [[1, 2], [3, 4]]),
        "flag": ("bool", [False, True]),
        "id": ("int32", [2**30 + 1, 2**30 + 3]),
    }
    assert in_process(gather_all_types) == [
        shared | {"gradient": ("bfloat16", [[uses, uses]])} for uses in (2, 4)
    ]


def train_with_local_norms(folder):
    values = {"noisy": True, "sync_batch_norm": False, "steps": 1, "batch_norm_momentum": 0.5}
    trainer = toy.trainer(folder, scenarios.devices_of(2), **values)
    start = trainer.model.runner.get_weights()
    trainer.train()
    copies = trainer.model.runner.variables["norm/moving_variance"].value.values
    rows = trainer.sampler.plan(0, Part()).images
    return toy.INPUTS[rows] @ start["body/kernel"], [copy.numpy() for copy in copies]


def test_unsynchronized_statistics_are_the_mean_of_the_replicas_own(tmp_path):
    hidden, copies = in_process(train_with_local_norms, tmp_path)
    own = np.mean([half.var(axis=0, ddof=1) for half in np.split(hidden, 2)], axis=0)
    assert np.abs(own - hidden.var(axis=0, ddof=1)).max() > 0.01
    np.testing.assert_allclose(copies[0], (1 + own) / 2, rtol=1e-5)
    np.testing.assert_array_equal(*copies)


def train_in_calls(folder, steps_per_call):
    values = {"noisy": True, "optimizer": "adam", "schedule": "cosine", "deterministic": True}
    values |= {"steps": 23, "validate_every": 14, "summary_every": 17, "profile_steps": [20, 21]}
    trainer = toy.trainer(folder, scenarios.devices_of(2), steps_per_call=steps_per_call, **values)
    starts = []
    trainer.summaries.profile = lambda step: step > 0 and starts.append(step - 1)
    history = trainer.train().history
    return starts, history, trainer.model.runner.get_weights()


def test_several_steps_in_a_call_change_nothing_and_end_where_the_host_has_work(tmp_path):
    (_, singly, expected), (starts, history, weights) = (
        in_process(train_in_calls, tmp_path / str(count), count) for count in (1, 8)
    )
    assert starts == [0, 8, 10, 14, 17, 19, 20, 21]
    np.testing.assert_equal(weights, expected)
    for key in ("step", "loss", "learning_rate"):
        assert [row[key] for row in history] == [row[key] for row in singly]
    assert all(0 < row["input_wait_share"] <= 1 for row in history)


def hints(folder):
    trainer = toy.trainer(folder, scenarios.devices_of(1))
    with closing(trainer.pipeline(0, 1)) as pipeline:
        graph = trainer.step.looped(pipeline.next_in_graph).graph
    return [node.attr["communication_hint"].s for node in graphs.collectives(graph)]


def test_workers_name_their_transport_which_for_gpus_is_nccl(tmp_path):
    assert on_two_workers(hints, tmp_path) == [[b"ring"]] * 2
    assert transport("GPU").implementation.name == "NCCL"


def train_as_on_one_gpu(folder):
    strategy = tf.distribute.MirroredStrategy(["CPU:0"])
    values = {"noisy": True, "average_decay": 0.9, "clip_norm": 1, "summary_every": 4}
    runs = [
        toy.trainer(folder / "gpu", Devices(strategy, kind="GPU"), folder / "logs", **values),
        toy.trainer(folder / "cpu", **values),
    ]
    for run in runs:
        run.train()
    return [(run._loops(), run.model.runner.get_weights()) for run in runs]


def test_the_path_of_one_gpu_gives_the_weights_of_one_cpu(tmp_path):
    (looped, weights), (not_looped, expected) = in_process(train_as_on_one_gpu, tmp_path)
    assert (looped, not_looped) == (True, False)
    for name, values in expected.items():
        np.testing.assert_allclose(weights[name], values, atol=1e-6)
