"""Each form of box, by its pixels."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.lists import draw, prepared, read, write

from pairsight.config.loading import parse_dataset
from pairsight.data.images import load
from pairsight.data.store.dataset import Dataset
from pairsight.data.store.ingest import ingest
from pairsight.errors import UserError
from pairsight.inference.inputs import gather, read_image_list
from pairsight.tasks import get_task
from pairsight.tasks.reid.questions.lists import read_unlabelled

pytestmark = pytest.mark.usefixtures("here")

SIZE = (40, 80)
BOXES = [(4, 2, 36, 38), (44, 6, 76, 30)]


def frames(header, cells):
    rows = [
        (f"{frame}.png", frame // 2 * 2 + side, cells(x, y, r, b, r - x, b - y))
        for frame in range(8)
        for side, (x, y, r, b) in enumerate(BOXES)
    ]
    return write(rows, f"path,label,{header}", size=SIZE)


def assert_cropped(pictures):
    wanted = [np.array(Image.open(f"{frame}.png").crop(box)) for frame in range(8) for box in BOXES]
    assert len(pictures) == len(wanted)
    assert all(map(np.array_equal, pictures, wanted))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("x_1,x_2,y_1,y_2", lambda x, y, r, b, w, h: f"{x},{r},{y},{b}"),
        ("x0,y0,x1,y1", lambda x, y, r, b, w, h: f"{x},{y},{r},{b}"),
        ("width,height,XMin,YMin,XMax,YMax", lambda x, y, r, b, w, h: f"80,40,{x},{y},{r},{b}"),
        ("top,left,bottom,right", lambda x, y, r, b, w, h: f"{y},{x},{b},{r}"),
        ("x,y,w,h", lambda x, y, r, b, w, h: f"{x}.2,{y}.0,{w},{h}"),
        (
            "width,height,bbox_x,bbox_y,bbox_width,bbox_height",
            lambda x, y, r, b, w, h: f"80,40,{x},{y},{w},{h}",
        ),
        (
            "width,height,bbox_x,bbox_y,bbox_w,bbox_h",
            lambda x, y, r, b, w, h: f"80,40,{x},{y},{w},{h}",
        ),
        (
            "x_center,y_center,width,height",
            lambda x, y, r, b, w, h: f"{(x + r) / 160},{(y + b) / 80},{w / 80},{h / 40}",
        ),
        ("bbox", lambda x, y, r, b, w, h: f'"[{x}.0, {y}.0, {w}.0, {h}.0]"'),
        ("bbox", lambda x, y, r, b, w, h: f"[{x:3}. {y:3}. {w:3}. {h:3}.]"),
        ("bbox", lambda x, y, r, b, w, h: f"\"{{'h': {h}, 'x': {x}, 'y': {y}, 'w': {w}}}\""),
        ("bbox_0,bbox_1,bbox_2,bbox_3", lambda x, y, r, b, w, h: f"{x},{y},{r},{b}"),
        ("FACE_X,FACE_Y,FACE_WIDTH,FACE_HEIGHT", lambda x, y, r, b, w, h: f"{x},{y},{w},{h}"),
        ("box", lambda x, y, r, b, w, h: f"{x} {y} {r} {b}"),
        ("bbox_xyxy", lambda x, y, r, b, w, h: f'"({x},{y},{r},{b})"'),
    ],
)
@pytest.mark.parametrize("task", ["reid", "classify"])
def test_each_form_gives_the_boxs_pixels(task, header, cells):
    lists = read(frames(header, cells), task=task)
    assert_cropped([load(image) for image in lists.frames["train"]["image"]])


def test_shards_and_commands_hold_the_same_crops():
    source = frames("x,y,w,h", lambda x, y, r, b, w, h: f"{x},{y},{w},{h}")
    dataset, task = parse_dataset({"train": source}, ""), get_task("reid")
    ingest(task.read(dataset), dataset, partial(task.arrange, dataset=dataset), Path("out"))
    stored = Dataset(Path("out"))
    assert stored.names[0] == "0.png#xywh=4,2,32,36"
    assert_cropped([stored.images.load(image) for image in range(16)])
    for reader in (read_unlabelled, read_image_list):
        assert_cropped(list(map(load, gather([source], dataset, reader, None)[0]["image"])))


def test_an_ambiguous_box_is_refused_until_its_format_is_given():
    write([(f"{n}.png", n // 2, "2 4 20 30") for n in range(8)], "path,label,bbox", size=SIZE)
    with pytest.raises(UserError, match=r"2, 4, 20, 30 is ambiguous.* Set `box_format`"):
        read()
    for order, shape in {"xyxy": (26, 18, 3), "xywh": (30, 20, 3)}.items():
        assert load(read(box_format=order).frames["train"]["image"][0]).shape == shape
    assert read(columns={"box": None}).frames["train"]["image"][0] == "0.png"


def test_boxes_that_do_not_fit_their_names():
    def listed(header, box):
        return write([(f"{n}.png", n // 2, box) for n in range(8)], f"path,id,{header}", size=SIZE)

    for box in (".5,.5,.9,.8", "300,200,20,30"):
        with pytest.raises(UserError, match="box_format"):
            read(listed("x,y,w,h", box))
    assert read(listed("x,y,w,h", "300,200,80,40")).frames["train"]["image"][0] == "0.png"
    with pytest.raises(UserError, match="seems to have boxes"):
        read(listed("bbox_yxyx", "2 4 20 30"))


def test_columns_gives_a_box_without_a_header():
    write([(f"{n}.png", n // 2, 44, 6, 32, 24) for n in range(8)], size=SIZE)
    lists = read(columns={"box": [3, 4, 5, 6]})
    assert lists.frames["train"]["image"][0] == "0.png#xywh=44,6,32,24"


def test_odd_boxes():
    cells = ["-4,-4,14,24", ",,,", "5,5,0,9", "1,2,three,4", "100,0,9,9"]
    write([(f"{n}.png", n // 2, box) for n, box in enumerate(cells)], "path,id,x,y,w,h", size=SIZE)
    shapes = [load(image).shape for image in read(box_format="xywh").frames["train"]["image"][:2]]
    assert shapes == [(20, 10, 3), (40, 80, 3)]
    with pytest.raises(UserError, match=r"(?s)4: .*no area.*5: .*four numbers.*6: .*outside"):
        prepared(box_format="xywh")


def test_a_box_lies_in_the_upright_picture():
    draw("a.png", size=SIZE)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("a.png").transpose(Image.Transpose.ROTATE_90).save("turned.png", exif=exif)
    write([("turned.png", 1, "44 6 76 30")], "path,label,bbox")
    wanted = np.array(Image.open("a.png").crop(BOXES[1]))
    assert np.array_equal(load(read().frames["train"]["image"][0]), wanted)


def test_flags_are_no_box_and_boxes_of_pairs_are_refused():
    write([(f"{n}.png", n % 2, 0, 1, 1) for n in range(4)], "path,left,top,right,bottom")
    assert read(task="attributes").meta["attributes"] == ["left", "top", "right", "bottom"]
    write([("0.png", "1.png", 1, "1 1 4 4", "2 2 5 5")], "img1,img2,same,bbox_1,bbox_2")
    with pytest.raises(UserError, match="has boxes"):
        read()
