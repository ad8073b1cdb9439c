"""Real Snakemake and DVC on a tiny project: what runs again, and what does not."""

import copy
import json
import shutil

import pytest
from PIL import Image
from support.cases import reid
from support.project import Project, jobs

RUN = reid.RUNS["listed"] | {"steps": 3, "summary_every": 0, "validate_every": 0}
CONFIG = {
    "datasets": {
        "inside": {"train": "data/people"},
        "outside": {"train": "../elsewhere/pairs.csv"},
    },
    "runs": {
        "a": RUN | {"dataset": "inside", "model": "ContrastiveModel", "seed": 0},
        "b": RUN | {"dataset": "outside", "model": "ContrastiveModel"},
    },
}


def retraining(run):
    return {f"check {run}", f"train {run}", f"evaluate {run}", "report"}


def changed(run, **values):
    config = copy.deepcopy(CONFIG)
    config["runs"][run] |= values
    return config


def commit(project):
    project.run("git", "add", "--all")
    project.run("git", "commit", "--message", "Record the results")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """DVC runs first here. Snakemake does in test_demo.py."""
    folder = tmp_path_factory.mktemp("built")
    project = Project.create(folder / "project", CONFIG)
    reid.write_people(project / "data/people")
    rows = reid.pair_rows(reid.write_people(folder / "elsewhere", seed=1))
    reid.write_list(folder / "elsewhere/pairs.csv", "image_a,image_b,label", rows)
    project.run("git", "init")
    output = project.run("dvc", "repro")
    assert jobs(output) == retraining("a") | retraining("b") | {"ingest inside", "ingest outside"}
    commit(project)
    return folder


@pytest.fixture
def project(built, tmp_path):
    shutil.copytree(built, tmp_path / "copy")
    return Project(tmp_path / "copy/project")


def test_snakemake_after_dvc_redoes_nothing_even_if_files_are_touched(project):
    for file in (project / "data").rglob("*.png"):
        file.touch()
    assert "Nothing to be done" in project.snakemake("--resources", "gpu=4")
    assert project.run("git", "status", "--porcelain") == ""


def test_a_training_setting_redoes_that_run_alone(project):
    project.configure(changed("b", learning_rate=0.02))
    assert project.pending() == retraining("b")


def test_resources_and_logging_redo_nothing(project):
    project.configure(changed("a", gpus=2, threads=3, checkpoint_every=2, log_every=1))
    assert project.pending() == set()


def test_evaluation_and_report_settings_retrain_nothing(project):
    project.configure(CONFIG | {"report": {"pictures": False}})
    assert project.pending() == {"report"}
    project.configure(changed("a", evaluation={"examples": 2, "datasets": ["outside"]}))
    expected = {"evaluate a", "check_elsewhere a outside", "evaluate_elsewhere a outside", "report"}
    assert jobs(project.snakemake()) == expected
    elsewhere = json.loads((project / "results/a/on/outside/metrics.json").read_text())
    assert (
        elsewhere["pairs"] == json.loads((project / "results/b/metrics.json").read_text())["pairs"]
    )
    assert project.pending() == set()


@pytest.mark.parametrize(
    ("image", "dataset", "run"),
    [("data/people/p03/1.png", "inside", "a"), ("../elsewhere/p03/1.png", "outside", "b")],
)
def test_editing_one_image_redoes_its_dataset(project, image, dataset, run):
    Image.new("RGB", (16, 32), "red").save(project / image)
    assert project.pending() == retraining(run) | {f"ingest {dataset}"}
    project.run("dvc", "repro", "inputs")
    assert "changed deps" in project.run("dvc", "status", "workflow")


def test_push_clone_and_pull_restore_everything(project):
    project.run("dvc", "remote", "add", "--default", "store", project.folder.parent / "remote")
    commit(project)
    project.run("dvc", "push")
    project.run("git", "clone", ".", "../clone")
    clone = Project(project.folder.parent / "clone")

    assert "dvc pull" in clone.snakemake(succeeds=False)
    assert not (clone / "data").exists() and not (clone / "results").exists()

    clone.run("dvc", "pull")
    for name in (
        "results/report.html",
        "results/a/model/weights.safetensors",
        "data/people/p00/0.png",
    ):
        assert (clone / name).read_bytes() == (project / name).read_bytes()
    assert clone.pending() == set()
    clone.configure(changed("a", seed=1))
    assert clone.pending() == retraining("a")


def test_dvc_experiments_retrain_one_run_and_compare_metrics(project):
    output = project.run("dvc", "exp", "run", "-S", "config/config.yaml:runs.a.seed=1")
    assert jobs(output) == retraining("a")
    difference = json.loads(project.run("dvc", "metrics", "diff", "--json"))
    moved = {
        key for key, value in difference["results-summary/metrics.json"].items() if value["diff"]
    }
    assert "a.auc" in moved and not any(key.startswith("b.") for key in moved)
    assert "loss" in project.run("dvc", "plots", "show", "--json")


def test_a_second_round_mines_with_the_first_and_starts_from_it(project):
    config = copy.deepcopy(CONFIG)
    second = {"hard_negatives": {"run": "b", "candidates": 20}, "weights": "results/b/model"}
    config["runs"]["c"] = config["runs"]["b"] | second
    project.configure(config)
    done = jobs(project.snakemake("results/c/model"))
    assert {job.split()[0] for job in done} == {"check", "weights", "mine", "train"}
    assert "train b" not in done
    record = json.loads((project / "results/c/model/model.json").read_text())["provenance"]
    rows = len((project / "results/c/mined.csv").read_text().splitlines()) - 1
    assert record["budget"]["steps_per_epoch"] == rows / RUN["batch_size"]
    assert record["warm_start"]["loaded"] > 0 and record["warm_start"]["fresh"] == 0

    config["runs"]["b"]["seed"] = 5
    project.configure(config)
    assert {"train b", "mine c", "train c"} <= project.pending()
