"""The tiny projects that the releases wrote, and what each release said about its own."""

import json
import tarfile
from pathlib import Path

import yaml
from support.project import Project

HERE = Path(__file__).parent
RELEASES = ("f4897b1", "05ef54e")
UNFINISHED = "unfinished"
"""The run that has a checkpoint and no model."""
SEARCH = "search results/hybrid data/people/p15/0.png --gallery data/people --index index.npz"
"""The command that wrote the project's index."""


def unpack(folder, release=RELEASES[0], unfinished=True):
    """The project in `folder`, with the release's own rules and its file times. It has no `.git`.

    Without `unfinished`, the config leaves that run out, so the release had nothing left to do.
    """
    with tarfile.open(HERE / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    project = Project(folder)
    if not unfinished:
        config = config_of(project)
        del config["runs"][UNFINISHED]
        project.configure(config)
    return project


def config_of(project):
    return yaml.safe_load((project / "config/config.yaml").read_text())


def recorded(release, name):
    """`answers`, `resumed` or `settings`."""
    return json.loads((HERE / "recorded" / release / f"{name}.json").read_text())
