"""The shipped profile on a real SLURM. As a script, this file is the user on the submit host."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.cases import reid
from support.hub import need_weights
from support.project import ROOT, Project

import pairsight
from pairsight.core.settings import JobSettings
from pairsight.training.cluster import SUBMITTED
from pairsight.workflow.resources import training_resources

pytestmark = pytest.mark.slow

CLUSTER = ROOT / "scripts" / "slurm-cluster"
PROFILE = "workflow/profiles/slurm"
RUN = reid.TINY | {"dataset": "people", "model": "embedding", "endpoint": "stage1"}
RUN |= {"last_stride": 2, "threads": 1, "steps_per_call": 2}
RUNS = {
    "single": RUN | {"gpus": 2, "memory_mb": 3000, "summary_every": 0},
    "double": RUN | {"gpus": 4, "nodes": 2, "minutes": 90},
}
FIT = {"dataset": "people", "model": "fitted", "backbone": "resnet18", "image_size": [64, 32]}
FIT |= {"gpus": 0, "threads": 1, "memory_mb": 2000}

# A plugin that lets jobs with fake GPUs go on, and holds each trainer in its fourth step until it
# has had the signal.
HOLD = """
import json, os, psutil, signal, socket, time
from pairsight.files import write_json
from pairsight.training import gpus, schedules
from pairsight.training.cluster import SUBMITTED
from pathlib import Path

