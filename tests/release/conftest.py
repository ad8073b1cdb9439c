import sys

import pytest

from release.project import unpack


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The release's project, as the working directory."""
    unpacked = unpack(tmp_path / "project")
    monkeypatch.chdir(unpacked.folder)
    # Loading a plugin adds the working directory to the path.
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield unpacked
    sys.modules.pop("my_models", None)


@pytest.fixture
def first_revisions():
    """No corrections, so that every key should be the release's."""
    from pairsight.workflow.revisions import CORRECTIONS

    corrections = CORRECTIONS[:]
    CORRECTIONS.clear()
    yield
    CORRECTIONS[:] = corrections
