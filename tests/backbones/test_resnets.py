"""These download two files from Hugging Face, once, into the user's own weight cache."""

from pathlib import Path

import numpy as np
import pytest
from backbones.slim.fill import probe
from backbones.stand_ins import assert_close, build, on_one, start
from safetensors.numpy import load_file

from pairsight.backbones import download
from pairsight.backbones.catalog import get_backbone

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_matches_timm(name, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "RETRY_WAITS", ())
    model = build(name, list(get_backbone(name).endpoints))
    try:
        result = start(name, model, tmp_path)
    except download.DownloadError as error:
        pytest.skip(f"Hugging Face cannot be reached: {error}")

    probes = np.load(Path(__file__).parent / "timm" / f"{name}.npz")
    maps = on_one(
        model, np.random.RandomState(0).uniform(0, 255, (1, 128, 75, 3)).astype("float32")
    )
    for endpoint, features in maps.items():
        assert_close(probe(features), probes[endpoint], endpoint)
    prepared = load_file(tmp_path / "prepared.safetensors")
    bias, kernel = (prepared[key] for key in result.unused)
    assert_close(maps["layer4"].mean((0, 1, 2)) @ kernel + bias, probes["logits"])
