import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from release.values import differences
from support.cases import MODULES
from support.commands import pairsight as command
from support.commands import refusal

import pairsight
from pairsight.core.model_folder import write_tuning
from pairsight.data.images import walk_images

A, B, C = "p00/0.png", "p00/1.png", "p01/0.png"


@pytest.mark.parametrize("task", MODULES)
def test_files_folders_and_lists_give_the_same_records(saved, task):
    case = saved(task, list(MODULES[task].RUNS)[-1])
    Path("some").mkdir()
    files = [
        shutil.copy(path, f"some/{n}") for n, path in enumerate(walk_images(case.images)[0][:3])
    ]
    Path("list.csv").write_text("note;path\n" + "".join(f"x;{file}\n" for file in files))
    expected = case.model.task.predict(case.model, files)
    for inputs in (files, ["some"], ["list.csv"]):
        result = command("predict", case.folder, *inputs, "--json", "--output", "out.csv").json
        assert [record.pop("image") for record in result["predictions"]] == files
        assert not differences(expected, result["predictions"])
        assert pd.read_csv("out.csv")["image"].tolist() == files
    if task != "reid":
        assert "Use `predict`" in refusal("compare", case.folder, *files[:2])


@pytest.mark.parametrize(
    "text",
    [
        f"{A},{B}\n{A},{C}\n",
        f"{A} {B} 1\n{A} {C} 0\n",
        f"target\timg2\timg1\n?\t{B}\t{A}\n\t{C}\t{A}\n",
        f",left,right\n0,{A},{B}\n1,{A},{C}\n",
    ],
)
def test_a_pair_list_gives_scores_with_or_without_labels(hybrid, text):
    Path("pairs.txt").write_text(text)
    printed = command("predict", hybrid.folder, "pairs.txt", "--root", hybrid.images).out
    table, model = pd.read_csv(io.StringIO(printed)), pairsight.load(hybrid.folder)
    expected = [model.compare(hybrid.images / A, hybrid.images / other) for other in (B, C)]
    assert table["same"].tolist() == [answer["same"] for answer in expected]
    assert table["image_b"].tolist() == [answer["image_b"] for answer in expected]
    assert table["score"].tolist() == pytest.approx([e["score"] for e in expected], abs=1e-5)


@pytest.mark.parametrize("text", [f"{A}\n{C}\n{A}\n", f"{A},p0,c0\n{C},p1,c0\n{A},p0,c1\n"])
def test_a_list_of_images_gives_a_row_of_numbers_for_each(hybrid, text):
    Path("list.csv").write_text(text)
    command("predict", hybrid.folder, "list.csv", "--root", hybrid.images, "--output", "out.csv")
    expected = pairsight.load(hybrid.folder).embed([hybrid.images / name for name in (A, C, A)])
    assert pd.read_csv("out.csv", index_col="image").to_numpy() == pytest.approx(expected)


def test_bad_rows_stop_the_command_unless_they_are_skipped(hybrid):
    Path("pairs.csv").write_text(f"image_a,image_b\n{A},absent.png\n{A},{B}\n")
    arguments = "predict", hybrid.folder, "pairs.csv", "--root", hybrid.images, "--output", "o.csv"
    assert "pairs.csv, row 2" in refusal(*arguments) and not Path("o.csv").exists()
    assert "Skipped pairs.csv, row 2" in command(*arguments, "--set", "on_bad_rows=skip").err
    assert len(pd.read_csv("o.csv")) == 1
    assert "once for each kind" in refusal(*arguments, hybrid.images / A)


def test_file_names_stay_text_in_the_csv(hybrid):
    odd = ["=1+1.png", "@SUM(1).png", 'a,"b".png', "$(touch made) <script>.png"]
    for name in odd:
        shutil.copy(hybrid.images / A, name)
    command("predict", hybrid.folder, *odd, "--output", "out.csv")
    assert pd.read_csv("out.csv")["image"].tolist() == ["'=1+1.png", "'@SUM(1).png", *odd[2:]]


def test_lfw_lists_and_pair_records_are_scored_too(hybrid):
    for name, source in (("Ann/Ann_0001", A), ("Ann/Ann_0002", B), ("Bob/Bob_0001", C)):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(hybrid.images / source, f"{name}.png")
    Path("pairs.txt").write_text("1\t1\nAnn\t1\t2\nAnn\t1\tBob\t1\n")
    command("write-records", "pairs.txt", "--output", ".")
    model = pairsight.load(hybrid.folder)
    expected = [model.compare(hybrid.images / A, hybrid.images / b)["score"] for b in (B, C)]
    for source in ("pairs.txt", "train-00000.tfrecord"):
        records = command("predict", hybrid.folder, source, "--json").json["predictions"]
        assert [record["score"] for record in records] == pytest.approx(expected, abs=1e-5)


def test_text_is_found_at_the_thresholds_that_were_last_evaluated(saved):
    case = saved("text", "pixellink")
    folder, image = shutil.copytree(case.folder, Path("model")), case.images / "scenes/img_1.png"
    counts = []
    for threshold in (0.01, 0.999):
        keys = dict.fromkeys(("pixel_threshold", "link_threshold"), threshold)
        write_tuning(folder, case.model.settings.evaluation.model_copy(update=keys))
        (found,) = command("predict", folder, image, "--json").json["predictions"]
        counts.append(len(found["boxes"]))
    assert counts == [1, 0]


@pytest.mark.slow
def test_a_name_that_the_terminal_cannot_show_is_escaped(saved):
    case = saved("classify", list(MODULES["classify"].RUNS)[-1])
    shutil.copy(next(case.images.rglob("*.png")), "Zo\u00eb\u732b.png")
    arguments = [sys.executable, "-m", "pairsight", "predict", case.folder, "."]
    shown = subprocess.check_output(arguments, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"Zo\\xeb\\u732b.png" in shown
