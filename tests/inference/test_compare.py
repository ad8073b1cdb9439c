import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.commands import pairsight as command
from support.commands import refusal
from support.scores import assert_one_score

import pairsight
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.evaluation.verification import probability
from pairsight.tasks.reid.questions.verdicts import percent, verdicts


def test_a_loaded_model_scores_pairs_as_validation_did(hybrid):
    a, b, labels = hybrid.data.arrays["val_pairs"].T
    expected = Encoded(hybrid.model, hybrid.data.images.load, a, b).scores(a, b)
    model = pairsight.load(hybrid.folder.parent)
    answers = model.compare_pairs(hybrid.data.names[a], hybrid.data.names[b])
    assert [answer["score"] for answer in answers] == pytest.approx(expected, abs=1e-5)
    same = np.array([answer["same"] for answer in answers])
    assert (same == labels).mean() == model.calibration["accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "run", [("mining",), ("mining", "metric"), ("pairs",), ("pairs", "embedding")]
)
def test_the_report_and_the_commands_give_a_pair_one_score(saved, run):
    case = saved("reid", *run)
    assert_one_score(case.model, case.data, case.folder, case.images)


def test_compare_gives_the_verdict_with_its_error_rates(strict):
    a, other = strict.images / "p00/0.png", strict.images / "p01/0.png"
    result = command("compare", strict.folder, a, a, "--json").json
    assert result["same"] is True and result["score"] == pytest.approx(1)
    assert (result["threshold"], result["frr"]) == (strict.threshold, strict.frr)
    text = command("compare", strict.folder, a, other).out
    assert text.startswith("different") and f"accepts {strict.far:.1%}" in text


@given(*[st.floats(-9, 9)] * 4)
def test_the_probability_never_contradicts_the_verdict(threshold, slope, intercept, score):
    calibration = {"threshold": threshold, "slope": slope, "intercept": intercept}
    for answer in verdicts(np.array([score, threshold, threshold - 1e-9]), calibration):
        shown = int(percent(answer["probability"]).strip("<>%"))
        assert shown > 50 if answer["same"] else shown < 50
        fitted = float(probability(answer["score"], calibration))
        if fitted > 0.51 if answer["same"] else fitted < 0.49:
            assert answer["probability"] == pytest.approx(fitted)


def test_paths_arrays_and_pillow_images_give_one_embedding(hybrid):
    model, path = pairsight.load(hybrid.folder), hybrid.images / "p03/2.png"
    picture = Image.open(path)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    forms = [
        path,
        str(path),
        np.asarray(picture),
        picture.convert("RGBA"),
        Image.open("turned.png"),
    ]
    expected = model.embed(path)
    assert expected.shape[0] == 1 and np.linalg.norm(expected) == pytest.approx(1)
    for found in (
        model.embed(forms),
        model.encode(forms)["embedding"],
        model.embed(np.stack([picture] * 5)),
        [record["embedding"] for record in model.predict(forms)],
    ):
        np.testing.assert_allclose(found, expected.repeat(5, 0), atol=1e-5)
    grey = picture.convert("L")
    np.testing.assert_array_equal(model.embed(np.asarray(grey)), model.embed(grey))


@pytest.mark.parametrize(
    "given", [np.zeros((8, 8, 3)), np.zeros((3, 8, 8), np.uint8), [], 7, "absent.png"]
)
def test_what_is_no_image_is_refused(hybrid, given):
    with pytest.raises(pairsight.UserError, match=r"Give|Check"):
        pairsight.load(hybrid.folder).embed(given)


@pytest.mark.parametrize("matcher", [None, "metric"], ids=["attention", "occlusion"])
def test_explain_marks_the_part_that_counts(saved, matcher):
    case = saved("reid", "mining", matcher) if matcher else saved("reid", "mining")
    pixels = np.full((32, 16, 3), 128, np.uint8)
    pixels[:8] = (255, 88, 0)  # As bright as the grey, so that only the heat tells them apart.
    Image.fromarray(pixels).save("a.png")
    command("compare", case.folder, "a.png", "a.png", "--explain", "out/why.png")
    picture = np.asarray(Image.open("out/why.png")).astype(float)
    assert picture.shape == (256, 4 * 128 + 9, 3)
    for heated in (picture[:, 262:390], picture[:, -128:]):
        assert np.ptp(heated[96:]) > 0 and np.ptp(heated.mean(2)) > 30
        if matcher:  # Hiding grey under grey changes nothing.
            assert heated[:48].mean() > heated[128:].mean() + 10


