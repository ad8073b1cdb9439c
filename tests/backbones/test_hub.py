"""Downloads from a stand-in for Hugging Face, and the conventions that come with a model."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from backbones.stand_ins import on_one
from huggingface_hub import constants
from safetensors.numpy import save
from support import engine
from support.cases import reid

from pairsight.backbones.convert import prepare_all
from pairsight.backbones.download import download_source, fetch_weights
from pairsight.backbones.prepared import Prepared
from pairsight.backbones.settings import WeightSettings
from pairsight.config.loading import parse_config
from pairsight.doctor.downloads import check_downloads
from pairsight.errors import UserError

KERNEL = np.random.default_rng(0).normal(size=(64, 3, 7, 7)).astype("float32")
NORM = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
STEM = {f"bn1.{leaf}": np.full(64, value, "float32") for leaf, value in NORM.items()}
FILE = save(STEM | {"conv1.weight": KERNEL})
PINNED = WeightSettings(sha256=hashlib.sha256(FILE).hexdigest())
OWN = {"mean": [0.1, 0.2, 0.3], "std": [0.5, 1.0, 2.0]}


@pytest.fixture(autouse=True)
def published(hub):
    config = json.dumps({"architecture": "resnet18", "pretrained_cfg": OWN}).encode()
    hub.files |= {"timm/resnet18.a1_in1k/model.safetensors": FILE}
    hub.files |= {"lab/net/model.safetensors": FILE, "lab/net/config.json": config}


def fetched():
    return fetch_weights("resnet18", PINNED).read_bytes()


def doctor():
    run = {"dataset": "a", "model": "fitted", "weights": PINNED.model_dump()}
    (check,) = check_downloads(
        parse_config({"datasets": {"a": {"train": "a"}}, "runs": {"a": run}})
    )
    return check


@pytest.mark.parametrize("emptied", ["cache", "hub"])
def test_either_filled_cache_serves_offline(hub, tmp_path, monkeypatch, emptied):
    assert fetched() == FILE
    shutil.rmtree(tmp_path / emptied)
    hub.requests.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert doctor().detail.startswith("Cached in") and fetched() == FILE and not hub.requests


def test_offline_with_an_empty_cache_says_so(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set"):
        fetched()


def test_a_stale_token_does_not_stop_a_public_download(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert doctor().ok and fetched() == FILE


def test_a_passing_fault_is_left_to_the_client(hub):
    hub.faults["headers"] = [503, 503]
    assert fetched() == FILE


@pytest.mark.parametrize("place", ["headers", "bytes"])
@pytest.mark.parametrize(
    ("fault", "cause"), [(403, "403, the server refuses"), ("silent", "timed")]
)
def test_a_refusal_or_silence_is_named_after_one_attempt(hub, place, fault, cause):
    hub.faults[place] = fault
    with pytest.raises(UserError, match=rf"(?s){cause}.*set `weights` to its path"):
        fetched()
    assert len(hub.requests) == 1 + (place == "bytes")
    assert not (check := doctor()).ok and cause in check.detail


def test_the_published_checksum_is_held_to():
    with pytest.raises(UserError, match="not 80c49dee"):
        fetch_weights("resnet18", WeightSettings())


@pytest.mark.parametrize(
    ("keys", "file", "checksum"),
    [
        ({}, "model.safetensors", "a756a086"),
        ({"url": "https://mirror.invalid/v4.safetensors"}, "v4.safetensors", "a756a086"),
        ({"url": "https://mirror.invalid/v4.tgz"}, "v4.tgz", "272a2b24"),
        ({"sha256": "1" * 64}, "inception_v4_2016_09_09.tar.gz", "11111111"),
    ],
)
def test_a_mirror_or_a_checksum_may_stand_for_tf_slims_archive(keys, file, checksum):
    source = download_source("inception_v4", WeightSettings(**keys))
    assert source.file_name == file and source.checksum.startswith(f"sha256:{checksum}")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"architecture": "resnet34"}, "is a resnet34, which Pairsight cannot start from"),
        ({"architecture": "resnet50"}, "Set `backbone: resnet50`"),
        ({"model_type": "vit"}, "is a vit of its own"),
        (None, "no such model"),
    ],
)
def test_another_architecture_is_refused_before_its_download(hub, tmp_path, config, message):
    hub.files["lab/net/config.json"] = config and json.dumps(config).encode()
    with pytest.raises(UserError, match=message):
        prepare_all({"resnet18": WeightSettings(source="hf:lab/net")}, tmp_path / "start")
    assert not any("safetensors" in request for request in hub.requests)


@pytest.mark.parametrize("source", ["hf:net", "hf: lab/net", "hf:lab/net/model.safetensors"])
def test_a_misspelt_source_shows_the_form(source):
    with pytest.raises(UserError, match="Write hf:OWNER/NAME"):
        engine.run_settings(model="fitted", weights=source)


def test_a_stored_model_and_its_heirs_scale_pixels_as_the_hub_model_does(tmp_path):
    data = engine.ingested(tmp_path / "data", **reid.dataset(tmp_path / "people"))
    keys = {"model": "ContrastiveModel", "backbone": "resnet18", "endpoint": "stem", "steps": 1}
    model, _ = engine.produced(
        *(data, tmp_path), **keys, image_size=[8, 8], weights="hf:lab/net", learning_rate=1e-30
    )
    colour = np.array([200, 20, 90], "float32")
    maps = on_one(model.runner.network.backbone, np.tile(colour, (1, 8, 8, 1)))["stem"]
    norm = {
        n: model.runner.get_weights()[f"backbone/stem/bn1/moving_{n}"] for n in ("mean", "variance")
    }
    sums = KERNEL[:, :, 1:, 1:].sum((2, 3)) @ ((colour / 255 - OWN["mean"]) / OWN["std"])
    expected = np.maximum(0, (sums - norm["mean"]) / np.sqrt(norm["variance"] + 1e-5))
    np.testing.assert_allclose(maps[0, 1, 1], expected, atol=1e-4)

    prepare_all({"resnet18": WeightSettings(source=str(tmp_path / "model"))}, tmp_path / "heir")
    assert Prepared.read(tmp_path / "heir").conventions == OWN
