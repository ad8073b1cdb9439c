"""A project of the release meets today's Pairsight, with and without `pairsight upgrade`."""

import json
import shutil

import pandas as pd
import pytest
from release.project import UNFINISHED, config_of, unpack
from support.commands import pairsight, refusal

from pairsight.project import upgrade
from pairsight.project.template import CONFIG, template_files

pytestmark = pytest.mark.slow


@pytest.fixture
def old(tmp_path):
    return unpack(tmp_path / "old", unfinished=False)


def test_released_models_are_adopted_without_checkpoints_and_stay_out_of_git(old):
    """`mined` starts from `embedding` and mines with it, on another dataset."""
    old.forget_checkpoints()
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Start"]):
        old.run("git", *command)
    config, models = config_of(old), {run: old.model(run) for run in ("embedding", "mined")}
    for dataset in config["datasets"].values():
        dataset["encoding"] = "utf-8"
    old.configure(config)
    assert old.snakemake("results/mined/model").count(": restored from kept-models/") == 2
    assert {run: old.model(run) for run in models} == models and not old.took_a_step()
    assert old.run("git", "status", "--porcelain") == " M config/config.yaml\n"

    # A colleague has the results alone.
    for folder in ("kept-models", ".snakemake", ".pairsight"):
        shutil.rmtree(old / folder)
    old.snakemake("results/embedding/model", "--force")
    assert old.model("embedding") == models["embedding"] and not old.took_a_step()


def test_the_released_rules_see_a_new_seed_without_snakemakes_records(old):
    old.forget_checkpoints()
    shutil.rmtree(old / ".snakemake")
    config, first = config_of(old), old.model("embedding")
    runs = config["runs"] | {"embedding": config["runs"]["embedding"] | {"seed": 7}}
    old.configure(config | {"runs": runs})
    assert "embedding trains again: `seed` changed" in old.snakemake("results/embedding/model")
    assert json.loads(old.model("embedding")["model.json"])["settings"]["seed"] == 7
    old.forget_checkpoints()
    old.configure(config)
    old.snakemake("results/embedding/model")
    assert old.model("embedding") == first and not old.took_a_step()


def test_a_released_checkpoint_resumes_when_its_lists_are_read_in_another_way(tmp_path):
    old = unpack(tmp_path)
    config = config_of(old)
    config["datasets"][config["runs"][UNFINISHED]["dataset"]]["encoding"] = "utf-8"
    old.configure(config)
    assert "Resuming from step 3 of 6" in old.snakemake(f"results/{UNFINISHED}/model")


def test_a_list_that_is_now_read_otherwise_trains_again_and_the_log_says_how(old):
    """A column of splits stands in for one that the release would have ignored."""
    config, first = config_of(old), old.model("metric")
    source = old / config["datasets"][config["runs"]["metric"]["dataset"]]["train"]
    table = pd.read_csv(source)
    held = table["identity"].isin(table["identity"].unique()[-3:])
    table.assign(split=held.map({True: "val", False: "train"})).to_csv(source, index=False)
    output = old.snakemake("results/metric/model")
    assert "trains again: the images or splits changed; an upgrade may be the cause" in output
    assert f"now read so: {source.relative_to(old.folder)} gives its own splits" in output
    kept = (old / "kept-models/results/metric").rglob("weights.safetensors")
    assert first["weights.safetensors"] in [path.read_bytes() for path in kept]


def test_upgrade_refreshes_the_copies_and_adds_no_job(old):
    config, before = (old / CONFIG).read_bytes(), old.pending()
    dvc = old / "dvc.yaml"
    dvc.write_bytes(dvc.read_bytes().replace(b"\n", b"\r\n"))
    result = pairsight("upgrade", old.folder, "--json").json
    assert {"dvc.yaml", ".gitignore", "workflow/report/curves.json"} <= set(result["written"])
    assert result["kept"] == [] and (old / CONFIG).read_bytes() == config
    # An example that the project never had cannot be told from one that its user deleted.
    for name, source in template_files().items():
        if name not in (CONFIG, "config/cuhk03-cpu.yaml"):
            assert (old / name).read_bytes() == source.read_bytes()
    assert old.pending() == before
    assert "up to date" in pairsight("upgrade", old.folder).out


def test_upgrade_keeps_and_names_what_the_user_edited(old):
    edited = [".gitignore", "dvc.yaml", "workflow/profiles/slurm/config.yaml"]
    for name in edited:
        (old / name).write_text((old / name).read_text() + "# mine\n")
    for name in ("config/flowers.yaml", "workflow/rules/train.smk"):
        (old / name).unlink()
    outcome = pairsight("upgrade", old.folder)
    for name in edited:
        assert f"Kept {name}" in outcome.out and (old / name).read_text().endswith("# mine\n")
    assert "/dvc_plots/" in outcome.err and str(template_files()["dvc.yaml"]) in outcome.err
    assert (old / "workflow/rules/train.smk").exists()
    assert not (old / "config/flowers.yaml").exists()


def test_upgrade_writes_nothing_outside_a_project(tmp_path):
    assert "is not a Pairsight project" in refusal("upgrade", tmp_path)
    assert not list(tmp_path.iterdir())


def test_todays_copies_are_on_record_for_later_upgrades():
    assert upgrade.known_versions() == json.loads(upgrade.VERSIONS.read_text()), "run `make schema`"
