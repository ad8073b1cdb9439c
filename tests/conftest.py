import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"  # as Pairsight sets it, whatever the shell has
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ["DVC_NO_ANALYTICS"] = "1"
gc.set_threshold(50_000)  # with TensorFlow loaded, sweeps take a fifteenth of the time

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The cluster's file first, and files of quick tests last, so that the workers end together."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name != "test_slurm.py", item.path not in slow))


@pytest.fixture(scope="session")
def real_data():
    """The folder of small real data sets, which are not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PAIRSIGHT_REAL_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data sets: set PAIRSIGHT_REAL_DATA")
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def messages(caplog, monkeypatch):
    """Pairsight's log, even after another test has called `start_logging`."""
    logger = logging.getLogger("pairsight")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    caplog.set_level(logging.INFO, "pairsight")
    return caplog


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for Hugging Face, with empty caches and little patience."""
    from huggingface_hub import constants
    from support.hub import stand_in_hub

    with stand_in_hub() as served:
        template = served.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", served.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        monkeypatch.setattr("pairsight.backbones.hub.PATIENCE", (0.5, 0.5))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
        yield served


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    from support.catalogue import write_model

    return write_model(tmp_path_factory.mktemp("small"))
