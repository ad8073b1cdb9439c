import os
import shutil

import pytest
from filelock import FileLock
from support.built import build
from support.project import Project


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "built"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            (folder / "done").touch()
    return folder


@pytest.fixture
def project(built, tmp_path):
    shutil.copytree(built, tmp_path / "copy")
    project = Project(tmp_path / "copy/project")
    project.forget_checkpoints()
    return project
