"""The training loop."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from pairsight.core.budget import Budget
from pairsight.core.replicas import Tensor
from pairsight.core.sampling import Sampler, load_batch
from pairsight.core.settings import RunSettings
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.progress import progress
from pairsight.training import failure
from pairsight.training.checkpoints import Arrays, Checkpoints, DamagedCheckpoint, has_checkpoint
from pairsight.training.model import KerasModel
from pairsight.training.optimizers import Optimizer
from pairsight.training.pace import Pace
from pairsight.training.pipeline import Pipeline
from pairsight.training.schedules import learning_rate
from pairsight.training.signals import Interrupted, stop_requests
from pairsight.training.step import Steps, TrainStep
from pairsight.training.summaries import Summaries

CHECKPOINT_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """All that a checkpoint holds beside variables. Randomness and data follow from `step`."""

    step: int = 0
    seconds: float = 0
    best_step: int = 0
    best_value: float = 0
    validations_since_best: int = 0
    first_loss: float | None = None
    history: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        model: KerasModel[RunSettings],
        data: Dataset,
        sampler: Sampler,
        plan: Budget,
        checkpoint_folder: Path,
        summary_folder: Path | None = None,
    ) -> None:
        self.model, self.data, self.sampler, self.plan = model, data, sampler, plan
        self.settings, self.devices = model.settings, model.runner.devices
        if plan.batch_size % self.devices.replicas:
            raise UserError(
                f"A batch of {plan.batch_size} does not split over {self.devices.replicas} "
                "replicas. Set `batch_size` to a multiple, or use other devices."
            )
        with self.devices.strategy.scope():
            self.optimizer = Optimizer(
                self.settings, model.runner.variables, model.runner.network.decays
            )
        self.step = TrainStep(model.runner.network, self.optimizer, self.settings, self.devices)
        self.checkpoints = Checkpoints(checkpoint_folder, self.settings.keep_checkpoints)
        self.summaries = Summaries(
            summary_folder if self.devices.chief else None, self.settings.profile_steps
        )
        self.progress = Progress()
        self._state = {f"model/{name}": v.value for name, v in model.runner.variables.items()}
        self._state |= {f"optimizer/{name}": v for name, v in self.optimizer.state().items()}
        self._unread: list[Tensor] = []
        self._recent = deque[float](maxlen=failure.RECENT_STEPS)
        self._best_weights: Any = None
        self._clock = self._saved_at = time.perf_counter()

    def train(self) -> Progress:
        """Train from the newest checkpoint, and leave the final weights in the model."""
        with closing(self.summaries):
            self._resume()
            if not self._finished():
                self._run()
        if self._keeps_best():
            self.model.runner.set_weights(self._best_weights)
        elif self.optimizer.averages:
            self.model.runner.set_weights(self._averages())
        return self.progress

    def _keeps_best(self) -> bool:
        default = "best" if self.settings.patience else "last"
        return bool((self.settings.final_weights or default) == "best")

    def _finished(self) -> bool:
        stale = self.progress.validations_since_best
        return self.progress.step >= self.plan.steps or stale >= (self.settings.patience or np.inf)

    def pipeline(self, first: int, end: int, sampler: Sampler | None = None) -> Pipeline:
        """The run's batches with these numbers, loaded ahead."""
        load = partial(load_batch, sampler or self.sampler, self.data.images.load)
        return Pipeline(load, self.devices, first, end, self.settings.loaders)

    def _loops(self) -> bool:
        """Whether a call takes several steps. Beside a single CPU's step, Python's share is nil."""
        if self.settings.accumulate > 1:
            return False
        if self.settings.steps_per_call:
            return self.settings.steps_per_call > 1
        return self.devices.kind == "GPU" or self.devices.replicas > 1

    def _stepper(self, pipeline: Pipeline) -> Callable[[int, Sequence[float]], Steps]:
        if self._loops():
            return self.step.looped(pipeline.next_in_graph)

        def single(step: int, rates: Sequence[float]) -> Steps:
            batches = [pipeline.next() for _ in range(self.settings.accumulate)]
            values, gradients = self.step(batches, step, *rates)
            return Steps(values, gradients, self.step.own(batches[0]["images"]))

        return single

    def _call_length(self, pace: Pace, last: int) -> int:
        """Steps in the next call, which ends wherever the host has something to do."""
        if not self._loops():
            return 1
        settings, step = self.settings, self.progress.step
        intervals = (settings.log_every, settings.summary_every, settings.checkpoint_every)
        ends = [step + n - step % n for n in (*intervals, self.plan.validate_every) if n]
        if settings.profile_steps:
            ends += [settings.profile_steps[0] - 1, settings.profile_steps[1]]
        most = settings.steps_per_call or self.devices.from_chief(pace.steps_per_call())
        return min(end for end in (*ends, step + most, last) if end > step) - step

    def _run(self) -> None:
        state, batches = self.progress, self.settings.accumulate
        turns = [(round(phase.end * self.plan.steps), phase) for phase in self.sampler.phases()]
        pace = Pace(self.plan.steps, state.step, work=[(end, phase.work) for end, phase in turns])
        bar = progress("Training", self.plan.steps, "step", state.step)
        bar.disable = bar.disable or not self.devices.chief
        with bar, stop_requests() as stop:
            self._clock = time.perf_counter()
            for end, phase in turns:
                if state.step < end and not self._finished():
                    pipeline = self.pipeline(state.step * batches, end * batches, phase.sampler)
                    with closing(pipeline):
                        self._advance(pipeline, end, pace, bar, stop)

    def _advance(self, pipeline: Pipeline, end: int, pace: Pace, bar: Any, stop: Event) -> None:
        settings, state, take = self.settings, self.progress, self._stepper(pipeline)
        while state.step < end and not self._finished():
            self.summaries.profile(state.step + 1)
            steps = range(state.step, state.step + self._call_length(pace, end))
            rates = [learning_rate(settings, self.plan, step) for step in steps]
            with pace.timing(len(steps)):
                taken = take(state.step, rates)
            pipeline.check()
            self._unread.append(taken.values)
            state.step += len(steps)
            bar.update(len(steps))

            stopping = self.devices.any(stop.is_set())
            last = state.step == self.plan.steps
            validating = last or self._every(self.plan.validate_every)
            summarising = settings.summary_every and (last or self._every(settings.summary_every))
            saving = stopping or self._checkpoint_due()
            if validating or summarising or saving or self._every(settings.log_every):
                bar.set_postfix(loss=self._record(rates[-1], pipeline), refresh=False)
                if validating:
                    self._validate()
                if summarising:
                    self._summarise(taken)
                state.seconds += self._lap()
            if saving or self._finished():
                self._save()
            if stopping and not self._finished():
                self.devices.leave()
                raise Interrupted(
                    f"Stopped by a signal and saved at step {state.step} of "
                    f"{self.plan.steps}. Run the same command to carry on."
                )

    def _every(self, interval: int) -> bool:
        return self.progress.step % interval == 0

    def _checkpoint_due(self) -> bool:
        if self.settings.checkpoint_every:
            return self._every(self.settings.checkpoint_every)
        return time.perf_counter() - self._saved_at > CHECKPOINT_SECONDS

    def _lap(self) -> float:
        previous, self._clock = self._clock, time.perf_counter()
        return self._clock - previous

    def _record(self, rate: float, pipeline: Pipeline) -> float:
        """Read the losses since the last call: the only point at which the host waits."""
        state, values = self.progress, np.vstack([rows.numpy() for rows in self._unread])
        self._unread.clear()
        finite = np.isfinite(values).all(axis=1)
        if not finite.all():
            raise self._diverged("loss", state.step - len(values) + 1 + int(np.argmin(finite)))
        self._watch(values[:, 0].tolist())
        seconds = self._lap()
        state.seconds += seconds
        examples = len(values) * self.plan.batch_size * self.settings.accumulate
        row = dict(zip(self.step.names, values.mean(axis=0).tolist(), strict=True)) | {
            "learning_rate": rate,
            "examples_per_second": examples / seconds,
            "input_wait_share": pipeline.waited / seconds,
        }
        pipeline.waited = 0
        self.summaries.scalars(state.step, row, "train")
        state.history.append({"step": state.step, "seconds": round(state.seconds, 2)} | row)
        return float(row["loss"])

    def _watch(self, losses: list[float]) -> None:
        state = self.progress
        if state.first_loss is None:
            state.first_loss = state.history[0]["loss"] if state.history else losses[0]
        self._recent.extend(losses)
        if self.settings.gives_up and failure.has_diverged(state.first_loss, self._recent):
            raise self._failed(
                f"The run diverged: the loss rose from {state.first_loss:.3g} to "
                f"{np.median(self._recent):.3g} by step {state.step}.",
                failure.too_fast(self.settings),
            )

    def _failed(self, what: str, remedy: str) -> UserError:
        folder = self.checkpoints.folder
        kept = f" The last good checkpoint is kept in {folder}." * has_checkpoint(folder)
        return failure.TrainingFailed(f"{what} {remedy}{kept}")

    def _diverged(self, what: str, step: int) -> UserError:
        cause = f"The {what} stopped being finite at step {step}."
        return self._failed(cause, failure.too_fast(self.settings))

    def _averages(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value.numpy()) for name, value in self.optimizer.averages.items()}

    def _finite(self, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self._diverged("weights", self.progress.step)
        return arrays

    @contextmanager
    def _evaluated_weights(self) -> Iterator[dict[str, np.ndarray]]:
        """Put the averages, if there are any, in the network for the time being."""
        trained = self._finite(self.model.runner.get_weights())
        if not self.optimizer.averages:
            yield trained
            return
        self.model.runner.set_weights(averages := self._averages())
        yield averages
        self.model.runner.set_weights(trained)

    def _validate(self) -> None:
        state = self.progress
        with self._evaluated_weights() as weights:
            metrics = self.model.task.validate(self.model, self.data)
        if not metrics:
            return
        value = next(iter(metrics.values()))
        if not np.isfinite(value):
            raise self._diverged("validation score", state.step)
        stuck = failure.is_stuck(state.first_loss or 0, state.history, self.plan.steps)
        if stuck and self.settings.gives_up and self.model.task.at_chance(metrics, self.data):
            raise self._failed(
                f"The run has learnt nothing in {state.step} steps: the loss stays near "
                f"{state.history[-1]['loss']:.3g}, and validation is no better than a guess.",
                failure.no_signal(self.settings),
            )
        state.validations_since_best += 1
        if not state.best_step or value > state.best_value:
            state.best_step, state.best_value, state.validations_since_best = state.step, value, 0
            self._best_weights = weights if self._keeps_best() else None
            if self.devices.chief:
                self.checkpoints.save_best(state.step, weights)
        state.history[-1] |= {f"val_{name}": value for name, value in metrics.items()}
        self.summaries.scalars(state.step, metrics, "validation")
        figures = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items())
        log.info(
            "Step %d: loss %.4f; validation %s", state.step, state.history[-1]["loss"], figures
        )

    def _summarise(self, taken: Steps) -> None:
        step, trained = self.progress.step, self.optimizer.trained
        # Every worker takes part in running the model, though only the chief writes.
        with self._evaluated_weights():
            pictures = self.model.task.pictures(self.model, self.data)
        if self.devices.chief:
            gradients = dict(zip(trained, taken.gradients, strict=True))
            self.summaries.pictures(step, {"inputs": list(taken.images[:4].numpy())} | pictures)
            self.summaries.histograms(step, trained, "weights")
            self.summaries.histograms(step, gradients, "gradients")

    def _save(self) -> None:
        if self.devices.chief:
            arrays = {name: np.asarray(value.numpy()) for name, value in self._state.items()}
            self.checkpoints.save(self.progress.step, self._finite(arrays), asdict(self.progress))
        self._saved_at = time.perf_counter()

    def _agreed_checkpoint(self) -> tuple[Arrays, dict[str, Any]] | None:
        """The chief chooses, since nodes can see a network folder in different states."""
        found = self.checkpoints.newest() if self.devices.chief else None
        step = self.devices.from_chief(found[1]["step"] if found else 0)
        if self.devices.chief:
            self.checkpoints.forget_bests_after(step)
            return found
        try:
            return self.checkpoints.load(step) if step else None
        except DamagedCheckpoint as error:
            raise UserError(
                f"Worker {self.devices.worker} cannot read the chief's checkpoint: {error}. Keep "
                "the project on a file system that all nodes share, and run again."
            ) from None

    def _resume(self) -> None:
        if found := self._agreed_checkpoint():
            if not self._state.keys() <= found[0].keys():
                raise UserError(
                    f"The checkpoints in {self.checkpoints.folder} began from other starting "
                    "weights than the run has now. Delete that folder to start again."
                )
            for name, variable in self._state.items():
                variable.assign(found[0][name])
            self.progress = Progress(**found[1])
            if self.progress.best_step and self._keeps_best():
                self._best_weights = self.checkpoints.best(self.progress.best_step)
            log.info("Resuming from step %d of %d.", self.progress.step, self.plan.steps)
