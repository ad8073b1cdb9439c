"""What the tests run in other processes. A `case` is (dataset folder, run keys), or TOY."""

import logging
import os
import resource
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from support import engine
from tensorflow.python.distribute.collective_all_reduce_strategy import CollectiveAllReduceExtended
from training import graphs, processes, toy

from pairsight.backbones.normalization import BatchNorm
from pairsight.core import replicas
from pairsight.core.settings import JobSettings
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.training import loop
from pairsight.training.devices import open_devices
from pairsight.training.schedules import learning_rate

TOY = (None, {})


def devices_of(count):
    devices = open_devices(JobSettings(cpu_replicas=count), threads=1)
    processes.on_return.append(devices.leave)  # as a job does
    return devices


def trainer_of(case, folder, devices, **values):
    data, run = case
    if data is None:
        return toy.trainer(folder, devices, **run | values)
    return engine.trainer(Dataset(data), folder, devices, **run | values)


def _outcome(trainer):
    start, steps, error = trainer.model.runner.get_weights(), [], None
    looped, loops = trainer.step.looped, []
    trainer.step.looped = lambda source: loops.append(looped(source)) or loops[-1]

    def counted(settings, plan, step):
        steps.append(step)
        return learning_rate(settings, plan, step)

    try:
        with mock.patch.object(loop, "learning_rate", counted):
            trainer.train()
    except UserError as caught:
        error = str(caught)
    return SimpleNamespace(
        start=start,
        weights=trainer.model.runner.get_weights(),
        trained=list(trainer.optimizer.trained),
        progress=trainer.progress,
        steps=steps,
        error=error,
        graph=graphs.facts(loops[0].graph) if loops and trainer.devices.replicas > 1 else None,
        norms=sum(isinstance(x, BatchNorm) for x in trainer.model.runner.network._flatten_layers()),
        replicas=trainer.devices.replicas,
    )


def _before_step(trainer, action):
    """Call `action` with each step's number, as the loop is about to run it on its own."""
    trainer._call_length = lambda *_: 1
    trainer.summaries.profile = lambda following: following > 0 and action(following - 1)


def train(case, folder, count=1, **values):
    return _outcome(trainer_of(case, folder, devices_of(count), **values))


def train_each(cases, folder, count=1, **values):
    devices = devices_of(count)
    return {
        name: _outcome(trainer_of(case, folder / str(index), devices, **values))
        for index, (name, case) in enumerate(cases.items())
    }


def train_each_on_two_replicas_per_worker(cases, folder):
    """As on nodes with several GPUs. Left alone, TensorFlow gives a worker only one CPU device."""

    def two_devices(self, resolver, worker):
        return tuple(f"{worker}/device:CPU:{index}" for index in range(2)), "CPU"

    with mock.patch.object(CollectiveAllReduceExtended, "_initialize_local_devices", two_devices):
        return train_each(cases, folder, 2)


def train_with_local_means(case, folder, count, **values):
    """The classic mistake: each replica divides by its own count, and the results are summed."""
    with mock.patch.object(replicas, "_sum", list):
        return train(case, folder, count, **values)


def predict(folder, count, sizes):
    model = toy.trainer(folder, devices_of(count)).model
    return model.runner.get_weights(), [
        model.runner.run("predict", toy.IMAGES[:n])["value"] for n in sizes
    ]


def leave_before_a_slow_chief(note):
    """Whether the chief's last act had happened by the time that this worker could go."""
    devices = open_devices(JobSettings(), threads=1)
    devices.any(False)
    if devices.chief:
        time.sleep(1)
        note.touch()
    devices.leave()
    return note.exists()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _arm(trainer, step, delay):
    """SIGKILL `delay` seconds into `step` or, with None, halfway through the save after it."""

    def torn(path, content):
        if "-step-" not in path.name:
            return write(path, content)
        write(path, content[: len(content) // 2])
        _die()

    def action(number):
        if number == step and delay is None:
            Path.write_bytes = torn
        elif number == step:
            threading.Timer(delay, _die).start()
        elif number == step + 2 and delay is not None:
            time.sleep(600)  # however loaded the machine, the run must not end first

    write = Path.write_bytes
    _before_step(trainer, action)


def killed(case, folder, count, step, delay, **values):
    trainer = trainer_of(case, folder, devices_of(count), **values)
    _arm(trainer, step, delay)
    trainer.train()


def unbroken_then_killed(case, folder, count, step, delay, reference, **values):
    """Two runs for the price of one trace. The second starts from the first checkpoint."""
    trainer = trainer_of(case, folder, devices_of(count), keep_checkpoints=100, **values)
    np.savez(reference, **_outcome(trainer).weights)
    for later in sorted(folder.glob("step-*"))[1:]:
        later.unlink()
    _arm(trainer, step, delay)
    trainer.train()


def signalled(folder, number, step, **values):
    """Only the last worker gets the signal. Each worker has its own folder of summaries."""
    devices = devices_of(1)
    logs = folder / f"summaries-{devices.worker}"
    trainer = toy.trainer(folder / "checkpoints", devices, logs, **values)
    last = devices.worker == devices.workers - 1
    _before_step(trainer, lambda now: last and now == step and signal.raise_signal(number))
    return _outcome(trainer)


def train_with_views(folders, **values):
    """Each worker sees its own state of the checkpoint folder, as over a lagging network."""
    devices = devices_of(1)
    return _outcome(toy.trainer(folders[devices.worker], devices, **values))


def fill_disk(disk, mountable, step, **values):
    """The disk fills before `step`. Returns that run, the files left and a rerun with space."""
    if mountable:
        processes.unshare(processes.NEW_MOUNTS)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(number):
        if number == step and mountable:
            with suppress(OSError):
                (disk / "ballast").write_bytes(bytes(2 << 20))
        elif number == step:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))

    logging.disable()
    devices, folder = devices_of(1), disk / "checkpoints"
    trainer = toy.trainer(folder, devices, disk / "summaries", **values)
    _before_step(trainer, fill)
    failed = _outcome(trainer)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (disk / "ballast").unlink(missing_ok=True)
    left = sorted(path.name for path in folder.iterdir())
    return failed, left, _outcome(toy.trainer(folder, devices, **values))
