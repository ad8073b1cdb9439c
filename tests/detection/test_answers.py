"""Whole frames, bursts and clips, given to a model of crops."""

from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from support.commands import pairsight, refusal
from support.scenes import scene, write_clip

from pairsight.catalogue.store import Store
from pairsight.data.shapes import guessed_shapes
from pairsight.detection.frames import whole_frames
from pairsight.detection.own import OwnDetector
from pairsight.errors import UserError

FIND = "--find", "animal", "--detector", "own.onnx"


@pytest.fixture
def identify(small_model):
    return lambda *given: (
        pairsight("identify", small_model, *given, "--known", "known", "--json").json
    )


def firsts(found):
    return [own["candidates"][0]["identity"] for own in found["results"]]


def stamped(second):
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Model] = "Reconyx", "HC600"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = (
        f"2026:03:31 05:{second // 60:02}:{second % 60:02}"
    )
    place = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (2.0, 19.0, 30.0)}
    exif.get_ifd(IFD.GPSInfo).update(
        place | {GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (34.0, 48.0, 45.0)}
    )
    return exif


@pytest.mark.parametrize(
    "size, cropped, refused",
    [
        ((128, 64), False, ["small", "empty"]),
        ((64, 64), True, ["small", "empty"]),
        ((64, 64), False, ["small"]),
    ],
)
def test_shapes_and_the_detector_tell_frames_from_crops(monkeypatch, size, cropped, refused):
    def offline():
        raise UserError("no network")

    scene(("known/p00/0.png", 40)).save("small.png"), scene().save("empty.png")
    Image.new("RGB", (640, 360), "white").save("full.png")
    shapes, names = guessed_shapes(size, cropped), ["small", "empty", "full", "known/p00/0"]
    monkeypatch.setattr("pairsight.detection.finding.built_in", lambda: OwnDetector("own.onnx"))
    assert [name for name in names if whole_frames([f"{name}.png"], shapes)] == refused
    monkeypatch.setattr("pairsight.detection.finding.built_in", offline)
    assert bool(whole_frames(["small.png"], shapes)) == ("empty" in refused)


def test_a_whole_frame_is_never_answered_as_a_crop(small_model, monkeypatch):
    monkeypatch.setattr("pairsight.detection.finding.built_in", lambda: OwnDetector("own.onnx"))
    scene(("known/p00/0.png", 40)).save("frame.png")
    for command, *rest in (
        ("identify", "frame.png", "--known", "known"),
        ("identify", "known/p00/0.png", "--known", "frame.csv"),
        ("compare", "frame.png", "known/p00/0.png"),
        ("search", "frame.png", "--gallery", "known"),
        ("group", "frame.png", "known/p00/0.png"),
        ("predict", "frame.png"),
    ):
        Path("frame.csv").write_text("path,identity\nframe.png,a\nknown/p01/0.png,b\n")
        assert "--find animal" in refusal(command, small_model, *rest), command
    assert "--find animal" in refusal("catalogue", "add", "c", "frame.png", "--model", small_model)


def test_each_box_gets_its_answer_and_an_empty_frame_is_empty(identify):
    scene(("known/p03/0.png", 40), ("known/p07/1.png", 400)).save("two.png")
    scene().save("empty.png")
    found = identify("two.png", "empty.png", *FIND, "--output", "names.csv")
    assert firsts(found) == ["p03", "p07"] and found["empty"] == ["empty.png"]
    assert pd.read_csv("names.csv")["verdict"].tolist() == ["named", "named", "empty"]
    assert identify("empty.png", *FIND)["results"] == []


def test_two_boxes_in_one_frame_never_get_one_name(identify):
    scene(("known/p03/0.png", 40), ("known/p03/1.png", 400)).save("twins.png")
    assert {own["identity"] for own in identify("twins.png", *FIND)["results"]} == {"p03", None}


def test_the_other_commands_find_too(small_model):
    for name, crop in {"a": "p03/0", "b": "p03/1", "c": "p05/0"}.items():
        scene((f"known/{crop}.png", 40)).save(f"{name}.png")

    def ask(command, *given):
        return pairsight(command, small_model, *given, *FIND, "--json").json

    assert [ask("compare", "a.png", other)["same"] for other in ("b.png", "c.png")] == [True, False]
    assert (
        "p05" in ask("search", "c.png", "--gallery", "known")["results"][0]["matches"][0]["image"]
    )
    groups = ask("group", "a.png", "b.png", "c.png")["groups"]
    assert [len(own) for own in groups] == [2, 1]


