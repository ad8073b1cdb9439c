"""These download three files from Hugging Face, once, into the user's own caches."""

from pathlib import Path

import numpy as np
import pytest
from backbones.slim.fill import probe
from backbones.stand_ins import assert_close, build, on_one
from PIL import Image
from support.hub import need_weights

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.convert import prepare_all
from pairsight.backbones.prepared import HEAD, Prepared
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.warm_start import warm_start

pytestmark = pytest.mark.slow
TIMM, DAISY = Path(__file__).parent / "timm", 985


@pytest.mark.parametrize("name", ["inception_v3", "inception_v4", "inception_resnet_v2"])
def test_matches_timm_on_a_photo_and_names_the_daisy(name, tmp_path):
    need_weights(name)
    prepare_all({name: WeightSettings()}, file := tmp_path / "prepared")
    prepared, pyramid = Prepared.read(file), get_backbone(name).pyramid
    model = build(name, pyramid, weights=WeightSettings(**prepared.conventions))
    warm_start(model, [model], file, WeightSettings())

    probes = np.load(TIMM / f"{name}.npz")
    maps = on_one(model, np.asarray(Image.open(TIMM / "daisy.png"), "float32")[None])
    for index, endpoint in enumerate(pyramid):
        assert_close(probe(maps[endpoint]), probes[f"arr_{index}"], endpoint)
    kernel, bias = (prepared.arrays[f"{HEAD}/fc/{leaf}"] for leaf in ("kernel", "bias"))
    logits = maps[pyramid[-1]].mean((0, 1, 2)) @ kernel + bias
    assert_close(logits, probes["logits"])
    assert logits.argmax() == DAISY
