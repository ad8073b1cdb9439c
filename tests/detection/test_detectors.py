import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.commands import pairsight, refusal
from support.hub import need_source
from support.scenes import box_at, scene, write_clip, write_detector

from pairsight.data.heaps import heap
from pairsight.detection import detr

FIND = "--find", "animal", "--detector", "own.onnx"


def detected(*arguments):
    return pairsight("detect", *arguments, "--json").json


@pytest.mark.slow
def test_detr_gives_what_transformers_gives():
    """The reference is from `DetrForObjectDetection` in PyTorch: every fifth of its 100 slots."""
    need_source(detr.WEIGHTS)
    found = detr.Detr().raw(heap(0)[:160, :224])
    with np.load(Path(__file__).with_name("detr_transformers.npz")) as reference:
        np.testing.assert_allclose(found["logits"][0, ::5], reference["logits"], atol=5e-3)
        np.testing.assert_allclose(found["boxes"][0, ::5], reference["boxes"], atol=2e-3)


@pytest.mark.parametrize("layout", ["yolov5", "yolov8", "end-to-end"])
def test_an_own_detector_gives_boxes_in_the_photos_pixels(layout):
    write_detector("own.onnx", layout)
    frame = scene(("known/p00/0.png", 40), ("known/p01/0.png", 500))
    frame.resize((1920, 1080), 0).save("two.png"), scene().save("empty.png")
    found = detected("two.png", "empty.png", *FIND)
    boxes = np.array([own["box"] for own in found["boxes"]])
    np.testing.assert_allclose(boxes / 3, [box_at(40), box_at(500)], atol=1)
    assert found["empty"] == ["empty.png"] and [own["sighting"] for own in found["boxes"]] == [1, 2]
    assert not detected("two.png", "--find", "person", *FIND[2:])["boxes"]


def test_a_detectors_own_names_say_which_class_is_what():
    write_detector("own.onnx", names={0: "person", 1: "lion", 2: "car"})
    scene(("known/p00/0.png", 40)).save("a.png")
    counts = [
        len(detected("a.png", "--find", own, *FIND[2:])["boxes"]) for own in ("person", "animal")
    ]
    assert counts == [1, 0]


def test_mistakes_name_their_remedy():
    scene().save("a.png"), write_clip("a.mp4", [scene()] * 3)
    Path("cut.onnx").write_bytes(Path("own.onnx").read_bytes()[:300])
    assert "not a whole ONNX file" in refusal("detect", "a.png", *FIND[:3], "cut.onnx")
    assert "--find animal" in refusal("detect", "a.png")
    assert "a.mp4 is a clip" in refusal("detect", "a.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "avi"])
def test_a_clip_is_sampled_and_linked_and_its_list_reads_back(suffix):
    walks = [(("known/p00/0.png", 20 + 8 * n), ("known/p01/0.png", 560 - 8 * n)) for n in range(18)]
    write_clip(clip := f"walk.{suffix}", [scene(*own) for own in walks])
    found = detected(clip, *FIND, "--output", "boxes.csv")["boxes"]
    assert [own["frame"] for own in found] == [n for n in range(0, 18, 2) for _ in "ab"]
    assert [own["sighting"] for own in found] == [1, 2] * 9
    np.testing.assert_allclose(found[6]["box"], box_at(68), atol=3)
    keys, again = ("frame", "box", "sighting"), detected("boxes.csv")["boxes"]
    assert [[own[k] for k in keys] for own in again] == [[own[k] for k in keys] for own in found]


@pytest.mark.parametrize("suffix, kept", [("mp4", 0.5), ("avi", 0.5), ("mp4", 0)])
def test_a_damaged_clip_is_a_named_bad_file(suffix, kept):
    write_clip(clip := f"cut.{suffix}", [scene(("known/p00/0.png", 4 * n)) for n in range(40)])
    os.truncate(clip, int(kept * os.path.getsize(clip)))
    scene(("known/p00/0.png", 40)).save("good.png")
    said = refusal("detect", clip, "good.png", *FIND)
    assert f"{clip}: {'a damaged or truncated clip' if kept else 'the file is empty'}" in said
    found = detected(clip, "good.png", *FIND, "--set", "on_bad_rows=skip")
    assert len(found["boxes"]) == 1 and clip in found["warnings"][0]


def test_a_playlist_is_no_clip():
    write_clip("real.mp4", [scene()] * 3)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    assert "not an MP4" in refusal("detect", "list.mp4", *FIND)


def test_a_dataset_with_find_crops_each_photo_to_its_one_subject():
    rows = []
    for n, file in enumerate(sorted(Path("known").glob("*/*"))):
        scene((file, 5 * n), *[(file, 400)] * (n == 1)).save(f"{n}.png")
        rows.append((f"{n}.png", file.parent.name))
    scene().save("0.png")
    pd.DataFrame(rows, columns=["path", "identity"]).to_csv("frames.csv", index=False)
    said = pairsight("init", "project", "--train", "frames.csv", *FIND)
    assert "shows no animal" in said.err and "shows more than one animal" in said.err
    assert "find: animal" in Path("project/config/config.yaml").read_text()
