import keras
import numpy as np
import pytest
import tensorflow as tf
from support.cases import classify as case
from support.engine import ingested, run_settings, trained

from pairsight.backbones.build import named_variables
from pairsight.backbones.normalization import NormSettings
from pairsight.core.preprocessing import Preprocessing
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.classify.network import Classifier, auxiliary_head
from pairsight.tasks.labelled.batches import training_image

RUN = case.RUNS["auxiliary"]


def preset(**keys):
    return run_settings("classify", model="inception_v3_classifier", **keys)


def test_the_loss_is_the_smoothed_main_loss_plus_a_share_of_the_auxiliary():
    network, rng = (
        Classifier(run_settings("classify", **RUN), 4, NormSettings()),
        np.random.default_rng(0),
    )
    for head in (network.head, network.auxiliary.get_layer("logits")):
        head.kernel.assign(rng.normal(size=head.kernel.shape))
    images, labels = rng.integers(256, size=(4, 16, 8, 3)).astype("float32"), np.int32([0, 3, 1, 1])
    losses = network.objective({"images": images, "labels": labels}).losses
    maps = network.backbone(images, training=True)
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    main = loss(np.eye(4)[labels], network.head(np.mean(maps["stage2"], (1, 2))))
    side = loss(np.eye(4)[labels], network.auxiliary(maps["stage1"], training=True))
    assert float(losses["class"]) == pytest.approx(float(main), 1e-4)
    assert float(losses["auxiliary"]) == pytest.approx(0.4 * float(side), 1e-4)


@pytest.mark.parametrize(("side", "covered"), [(17, 5), (12, 3), (3, 1)])
def test_the_auxiliary_kernel_covers_its_map(side, covered):
    variables = named_variables(auxiliary_head((side, side, 8), 3, NormSettings()))
    assert variables["cover/kernel"].shape == (covered, covered, 128, 768)


def test_the_auxiliary_head_belongs_to_the_presets_backbone():
    assert preset().auxiliary() == "Mixed_6e"
    for keys in ({"backbone": "resnet18"}, {"endpoint": "Mixed_5d"}, {"auxiliary_weight": 0}):
        assert preset(**keys).auxiliary() is None
    with pytest.raises(UserError, match="does not come before"):
        preset(auxiliary_endpoint="Mixed_7c")


@pytest.mark.parametrize("shape", [(64, 48), (37, 101), (3, 2)])
def test_the_central_crop_is_tensorflows(shape):
    image = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    expected = tf.image.resize(tf.image.central_crop(image, 0.875), (80, 90))
    np.testing.assert_allclose(
        Preprocessing(*preset(image_size=[80, 90]).framing())(image), expected, atol=1
    )


def test_the_training_crop_moves_over_the_whole_image():
    settings = preset(backbone="small", image_size=14, augment={"flip": False})
    image = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, 2)
    crops = (training_image(image, settings, np.random.default_rng(seed)) for seed in range(99))
    assert {crop[0, 0, 0] for crop in crops} == set(image[:3, :3].ravel())


@pytest.mark.slow
def test_a_trained_model_names_its_test_images(tmp_path):
    data = ingested(tmp_path / "data", **case.dataset(tmp_path))
    keys = {"steps": 40, "optimizer": "adam", "learning_rate": 0.01, "augment": {"flip": False}}
    model, task = trained(data, tmp_path, **RUN | keys), get_task("classify")
    result = task.evaluate(model, data, None)
    assert result.metrics["top1"] >= 0.9
    records = task.predict(model, list(result.scores["image"]))
    assert [record["label"] for record in records] == list(result.scores["predicted"])
    assert [r["probability"] for r in records] == pytest.approx(list(result.scores["probability"]))
