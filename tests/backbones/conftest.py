import pytest

from pairsight.backbones import download


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty weight cache, and retries that do not wait."""
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(download, "RETRY_WAITS", (0, 0))
    return tmp_path / "cache" / "weights"
