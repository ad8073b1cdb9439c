"""The shipped config in a fresh copy, and the workflow's answers to mistakes."""

import json
import shutil

import pytest
import yaml
from support.cases import reid
from support.project import ROOT, Project, jobs

from pairsight.workflow import inputs

pytestmark = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path / "project")
    shutil.copy(ROOT / "data.dvc", project.folder)
    return project


def tiny(train, **dataset):
    run = reid.RUNS["listed"] | {"dataset": "mine"}
    return {"datasets": {"mine": {"train": train, **dataset}}, "runs": {"a": run}}


def test_the_demo_beats_raw_pixels_stays_git_clean_and_leaves_dvc_nothing_to_do(project):
    config = yaml.safe_load((project / "config/config.yaml").read_text())
    run = config["runs"]["contrastive"] | {"backbone": "small", "endpoint": "stage3", "steps": 250}
    project.configure(config | {"runs": {"quick": run}})
    for command in (["init"], ["add", "--all"], ["commit", "--message", "Start"]):
        project.run("git", *command)
    project.warm = False
    project.environment["CUDA_VISIBLE_DEVICES"] = ""

    output = project.snakemake("--resources", "gpu=4")
    assert "on 1 CPU replica(s)" in output and "GPU(s)" not in output
    assert project.run("git", "status", "--porcelain") == ""
    metrics = json.loads((project / "results/quick/metrics.json").read_text())
    raw = json.loads((project / "results/quick/details/figures.json").read_text())["baselines"]
    assert metrics["auc_low"] > raw["raw pixels"]["auc"] + 0.1
    assert metrics["mAP_low"] > raw["raw pixels"]["mAP"]
    assert "synthetic data" in (project / "results/report.html").read_text()

    output = project.run("dvc", "repro")
    assert "Nothing to be done" in output and not jobs(output)
    assert inputs.dvc_folder_md5(project / "data") in (project / "data.dvc").read_text()


def test_the_shipped_data_file_is_known_as_the_demo():
    assert inputs.DEMO_MD5 in (ROOT / "data.dvc").read_text()


def test_absent_data_of_a_user_is_not_replaced_by_the_demo(project):
    described = (project / "data.dvc").read_text().replace(inputs.DEMO_MD5, "1" * 32 + ".dir")
    (project / "data.dvc").write_text(described)
    output = project.snakemake(succeeds=False)
    assert "dvc pull" in output and "Traceback" not in output
    assert (project / "data.dvc").read_text() == described
    assert not list(project.folder.glob("*data")) and not (project / "results").exists()


def test_a_configfile_replaces_the_demo_which_is_then_not_drawn(project):
    reid.write_people(project / "people")
    project.configure(tiny("people"), "own.yaml")
    expected = {"ingest mine", "check a", "train a", "evaluate a", "report"}
    assert project.pending("--configfile", "own.yaml") == expected
    assert not (project / "data").exists()


def test_bad_rows_stop_the_run_before_training_and_odd_names_stay_text(project):
    folder = 'it\'s $(touch ran) "here"'
    rows = reid.pair_rows(reid.write_people(project / folder))
    rows[3:5] = [("gone.png", "p00/0.png", 1), ("p00/0.png", "p00/1.png", "maybe")]
    reid.write_list(project / folder / "pairs.csv", "image_a,image_b,label", rows)
    project.configure(tiny(f"{folder}/pairs.csv") | {"results_dir": "out $(touch ran)"})
    output = project.snakemake(succeeds=False)
    assert "pairs.csv, row 5" in output and "pairs.csv, row 6" in output
    assert "Traceback" not in output and jobs(output) == {"ingest mine"}
    assert not (project / "ran").exists()


def test_a_mistyped_key_is_named_without_a_traceback(project):
    config = tiny("people")
    config["runs"]["a"]["learning_rat"] = 0.1
    project.configure(config)
    output = project.snakemake(succeeds=False)
    assert "runs.a.learning_rat" in output and "'learning_rate'" in output
    assert "Traceback" not in output


def test_the_workflow_passes_lint_and_parses_without_tensorflow(project):
    reid.write_people(project / "people")
    project.configure(tiny("people"))
    project.warm = False
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output = project.run("snakemake", "--lint")
    assert "pairsight.workflow.plan" in output and "tensorflow" not in output
