"""The trainer against the textbook formulas, written out in NumPy."""

from collections import defaultdict

import numpy as np
import pytest
from training import toy

from pairsight.core.sampling import shuffled_rows
from pairsight.errors import UserError


def gradients(w, rows):
    inputs = toy.INPUTS[rows]
    hidden = inputs @ w["body/kernel"] + w["body/bias"]
    error = (hidden @ w["head/kernel"] + w["head/bias"] - toy.TARGETS[rows, None]) / len(rows)
    back = error @ w["head/kernel"].T
    return {
        "body/kernel": inputs.T @ back,
        "body/bias": back.sum(0),
        "head/kernel": hidden.T @ error,
        "head/bias": error.sum(0),
    }


def sgd(w, g, s, rate, t):
    return w - rate * g


def momentum(w, g, s, rate, t):
    s["v"] = 0.8 * s.get("v", 0) + g
    return w - rate * s["v"]


def rmsprop(w, g, s, rate, t):
    s["square"] = 0.9 * s.get("square", 1) + 0.1 * g**2
    s["v"] = 0.9 * s.get("v", 0) + rate * g / np.sqrt(s["square"] + 1.0)
    return w - s["v"]


def adam(w, g, s, rate, t):
    s["m"] = 0.9 * s.get("m", 0) + 0.1 * g
    s["v"] = 0.999 * s.get("v", 0) + 0.001 * g**2
    return w - rate * s["m"] / (1 - 0.9**t) / (np.sqrt(s["v"] / (1 - 0.999**t)) + 1e-8)


def adadelta(w, g, s, rate, t):
    s["square"] = 0.95 * s.get("square", 0) + 0.05 * g**2
    move = g * np.sqrt((s.get("moves", 0) + 1e-2) / (s["square"] + 1e-2))
    s["moves"] = 0.95 * s.get("moves", 0) + 0.05 * move**2
    return w - rate * move


def adagrad(w, g, s, rate, t):
    s["sum"] = s.get("sum", 0.1) + g**2
    return w - rate * g / np.sqrt(s["sum"])


def ftrl(w, g, s, rate, t, l1=0.5, l2=0.2):
    before, s["n"] = s.get("n", 0.1), s.get("n", 0.1) + g**2
    s["z"] = s.get("z", 0) + g - (np.sqrt(s["n"]) - np.sqrt(before)) / rate * w
    shrunk = (np.sign(s["z"]) * l1 - s["z"]) / (np.sqrt(s["n"]) / rate + 2 * l2)
    return np.where(np.abs(s["z"]) > l1, shrunk, 0)


def trajectory(start, rule=sgd, rates=(0.02,) * 8, factors=None, decay=0, shrink=0, cap=np.inf):
    """The weights after each step, on batches of eight."""
    w, states = {name: v.astype(np.float64) for name, v in start.items()}, defaultdict(dict)
    for step, base in enumerate(rates):
        g = gradients(w, shuffled_rows(0, step, 8, len(toy.INPUTS)))
        scale = min(1, cap / np.sqrt(sum((value**2).sum() for value in g.values())))
        for name in w:
            rate, kernel = base * (factors or {}).get(name, 1), name.endswith("kernel")
            gradient = g[name] * scale + decay * kernel * w[name]
            shrunk = w[name] * (1 - rate * shrink * kernel)
            w[name] = rule(shrunk, gradient, states[name], rate, step + 1)
        yield dict(w)


def train(folder, **values):
    trainer = toy.trainer(folder, **{"optimizer": "sgd"} | values)
    start = trainer.model.runner.get_weights()
    trainer.train()
    return start, trainer


def assert_close(weights, expected, tolerance=1e-5):
    for name, value in expected.items():
        np.testing.assert_allclose(weights[name], value, atol=tolerance, rtol=0, err_msg=name)


def optimizer(rule, **options):
    keys = {"optimizer": {"name": rule.__name__, **options}, "weight_decay": 0.1}
    return keys, {"rule": rule, "decay": 0.1}


