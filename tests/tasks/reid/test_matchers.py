"""The matchers' arithmetic against direct NumPy versions, and matchers of a user's own."""

from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file
from scipy.special import softmax
from support import engine
from support.cases import reid

from pairsight.backbones.catalog import Backbone, register_backbone
from pairsight.backbones.convert import prepare_all
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.warm_start import warm_start
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.reid.losses.standard import batch_hard
from pairsight.tasks.reid.matchers import register_matcher
from pairsight.tasks.reid.matchers.attention import HeadConvolution, attend, sinusoids
from pairsight.tasks.reid.matchers.base import Comparison, Matcher
from pairsight.training.model import KerasModel

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def test_attention_takes_keys_and_values_from_the_other_image():
    source, target = ({part: normal(2, 3, 6, 4) for part in "qkv"} for _ in range(2))
    maps, _ = attend(source, target, SimpleNamespace(shape=(3, 2, 12)))
    for image, head in np.ndindex(2, 3):
        weights = softmax(source["q"][image, head] @ target["k"][image, head].T / 2, axis=1)
        found = maps.numpy()[image, ..., 4 * head : 4 * head + 4].reshape(6, 4)
        np.testing.assert_allclose(found, weights @ target["v"][image, head], atol=1e-5)


def test_position_channels_hold_rows_then_columns():
    frequencies = np.array([1, 1e-2, 1e-4])
    expected = [f(place * frequencies) for place in (3, 1) for f in (np.sin, np.cos)]
    np.testing.assert_allclose(sinusoids(5, 2, 12)[3, 1], np.concatenate(expected), atol=1e-6)


def test_the_local_projection_keeps_heads_apart():
    layer, maps = HeadConvolution(3, 12, "local"), normal(2, 5, 4, 12)
    kernel = np.zeros((3, 3, 12, 12), np.float32)
    for head in (slice(0, 4), slice(4, 8), slice(8, 12)):
        kernel[:, :, head, head] = layer.kernel.numpy()[..., head]
    np.testing.assert_allclose(layer(maps), tf.nn.conv2d(maps, kernel, 1, "SAME"), atol=1e-5)


def test_batch_hard_equals_a_loop_and_skips_anchors_without_a_positive():
    vectors, identities = normal(7, 5), np.array([0, 0, 0, 1, 1, 2, 3])
    same = identities[:, None] == identities
    positives, losses = same & ~np.eye(7, dtype=bool), []
    for anchor in range(5):
        distances = np.linalg.norm(vectors - vectors[anchor], axis=1)
        losses.append(
            max(0, distances[positives[anchor]].max() - distances[~same[anchor]].min() + 0.3)
        )
    found = batch_hard(tf.constant(vectors), positives, ~same, 0.3).losses["triplet"]
    assert float(found) == pytest.approx(np.mean(losses), rel=1e-4)


def build(**values):
    return KerasModel(get_task("reid"), engine.run_settings(**values), {"identities": 5})


def test_contrastive_embeddings_are_normalised_per_image():
    model = build(**reid.TINY | {"model": "ContrastiveModel"})
    embeddings = model.runner.run("embed", RNG.integers(0, 256, (3, 16, 8, 3), np.uint8))[
        "embedding"
    ]
    np.testing.assert_allclose(np.linalg.norm(embeddings, axis=1), 1, rtol=1e-5)
    outputs = SimpleNamespace(
        matcher=model.runner.network.matcher, scores=tf.constant([-0.5, -0.4, -1.2])
    )
    batch = {"labels": tf.constant([1.0, 0, 0]), "weights": tf.ones(3)}
    (loss,) = model.runner.network.matcher.criteria
    assert float(loss.objective(outputs, batch).losses["pair"]) == pytest.approx(
        (0.25 + 0.36 + 0) / 3
    )


