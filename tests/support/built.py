"""A project with two trained runs, built once and copied for each test that needs one."""

import copy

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


def build(folder):
    """DVC runs first here. Snakemake does in test_demo.py."""
    project = Project.create(folder / "project", CONFIG)
    reid.write_people(project / "data/people")
    rows = reid.pair_rows(reid.write_people(folder / "elsewhere", seed=1))
    reid.write_list(folder / "elsewhere/pairs.csv", "image_a,image_b,label", rows)
    project.run("git", "init", "--initial-branch", "main")
    output = project.run("dvc", "repro")
    assert jobs(output) == retraining("a") | retraining("b") | {"ingest inside", "ingest outside"}
    commit(project)
