import json
import re

import jsonschema
import pytest
import yaml
from support.project import ROOT

from pairsight.config import parse_config, read_config
from pairsight.config.reference import config_reference
from pairsight.config.schema import config_schema
from pairsight.core.budget import budget
from pairsight.errors import UserError
from pairsight.training.schedules import learning_rate

SHIPPED = sorted((ROOT / "config").glob("*.yaml"))


def parsed(**run):
    run = {"dataset": "d", "model": "DCSL_inception_v1"} | run
    return parse_config({"datasets": {"d": {"train": "pairs.csv"}}, "runs": {"r": run}})


def settings(**run):
    return parsed(**run).runs["r"].settings


def test_three_keys_give_the_original_recipe():
    run = settings()
    assert (run.backbone, run.endpoint, run.image_size) == ("inception_v1", "Mixed_5c", (224, 112))
    assert run.weights.source == "imagenet" and run.optimizer.name == "momentum"
    plan = budget(run, 200, 1_292_196 / 200)
    assert plan.steps == 64_610 and plan.batch_norm_momentum == 0.99
    rates = [
        learning_rate(run, plan, int(share * plan.steps)) for share in (0.49, 0.51, 0.76, 0.91)
    ]
    assert rates == pytest.approx([1e-2, 1e-3, 1e-4, 1e-5])


def test_overriding_a_key_drops_what_the_preset_tied_to_it():
    assert settings(backbone="resnet18").top_endpoint() == "layer4"
    assert settings(optimizer="adam").learning_rate is None
    assert settings(optimizer={"momentum": 0.5}).learning_rate == 0.01
    assert settings(steps=5).epochs is None and settings(epochs=10).min_steps == 1
    assert settings(model="CoAttention", matcher={"heads": 4}).matcher.readout == "mean"
    assert settings(model="CoAttention", matcher="four_way").matcher.readout == "match"
    assert settings(model="embedding", augment={"flip": False}).augment.erase == 0.5


def test_values_as_people_type_them():
    run = settings(learning_rate="1e-3", image_size="128x64", endpoint=None, steps="20")
    assert (run.learning_rate, run.image_size, run.endpoint, run.steps) == (
        0.001,
        (128, 64),
        "Mixed_5c",
        20,
    )


def test_seeds_and_grids_expand_into_runs():
    runs = parsed(seeds=[0, 1], grid={"width": [8, 16], "augment.flip": [False]}).runs
    assert len(runs) == 4 and len({run.group for run in runs.values()}) == 2
    chosen = runs["r.width-16.augment.flip-False.seed-1"].settings
    assert (chosen.width, chosen.seed, chosen.augment.flip) == (16, 1, False)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ({"epoch": 3}, "runs.r.epoch: unknown key. Did you mean 'epochs'?"),
        ({"augment": {"flipp": 1}}, "runs.r.augment.flipp: unknown key. Did you mean 'flip'?"),
        ({"erase": 0.4}, "Did you mean `augment: {erase: ...}`?"),
        ({"model": "contrastivemodel"}, "Did you mean 'ContrastiveModel'?"),
        ({"dataset": "dd"}, "there is no dataset 'dd'"),
        ({"endpoint": "Mixed_3d"}, "inception_v1 has no endpoint 'Mixed_3d'"),
        ({"optimizer": "adamm"}, "runs.r.optimizer.name"),
        ({"steps": 5, "epochs": 2}, "either `epochs` or `steps`"),
        ({"batch_size": 0}, "runs.r.batch_size: the value should be greater than 0, but it is 0"),
        ({"model": "hybrid", "sampler": "listed"}, "mines its own pairs"),
        ({"model": "CoAttention", "width": 20}, "20 channels do not split over 8"),
        ({"hard_negatives": {"run": "r"}}, "wait for each other"),
        ({"seeds": 3}, "runs.r.seeds: give a list"),
    ],
)
def test_mistakes_name_the_key_and_a_remedy(run, message):
    with pytest.raises(UserError, match=re.escape(message)):
        parsed(**run)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("runs:\n  a: {}\n  a: {}\n", "line 3: 'a' is given twice"),
        ("runs:\n\ta: 1", "line 2"),
        ("", "no settings"),
    ],
)
def test_bad_yaml_names_the_file_and_line(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=rf"c\.yaml.*{message}"):
        read_config(tmp_path / "c.yaml")


def test_the_shipped_schema_is_current():
    shipped = json.loads((ROOT / "workflow/schemas/config.schema.json").read_text())
    assert shipped == config_schema(), "run `make schema`"
    assert (ROOT / "config/README.md").read_text() == config_reference(), "run `make schema`"
    assert "|  |\n" not in config_reference(), "every key needs a docstring"


def test_shipped_configs_are_valid_and_have_results_of_their_own():
    validator = jsonschema.Draft202012Validator(config_schema())
    for path in SHIPPED:
        validator.validate(yaml.safe_load(path.read_text()))
    assert len({read_config(path).results_dir for path in SHIPPED}) == len(SHIPPED)


def test_the_modern_presets_keep_last_stride_1_on_any_backbone_that_has_it():
    strides = [settings(model="hybrid", backbone=b).final_stride() for b in ("resnet18", "vgg16")]
    assert strides == [1, 2] and settings(backbone="resnet18").final_stride() == 2


@pytest.mark.parametrize("steps", [20, 100, 1000, 10_000])
def test_batch_norm_statistics_forget_their_start_within_a_short_run(steps):
    assert budget(settings(steps=steps), 32, 10).batch_norm_momentum ** steps < 1e-3