@pytest.mark.parametrize(
    ("model", "losses"),
    [
        ("DCSL_inception_v1", {"pair": 1, "triplet": 2, "identity": 0.5, "match": 1}),
        ("embedding", {"pair": 3, "identity": 1}),
    ],
)
def test_any_loss_goes_with_any_matcher_at_its_weight(tmp_path, model, losses):
    data = engine.ingested(tmp_path / "data", **reid.dataset(tmp_path))

    def first_losses(weights):
        run = engine.trainer(data, tmp_path, **reid.TINY | {"model": model, "losses": weights})
        batch = tf.nest.map_structure(tf.constant, engine.batch_of(run.sampler, 0))
        found = run.model.runner.network.objective(batch).losses
        return {name: float(value) for name, value in found.items()}

    plain = first_losses(dict.fromkeys(losses, 1))
    assert plain["identity"] == pytest.approx(np.log(data.meta["identities"]), rel=0.01)
    assert min(plain.values()) > 0
    assert first_losses(losses) == pytest.approx(
        {name: losses[name] * plain[name] for name in losses}
    )


@pytest.mark.parametrize(
    "values",
    [
        {"model": "embedding", "losses": {"identity": 1}, "unlisted_pairs": "ignore"},
        {"model": "embedding", "losses": {"triplet": 0}},
        {"model": "DCSL", "losses": {"triplet": 1}},
    ],
)
def test_losses_that_would_train_no_matcher_are_refused(values):
    with pytest.raises(UserError, match="matcher untrained"):
        engine.run_settings(**values)


def patches(images, norm, last_stride):
    return {"tokens": keras.layers.Conv2D(8, 4, 4, name="patch")(images)}


def test_a_backbone_says_how_to_feed_pool_and_convert_it(tmp_path):
    def converter(arrays):
        return {"patch/kernel": arrays["proj.w"].transpose(2, 3, 1, 0), "patch/bias": arrays["b"]}

    register_backbone(
        Backbone("patches", patches, {"tokens": 4}, pooling="mean", patch=4, converter=converter)
    )
    values = {"model": "embedding", "backbone": "patches"}
    with pytest.raises(UserError, match="Give multiples of 4"):
        build(**values, image_size=[16, 10])
    published = {"proj.w": np.zeros((8, 3, 4, 4), np.float32), "b": np.arange(-4, 4, dtype="f")}
    save_file(published, tmp_path / "hub.safetensors")
    settings = WeightSettings(source=str(tmp_path / "hub.safetensors"))
    prepare_all({"patches": settings}, tmp_path / "prepared")
    runner = build(**values, image_size=[16, 8]).runner
    warm_start(runner.network, runner.network.pretrained_parts(), tmp_path / "prepared", settings)
    embedding = runner.run("embed", np.zeros((1, 16, 8, 3), np.uint8))["embedding"][0]
    np.testing.assert_allclose(embedding, published["b"] / np.linalg.norm(published["b"]), 1e-4)


@pytest.mark.parametrize(
    ("model", "backbone"), [("CoAttention", "resnet18"), ("hybrid", "inception_v3")]
)
def test_any_matcher_goes_with_any_backbone(model, backbone):
    endpoint = {"resnet18": "layer2", "inception_v3": "Mixed_5b"}[backbone]
    model = build(model=model, backbone=backbone, endpoint=endpoint, image_size=[60, 45], width=16)
    features = model.runner.run("encode", RNG.integers(0, 256, (2, 60, 45, 3), np.uint8))
    result = model.runner.run("explain", features, features)
    assert np.isfinite(result["score"]).all() and result["attention_a"].ndim == 3


class Difference(Matcher):
    def __init__(self, context, **kwargs):
        super().__init__(context, **kwargs)
        self.dense = keras.layers.Dense(1, name="dense")

    def compare(self, a, b, training):
        return Comparison(self.dense(tf.reduce_mean(abs(a["map"] - b["map"]), (1, 2)))[:, 0])


def one_layer(images, norm, last_stride):
    return {"top": keras.layers.Conv2D(8, 3, 2, activation="relu", name="conv")(images)}


def test_a_users_matcher_and_backbone_train(tmp_path):
    register_matcher("difference", Difference)
    register_backbone(Backbone("one_layer", one_layer, {"top": 2}))
    data = engine.ingested(tmp_path / "data", **reid.dataset(tmp_path))
    own = {"matcher": "difference", "backbone": "one_layer", "endpoint": "top", "steps": 80}
    run = engine.trainer(
        data, tmp_path / "c", **reid.RUNS["pairs"] | own, optimizer="adam", learning_rate=0.05
    )
    assert run.train().history[-1]["val_auc"] > 0.95
