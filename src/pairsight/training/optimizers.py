"""Weight updates, on TensorFlow's fused kernels.

Keras's optimizers clip each replica's gradients before summing them, have one rate for all
variables, and make a pass over memory per arithmetic operation. The kernels have none of these
faults, and they are the ones that the original scripts used.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from pairsight.core.replicas import Tensor
from pairsight.core.scopes import check_scopes, in_scope
from pairsight.core.settings import OptimizerSettings, RunSettings
from pairsight.errors import UserError
from pairsight.training import muon

DECAYS = {"rmsprop": 0.9, "adadelta": 0.95}
EPSILONS = {"rmsprop": 1.0, "adadelta": 1e-6}
INITIAL_LOSS_SCALE, LOSS_SCALE_PATIENCE = 2.0**15, 2000


def _kernel(options: OptimizerSettings) -> tuple[Any, dict[str, float], dict[str, float]]:
    """The raw op, its slots with their starting values, and its constants."""
    ops, momentum, start = tf.raw_ops, options.momentum, options.initial_accumulator
    decay = DECAYS.get(options.name, 0.999) if options.decay is None else options.decay
    epsilon = options.epsilon or EPSILONS.get(options.name, 1e-8)
    match options.name:
        case "sgd":
            return ops.ResourceApplyGradientDescent, {}, {}
        case "momentum":
            return ops.ResourceApplyMomentum, {"accum": 0}, {"momentum": momentum}
        case "rmsprop":
            constants = {"rho": decay, "momentum": momentum, "epsilon": epsilon}
            return ops.ResourceApplyRMSProp, {"ms": 1, "mom": 0}, constants
        case "adadelta":
            constants = {"rho": decay, "epsilon": epsilon}
            return ops.ResourceApplyAdadelta, {"accum": 0, "accum_update": 0}, constants
        case "adagrad":
            return ops.ResourceApplyAdagrad, {"accum": start}, {}
        case "ftrl":
            constants = {"l1": options.l1, "l2": options.l2, "lr_power": options.power}
            return ops.ResourceApplyFtrl, {"accum": start, "linear": 0}, constants
    constants = {"beta1": momentum, "beta2": decay, "epsilon": epsilon}
    return ops.ResourceApplyAdam, {"m": 0, "v": 0}, constants


def _multiplier(settings: RunSettings, name: str) -> float:
    multipliers = settings.learning_rate_multipliers
    scopes = [scope for scope in multipliers if in_scope(name, scope)]
    return multipliers[max(scopes, key=len)] if scopes else 1.0


def trained_variables(settings: RunSettings, variables: Mapping[str, Any]) -> dict[str, Any]:
    check_scopes("learning_rate_multipliers", settings.learning_rate_multipliers, variables)
    trained = {n: v.value for n, v in variables.items() if v.trainable and _multiplier(settings, n)}
    if not trained:
        raise UserError("`freeze` and `learning_rate_multipliers` leave nothing to train.")
    return trained


class Optimizer:
    """Make it in the strategy's scope. `variables` are all of the network's, by name."""

    def __init__(
        self, settings: RunSettings, variables: Mapping[str, Any], decays: Callable[[str], bool]
    ) -> None:
        self.settings, self.decays = settings, decays
        self.trained = trained_variables(settings, variables)
        self._op, starts, self._constants = _kernel(settings.optimizer)
        self._slots = {
            name: {
                slot: tf.Variable(start, trainable=False)
                for slot, start in self._starting(variable, starts).items()
            }
            for name, variable in self.trained.items()
        }
        self._averaged = {n: v.value for n, v in variables.items() if settings.average_decay}
        self.averages = {n: tf.Variable(v, trainable=False) for n, v in self._averaged.items()}
        self.scaled = settings.precision == "mixed_float16"
        self.loss_scale = tf.Variable(INITIAL_LOSS_SCALE if self.scaled else 1.0, trainable=False)
        self._finite_steps = tf.Variable(0, trainable=False)

    def _by_muon(self, variable: Any) -> bool:
        """Muon takes the convolutions' kernels, and leaves the other variables to AdamW."""
        return self.settings.optimizer.name == "muon" and len(variable.shape) == 4

    def _starting(self, variable: Any, starts: Mapping[str, float]) -> dict[str, Tensor]:
        if self._by_muon(variable):
            return muon.slots(tuple(variable.shape))
        return {slot: tf.fill(variable.shape, float(start)) for slot, start in starts.items()}

    def state(self) -> dict[str, Any]:
        """Every variable that a checkpoint must hold."""
        state = {"loss_scale": self.loss_scale, "finite_steps": self._finite_steps}
        for name, slots in self._slots.items():
            state |= {f"{slot}/{name}": variable for slot, variable in slots.items()}
        return state | {f"average/{name}": variable for name, variable in self.averages.items()}

    def apply(self, summed: Sequence[Any], rate: Tensor, step: Tensor) -> list[Tensor]:
        """Update from the replicas' summed gradients. Call it outside `strategy.run`, in scope.

        Returns one device's copy of them, before clipping and weight decay.
        """
        extended = tf.distribute.get_strategy().extended
        tensors = [tf.convert_to_tensor(gradient) for gradient in summed]
        factor = None
        if self.scaled or self.settings.clip_norm:
            norm = tf.linalg.global_norm(tensors)
            if self.settings.clip_norm:
                factor = self.settings.clip_norm / tf.maximum(norm, self.settings.clip_norm)

        def update() -> None:
            for (name, variable), gradient in zip(self.trained.items(), summed, strict=True):
                arguments = (name, gradient, self._slots[name], factor, rate, step)
                extended.update(variable, self._update, arguments)
            for name, average in self.averages.items():
                extended.update(average, self._average, (self._averaged[name], step))

        if self.scaled:
            finite = tf.math.is_finite(norm)
            tf.cond(finite, update, lambda: None)
            self._adapt_loss_scale(finite)
        else:
            update()
        return tensors

    def _update(
        self,
        variable: Any,
        name: str,
        gradient: Tensor,
        slots: Mapping[str, Any],
        factor: Tensor | None,
        rate: Tensor,
        step: Tensor,
    ) -> None:
        kind = self.settings.optimizer.name
        rate = rate * _multiplier(self.settings, name)
        if factor is not None:
            gradient = gradient * factor
        if self._by_muon(variable):
            muon.update(variable, gradient, slots, self.settings.optimizer.momentum, rate, step)
            return
        if self.settings.weight_decay and self.decays(name):
            if kind in ("adamw", "muon"):
                variable.assign(variable * (1 - rate * self.settings.weight_decay))
            else:
                gradient = gradient + self.settings.weight_decay * variable
        arguments = (
            {"alpha": rate, "delta": gradient} if kind == "sgd" else {"lr": rate, "grad": gradient}
        )
        if "beta1" in self._constants:
            for beta in ("beta1", "beta2"):
                arguments[f"{beta}_power"] = self._constants[beta] ** tf.cast(step + 1, tf.float32)
        handles = {slot: value.handle for slot, value in slots.items()}
        self._op(var=variable.handle, **handles, **self._constants, **arguments)

    def _average(self, average: Any, variable: Any, step: Tensor) -> None:
        # The early decay is low, or a short run would mostly keep its starting weights.
        count = tf.cast(step, tf.float32)
        decay = tf.minimum(self.settings.average_decay, (1 + count) / (10 + count))
        average.assign_sub((1 - decay) * (average - variable))

    def _adapt_loss_scale(self, finite: Tensor) -> None:
        streak = tf.where(finite, self._finite_steps + 1, 0)
        grow = streak >= LOSS_SCALE_PATIENCE
        change = tf.where(finite, tf.where(grow, 2.0, 1.0), 0.5)
        self.loss_scale.assign(tf.clip_by_value(self.loss_scale * change, 1.0, 2.0**24))
        self._finite_steps.assign(tf.where(grow, 0, streak))
