"""Writes project.tar.xz and recorded/resumed.json with a release's code. See README.md."""

import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

from support.project import Project

import pairsight
from release import tiny
from release.project import ARCHIVE, HERE, SEARCH, UNFINISHED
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
    page = (Path(pairsight.__file__).parents[2] / "docs/models.md").read_text()
    return re.search(r"```python\n(# my_models\.py.*?)```", page, re.DOTALL)[1]


def pack(folder):
    def anonymous(entry):
        if LEFT_OUT.fullmatch(entry.name):
            return None
        if entry.isfile():
            assert str(folder.parent).encode() not in (folder / entry.name).read_bytes(), entry.name
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(ARCHIVE, "w:xz", format=tarfile.PAX_FORMAT, preset=9) as archive:
        for path in sorted(folder.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def write(scratch):
    project = Project(scratch / "project")
    project.folder.mkdir(parents=True)
    project.run(sys.executable, "-m", "pairsight", "init", ".")
    tiny.draw(project / "data")
    (project / "my_models.py").write_text(documented_plugin())
    runs = tiny.RUNS | {"plugin": tiny.REID | {"model": "DCSL", "matcher": "difference"}}
    config = {"plugins": ["my_models"], "datasets": tiny.DATASETS, "runs": runs}
    project.configure(config)
    project.snakemake()
    project.run(sys.executable, "-m", "pairsight", *SEARCH.split())

    runs[UNFINISHED] = tiny.RUNS["metric"] | {"steps": 6, "checkpoint_every": 2}
    project.configure(config)
    (scratch / "stopper.py").write_text(STOPPER)
    stopping = Project(project.folder)
    stopping.environment |= {
        "PAIRSIGHT_PLUGINS": "stopper",
        "PYTHONPATH": os.pathsep.join([str(scratch), os.environ["PYTHONPATH"]]),
    }
    output = stopping.snakemake(succeeds=False)
    assert "saved at step 3 of 6" in output, output

    resumed = Project(shutil.copytree(project.folder, scratch / "resumed"))
    assert "Resuming from step 3 of 6" in resumed.snakemake()
    write_values(HERE / "recorded/resumed.json", trained(resumed / "results" / UNFINISHED))
    pack(project.folder)


if __name__ == "__main__":
    os.environ["DVC_NO_ANALYTICS"] = "1"
    write(Path(sys.argv[1]).absolute())
