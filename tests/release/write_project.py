"""Writes a release's project and what it says of it, with that release's code. See README.md."""

import os
import re
import shutil
import sys
import tarfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from support.project import Project

import pairsight
from release import observe, tiny
from release.project import HERE, RELEASES, SEARCH, UNFINISHED
from release.values import trained, write_values

# The audit hook sees the checkpoint arrive, so the run always stops at the step after it.
STOPPER = """
import signal, sys

def stop(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("step-000000002.safetensors"):
        signal.raise_signal(signal.SIGTERM)

sys.addaudithook(stop)
"""
# Logs name the machine, and the classifier's checkpoints would double the size.
LEFT_OUT = re.compile(r"\.git|logs|\.snakemake/log|checkpoints/results/classify|.*__pycache__")


def documented_plugin():
    docs = Path(pairsight.__file__).parents[2] / "docs"
    page = "".join(file.read_text() for file in docs.rglob("*.md"))
    return re.search(r"```python\n(# my_models\.py.*?)```", page, re.DOTALL)[1]


def pack(folder, release):
    def anonymous(entry):
        if LEFT_OUT.fullmatch(entry.name):
            return None
        if entry.isfile():
            assert str(folder.parent).encode() not in (folder / entry.name).read_bytes(), entry.name
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(
        HERE / f"{release}.tar.xz", "w:xz", format=tarfile.PAX_FORMAT, preset=9
    ) as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def runs_of(release, project):
    """A later release's project has what the first one's lacks."""
    if release == RELEASES[0]:
        plugin = tiny.REID | {"model": "DCSL", "matcher": "difference"}
        return tiny.RUNS | {"plugin": plugin}, tiny.RUNS["metric"]
    rng = np.random.default_rng(0)
    save_file(
        {"stage1/conv1/kernel": rng.normal(0, 0.3, (3, 3, 3, 16)).astype("float32")},
        project / "start.safetensors",
    )
    start = {"weights": {"source": "start.safetensors", "ignore_missing": True}}
    original = tiny.REID | {"model": "DCSL", "dataset": "people"} | start
    shared = {key: value for key, value in tiny.TINY.items() if key not in ("steps", "endpoint")}
    rescorer = {key: tiny.TINY[key] for key in ("steps", "batch_size", "summary_every", "gpus")}
    return {
        "hybrid": tiny.RUNS["hybrid"],
        "held": original | {"learning_rate": 0.01},
        "fitted": shared | {"model": "fitted", "dataset": "people", "endpoint": "stage2"},
        "rescorer": rescorer
        | {"model": "rescorer", "dataset": "people", "base": "fitted", "width": 8},
    }, original


def write(scratch, release):
    project = Project(scratch / "project")
    project.folder.mkdir(parents=True)
    del project.environment["PAIRSIGHT_RUNTIME"]
    project.warm = False
    project.run(sys.executable, "-m", "pairsight", "init", ".")
    tiny.draw(project / "data")
    (project / "my_models.py").write_text(documented_plugin())
    runs, unfinished = runs_of(release, project)
    config = {
        "plugins": ["my_models"] * ("plugin" in runs),
        "datasets": tiny.DATASETS,
        "runs": runs,
    }
    project.configure(config)
    project.snakemake()
    project.run(sys.executable, "-m", "pairsight", *SEARCH.split())

    runs[UNFINISHED] = unfinished | {"steps": 6, "checkpoint_every": 2}
    project.configure(config)
    (scratch / "stopper.py").write_text(STOPPER)
    stopping = Project(project.folder)
    stopping.warm = False
    stopping.environment |= {
        "PAIRSIGHT_PLUGINS": "stopper",
        "PYTHONPATH": os.pathsep.join([str(scratch), os.environ["PYTHONPATH"]]),
    }
    output = stopping.snakemake(succeeds=False)
    assert "saved at step 3 of 6" in output, output

    resumed = Project(shutil.copytree(project.folder, scratch / "resumed"))
    resumed.warm = False
    assert "Resuming from step 3 of 6" in resumed.snakemake()
    (folder := HERE / "recorded" / release).mkdir(exist_ok=True)
    write_values(folder / "resumed.json", trained(resumed / "results" / UNFINISHED))
    with chdir(resumed.folder):
        os.environ["PAIRSIGHT_PLUGINS"] = "my_models" * ("plugin" in runs)
        models = {run: observe.answers(run) for run in runs if run != UNFINISHED}
        write_values(folder / "answers.json", {"models": models, "search": observe.search()}, 7)
    pack(project.folder, release)


if __name__ == "__main__":
    os.environ["DVC_NO_ANALYTICS"] = "1"
    write(Path(sys.argv[1]).absolute(), sys.argv[2])
