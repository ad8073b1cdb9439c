"""The original presets on small data and a CPU, and their frozen layers."""

import copy

import numpy as np
import pytest
from support import engine
from support.cases import reid

from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.reid.models.trained import adapting, lower_maps
from pairsight.training.adaptation import adapted
from pairsight.training.devices import Devices

SMALL = {"model": "DCSL", "backbone": "small", "image_size": [32, 32], "width": 8, "batch_size": 16}
PRETRAINED = SMALL | {"weights": "earlier/model"}
LOWER = [f"backbone/stage{number}" for number in range(1, 5)]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    rows = reid.pair_rows(reid.write_people(folder))
    train = reid.write_list(folder / "pairs.csv", "image_a,image_b,label", rows)
    return engine.ingested(folder / "data", train=train, val_fraction=0.2)


def chosen(data, on_cpu=True, **keys):
    return adapting.adapt(engine.run_settings(**PRETRAINED | keys), data, on_cpu)[0]


def test_a_small_set_gets_the_light_recipe(pairs):
    keys = chosen(pairs, on_cpu=False)
    assert keys["freeze"] == LOWER and keys["sampler"] == "identities"
    assert keys["matcher"] == {"subtracts": True} and keys["schedule"]["warmup"] > 0
    assert not keys.keys() & {"backbone", "endpoint", "width", "image_size"}
    assert chosen(pairs, endpoint="stage4")["freeze"] == ["backbone"]
    assert chosen(pairs, endpoint="stage4", model="ContrastiveModel")["freeze"] == LOWER[:2]
    assert "freeze" not in chosen(pairs, weights="none")
    assert "sampler" not in chosen(pairs, batch_size=7)


def test_on_a_large_set_the_rate_follows_the_batch(pairs, monkeypatch):
    monkeypatch.setattr(adapting, "LARGE_SET", 10)
    assert chosen(pairs, on_cpu=False) == {"learning_rate": 0.0008, "schedule": {"warmup": 0.1}}
    assert "freeze" in chosen(pairs, on_cpu=True)
    for on_cpu in (True, False):
        assert not chosen(pairs, on_cpu, batch_size=200)
        assert not chosen(pairs, on_cpu, batch_size=50, accumulate=4)


@pytest.mark.parametrize(
    "given",
    [
        {"freeze": []},
        {"sampler": "listed"},
        {"matcher": {"subtracts": False}},
        {"dropout": 0.5},
        {"optimizer": "momentum"},
        {"learning_rate": 0.01},
        {"schedule": "stepped"},
    ],
)
def test_a_key_that_is_given_holds_and_makes_another_run(pairs, given):
    """Even if it repeats the preset's own value."""
    assert given.keys() <= chosen(pairs).keys() and not given.keys() & chosen(pairs, **given).keys()
    plain, own = (engine.run_settings(**PRETRAINED | keys) for keys in ({}, given))
    assert plain.training_key() != own.training_key()


def test_adapts_can_turn_it_all_off(pairs):
    assert not chosen(pairs, adapts=[])
    with pytest.raises(UserError, match="for the original presets"):
        engine.run_settings(model="embedding", adapts=[])


def test_a_resumed_run_keeps_the_recipe_that_it_began_with(pairs, tmp_path, monkeypatch, messages):
    def resumed():
        return adapted(get_task("reid"), engine.run_settings(**SMALL), pairs, Devices(), tmp_path)

    first = resumed()
    assert "Give a key to override" in messages.text and 'sampler: "identities"' in messages.text
    (tmp_path / "step-000000003.safetensors").touch()
    monkeypatch.setattr(adapting, "WARMUP", 0.5)
    assert resumed() == first
    (tmp_path / "recipe.json").unlink()
    assert resumed() == (engine.run_settings(**SMALL), {})


@pytest.mark.parametrize("keys", [{"losses": {"match": 1}}, {"matcher": "cells"}])
def test_match_alone_on_an_untrained_embedding_is_refused(keys):
    with pytest.raises(UserError, match=r"no better than chance.*rescorer"):
        engine.run_settings(**SMALL | keys)
    assert engine.run_settings(**PRETRAINED | keys)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["listed", "identities"])
def test_kept_maps_give_the_model_that_whole_passes_give(
    pairs, tmp_path, monkeypatch, messages, sampler
):
    keys = SMALL | {"freeze": LOWER[:3], "endpoint": "stage4", "sampler": sampler, "steps": 12}
    keys |= {"optimizer": "sgd", "validate_every": 0, "dropout": 0}
    kept, _ = engine.produced(copy.copy(pairs), tmp_path / "kept", **keys)
    assert "The frozen layers run once" in messages.text
    monkeypatch.setattr(lower_maps, "_saves_work", lambda *_: False)
    whole, _ = engine.produced(pairs, tmp_path / "whole", **keys)
    for name, array in whole.runner.get_weights().items():
        np.testing.assert_allclose(kept.runner.get_weights()[name], array, atol=1e-4, err_msg=name)
    assert kept.calibration["threshold"] == pytest.approx(whole.calibration["threshold"], abs=1e-3)
