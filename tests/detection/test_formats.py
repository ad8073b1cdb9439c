"""Other tools' boxes. Each file has the keys and columns that its tool writes."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.commands import pairsight, refusal
from support.scenes import scene, write_clip

BOX, SHARES = [64, 90, 224, 270], [0.1, 0.25, 0.25, 0.5]
MEGADETECTOR = {
    "info": {"format_version": "1.4"},
    "detection_categories": {"1": "animal", "2": "person", "3": "vehicle"},
    "images": [
        {
            "file": "img1\\000001.jpg",
            "detections": [
                {"category": "1", "conf": 0.93, "bbox": SHARES},
                {"category": "1", "conf": 0.02, "bbox": [0.5, 0.5, 0.1, 0.1]},
                {"category": "2", "conf": 0.8, "bbox": [0.5, 0, 0.5, 1]},
            ],
        },
        {"file": "img1/000002.jpg", "detections": []},
    ],
}
IMAGES = [{"id": n, "file_name": f"img1/00000{n}.jpg", "width": 640, "height": 360} for n in (1, 2)]
COCO = {
    "images": IMAGES,
    "categories": [
        {"id": 24, "name": "zebra", "supercategory": "animal"},
        {"id": 3, "name": "car"},
    ],
    "annotations": [
        {"id": 1, "image_id": 1, "category_id": 24, "bbox": [64, 90, 160, 180], "iscrowd": 0},
        {"id": 2, "image_id": 1, "category_id": 24, "bbox": [0, 0, 600, 300], "iscrowd": 1},
        {"id": 3, "image_id": 2, "category_id": 3, "bbox": [0, 0, 60, 30]},
    ],
}
CAMERA_TRAPS = {
    "images": [
        own | {"datetime": "2026-03-31 05:00:00", "location": 38, "width": 1280, "height": 720}
        for own in IMAGES
    ],
    "categories": [{"id": 0, "name": "empty"}, {"id": 1, "name": "bobcat"}],
    "annotations": [
        {"id": "a", "image_id": 1, "category_id": 1, "bbox": [128, 180, 320, 360]},
        {"id": "b", "image_id": 2, "category_id": 0},
    ],
}
FILES = {
    "md.json": json.dumps(MEGADETECTOR),
    "coco.json": json.dumps(COCO),
    "cct.json": "\ufeff" + json.dumps(CAMERA_TRAPS, indent=1),
    "md.csv": "image_path,max_confidence,detections\n"
    'img1/000001.jpg,0.93,"[[0.25, 0.1, 0.75, 0.35, 0.93, 1]]"\nimg1/000002.jpg,0,[]\n',
    "texts.json": json.dumps(COCO | {"images": [own | {"id": str(own["id"])} for own in IMAGES]}),
    "labels.csv": "image,label,confidence,bbox_left,bbox_top,bbox_right,bbox_bottom\n"
    "img1/000001.jpg,animal,0.9,64,90,224,270\nimg1/000001.jpg,animal,0.01,9,9,99,99\n"
    "img1/000002.jpg,person,0.9,64,90,224,270\n",
    "rows.csv": "filepath,category,conf,bbox_x,bbox_y,bbox_w,bbox_h\n"
    "img1/000001.jpg,1,0.93,0.1,0.25,0.25,0.5\nimg1/000002.jpg,0,,,,,\n",
}
PACKAGE = {
    "deployments.csv": "deploymentID,locationName,latitude,longitude\nd1,ridge,51.5,4.75\n",
    "media.csv": "mediaID,deploymentID,timestamp,filePath\n"
    "m1,d1,2026-03-31T05:00:00+01:00,img1/000001.jpg\n"
    "m2,d1,2026-03-31T09:00:00+01:00,img1/000002.jpg\n",
    "observations.csv": "observationID,deploymentID,mediaID,eventStart,eventEnd,observationLevel,"
    "observationType,individualID,bboxX,bboxY,bboxWidth,bboxHeight\n"
    "o1,d1,m1,2026-03-31T05:00:00+01:00,2026-03-31T05:00:00+01:00,media,animal,Asha,.1,.25,.25,.5\n"
    "o2,d1,,2026-03-31T09:00:00+01:00,2026-03-31T09:00:05+01:00,event,blank,,,,,\n",
}


@pytest.fixture(autouse=True)
def frames(isolated):
    Path("img1").mkdir()
    for number in 1, 2:
        scene(("known/p00/0.png", 100 * number)).save(f"img1/00000{number}.jpg")


def read(*arguments):
    found = pairsight("detect", *arguments, "--json").json
    return found["boxes"], [Path(path).name for path in found["empty"]]


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_animals_box_and_the_empty_frame(name):
    Path(name).write_text(FILES[name])
    (box,), empty = read(name)
    assert (Path(box["image"]).name, box["box"], empty) == ("000001.jpg", BOX, ["000002.jpg"])
    if name == "cct.json":
        assert (box["time"], box["camera"]) == ("2026-03-31T05:00:00", "38")


def test_find_and_the_least_confidence_choose_among_a_tools_boxes():
    Path("md.json").write_text(FILES["md.json"])
    assert [own["box"] for own in read("md.json", "--find", "person")[0]] == [[320, 0, 640, 360]]
    assert len(read("md.json", "--set", "least_confidence=0.01")[0]) == 2


def test_camtrap_dp():
    resources = [{"name": name.removesuffix(".csv"), "path": name} for name in PACKAGE]
    for name, text in (
        PACKAGE | {"datapackage.json": json.dumps({"resources": resources})}
    ).items():
        Path(name).write_text(text)
    for given_as in ".", "datapackage.json", "observations.csv":
        (box,), empty = read(given_as)
        facts = [box[key] for key in ("box", "time", "latitude", "longitude")]
        assert facts == [BOX, "2026-03-31T05:00:00+01:00", 51.5, 4.75] and empty == ["000002.jpg"]


def test_mot_counts_frames_from_one_and_keeps_its_tracks():
    Path("gt").mkdir()
    Path("gt/gt.txt").write_text(
        "1,7,64,90,160,180,1,-1,-1,-1\n1,8,9,9,50,50,0,-1,-1,-1\n2,7,400,90,160,180,1,-1,-1,-1\n"
    )
    write_clip("a.mp4", [scene()] * 2)
    found, of_clip = read("gt/gt.txt")[0], read("gt/gt.txt", "--root", "a.mp4")[0]
    assert [(Path(own["image"]).name, own["sighting"]) for own in found] == [
        *(("000001.jpg", 1), ("000002.jpg", 1))
    ]
    assert [own["frame"] for own in of_clip] == [0, 1] and found[0]["box"] == BOX


@pytest.mark.parametrize(
    "text, cause",
    [
        (FILES["md.json"][:-30], "damaged JSON"),
        (FILES["md.json"].replace('"conf"', '"c"'), "it lacks 'conf'"),
        (FILES["md.json"].replace('"detections": []', '"failure": "no access"'), "no access"),
        (
            FILES["coco.json"].replace("[64, 90, 160, 180]", "[64, 90]"),
            "[64, 90] is not four numbers",
        ),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(text, cause):
    Path("boxes.json").write_text(text)
    assert cause in refusal("detect", "boxes.json")


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(*[st.integers(0, 170)] * 2, *[st.integers(10, 180)] * 2), min_size=1, unique=True
    )
)
def test_shares_and_pixels_give_the_same_boxes(boxes):
    shares = [[x / 640, y / 360, w / 640, h / 360] for x, y, w, h in boxes]
    detections = [{"category": "1", "conf": 1, "bbox": own} for own in shares]
    annotations = [{"image_id": 1, "category_id": 24, "bbox": own} for own in boxes]
    for content in (
        {"images": [{"file": "img1/000001.jpg", "detections": detections}]},
        COCO | {"annotations": annotations},
    ):
        Path("boxes.json").write_text(json.dumps(content))
        assert [own["box"] for own in read("boxes.json")[0]] == [
            [x, y, x + w, y + h] for x, y, w, h in boxes
        ]


def test_a_card_with_only_a_vehicle_is_empty_and_one_with_only_people_says_so():
    Path("img1").mkdir(exist_ok=True), scene().save("img1/a.jpg")
    for category, boxes in ("3", 0), ("2", 1):
        found = [{"category": category, "conf": 0.9, "bbox": SHARES}]
        content = MEGADETECTOR | {"images": [{"file": "img1/a.jpg", "detections": found}]}
        Path("card.json").write_text(json.dumps(content))
        result = pairsight("detect", "card.json", "--json").json
        assert len(result["boxes"]) == len(result["warnings"]) == 1 - len(result["empty"]) == boxes
