"""A run that diverges or learns nothing stops, and one that merely stumbles does not."""

import pytest
from training import toy

from pairsight.training.failure import TrainingFailed, has_diverged, is_stuck


def with_targets(trainer, factor):
    """`factor(number)` multiplies a batch's targets."""
    plan = trainer.sampler.plan

    def scaled(number, part):
        batch = plan(number, part)
        batch.targets["targets"] *= factor(number)
        return batch

    trainer.sampler.plan = scaled
    return trainer


@pytest.mark.parametrize("gives_up", [True, False])
def test_a_loss_that_grows_and_stays_finite_stops_the_run(tmp_path, gives_up):
    keys = {"steps": 60, "learning_rate": 1e-6, "checkpoint_every": 20, "gives_up": gives_up}
    trainer = with_targets(toy.trainer(tmp_path, **keys), lambda number: 1 + 9 * (number >= 25))
    if not gives_up:
        assert trainer.train().step == 60
        return
    with pytest.raises(TrainingFailed, match=r"diverged.* step 40\..*rate: 1e-07.*is kept in"):
        trainer.train()
    assert trainer.checkpoints.newest()[1]["step"] == 20


@pytest.mark.parametrize("at_chance", [True, False])
def test_a_flat_loss_stops_the_run_only_if_validation_is_a_guess(tmp_path, at_chance):
    trainer = toy.trainer(tmp_path, steps=200, validate_every=80, learning_rate=1e-9)
    trainer.model.task.at_chance = lambda *_: at_chance
    if not at_chance:
        assert trainer.train().step == 200
        return
    with pytest.raises(TrainingFailed, match=r"learnt nothing in 160 steps.*Check the labels"):
        trainer.train()


def test_a_spike_or_a_low_start_is_no_divergence():
    assert not has_diverged(0.7, [0.5] * 15 + [900] * 5)
    assert not has_diverged(0.001, [0.7] * 20)
    assert has_diverged(5.6, [5.6 * 1.22**step for step in range(10, 30)])


@pytest.mark.parametrize(
    ("loss", "steps", "stuck"),
    [
        (lambda step: 0.56, 400, True),
        (lambda step: 0.56, 1000, False),
        (lambda step: 0.56 - step / 2000, 400, False),
        (lambda step: 0.05, 400, False),
    ],
)
def test_only_a_high_flat_loss_past_half_way_is_stuck(loss, steps, stuck):
    history = [{"step": step, "loss": loss(step)} for step in range(10, 301, 10)]
    assert is_stuck(0.69, history, steps) == stuck
