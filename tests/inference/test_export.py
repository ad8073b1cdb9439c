import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.cases import MODULES
from support.commands import pairsight as command
from support.commands import refusal

import pairsight
from pairsight.data import augment, images


def runner(folder, kind, name):
    """A function of an export, opened as a deployment would open it."""
    if kind == "onnx":
        import onnxruntime

        session = onnxruntime.InferenceSession(folder / f"{name}.onnx")
        names = [output.name for output in session.get_outputs()]
        return lambda **inputs: dict(zip(names, session.run(None, inputs), strict=True))
    import tensorflow as tf

    loaded = tf.saved_model.load(str(folder))
    return lambda **inputs: {
        key: value.numpy() for key, value in loaded.signatures[name](**inputs).items()
    }


@pytest.mark.parametrize("kind", ["onnx", "savedmodel"])
@pytest.mark.parametrize("task", MODULES)
@pytest.mark.slow
def test_an_export_matches_tensorflow_at_batch_sizes_1_and_7(saved, task, kind):
    if kind == "onnx":
        pytest.importorskip("tf2onnx")
    case = saved(task, list(MODULES[task].RUNS)[-1])
    model, result = case.model, command("export", case.folder, "--format", kind, "--json").json
    folder = Path(result["output"])
    description = json.loads((folder / "export.json").read_text())
    assert description["meta"] == model.meta
    assert description["calibration"] == json.loads(json.dumps(model.calibration))
    first, *others = model.runner.network.signatures()
    run = {name: runner(folder, kind, name) for name in (first, *others)}
    assert description["functions"][first]["inputs"]["images"]["shape"] == [None, None, None, 3]

    files = images.walk_images(case.images)[0][::2]
    for count, size in ((1, (75, 29)), (7, (13, 41))):
        batch = np.stack([augment.resize(images.load(str(file)), size) for file in files[:count]])
        expected, found = model.collect(first, np.asarray, batch), run[first](images=batch)
        assert found.keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_allclose(found[name], values, rtol=0, atol=1e-4)
        if task == "reid":
            needed = description["functions"]["compare"]["inputs"]
            sides = {"a": found, "b": {name: values[::-1].copy() for name, values in found.items()}}
            scores = run["compare"](**{name: sides[name[0]][name[2:]] for name in needed})["score"]
            prepared = np.stack([model.prepare(image) for image in batch])
            direct = model.runner.network(prepared, prepared[::-1])
            np.testing.assert_allclose(scores, direct, rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", ["onnx", "savedmodel"])
@pytest.mark.slow
def test_an_export_shrinks_a_large_photo_as_its_model_does(saved, kind):
    folder = shutil.copytree(saved("reid", "mining", "metric").folder, Path("model"))
    description = json.loads((folder / "model.json").read_text())
    description["meta"]["max_side"] = 32
    (folder / "model.json").write_text(json.dumps(description))
    command("export", folder, "--format", kind, "--output", "out")
    rng = np.random.default_rng(0)
    scene = augment.resize(rng.integers(100, 156, (4, 2, 3), np.uint8), (601, 333))
    photo = (scene + rng.integers(-100, 100, scene.shape)).astype(np.uint8)
    encode = runner(Path("out"), kind, "encode")
    found, small = (
        encode(images=p[None])["embedding"][0] for p in (photo, augment.resize(photo, (16, 8)))
    )
    expected = pairsight.load(folder).embed(photo)[0]
    assert np.linalg.norm(found - expected) < np.linalg.norm(small - expected) / 4


def test_the_graph_shrinks_images_as_pillow_does():
    from pairsight.inference.export.shrinking import shrink

    rng = np.random.default_rng(0)
    for height, width in [(41, 40), (400, 3), *rng.integers(41, 500, (10, 2)).tolist()]:
        image = rng.integers(60, 200, (height, width, 3), np.uint8)
        size = [max(1, round(side * 40 / max(height, width))) for side in (width, height)]
        expected = Image.fromarray(image).resize(size, Image.Resampling.BICUBIC, None, 2)
        np.testing.assert_allclose(shrink(image[None], 40, 40)[0].numpy() * 1.0, expected, atol=2)


def test_the_graph_prepares_images_as_opencv_does():
    from pairsight.inference.export.preprocessing import prepare

    rng = np.random.default_rng(0)
    edges = [(1, 1, 4, 4), (16, 8, 16, 8), (32, 16, 16, 8), (3000, 2, 7, 9)]
    for height, width, *size in edges + rng.integers(1, 120, (30, 4)).tolist():
        image = rng.integers(0, 256, (height, width, 3), np.uint8)
        found = prepare(image[None], size).numpy()[0]
        np.testing.assert_array_equal(found, augment.resize(image, size))
    image = rng.integers(0, 256, (40, 21, 3), np.uint8)
    np.testing.assert_array_equal(prepare(image[None], (20, 11), 0.5)[0], image[10:30, 5:16])


@pytest.mark.slow
def test_an_export_that_is_wrong_above_batch_size_1_is_not_written(saved, monkeypatch):
    from pairsight.inference.export import formats

    def mixing_rows(functions, folder):
        def run(function):
            return lambda inputs: {
                name: values.numpy()[::-1]
                for name, values in function.graph(*inputs.values()).items()
            }

        return {function.name: run(function) for function in functions}

    arguments = "export", saved("reid", "mining", "metric").folder, "--format=savedmodel"
    command(*arguments, "--output", "out")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    monkeypatch.setitem(formats.WRITERS, "savedmodel", mixing_rows)
    assert "`encode` at batch size 7 differs" in refusal(*arguments, "--output", "out")
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before
    Path("out/notes.txt").write_text("mine")
    assert "other than an earlier export" in refusal(*arguments, "--output", "out")
