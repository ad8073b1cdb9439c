"""No change, mistake or failure costs a trained model. Each project starts with no checkpoint."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support.built import CONFIG, changed, retraining
from support.project import jobs

pytestmark = pytest.mark.slow

A = "results/a/model"


def correct(project, stage):
    """As if Pairsight had been upgraded. A plugin that the environment names is in no key."""
    (project / "upgraded.py").write_text(
        "from pairsight.workflow.revisions import CORRECTIONS, Correction\n"
        f"CORRECTIONS.append(Correction({stage!r}, 'the sums were wrong'))\n"
    )
    project.environment["PAIRSIGHT_PLUGINS"] = "upgraded"


def test_a_mistyped_scope_is_found_before_the_model_is_touched(project):
    first = project.model("a")
    project.configure(changed("a", freeze=["backbon"]))
    output = project.snakemake(succeeds=False)
    assert "no variable is in scope 'backbon'. Did you mean 'backbone'?" in output
    assert jobs(output) == {"check a"} and project.model("a") == first


def test_a_job_that_fails_later_costs_nothing(project):
    first = project.model("a")
    project.configure(changed("a", learning_rate=1e38))
    output = project.snakemake(succeeds=False)
    assert "stopped being finite" in output and "is its earlier model" in output
    assert project.model("a") == first
    assert "train a" in project.pending()
    assert "out of date" in (project / "results/report.html").read_text()
    project.configure(CONFIG)
    project.snakemake()
    assert "out of date" not in (project / "results/report.html").read_text()


def test_without_snakemakes_records_a_new_seed_trains_and_the_old_one_comes_back(project):
    first = project.model("a")
    shutil.rmtree(project / ".snakemake")
    project.configure(changed("a", seed=1))
    output = project.snakemake(A)
    assert "a trains again: `seed` changed. Its earlier model stays in kept-models/" in output
    assert json.loads(project.model("a")["model.json"])["settings"]["seed"] == 1
    assert project.model("a")["weights.safetensors"] != first["weights.safetensors"]
    assert project.pending() == {"evaluate a", "report"}

    project.forget_checkpoints()
    project.configure(CONFIG)
    project.warm = False
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output = project.snakemake(A)
    assert "a: restored from" in output and "tensorflow" not in output
    assert project.model("a") == first and not project.took_a_step()
    assert project.run("git", "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("config", "redone"),
    [
        (CONFIG, set()),
        (changed("b", evaluation={"examples": 1}), {"evaluate b", "report"}),
        (CONFIG | {"report": {"title": "Other"}}, {"report"}),
        (
            CONFIG | {"datasets": CONFIG["datasets"] | {"inside": {"train": "../elsewhere"}}},
            retraining("a") | {"ingest inside"},
        ),
    ],
)
def test_every_result_proves_its_own_key(project, config, redone):
    shutil.rmtree(project / ".snakemake")
    for number, file in enumerate(sorted((project / "results").rglob("*"), reverse=True)):
        os.utime(file, (number, number))
    project.configure(config)
    assert project.pending() == redone


def test_shards_that_rebuild_identically_cost_no_step(project):
    first = project.model("a")
    shutil.rmtree(project / "results/_datasets")
    assert "ingest inside" in jobs(project.snakemake(A, "results/_datasets/inside/shards"))
    assert project.model("a") == first and not project.took_a_step()


def test_reading_the_same_images_in_another_way_and_renaming_the_run_cost_no_step(project):
    first = project.model("a")
    (project / "data/people").rename(project / "data/moved")
    datasets = {"own": {"train": "data/moved", "encoding": "cp1252"}}
    run = CONFIG["runs"]["a"] | {"dataset": "own"}
    project.configure({"datasets": datasets, "runs": {"renamed": run}})
    correct(project, "ingest")
    project.snakemake()
    assert project.model("renamed") == first and not project.took_a_step()
    assert list(json.loads((project / "results-summary/metrics.json").read_text())) == ["renamed"]


def test_a_run_that_takes_over_anothers_settings_takes_its_model_but_a_twin_trains(project):
    first, runs = project.model("a"), CONFIG["runs"]
    project.configure(CONFIG | {"runs": {"old": runs["a"], "a": runs["a"] | {"seed": 1}}})
    project.snakemake("results/old/model")
    assert project.model("old") == first and not project.took_a_step()
    project.configure(CONFIG | {"runs": runs | {"twin": runs["b"]}})
    project.snakemake("results/twin/model")
    assert project.took_a_step()


def test_after_ctrl_c_the_earlier_model_is_there_and_the_next_call_works(project):
    first = project.model("a")
    project.configure(changed("a", steps=10**6, checkpoint_every=1))
    options = {"cwd": project.folder, "env": project.environment, "start_new_session": True}
    with subprocess.Popen(["snakemake", "--cores", "1", A], **options) as call:
        while call.poll() is None and not project.took_a_step():
            time.sleep(0.2)
        os.killpg(call.pid, signal.SIGINT)
    assert call.returncode and project.model("a") == first
    assert "train a" in project.pending()


def test_after_a_kill_the_report_says_that_it_is_old_and_the_commands_find_the_model(project):
    photos = sorted(project.folder.glob("data/people/p00/*"))[:2]
    before = project.run("pairsight", "compare", A, *photos)
    project.configure(changed("a", steps=10**6, checkpoint_every=1))
    options = {"cwd": project.folder, "env": project.environment, "start_new_session": True}
    with subprocess.Popen(["snakemake", "--cores", "1", A], **options) as call:
        while call.poll() is None and not project.took_a_step():
            time.sleep(0.2)
        os.killpg(call.pid, signal.SIGKILL)
    assert "This report is out of date" in (project / "results/report.html").read_text()
    after = project.run("pairsight", "compare", A, *photos)
    assert "Using its earlier one" in after and before in after


def test_git_clean_costs_no_model(project):
    first, photos = project.model("a"), shutil.copytree(project / "data", project / "../photos")
    project.run("git", "clean", "-xfd")
    assert not (project / "results").exists()
    shutil.copytree(photos, project / "data")
    project.snakemake(A)
    assert project.model("a") == first and not project.took_a_step()
    assert project.run("git", "status", "--porcelain") == ""


@pytest.mark.parametrize("mishap", ["swapped", "no weights", "no history"])
def test_a_model_folder_that_was_tampered_with_is_restored(project, mishap):
    first = project.model("a")
    (project / A / "onnx").mkdir()
    if mishap == "swapped":
        shutil.copytree(project / "results/b/model", project / A, dirs_exist_ok=True)
    else:
        (
            project / A / ("weights.safetensors" if "weights" in mishap else "../history.csv")
        ).unlink()
    project.snakemake(A, "results/a/history.csv")
    assert project.model("a") == first and not project.took_a_step()


def test_a_correction_trains_again_and_says_why(project):
    correct(project, "training")
    output = project.snakemake(A)
    assert "a trains again: Pairsight corrected its training: the sums were wrong" in output
    assert project.took_a_step() and len(list(project.folder.glob("kept-models/results/a/*"))) == 2


def test_a_damaged_copy_is_never_restored_and_the_results_mend_it(project):
    first = project.model("a")
    (weights,) = project.folder.glob("kept-models/results/a/*/model/weights.safetensors")
    weights.write_bytes(first["weights.safetensors"][:-4] + b"oops")
    project.snakemake(A, "--force")
    assert project.model("a") == first and not project.took_a_step()


def test_the_next_run_removes_what_a_killed_job_left(project):
    script = (
        "import os, pathlib, sys; from pairsight.files import atomic_folder\n"
        "with atomic_folder(pathlib.Path(sys.argv[1])) as partial:\n"
        "    (partial / 'half').touch(); print(flush=True); sys.stdin.read()"
    )

    def writer(folder):
        command = [sys.executable, "-c", script, project / folder]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    for folder in ("results/_datasets/inside/shards", A, "kept-models/results/a/x"):
        with writer(folder) as process:
            process.kill()
    (shared := project / "checkpoints/results/a/key").mkdir(parents=True)
    for name, hours in {"abandoned": 25, "recent": 23}.items():
        (file := shared / f".partial-another-node-{name}").touch()
        os.utime(file, (time.time() - 3600 * hours,) * 2)
    assert len(list(project.folder.rglob(".partial-*"))) == 5
    with writer("results/alive"):
        assert "Nothing to be done" in project.snakemake()
        left = {path.name.rpartition("-")[2] for path in project.folder.rglob(".partial-*")}
        assert left == {"alive", "recent"}
