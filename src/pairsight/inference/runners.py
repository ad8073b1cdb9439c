"""From a model folder to a model that runs."""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pairsight.backbones.graphs.session import usable_cores
from pairsight.core.model import Model
from pairsight.core.model_folder import ModelFolder
from pairsight.core.runner import DirectRunner
from pairsight.core.settings import EvaluationSettings, RunSettings, TaskSpec
from pairsight.inference.graphs import Graphs, cached_file, own_file, read_graphs, write_graphs
from pairsight.inference.onnx_runner import OnnxRunner
from pairsight.progress import ticking
from pairsight.runtime import start_tensorflow
from pairsight.training.gpus import visible_gpus
from pairsight.training.machine import Machine, chosen_runtime

if TYPE_CHECKING:
    from pairsight.core.task import AnyTask
    from pairsight.training.devices import Devices
    from pairsight.training.model import KerasModel

log = logging.getLogger(__name__)


def with_tensorflow(
    stored: ModelFolder,
    task: AnyTask,
    devices: Devices | None = None,
    evaluation: EvaluationSettings | None = None,
) -> KerasModel[RunSettings]:
    """The whole network, in float32."""
    settings, weights = stored.settings(task), stored.weights()
    settings = settings.model_copy(update={"evaluation": evaluation or settings.evaluation})
    start_tensorflow()
    from pairsight.training.model import KerasModel

    model = KerasModel(task, settings, stored.description["meta"], devices)
    model.runner.set_weights(weights)
    model.calibration, model.seen = stored.description["calibration"], stored.seen
    model.identity = model.fingerprint
    return model


def _direct(stored: ModelFolder, settings: RunSettings, machine: Machine) -> Model[RunSettings]:
    # Its thresholds were set in eight bits, which only a CPU runs.
    if stored.description["calibration"].get("int8") and chosen_runtime() != "tensorflow":
        machine = replace(machine, kind="CPU")
    model = machine.direct_model(settings, stored.weights(), stored.description["meta"])
    model.calibration, model.seen = stored.description["calibration"], stored.seen
    assert isinstance(model.runner, DirectRunner)
    model.runner.int8 = frozenset(model.calibration.get("int8", ()))
    return model


def in_job(
    stored: ModelFolder,
    task: AnyTask,
    machine: Machine,
    evaluation: EvaluationSettings | None = None,
) -> Model[RunSettings]:
    """`evaluation` takes the place of the settings stored at training time."""
    if not (settings := stored.settings(task)).direct_runner():
        return with_tensorflow(stored, task, machine.devices, evaluation)
    options = {"evaluation": evaluation or settings.evaluation}
    return _direct(stored, settings.model_copy(update=options), machine)


def _wants_tensorflow() -> bool:
    if chosen := chosen_runtime():
        return chosen == "tensorflow"
    if not (find_spec("tensorflow") and visible_gpus()):
        return False
    start_tensorflow()
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def _converted(stored: ModelFolder, model: KerasModel[RunSettings]) -> Graphs | None:
    try:
        from pairsight.inference.export.weightless import convert

        with ticking("Converting"):
            return convert(model)
    except Exception as error:  # A plugin's layers may be anything, and TensorFlow runs them.
        cause = str(error).strip().partition("\n")[0][:200]
        log.warning(
            "%s cannot run without TensorFlow, and so starts slower: %s", stored.path, cause
        )
        return None


def add_graphs(stored: ModelFolder, task: AnyTask) -> None:
    """Let a newly trained model run without TensorFlow. If that fails, the model is as it was."""
    if chosen_runtime() == "tensorflow" or stored.settings(task).direct_runner():
        return
    try:
        start_tensorflow()
        import tensorflow as tf

        # The job may have given its GPUs back.
        with tf.device("CPU:0"):
            if graphs := _converted(stored, with_tensorflow(stored, task)):
                write_graphs(own_file(stored), stored, graphs)
    except Exception as error:
        log.warning("Cannot write %s, which only saves time: %s", own_file(stored), error)


def all_devices() -> Devices:
    from pairsight.training.devices import Devices

    return Devices()


def with_best_runtime(
    stored: ModelFolder, spec: TaskSpec, tensorflow: Callable[[], KerasModel[RunSettings]]
) -> Model[RunSettings]:
    """TensorFlow if it has a GPU, and otherwise ONNX Runtime, which starts far sooner."""
    settings, started, wanted = stored.settings(spec), cache(tensorflow), _wants_tensorflow()
    if settings.direct_runner():
        machine = Machine(usable_cores(), all_devices, "GPU" if wanted else "CPU")
        return _direct(stored, settings, machine)
    if wanted:
        return started()
    weights = stored.weights()

    def with_onnx(graphs: Graphs) -> Model[RunSettings]:
        fraction = settings.framing()[1]
        runner = OnnxRunner(
            graphs.functions, weights, graphs.traits, fraction, lambda: started().runner
        )
        meta, calibration = (stored.description[key] for key in ("meta", "calibration"))
        return Model(
            runner, settings, meta, calibration, seen=stored.seen, identity=lambda: stored.key
        )

    for place in (own_file, cached_file):
        if graphs := read_graphs(place(stored), stored):
            if not graphs.functions:
                return started()
            with suppress(Exception):  # Another version of ONNX Runtime may refuse them.
                return with_onnx(graphs)
    model = started()
    log.info("Converting %s for ONNX Runtime, so that later calls start faster.", stored.path)
    graphs = _converted(stored, model)
    try:
        # Graphs without functions spare later calls another failure.
        write_graphs(cached_file(stored), stored, graphs or Graphs({}, frozenset()))
    except OSError as error:
        log.warning(
            "Cannot keep the conversion: %s. Set PAIRSIGHT_CACHE to a writable place.", error
        )
    return with_onnx(graphs) if graphs else model