@pytest.mark.slow
def test_mistakes_are_refused_before_tensorflow_is_imported(hybrid):
    shutil.copytree(hybrid.folder, "cut")
    Path("cut/weights.safetensors").write_bytes(b"cut short")
    Path("text.png").write_text("no picture")
    Path("list.csv").write_text("image\nabsent.png\n")
    model, image = str(hybrid.folder), str(hybrid.images / "p00/0.png")
    cases = {
        "not a model folder": ["compare", "nowhere", image, image],
        "missing or damaged": ["compare", "cut", image, image],
        "absent.png: no such file": ["compare", model, image, "absent.png"],
        "text.png: not a JPEG": ["compare", model, "text.png", image],
        "ends in .png": ["compare", model, image, image, "--explain", "why"],
        "is an input too": ["compare", model, image, "text.png", "--explain", "text.png"],
        "is not a folder": ["search", model, image, "--gallery", "absent"],
        "not a gallery index": ["search", model, image, "--gallery", ".", "--index", "list.csv"],
        "list.csv, row 2": ["predict", model, "list.csv"],
        "not a writable folder": ["predict", model, image, "--output", "list.csv/out.csv"],
        "Did you mean 'onnx'": ["export", model, "--format", "onx"],
        "other than an earlier export": ["export", model, "--format=savedmodel", "--output=cut"],
    }
    script = f"""
import sys, pairsight
assert not {{"numpy", "pydantic", "typer"}} & set(sys.modules)
assert all(getattr(pairsight, name) for name in pairsight.__all__)
sys.path.append({str(Path(__file__).parents[1])!r})
from support.commands import refusal
for cause, arguments in {cases!r}.items():
    assert cause in (message := refusal(*arguments)), message
    assert "tensorflow" not in sys.modules, arguments
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert Path("list.csv").read_text() == "image\nabsent.png\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["settings"]["matcher"].update(name="planted:Matcher"), "no matcher"),
        (lambda d: d["settings"].update(backbone="planted:build"), "no backbone"),
        (lambda d: d.update(task="planted:Task", plugins=["planted"]), "no task"),
        (lambda d: d.update(format_version=99), "Upgrade"),
        (lambda d: d.update(calibration={}), "no threshold"),
        (lambda d: d.pop("meta"), "damaged"),
    ],
)
def test_a_model_folder_cannot_name_code(hybrid, monkeypatch, change, cause):
    folder = Path(shutil.copytree(hybrid.folder, Path("model").absolute()))
    (folder / "planted.py").write_text("")
    monkeypatch.syspath_prepend(folder)
    description = json.loads((folder / "model.json").read_text())
    change(description)
    (folder / "model.json").write_text(json.dumps(description))
    image = hybrid.images / "p00/0.png"
    assert cause in refusal("compare", folder, image, image)
    assert "planted" not in sys.modules


@pytest.mark.slow
def test_the_environment_supplies_a_models_own_matcher(hybrid, monkeypatch):
    folder = Path(shutil.copytree(hybrid.folder, Path("model").absolute()))
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text.replace('"name": "hybrid"', '"name": "renamed"'))
    with pytest.raises(pairsight.UserError, match="PAIRSIGHT_PLUGINS"):
        pairsight.load(folder)
    Path("renaming.py").write_text(
        "import pairsight\n"
        "pairsight.register_matcher('renamed', 'pairsight.tasks.reid.matchers.hybrid:Hybrid')\n"
    )
    monkeypatch.setenv("PAIRSIGHT_PLUGINS", "renaming")
    monkeypatch.setattr(sys, "path", [*sys.path])
    assert pairsight.load(folder).model.settings.matcher.name == "renamed"