def test_a_burst_gets_one_answer_with_its_time_and_place(identify):
    shots = [(0, "p02/0", 40), (1, "p02/1", 60), (2, "p02/2", 80), (300, "p09/0", 80)]
    Path("card").mkdir()
    for second, crop, left in shots:
        scene((f"known/{crop}.png", left)).save(
            f"card/{second:03}.jpg", exif=stamped(second), quality=95
        )
    found = identify("card", *FIND, "--page", "names.html")
    assert [own["sighting"] for own in found["results"]] == [1, 1, 1, 2]
    assert firsts(found) == ["p02"] * 3 + ["p09"]
    assert len({own["score"] for own in found["results"][:3]}) == 1
    facts = [found["results"][1][key] for key in ("time", "latitude", "longitude", "camera")]
    assert facts == ["2026-03-31T05:00:01", -2.325, 34.8125, "Reconyx HC600"]
    assert "2026-03-31" in (page := Path("names.html").read_text()) and "34.81" not in page
    identify("card", *FIND, "--page", "names.html", "--coordinates")
    assert "34.81" in Path("names.html").read_text()


@pytest.mark.parametrize("facts", ["31/03/2026 14:05,-2.5", "46112.586806,\u22122.5"])
def test_a_lists_own_columns_go_with_the_answer(identify, facts):
    Path("new.csv").write_text(
        f"Photo,Date,Lat,Lon,Camera,Observer\nknown/p01/0.png,{facts},34.75,ridge,Kim\n"
    )
    (found,) = identify("new.csv", "--output", "names.csv", "--page", "names.html")["results"]
    facts = [found[key] for key in ("time", "latitude", "longitude", "camera")]
    assert facts == ["2026-03-31T14:05:00", -2.5, 34.75, "ridge"]
    assert pd.read_csv("names.csv")["Observer"][0] == found["columns"]["Observer"] == "Kim"
    assert "34.75" not in Path("names.html").read_text()


def test_a_clip_gives_a_sighting_for_each_individual(identify, small_model):
    walks = [(("known/p04/0.png", 20 + 8 * n), ("known/p10/0.png", 500)) for n in range(24)]
    write_clip("walk.mp4", [scene(*own) for own in walks])
    found = identify("walk.mp4", *FIND)
    named = {
        (own["sighting"], first) for own, first in zip(found["results"], firsts(found), strict=True)
    }
    assert named == {(1, "p04"), (2, "p10")}

    pairsight("catalogue", "add", "lions", "known", "--model", small_model)
    for added in 1, 0:
        assert (
            pairsight("catalogue", "add", "lions", "walk.mp4", *FIND, "--json").json["added"]
            == added
        )
    queue = pairsight("catalogue", "queue", "lions", "--json").json["sightings"]
    assert sorted(own["candidates"][0]["identity"] for own in queue) == ["p04", "p10"]
    assert Store("lions").value("SELECT count(*) FROM crops") <= 48 + 2 * 6


@pytest.mark.parametrize(
    ("header", "ours", "theirs"),
    [
        ("Sighting", "1", "1"),
        ("tracklet,video", "1,v1", "1,v2"),
        ("tracklet,camera", "1,A", "1,B"),
        ("tracklet,date", "1,2021-03-04", "1,2021-03-05"),
        ("Identity,Encounter", "unknown,E1", "unknown,E1"),
    ],
)
def test_one_number_in_a_list_does_not_join_two_individuals(identify, header, ours, theirs):
    rows = [*(f"known/p02/{n}.png,{ours}" for n in range(3)), f"known/p09/0.png,{theirs}"]
    Path("new.csv").write_text("\n".join([f"Photo,{header}", *rows]))
    found = identify("new.csv")
    assert firsts(found) == ["p02"] * 3 + ["p09"]
    assert [own["sighting"] for own in found["results"]] == [1, 1, 1, 2]


def test_a_track_holds_and_a_day_is_given_as_a_day(identify):
    rows = (f"known/{who}/0.png,7,2021-03-04" for who in ("p02", "p09"))
    Path("new.csv").write_text("\n".join(["Photo,tracklet,date", *rows]))
    found = identify("new.csv")["results"]
    assert [(own["sighting"], own["time"]) for own in found] == [(1, "2021-03-04")] * 2


def test_two_boxes_of_one_picture_under_one_listed_name_stay_two(identify):
    scene(("known/p03/0.png", 40), ("known/p07/1.png", 400)).save("two.png")
    pairsight("detect", "two.png", *FIND, "--output", "boxes.csv")
    boxes = pd.read_csv("boxes.csv").drop(columns="sighting").assign(identity="x", event="E1")
    boxes.to_csv("boxes.csv", index=False)
    assert firsts(identify("boxes.csv")) == ["p03", "p07"]


def test_empty_frames_stay_empty_when_the_answer_is_read_again(identify):
    scene(("known/p03/0.png", 40)).save("one.png"), scene().save("empty.png")
    identify("one.png", "empty.png", *FIND, "--output", "names.csv")
    found = identify("names.csv")
    assert firsts(found) == ["p03"] and found["empty"] == ["empty.png"]
