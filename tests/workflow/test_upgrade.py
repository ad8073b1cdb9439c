"""A project of the release meets today's Pairsight, through `pairsight upgrade`."""

import json
import shutil
import sys

import pandas as pd
import pytest
from release.jobs import plan_of
from release.project import RELEASES, UNFINISHED, config_of, unpack
from support.commands import pairsight, refusal
from support.project import jobs

from pairsight.data.store.dataset import Dataset
from pairsight.project.template import CONFIG, template_files
from pairsight.workflow.kept import Trained, entries
from pairsight.workflow.migration import keep_all

pytestmark = pytest.mark.slow


@pytest.fixture
def old(tmp_path):
    project = unpack(tmp_path / "old", unfinished=False)
    pairsight("upgrade", project.folder)
    return project


def model(project, run):
    """Without trained.json, which gains the model's origin."""
    return {name: content for name, content in project.model(run).items() if name != "trained.json"}


def test_released_models_are_adopted_without_checkpoints_and_stay_out_of_git(old):
    """`mined` starts from `embedding` and mines with it, on another dataset."""
    old.forget_checkpoints()
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Start"]):
        old.run("git", *command)
    config, models = config_of(old), {run: model(old, run) for run in ("embedding", "mined")}
    for dataset in config["datasets"].values():
        dataset["encoding"] = "utf-8"
    old.configure(config)
    assert old.snakemake("results/mined/model").count(": restored from kept-models/") == 2
    assert {run: model(old, run) for run in models} == models and not old.took_a_step()
    assert old.run("git", "status", "--porcelain") == " M config/config.yaml\n?? config/splits/\n"

    # A colleague has the results alone.
    for folder in ("kept-models", ".snakemake", ".pairsight"):
        shutil.rmtree(old / folder)
    old.snakemake("results/embedding/model", "--force")
    assert model(old, "embedding") == models["embedding"] and not old.took_a_step()


def test_a_new_seed_is_seen_without_snakemakes_records(old):
    old.forget_checkpoints()
    shutil.rmtree(old / ".snakemake")
    config, first = config_of(old), model(old, "embedding")
    runs = config["runs"] | {"embedding": config["runs"]["embedding"] | {"seed": 7}}
    old.configure(config | {"runs": runs})
    assert "embedding trains again: `seed` changed" in old.snakemake("results/embedding/model")
    assert json.loads(model(old, "embedding")["model.json"])["settings"]["seed"] == 7
    old.forget_checkpoints()
    old.configure(config)
    old.snakemake("results/embedding/model")
    assert model(old, "embedding") == first and not old.took_a_step()


def test_a_released_checkpoint_resumes_when_its_lists_are_read_in_another_way(tmp_path):
    old = unpack(tmp_path)
    pairsight("upgrade", old.folder)
    config = config_of(old)
    config["datasets"][config["runs"][UNFINISHED]["dataset"]]["encoding"] = "utf-8"
    old.configure(config)
    assert "Resuming from step 3 of 6" in old.snakemake(f"results/{UNFINISHED}/model")


def test_a_list_that_is_now_read_otherwise_trains_again_and_the_log_says_how(old):
    """A column of splits stands in for one that the release would have ignored."""
    config, first = config_of(old), model(old, "metric")
    source = old / config["datasets"][config["runs"]["metric"]["dataset"]]["train"]
    table = pd.read_csv(source)
    held = table["identity"].isin(table["identity"].unique()[-3:])
    table.assign(split=held.map({True: "val", False: "train"})).to_csv(source, index=False)
    output = old.snakemake("results/metric/model")
    assert "trains again: the images or splits changed; an upgrade may be the cause" in output
    assert f"now read so: {source.relative_to(old.folder)} gives its own splits" in output
    kept = (old / "kept-models/results/metric").rglob("weights.safetensors")
    assert first["weights.safetensors"] in [path.read_bytes() for path in kept]


@pytest.mark.parametrize("release", RELEASES)
def test_upgrade_leaves_the_files_of_a_new_project(tmp_path, release):
    old = unpack(tmp_path, release)
    config, dvc = (old / CONFIG).read_bytes(), old / "dvc.yaml"
    dvc.write_bytes(dvc.read_bytes().replace(b"\n", b"\r\n"))
    result = pairsight("upgrade", old.folder, "--json").json
    assert result["kept"] == [] and (old / CONFIG).read_bytes() == config
    for name, source in template_files().items():
        if name == "config/README.md" or not name.startswith(("config/", "workflow/profiles")):
            assert (old / name).read_bytes() == source.read_bytes()
    assert not [*old.folder.glob("workflow/rules/*"), *old.folder.glob("envs/*")]
    assert "up to date" in pairsight("upgrade", old.folder).out


def test_upgrade_keeps_what_the_user_edited_and_their_rules_still_run(tmp_path):
    old = unpack(tmp_path, RELEASES[1], unfinished=False)
    rule = 'rule {0}:\n    output:\n        touch(paths.results / "{0}.txt"),\n'
    added = dict.fromkeys([".gitignore", "dvc.yaml", "envs/cpu.yaml"], "# mine\n")
    added |= {"Snakefile": rule.format("one"), "workflow/rules/train.smk": rule.format("two")}
    added |= {"workflow/Snakefile": 'include: "rules/own.smk"\n'}
    for name, text in added.items():
        (old / name).write_text((old / name).read_text() + text)
    (old / "workflow/rules/own.smk").write_text(rule.format("three"))
    (old / "config/flowers.yaml").unlink()
    outcome = pairsight("upgrade", old.folder)
    for name, text in added.items():
        place = old / name if text == "# mine\n" else old / "workflow/before-upgrade" / name
        assert f"Kept {name}" in outcome.out and place.read_text().endswith(text)
    assert (old / "envs/cpu.txt").exists() and not (old / "config/flowers.yaml").exists()
    assert jobs(old.snakemake("one", "two", "three")) == {"one", "two", "three"}


def test_upgrade_writes_nothing_outside_a_project(tmp_path):
    assert "is not a Pairsight project" in refusal("upgrade", tmp_path)
    assert not list(tmp_path.iterdir())


def test_holding_a_released_run_to_its_recipe_restores_it(tmp_path):
    old = unpack(tmp_path, RELEASES[1])
    pairsight("upgrade", old.folder)
    old.pending()
    config = config_of(old)
    for run in ("held", UNFINISHED):
        config["runs"][run]["adapts"] = []
    old.configure(config)
    output = old.snakemake("results/held/model", f"results/{UNFINISHED}/model")
    assert "held: restored from" in output and "Resuming from step 3 of 6" in output


def test_a_first_model_gets_no_origin_from_shards_that_were_read_later(old, monkeypatch):
    """Nor from absent ones, until they are back."""
    monkeypatch.chdir(old.folder)
    monkeypatch.syspath_prepend(old.folder)
    manifest, model = old / "results/_datasets/pairs/manifest.json", Trained(old / "results/concat")
    first, plan = manifest.read_text(), plan_of(config_of(old))
    manifest.write_text(json.dumps(json.loads(first) | {"content": "later", "content_keys": ["k"]}))
    keep_all(plan, plan.paths.results)
    assert model.origin == {}
    manifest.write_text(first)
    keep_all(plan, plan.paths.results)
    assert model.origin["data"] == Dataset(manifest.parent).fingerprint()
    assert [entry.origin for entry in entries(plan.paths, "concat")] == [model.origin]
    sys.modules.pop("my_models")
