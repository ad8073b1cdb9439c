import keras
import numpy as np
import pytest
import tensorflow as tf
from support.cases import attributes as case
from support.cases.reid import write_list, write_people
from support.engine import ingested, run_settings, trained

from pairsight.backbones.build import named_variables
from pairsight.backbones.normalization import NormSettings
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.attributes.network import WindowNetwork
from pairsight.tasks.attributes.windows import sample

RUN = case.RUNS["windows"]
RANDOM = np.random.default_rng(0)
BATCH = {
    "images": tf.constant(RANDOM.integers(256, size=(4, 16, 8, 3)), tf.uint8),
    "labels": np.int32([0, 2, 1, 1]),
    "attributes": RANDOM.integers(2, size=(4, 5)),
}


def network(**keys):
    return WindowNetwork(run_settings("attributes", **RUN | keys), 3, 5, NormSettings())


@pytest.mark.parametrize("windows", ["learned", "shifted", "fixed"])
def test_every_kind_of_window_starts_alike(windows):
    built = network(windows=windows)
    expected = [[0.025, 0.25, 0.525, 0.75], [0.475, 0.25, 0.975, 0.75]]
    np.testing.assert_allclose(built.predict(BATCH["images"])["windows"], [expected] * 4, atol=1e-5)
    assert len(built.pretrained_parts()) == 3 - (windows == "fixed")
    assert bool(built.settings.learning_rate_multipliers) == (windows != "fixed")


def test_the_originals_start_is_the_whole_image():
    windows = network(window_scale=1).predict(BATCH["images"])["windows"]
    np.testing.assert_allclose(windows, [[[0, 0, 1, 1]] * 2] * 4, atol=1e-3)


def test_the_losses_are_smoothed_means_and_reach_every_window():
    built = network(transformers=3, label_smoothing=0.2, attribute_weight=3)
    last = built.localiser.get_layer("windows")
    with tf.GradientTape() as tape:
        losses = built.objective(BATCH).losses
        total = sum(losses.values())
    assert np.all(tape.gradient(total, last.bias) != 0)

    images = tf.cast(BATCH["images"], tf.float32)
    windows = built.predict(images)["windows"] * 2 - 1
    maps = [
        branch(sample(images, windows[:, number], (8, 4)), training=True)["stage1"]
        for number, branch in enumerate(built.branches)
    ]
    features, options = np.mean(np.concatenate(maps, 3), (1, 2)), (True, 0.2)
    binary = keras.losses.BinaryCrossentropy(*options)(
        BATCH["attributes"], built.attribute_head(features)
    )
    classes = keras.losses.CategoricalCrossentropy(*options)(
        np.eye(3)[BATCH["labels"]], built.class_head(features)
    )
    assert float(losses["attribute"]) == pytest.approx(3 * float(binary), 1e-3)
    assert float(losses["class"]) == pytest.approx(float(classes), 1e-3)


def test_decay_skips_the_separable_layer_and_the_windows():
    built = network(backbone="inception_v2", endpoint="Conv2d_1a_7x7", transformers=1)
    assert set(filter(built.decays, named_variables(built))) == {
        f"{layer}/kernel"
        for layer in ("localiser/reduce", "localiser/cover", "classes", "attributes")
    }


def test_a_crop_too_small_for_the_backbone_is_refused():
    with pytest.raises(UserError, match="crop_size is 50x50"):
        run_settings(
            "attributes", model="spatial_transformer", backbone="inception_v3", image_size=100
        )


@pytest.mark.slow
def test_a_table_without_classes_trains_and_is_scored(tmp_path):
    rows = [(path, who < "p02", who[-1] in "13") for path, who, _ in write_people(tmp_path, 4, 20)]
    table = write_list(tmp_path / "table.csv", "file,early,odd", rows)
    data = ingested(tmp_path / "data", task="attributes", train=table)
    keys = {"steps": 60, "optimizer": "adam", "learning_rate": 0.03, "schedule": "cosine"}
    keys |= {"windows": "fixed", "augment": {"flip": False}}
    model, task = trained(data, tmp_path, **RUN | keys), get_task("attributes")
    result = task.evaluate(model, data, None)
    assert result.headline == ["mAP", "f1"]
    assert result.metrics["mAP"] > 0.95 > 0.7 > result.baselines["majority-class"]["mAP"]
    assert len(result.galleries[0].pictures) == 8
    records = task.predict(model, list(result.scores["image"]))
    said = ["; ".join(sorted(record["attributes"])) for record in records]
    assert said == list(result.scores["predicted_attributes"])
    # In shares of the whole image, of which the network sees the central 87.5%.
    assert records[0]["windows"][0][1::2] == pytest.approx([0.5 - 0.875 / 4, 0.5 + 0.875 / 4])
