"""Batches from loader processes, and the estimate of a run's length."""

import os
import signal
import time
from contextlib import closing
from functools import partial

import numpy as np
import psutil
import pytest
from support import engine
from support.cases import CASES
from training import toy
from training.processes import server

from pairsight.core.sampling import load_batch
from pairsight.data.store.dataset import Dataset
from pairsight.data.store.shards import ShardReader
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.training.devices import Devices
from pairsight.training.loaders import Loaders
from pairsight.training.pace import Pace
from pairsight.training.pipeline import Pipeline


def numbered(number, _=None):
    return {"number": np.array([number]), "process": np.array([os.getpid()])}


def taken(load, first, stop, loaders):
    with closing(Pipeline(load, Devices(), first, stop, loaders)) as pipeline:
        return [{k: v.numpy() for k, v in pipeline.next().items()} for _ in range(first, stop)]


@pytest.mark.slow
@pytest.mark.parametrize(("task", "run"), CASES)
def test_a_batch_is_the_same_from_any_loader_and_any_start(get_case, task, run):
    folder, keys = get_case(task, run)
    data = Dataset(folder)
    sampler = get_task(task).sampler(engine.run_settings(task, **keys), data)
    expected = [engine.batch_of(sampler, number) for number in range(12)]
    load = partial(load_batch, sampler, data.images.load)
    np.testing.assert_equal(taken(load, 0, 12, 3), expected)
    np.testing.assert_equal(taken(load, 5, 12, 0), expected[5:])


def test_loaders_are_other_processes_and_end_with_the_pipeline():
    processes = {int(batch["process"][0]) for batch in taken(numbered, 0, 9, 3)}
    assert len(processes - {os.getpid()}) == 3
    assert not any(map(psutil.pid_exists, processes))


def killed(_):
    os.kill(os.getpid(), signal.SIGKILL)


def damaged(_):
    raise UserError("images-00000.tfrecord is damaged")


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        (killed, UserError, "killed, most likely for lack of memory. Raise `memory_mb`"),
        (damaged, UserError, "^images-00000.tfrecord is damaged$"),
        (lambda n: numbered(1 / 0), RuntimeError, "ZeroDivisionError"),
        (lambda n: numbered([n, n]), UserError, r"`number` was \(\(1,\).* and \(\(1, 2\)"),
    ],
)
def test_a_loaders_failure_reaches_the_trainer(fault, kind, message):
    with pytest.raises(kind, match=message):
        taken(lambda number, _: fault(number) if number == 5 else numbered(number), 0, 20, 2)


def test_a_failed_batch_within_a_call_is_never_saved(tmp_path):
    trainer = toy.trainer(tmp_path, steps=8, steps_per_call=8, checkpoint_every=8)
    plan = trainer.sampler.plan
    trainer.sampler.plan = lambda number, part: damaged(0) if number == 7 else plan(number, part)
    with pytest.raises(UserError, match="is damaged"):
        trainer.train()
    assert trainer.checkpoints.newest() is None


def test_loaders_outlast_the_signals_that_ask_the_trainer_to_save():
    with closing(Loaders(numbered, range(9), numbered(0), 1)) as loaders:
        process = int(loaders.take(0)["process"][0])
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            os.kill(process, number)
        assert [loaders.take(n)["number"][0] for n in range(1, 9)] == list(range(1, 9))


def load_and_wait(line):
    loaders = Loaders(numbered, range(99), numbered(0), 2)
    line.send([int(loaders.take(n)["process"][0]) for n in range(2)])
    time.sleep(300)


@pytest.mark.slow
def test_loaders_end_when_the_trainer_is_killed():
    ours, theirs = server.Pipe()
    trainer = server.Process(target=load_and_wait, args=(theirs,))
    trainer.start()
    loaders = list(map(psutil.Process, ours.recv()))
    trainer.kill()
    trainer.join()
    theirs.close()
    # They inherited the line, which therefore ends with the last of them.
    assert ours.poll(60), loaders
    with pytest.raises(EOFError):
        ours.recv()


def test_a_shard_is_opened_once(get_case, monkeypatch):
    images, opened, real = Dataset(get_case("reid", "pairs")[0]).images, [], os.open
    reader = ShardReader(images.folder, images.index)
    monkeypatch.setattr(os, "open", lambda *given: opened.append(given[0]) or real(*given))
    assert len({reader.content(image) for image in range(50)}) == 50
    assert [path.name for path in opened] == ["images-00000.tfrecord"]


@pytest.mark.parametrize(
    ("total", "start", "each", "expected"),
    [
        (1000, 0, 0.5, "about 8.7 minutes for 1000 steps at 0.5 s each"),
        (100_000, 40_000, 0.25, "about 4.2 hours for the remaining 60000 steps at 0.25 s each"),
        (50_000, 0, 15, "about 8.7 days for 50000 steps at 15 s each"),
    ],
)
def test_the_estimate_leaves_out_the_tracing_and_comes_once_within_a_minute(
    messages, total, start, each, expected
):
    now = 0
    pace = Pace(total, start, lambda: now)
    while now < 60 - each:
        with pace.timing(1):
            now += each + 20 * (now == 0)
    assert messages.text.count("Estimated total time") == 1
    assert expected in messages.text
    assert pace.steps_per_call() == max(1, 2 // each)


def test_the_estimate_allows_for_later_steps_that_cost_more(messages):
    now = 0
    pace = Pace(1200, 0, lambda: now, work=[(600, 1), (1200, 4)])
    while now < 60:
        with pace.timing(1):
            now += 0.2
    assert "about 10 minutes for 1200 steps" in messages.text.replace("10.0", "10")


def test_a_run_logs_its_estimate(tmp_path, messages):
    toy.trainer(tmp_path).train()
    assert "seconds for 8 steps" in messages.text


def test_xla_with_deterministic_warns_of_what_is_not_promised(tmp_path, messages, monkeypatch):
    monkeypatch.setattr("tensorflow.config.experimental.enable_op_determinism", lambda: None)
    toy.trainer(tmp_path, xla=True)
    assert not messages.text
    toy.trainer(tmp_path, xla=True, deterministic=True)
    assert "Turn `xla` off if the run must repeat" in messages.text
