import pytest
from support.cases import reid
from support.scenes import write_detector


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """With `known/pNN/I.png`, and the detector `own.onnx`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    reid.write_people(tmp_path / "known", 12, 4)
    write_detector("own.onnx")
