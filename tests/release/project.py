"""The tiny project that the release wrote, and what the release said about it."""

import json
import tarfile
from pathlib import Path

import yaml
from support.project import Project

HERE = Path(__file__).parent
ARCHIVE = HERE / "project.tar.xz"
UNFINISHED = "unfinished"
"""The run that has a checkpoint and no model."""
SEARCH = "search results/hybrid data/people/p15/0.png --gallery data/people --index index.npz"
"""The command that wrote the project's index."""


def unpack(folder, unfinished=True):
    """The project in `folder`, with the release's own rules and its file times. It has no `.git`.

    Without `unfinished`, the config leaves that run out, so the release had nothing left to do.
    """
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    project = Project(folder)
    if not unfinished:
        config = config_of(project)
        del config["runs"][UNFINISHED]
        project.configure(config)
    return project


def config_of(project):
    return yaml.safe_load((project / "config/config.yaml").read_text())


def recorded(name):
    """`keys`, `answers`, `resumed`, `settings` or `surface`."""
    return json.loads((HERE / "recorded" / f"{name}.json").read_text())
