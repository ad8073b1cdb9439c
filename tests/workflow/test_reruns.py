"""Real Snakemake and DVC on a tiny project: what runs again, and what does not."""

import copy
import json

import pandas as pd
import pytest
from PIL import Image
from support.built import CONFIG, RUN, changed, commit, retraining
from support.project import Project, jobs

pytestmark = pytest.mark.slow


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
    clone.snakemake("--report", "../workflow.html")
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


def test_dvc_draws_a_line_for_each_run_and_git_ignores_the_page(project):
    shown = json.loads(project.run("dvc", "plots", "show", "--json"))
    chart = shown["data"]["results-summary/curves.csv"][0]["content"]
    assert chart["mark"]["type"] == "line" and chart["encoding"]["color"]["field"] == "run"
    for run in "ab":
        losses = pd.read_csv(project / f"results/{run}/history.csv")["loss"].tolist()
        drawn = [float(row["loss"]) for row in chart["data"]["values"] if row["run"] == run]
        assert drawn == pytest.approx(losses)
    project.run("dvc", "plots", "show")
    assert (project / "dvc_plots/index.html").exists()
    assert project.run("git", "status", "--porcelain") == ""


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

    project.forget_checkpoints()
    renamed = {"hard_negatives": {"run": "d", "candidates": 20}, "weights": "results/d/model"}
    runs = {"d": config["runs"]["b"], "c": config["runs"]["b"] | renamed}
    project.configure(config | {"runs": runs})
    assert project.snakemake("results/c/model").count(": restored from") == 2
    assert not project.took_a_step()

    config["runs"]["b"]["seed"] = 5
    project.configure(config)
    assert {"train b", "mine c", "train c"} <= project.pending()