BODY = ("body/kernel", "body/bias")
CONTROLS = {
    "sgd": optimizer(sgd),
    "momentum": optimizer(momentum, momentum=0.8),
    "rmsprop": optimizer(rmsprop),
    "adam": optimizer(adam),
    "adadelta": optimizer(adadelta, epsilon=1e-2),
    "adagrad": optimizer(adagrad),
    "ftrl": optimizer(ftrl, l1=0.5, l2=0.2),
    "adamw": ({"optimizer": "adamw", "weight_decay": 0.1}, {"rule": adam, "shrink": 0.1}),
    "schedule": (
        {"schedule": {"name": "stepped", "milestones": [0.75], "warmup_steps": 2}},
        {"rates": [0.01, *[0.02] * 5, 0.002, 0.002]},
    ),
    "multipliers": (
        {"learning_rate_multipliers": {"body": 0.1, "body/bias": 3, "*/kernel": 0}},
        {"factors": {"body/bias": 3, "body/kernel": 0, "head/kernel": 0}},
    ),
    "freezing": (
        {"freeze": ["body"], "weight_decay": 0.1},
        {"factors": dict.fromkeys(BODY, 0), "decay": 0.1},
    ),
    "clipping": ({"clip_norm": 3}, {"cap": 3}),
    "accumulation": ({"batch_size": 2, "accumulate": 4, "clip_norm": 3}, {"cap": 3}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTROLS)
def test_training_follows_the_formula(tmp_path, name):
    keys, formula = CONTROLS[name]
    start, trainer = train(tmp_path, **keys)
    expected, plain = list(trajectory(start, **formula))[-1], list(trajectory(start))[-1]
    assert_close(trainer.model.runner.get_weights(), expected)
    assert max(np.abs(expected[key] - plain[key]).max() for key in plain) > 1e-3


def test_validation_and_the_model_use_the_averages(tmp_path):
    start, trainer = train(tmp_path, average_decay=0.3, validate_every=4)
    averages = [start]
    for step, weights in enumerate(trajectory(start)):
        decay = min(0.3, (1 + step) / (10 + step))
        averages.append({n: decay * averages[-1][n] + (1 - decay) * weights[n] for n in weights})
    assert np.abs(averages[8]["head/bias"] - weights["head/bias"]).max() > 1e-3
    for seen, step in zip(trainer.model.task.validated, (4, 8), strict=True):
        assert_close(seen, averages[step])
    assert_close(trainer.model.runner.get_weights(), averages[8])


def test_a_frozen_batch_norm_keeps_its_statistics(tmp_path):
    start, trainer = train(tmp_path, noisy=True, freeze=["norm"])
    weights = trainer.model.runner.get_weights()
    unchanged = {name for name in start if (weights[name] == start[name]).all()}
    assert unchanged == {f"norm/{n}" for n in ("gamma", "beta", "moving_mean", "moving_variance")}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"freeze": ["bdy"]}, "`freeze`: no variable is in scope 'bdy'. Did you mean 'body'"),
        ({"learning_rate_multipliers": {"hed": 2}}, "Did you mean 'head'"),
        ({"freeze": ["*"]}, "nothing to train"),
    ],
)
def test_a_wrong_scope_is_refused(tmp_path, keys, message):
    with pytest.raises(UserError, match=message):
        toy.trainer(tmp_path, **keys)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_mixed_precision_follows_float32(tmp_path, precision):
    # Unscaled, these gradients would round to zero in float16.
    keys = {"loss_factor": 1e-8, "learning_rate": 2e6}
    start, trainer = train(tmp_path, precision=f"mixed_{precision}", **keys)
    assert trainer.model.runner.network.predict(toy.IMAGES)["value"].dtype.name == precision
    assert {value.dtype.name for value in trainer.model.runner.get_weights().values()} == {
        "float32"
    }
    assert_close(trainer.model.runner.get_weights(), list(trajectory(start))[-1], 0.01)


def test_an_overflow_skips_the_step_and_halves_the_loss_scale(tmp_path):
    start, trainer = train(tmp_path, precision="mixed_float16", loss_factor=1e4, steps=3)
    np.testing.assert_equal(trainer.model.runner.get_weights(), start)
    assert trainer.optimizer.loss_scale.numpy() == 2**12
    assert trainer.checkpoints.newest()[0]["optimizer/loss_scale"] == 2**12


def test_the_loss_scale_grows_after_a_quiet_stretch(tmp_path, monkeypatch):
    monkeypatch.setattr("pairsight.training.optimizers.LOSS_SCALE_PATIENCE", 3)
    _, trainer = train(tmp_path, precision="mixed_float16", loss_factor=1e-4)
    assert trainer.optimizer.loss_scale.numpy() == 2**17
