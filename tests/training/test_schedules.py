import pytest
from support.engine import run_settings

from pairsight.core.budget import budget
from pairsight.training.schedules import learning_rate


def settings(**values):
    return run_settings(model="ContrastiveModel", learning_rate=1, **values)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ({"name": "fixed"}, {0: 1, 99: 1}),
        ({"name": "fixed", "warmup_steps": 4}, {0: 0.25, 2: 0.75, 3: 1, 4: 1}),
        ({"name": "stepped"}, {49: 1, 50: 0.1, 74: 0.1, 75: 0.01, 90: 0.001}),
        ({"name": "stepped", "milestones": [0.2], "factor": 0.5}, {19: 1, 20: 0.5, 99: 0.5}),
        ({"name": "exponential"}, {19: 1, 20: 0.94, 45: 0.8836}),
        ({"name": "exponential", "epochs": 0.5, "factor": 0.5}, {4: 1, 5: 0.5, 15: 0.125}),
        ({"name": "polynomial"}, {0: 1, 25: 0.75, 99: 0.01}),
        (
            {"name": "polynomial", "power": 2, "epochs": 4, "end_learning_rate": 0.2},
            {0: 1, 20: 0.4, 40: 0.2, 99: 0.2},
        ),
        ({"name": "cosine", "end_learning_rate": 0.2}, {0: 1, 50: 0.6}),
        ({"name": "cosine", "warmup": 0.1}, {0: 0.1, 9: 1, 10: 1, 40: 0.75, 55: 0.5, 70: 0.25}),
    ],
)
def test_rates_over_ten_epochs_of_ten_steps(schedule, rates):
    run = settings(schedule=schedule, steps=100)
    plan = budget(run, 8, 10)
    assert {step: learning_rate(run, plan, step) for step in rates} == pytest.approx(rates)


def test_accumulation_keeps_the_number_of_epochs():
    plan = budget(settings(epochs=3, accumulate=4), 8, 100)
    assert (plan.steps, plan.steps_per_epoch, plan.validate_every) == (75, 25, 15)