def held(settings, plan, step, learning_rate=schedules.learning_rate):
    if step == 3:
        seen, handler = [], signal.getsignal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, lambda *details: seen.append(handler(*details)))
        names = ["SLURM_JOB_ID", "SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "TF_CONFIG", SUBMITTED]
        file = Path(f"held/{settings.nodes}-{os.environ['SLURM_PROCID']}.json")
        if file.exists():
            return learning_rate(settings, plan, step)
        servers = [c.fd for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        servers = [socket.socket(fileno=os.dup(number)) for number in servers]
        tied = [s.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) for s in servers]
        found = {"interfaces": [name.decode().strip("\\0") for name in tied]}
        write_json(file, found | {name: os.environ.get(name) for name in names})
        while not seen:
            time.sleep(0.1)
        time.sleep(2)  # a large model takes a while to save
    return learning_rate(settings, plan, step)

schedules.learning_rate = held
gpus.check_usable = lambda count: None
"""


def output_of(*command):
    return subprocess.check_output(command, text=True)


def held_workers(folder, nodes):
    return [json.loads(path.read_text()) for path in sorted(folder.glob(f"held/{nodes}-*.json"))]


def bring_time_limit_near(job):
    """Within the two minutes at which SLURM itself sends the warning signal."""
    minutes, _ = output_of("squeue", "--noheader", f"--jobs={job}", "--format=%M").split(":")
    output_of("scontrol", "update", f"JobId={job}", f"TimeLimit={int(minutes) + 2}")


def with_unusable_gpus(folder):
    """In a project without the plugin: the doctor, and then the run all the same."""
    commands = {
        "doctor": [sys.executable, "-m", "pairsight", "doctor", "--json", "--profile", PROFILE],
        "snakemake": ["snakemake", "--profile", PROFILE],
    }
    for name, command in commands.items():
        done = subprocess.run(command, cwd=folder / "unusable", capture_output=True, text=True)
        (folder / f"{name}.json").write_text(
            json.dumps([done.returncode, done.stdout, done.stderr])
        )


def with_preemption(folder):
    """A more urgent job takes the node from a training, which SLURM does not requeue."""
    command = ["snakemake", "results/preempted/model", "--profile", PROFILE]
    with subprocess.Popen(command, cwd=folder / "spare") as snakemake:
        while snakemake.poll() is None and not held_workers(folder / "spare", 1):
            time.sleep(0.2)
        output_of("srun", "--partition=urgent", "--exclusive", "true")
        try:
            snakemake.wait(600)
        finally:
            snakemake.kill()


def with_encoders(folder):
    command = ["snakemake", "results/spread/model", "--profile", PROFILE]
    own = {"PAIRSIGHT_RUNTIME": "onnx", "PAIRSIGHT_CACHE": str(folder / "spread/cache")}
    subprocess.run(command, cwd=folder / "spread", env=os.environ | own)


def submit(folder):
    """Run `dvc repro`, and interrupt each training job once."""
    others = with_unusable_gpus, with_preemption, with_encoders
    beside = [threading.Thread(target=work, args=(folder,)) for work in others]
    for thread in beside:
        thread.start()
    interruptions = {
        1: bring_time_limit_near,
        2: lambda job: output_of("scancel", "-s", "USR1", job),
    }
    deadline = time.monotonic() + 1500
    with subprocess.Popen(["dvc", "repro"], env=os.environ | {"SNAKEMAKE_PROFILE": PROFILE}) as dvc:
        while dvc.poll() is None:
            for nodes in list(interruptions):
                if len(workers := held_workers(Path(), nodes)) == nodes:
                    interruptions.pop(nodes)(workers[0]["SLURM_JOB_ID"])
            if time.monotonic() > deadline:
                dvc.kill()
            time.sleep(0.2)
    for thread in beside:
        thread.join()
    (folder / "jobs.txt").write_text(output_of("scontrol", "--oneliner", "show", "job"))
    sys.exit(dvc.returncode or subprocess.call(["snakemake", "--profile", PROFILE]))


def adapt_profile(project):
    """As a user would: fill in the commented lines. And poll often."""
    path = project / PROFILE / "config.yaml"
    text = re.sub(r"(?m)^  # ", "  ", path.read_text()).replace("partition: cpu", "partition: main")
    path.write_text(
        text.replace("retries: 5", "retries: 1") + "slurm-init-seconds-before-status-checks: 1\n"
    )
    # The plugin looks the account up in a database, which this cluster does without.
    stand_in = project.folder.parent / "bin" / "sacctmgr"
    stand_in.parent.mkdir()
    stand_in.write_text("#!/bin/sh\necho my-project\n")
    stand_in.chmod(0o755)
    project.environment["PATH"] += f"{os.pathsep}{stand_in.parent}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    check = subprocess.run([CLUSTER, "check"], capture_output=True, text=True)
    if check.returncode:
        required = os.environ.get("PAIRSIGHT_REQUIRE_SLURM") == "1"
        (pytest.fail if required else pytest.skip)(f"SLURM cannot start. {check.stderr.strip()}")
    folder = tmp_path_factory.mktemp("slurm")
    datasets = {"people": reid.dataset(folder / "people")}
    config = {"datasets": datasets, "runs": RUNS, "plugins": ["hold"]}
    project = Project.create(folder / "project", config)
    (project / "hold.py").write_text(HOLD)
    adapt_profile(project)
    config = {"datasets": datasets, "runs": {"unusable": RUN | {"gpus": 1}}}
    unusable = Project.create(folder / "unusable", config)
    shutil.copytree(project / PROFILE, unusable / PROFILE, dirs_exist_ok=True)
    unusable.snakemake("results/unusable/plan.json")
    runs = {"preempted": RUN | {"gpus": 0, "checkpoint_every": 2, "summary_every": 0}}
    spare = Project.create(
        folder / "spare", {"datasets": datasets, "runs": runs, "plugins": ["hold"]}
    )
    (spare / "hold.py").write_text(HOLD)
    profile = (project / PROFILE / "config.yaml").read_text()
    (spare / PROFILE / "config.yaml").write_text(
        profile.replace("partition: gpu", "partition: spare")
    )
    spare.snakemake("results/preempted/plan.json")
    need_weights("resnet18")
    config = {"datasets": datasets, "runs": {"spread": FIT | {"encoders": 3}}}
    (Project.create(folder / "spread", config) / PROFILE / "config.yaml").write_text(profile)
    project.run("git", "init", "--quiet")
    search = [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
    project.warm = False
    project.environment["PYTHONPATH"] = os.pathsep.join(search)
    project.environment.pop("CUDA_VISIBLE_DEVICES", None)
    project.output = project.run(CLUSTER, "run", sys.executable, __file__, folder)
    return project


def submitted_jobs(project):
    """SLURM's records by the plugin's comment, such as `rule_train_wildcards_single`."""
    jobs = {}
    for line in (project.folder.parent / "jobs.txt").read_text().splitlines():
        job = dict(re.findall(r"(\S+?)=(\S*)", line))
        if job["Partition"] != "urgent":
            jobs.setdefault(job["Comment"].replace("_wildcards_", " ")[5:], []).append(job)
    return jobs


def test_dvc_runs_the_workflow_through_the_profile(project):
    assert "workflow:" in (project / "dvc.lock").read_text()
    assert all(run in (project / "results/report.html").read_text() for run in RUNS)
    assert "Nothing to be done" in project.output


def test_each_run_is_one_job_and_its_retry(project):
    """Checks, downloads and the report stay on the submit host."""
    states = {name: [j["JobState"] for j in jobs] for name, jobs in submitted_jobs(project).items()}
    assert states == {
        "ingest people": ["COMPLETED"] * 2,
        "train spread": ["COMPLETED"],
        **{f"encode spread_{part}": ["COMPLETED"] for part in range(3)},
        "train": ["COMPLETED"],  # the doctor's
        "train unusable": ["FAILED"] * 2,
        "train preempted": ["PREEMPTED", "COMPLETED"],
        **{f"train {run}": ["FAILED", "COMPLETED"] for run in RUNS},
        **{f"evaluate {run}": ["COMPLETED"] for run in RUNS},
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ingest people", ("main", "1", None, None, "8000M", "02:00:00")),
        ("train single", ("gpu", "1", "gres:gpu:2", None, "3000M", "04:00:00")),
        ("train double", ("gpu", "2", None, "gres:gpu:4", "32000M", "01:30:00")),
        ("train", ("gpu", "1", "gres:gpu:1", None, "32000M", "00:10:00")),
        ("evaluate double", ("gpu", "1", "gres:gpu:1", None, "16000M", "02:00:00")),
    ],
)
def test_each_rule_asks_for_its_own_resources(project, name, expected):
    job = submitted_jobs(project)[name][-1]
    keys = ("Partition", "NumNodes", "TresPerJob", "TresPerNode", "MinMemoryNode", "TimeLimit")
    assert tuple(map(job.get, keys)) == expected
    assert job["Account"] == "my-project"


def test_one_process_on_each_node_has_that_nodes_gpus(project):
    (single,), double = (held_workers(project.folder, nodes) for nodes in (1, 2))
    assert len(single["CUDA_VISIBLE_DEVICES"].split(",")) == int(single[SUBMITTED]) == 2
    assert [worker["SLURMD_NODENAME"] for worker in double] == ["n1", "n2"]
    assert [worker["CUDA_VISIBLE_DEVICES"] for worker in double] == ["0,1,2,3"] * 2
    assert [worker["interfaces"] for worker in (single, *double)] == [[], ["lo"], ["lo"]]
    clusters = [json.loads(worker["TF_CONFIG"]) for worker in double]
    assert [cluster["task"]["index"] for cluster in clusters] == [0, 1]
    assert clusters[0]["cluster"] == clusters[1]["cluster"]
    model = json.loads((project / "results/double/model/model.json").read_text())
    assert "on 2 workers" in model["provenance"]["devices"]


@pytest.mark.parametrize("run", RUNS)
def test_a_signalled_job_saves_and_its_retry_carries_on(project, run):
    log = (project / "logs/results" / run / "train.log").read_text()
    assert log.count("Resuming from step 4 of 6.") == 1
    history = (project / "results" / run / "history.csv").read_text().splitlines()
    assert [row.split(",")[0] for row in history] == ["step", "2", "4", "6"]


def test_several_encoding_jobs_give_the_model_of_one_job(project, tmp_path):
    spread = Project(project.folder.parent / "spread")
    datasets = yaml.safe_load((spread / "config/config.yaml").read_text())["datasets"]
    alone = Project.create(tmp_path / "alone", {"datasets": datasets, "runs": {"spread": FIT}})
    alone.environment |= {"PAIRSIGHT_RUNTIME": "onnx", "PAIRSIGHT_CACHE": str(tmp_path / "cache")}
    assert "rule encode" not in alone.snakemake("results/spread/model")
    photos = sorted((project.folder.parent / "people").rglob("*.png"))
    ours, theirs = (
        pairsight.load(own / "results/spread/model").embed(photos) for own in (spread, alone)
    )
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-3)
    logs = [file.read_text() for file in spread.folder.glob("logs/results/spread/encode-*.log")]
    assert len(logs) == 3 and all("encoded 40 images" in log for log in logs)


def test_only_a_cluster_spreads_the_encoding_unasked(tmp_path):
    (photos := tmp_path / "photos/a").mkdir(parents=True)
    for number in range(3600):
        (photos / f"{number}.png").touch()
    config = {"datasets": {"people": {"train": str(photos.parent)}}, "runs": {"fit": FIT}}
    project = Project.create(tmp_path / "project", config)
    spread = project.pending("--profile", PROFILE) - project.pending()
    assert spread == {f"encode fit {part}" for part in range(3)}


def test_a_preempted_job_is_submitted_again_and_carries_on(project):
    spare = project.folder.parent / "spare"
    assert "Resuming from step" in (spare / "logs/results/preempted/train.log").read_text()
    assert (spare / "results/preempted/history.csv").read_text().splitlines()[-1].startswith("6,")


def test_a_job_whose_gpus_are_unusable_stops_with_the_remedy_and_its_retry_takes_no_gpu(project):
    status, _, output = json.loads((project.folder.parent / "snakemake.json").read_text())
    assert status == 1
    assert re.search(r"TensorFlow can use 0\. Install the GPU env.* not tried again", output)
    assert ["TresPerJob" in job for job in submitted_jobs(project)["train unusable"]] == [
        True,
        False,
    ]
    assert not (project.folder.parent / "unusable/checkpoints").exists()


def test_the_doctor_finds_that_out_in_a_job(project):
    status, output, _ = json.loads((project.folder.parent / "doctor.json").read_text())
    result = json.loads(output)
    checks = {check["name"]: check for check in result["checks"]}
    assert (status, checks["job"]["ok"], checks["job: GPUs"]["ok"]) == (1, True, True)
    assert "can use 0 of 1 GPU(s). Install" in checks["job: tensorflow"]["detail"]
    assert {"SLURM_JOB_ID", "SLURM_CONF"} <= result["job_system"]["variables"].keys()


def test_a_job_asks_its_step_for_no_more_gpus_than_were_submitted(monkeypatch):
    monkeypatch.delenv(SUBMITTED, raising=False)
    assert training_resources(JobSettings(), on_cluster=True)["gpu"] == 4
    monkeypatch.setenv(SUBMITTED, "a100:2")
    assert training_resources(JobSettings(), on_cluster=True)["gpu"] == 2


if __name__ == "__main__":
    submit(Path(sys.argv[1]))
