"""`max_side`: one rule at ingest and in inference."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from support import engine
from support.cases import classify, reid, text
from support.commands import pairsight

from pairsight import load
from pairsight.data import images
from pairsight.data.shrinking import advised_side, shrunk, side_warnings
from pairsight.files import write_json
from pairsight.tasks import get_task
from pairsight.tasks.text.evaluation.decoding import stored_maps
from pairsight.workflow.job import Job
from pairsight.workflow.preparation import check_run

PHOTOS = np.tile([3000, 4000], (5, 1))


def enlarge(files, factor):
    for file in files:
        with Image.open(file) as image:
            image.resize((image.width * factor, image.height * factor), Image.NEAREST).save(file)


def test_an_image_is_averaged_down_and_a_small_one_is_left_alone():
    smooth = cv2.resize(
        np.random.default_rng(0).integers(60, 190, (3, 4, 3), np.uint8), (1200, 900)
    )
    # Stripes of one pixel, which sampling would turn into bands.
    image = smooth + np.tile(np.uint8([0, 60]), 600)[:, None]
    small = shrunk(image, 130)
    expected = cv2.resize(smooth + 30, (130, 98), interpolation=cv2.INTER_AREA)
    assert np.abs(small - expected.astype(int)).mean() < 2
    assert shrunk(small, 130) is small
    assert shrunk(image, None) is image
    assert shrunk(image[:1], 16).shape == (1, 16, 3)


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    keys = reid.dataset(folder)
    enlarge([file for file in folder.glob("p*/*.png") if file.stem != "5"], 5)
    with Image.open(turned := folder / "p00/0.png") as image:
        (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
        image.rotate(90, expand=True).save(turned, "JPEG", exif=exif)
    return keys, engine.ingested(folder / "shrunk", **keys, max_side=40)


def test_ingest_stores_large_images_small_and_upright_and_others_as_they_are(people, tmp_path):
    keys, data = people
    whole = engine.ingested(tmp_path, **keys)
    np.testing.assert_equal((data.arrays, data.sizes), (whole.arrays, whole.sizes))
    assert "max_side" not in whole.meta
    for image, name in enumerate(data.names):
        if name.endswith("5.png"):
            assert data.images.content(image) == images.read_source(name)
        else:
            assert data.images.load(image).shape == (40, 20, 3)


def test_inference_on_an_original_sees_what_training_saw(people, tmp_path):
    _, data = people
    model = engine.trained(data, tmp_path, **reid.TINY | {"model": "embedding", "steps": 1})
    ids, loaded = np.arange(6), load(tmp_path / "model")
    stored = model.collect("encode", data.images.load, ids)["embedding"]
    files = data.names[ids].tolist()
    np.testing.assert_allclose(loaded.embed(files), stored, atol=1e-6)
    np.testing.assert_allclose(loaded.embed(list(map(images.load, files))), stored, atol=1e-6)
    model.meta = {}
    unshrunk = model.collect("encode", images.load, files)["embedding"]
    assert np.abs(unshrunk - stored).max() > 1e-4


def test_words_follow_their_shrunk_image_and_boxes_keep_the_originals_pixels(tmp_path):
    keys, run = text.dataset(tmp_path), text.RUNS["pixellink"] | {"crop_area": [1, 1]}
    small = engine.ingested(tmp_path / "small", **keys)
    enlarge(tmp_path.glob("scenes/*.png"), 4)
    for file in tmp_path.glob("scenes/*.txt"):
        rows = (line.split(",") for line in file.read_text().splitlines())
        file.write_text(
            "\n".join(",".join([*(str(4 * int(n)) for n in r[:8]), r[8]]) for r in rows)
        )
    large = engine.ingested(tmp_path / "large", **keys, max_side=48)
    settings = engine.run_settings("text", **run)
    expected, found = (
        engine.batch_of(get_task("text").sampler(settings, data), 0) for data in (small, large)
    )
    assert expected["weights"].any()
    np.testing.assert_equal(found | {"images": 0}, expected | {"images": 0})
    model = engine.trainer(large, tmp_path / "checkpoints", **run).model
    assert [maps.size for maps in stored_maps(model, large, np.arange(2))] == [(128, 192)] * 2


@pytest.mark.parametrize(
    ("sizes", "max_side", "view", "advice"),
    [
        (PHOTOS, None, (256, 128), "12.0 megapixels on average.*`max_side: 640`.* 1/39 of"),
        (PHOTOS, None, (768, 1280), "`max_side: 1536`"),
        (PHOTOS, 640, (768, 1280), "`max_side: 640` leaves fewer.* Set `max_side: 1536`"),
        (PHOTOS, 640, (256, 128), None),
        (PHOTOS // 4, None, (256, 128), None),
        (PHOTOS // 40, 128, (256, 128), None),
    ],
)
def test_the_warning_gives_a_value_that_ends_it(sizes, max_side, view, advice):
    warnings = side_warnings(sizes, max_side, view)
    assert len(warnings) == bool(advice)
    if advice:
        assert re.search(advice, warnings[0])
    assert not side_warnings(sizes, advised_side(sizes, view), view)


def test_check_and_the_workflow_warn_and_init_sets_it(here, messages):
    folder = Path("photos")
    for number in range(20):
        (file := folder / f"c{number % 2}/{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1600, 1200), (12 * number, 0, 0)).save(file)
    checked = pairsight("check", folder, "--task=classify", "--json").json
    assert any("Set `max_side: 640`" in warning for warning in checked["warnings"])

    made = pairsight("init", "new", "--train", folder, "--task=classify", "--json").json
    (dataset,) = yaml.safe_load(Path("new/config/config.yaml").read_text())["datasets"].values()
    assert dataset["max_side"] == 640
    assert "max_side" not in json.dumps(made["warnings"])

    engine.ingested(Path("results/_datasets/data"), task="classify", train=folder)
    settings = engine.run_settings("classify", **classify.RUNS["auxiliary"])
    content = {"name": "a", "task": "classify", "results": "results", "other_dataset": None}
    content |= {"settings": settings.model_dump(mode="json"), "weights_run": None}
    write_json(Path("job.json"), content)
    check_run(Job(Path("job.json"), Path("job.log")))
    assert re.search("a on data: The images have 1.9 megapixels.*`max_side: 640`", messages.text)
