import sys

import pytest

from release.project import RELEASES, unpack


@pytest.fixture
def release():
    return RELEASES[0]


@pytest.fixture
def project(release, tmp_path, monkeypatch):
    """The release's project, as the working directory."""
    unpacked = unpack(tmp_path / "project", release)
    monkeypatch.chdir(unpacked.folder)
    # Loading a plugin adds the working directory to the path.
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield unpacked
    sys.modules.pop("my_models", None)
