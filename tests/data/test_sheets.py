"""Sheets as field tools and labelling tools write them. The content is synthetic."""

import io
import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps
from support.commands import pairsight, refusal
from support.lists import draw, read, shots, write

from pairsight.config.loading import parse_dataset
from pairsight.data.images import load
from pairsight.errors import UserError
from pairsight.files import csv_text, guarded, unguarded
from pairsight.inference.inputs import gather, read_image_list
from pairsight.inference.records import write_table

pytestmark = pytest.mark.usefixtures("here")

SIZE, BOX = (200, 400), (162, 41, 382, 181)


def quoted(value):
    return '"' + json.dumps(value).replace('"', '""') + '"'


def rows_of(**settings):
    return read(**settings).frames["train"][["image", "identity"]].to_numpy().tolist()


def boxed(header, cells):
    write([(f"{n}.png", f"K{n // 2}", cells) for n in range(6)], f"path,label,{header}", size=SIZE)


PERCENT = {"x": 40.5, "y": 20.5, "width": 55, "height": 70}
STUDIO = PERCENT | {"rotation": 0, "original_width": 400, "original_height": 200}


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("x,y,width,height,original_width,original_height", "40.5,20.5,55,70,400,200"),
        ("x,y,width,height", "40.5,20.5,55,70"),
        ("left,top,right,bottom", "40.5%,20.5%,95.5%,90.5%"),
        ("x_pct,y_pct,w_pct,h_pct", "40.5,20.5,55,70"),
        ("top_left_x,top_left_y,bottom_right_x,bottom_right_y", "162,41,382,181"),
        ("Upper left X,Upper left Y,Lower right X,Lower right Y", "162,41,382,181"),
        ("x_tl,y_tl,width,height", "162,41,220,140"),
        ("width,height,xmin,ymin,xmax,ymax", "800,400,324,82,764,362"),
        ("width,height,xmin,ymin,xmax,ymax", "220,140,162,41,382,181"),
        ("image_width,image_height,bbox_xywh", "1200,600,486 123 660 420"),
        ("shape", quoted({"name": "rect", "x": 162, "y": 41, "width": 220, "height": 140})),
        ("shape", quoted({"all_points_x": [162, 382, 200], "all_points_y": [41, 90, 181]})),
        ("regions", quoted([STUDIO])),
        ("regions", quoted([{"original_width": 400, "original_height": 200, "value": PERCENT}])),
        ("shape", quoted({"box2d": {"x1": 162, "y1": 41, "x2": 382, "y2": 181}})),
        ("shape", quoted({"topLeft": {"x": 162, "y": 41}, "bottomRight": {"x": 382, "y": 181}})),
        ("shape", quoted({"name": "ellipse", "cx": 272, "cy": 111, "rx": 110, "ry": 70})),
        ("head_xmin,head_xmax,head_ymin,head_ymax", "162,382,41,181"),
        ("resolution,xmin,ymin,xmax,ymax", "800x400,324,82,764,362"),
        ("Width (px),Height (px),xmin,ymin,xmax,ymax", "800,400,324,82,764,362"),
    ],
)
def test_each_form_gives_the_boxs_pixels(header, cells):
    boxed(header, cells)
    assert np.array_equal(load(rows_of()[0][0]), Image.open("0.png").crop(BOX))
    summary = pairsight("check", "list.csv", "--json").json
    assert (summary["box_area"], summary["boxes_turned"]) in [(0.38, 0), (0.39, 0)]


def test_boxes_that_may_be_percent_are_refused_until_their_units_are_given():
    boxed("x,y,w,h", "40,20,55,70")
    assert "`box_units: percent`" in refusal("check", "list.csv")
    shapes = [load(rows_of(box_units=units)[0][0]).shape for units in ("pixels", "percent")]
    assert shapes == [(70, 55, 3), (140, 220, 3)]


def test_among_scaled_boxes_one_without_a_size_is_a_bad_row():
    boxed("width,height,xmin,ymin,xmax,ymax", "800,400,324,82,764,362")
    Path("list.csv").write_text(Path("list.csv").read_text().replace("800,", "n/a,", 1))
    assert [problem.row for problem in read().problems] == [2]


def test_a_box_of_another_picture_is_a_bad_row():
    boxed("width,height,xmin,ymin,xmax,ymax", "400,300,162,41,382,181")
    assert "row 2: the box is for an image of 400 x 300, but 0.png is 400 x 200" in refusal(
        "check", "list.csv"
    )


@pytest.mark.parametrize(
    ("header", "sizes"), [("width,height,", "400,200,"), ("width,height,", "200,100,"), ("", "")]
)
def test_boxes_that_were_drawn_before_the_turn_turn_with_their_image(header, sizes):
    scale = 2 if sizes.startswith("200") else 1
    box = ",".join(str(n // scale) for n in (162, 40, 382, 180))
    rows = [(f"{n}.png", n // 2, sizes + box) for n in range(8)]
    write(rows, f"path,id,{header}xmin,ymin,xmax,ymax", size=SIZE)
    wanted = []
    for n in range(8):
        stored, exif = Image.open(f"{n}.png").copy(), Image.Exif()
        exif[ExifTags.Base.Orientation] = n + 1
        stored.save(f"{n}.png", exif=exif)
        stored.crop((162, 40, 382, 180)).save("crop.png", exif=exif)
        wanted.append(ImageOps.exif_transpose(Image.open("crop.png")))
    assert all(map(np.array_equal, (load(image) for image, _ in rows_of()), wanted))
    assert read().boxes_turned == 7


def test_a_tool_may_draw_upright_and_list_the_stored_size():
    write([("a.png", 1, "400,200,10,250,150,390")], "path,id,width,height,x1,y1,x2,y2", size=SIZE)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.open("a.png").copy().save("a.png", exif=exif)
    assert rows_of()[0][0] == "a.png#xywh=10,250,140,140"


@pytest.mark.parametrize("task", ["reid", "classify"])
@pytest.mark.parametrize("title", ["label", "animals"])
def test_each_region_of_a_cell_is_a_row_with_its_label(task, title):
    def regions(n):
        return quoted([STUDIO | {"x": x, "rectanglelabels": [f"K{n + x}"]} for x in (0, 10)])

    write([(f"{n}.png", n + 5, regions(n)) for n in range(3)], f"image,id,{title}", size=SIZE)
    frame = read(task=task).frames["train"]
    assert frame[{"reid": "identity"}.get(task, "label")].tolist()[:3] == ["K0", "K10", "K1"]
    assert frame["image"][1] == "0.png#xywh=percent:10,20.5,55,70" and frame["row"][1] == 2


@pytest.mark.parametrize("columns", [{}, {"identity": "region_attributes"}, {"identity": "who"}])
def test_vias_attributes_give_the_identity(columns):
    shape = quoted({"name": "rect", "x": 4, "y": 4, "width": 30, "height": 56})
    key = "who" if columns else "individual"
    rows = [(path, 1, 0, shape, quoted({key: f"K{p}"})) for path, p, _ in shots(2)]
    header = "filename,region_count,region_id,region_shape_attributes,region_attributes"
    write(rows, header, size=(64, 64))
    assert rows_of(columns=columns)[4] == ["img/004.png#xywh=4,4,30,56", "K1"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [("where", '"[162, 41, 382, 181]"'), ("a_x,a_y,b_x,b_y", "162,41,382,181")],
)
def test_what_looks_like_a_box_is_refused_with_advice_that_works(header, cells):
    boxed(header, cells)
    advice = re.search(r"`(columns: .*?)`", refusal("check", "list.csv"))[1]
    assert pairsight("check", "list.csv", "--set", advice, "--json").json["box_area"] >= 0.38


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (
            "Encounter.mediaAsset0,Encounter.mediaAsset1,MarkedIndividual.individualID",
            "{a},{b},K{p}",
        ),
        ("photo1,photo2,name", "{a},{b},K{p}"),
        ("left,right,individual,deleted", "{a},{b},K{p},"),
        ("image,extra_photo,identity", "{a},{b},K{p}"),
        ("photos,identity", "{a}; {b},K{p}"),
        ("Individual,Photo1,Photo2,Verified", "K{p},{a},{b},yes"),
    ],
)
def test_several_photos_to_a_row_are_one_encounter(header, cells):
    names = [(f"{p}_{s}a.png", f"{p}_{s}b.png" * bool(s), p) for _, p, s in shots(each=3)]
    draw(*(name for row in names for name in row[:2] if name))
    write([[cells.format(a=a, b=b, p=p).replace("; ,", ",")] for a, b, p in names], header)
    frame = read().frames["train"]
    assert rows_of() == [[name, f"K{p}"] for *row, p in names for name in row if name]
    assert frame["encounter"].nunique() == 36 and ("side" in frame) == header.startswith("left")
    assert (
        len(gather(["list.csv"], parse_dataset({"train": "x"}, ""), read_image_list, None)[0]) == 60
    )


def test_two_flanks_of_one_name_and_a_column_that_may_be_a_pairs_label():
    rows = [(f"K{p}", f"l/{p}.png", f"r/{p}.png" if p > 8 else "NA", p % 2) for p in range(12)]
    write(rows, "Individual,Photo1,Photo2,Good")
    assert "`columns: {identity: 1}` for the first" in refusal("check", "list.csv")
    assert len(rows_of(columns={"identity": 1})) == 15
    write([(who, f"{a};r/9.png") for who, a, *_ in rows[:3]], "Individual,Photos")
    assert len(rows_of()) == 6


def test_a_named_column_overrules_a_regions_label():
    region = quoted([STUDIO | {"rectanglelabels": ["seal"]}])
    write([(f"{n}.png", f"K{n}", region) for n in range(2)], "image,individual,label", size=SIZE)
    assert [who for _, who in rows_of()] == ["K0", "K1"]


def test_other_columns_of_images_are_named():
    rows = [(path, path[4:], f"masks/m{path[4:]}", p) for path, p, _ in shots()]
    write(rows, "path,file_name,mask,identity")
    assert len(rows_of()) == 48 and "'mask' are not used" in read().warnings[0]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("File,RelativePath,DateTime,Individual", "{s}.png,S{g}\\K{p},2022-05-01 10:00:00,K{p}"),
        ("site,individual,photo", "S{g},K{p},{s}.png"),
        ("filename,folder", "{s}.png,S{g}/K{p}"),
        ("path,date,latitude,notes", "S{g}/K{p}/{s}.png,2022-05-0{s},1.{p},"),
        ("image_id,path,species", "{p}0{s},S{g}/K{p}/{s}.png,lion"),
    ],
)
def test_a_path_in_several_cells_or_an_identity_in_the_path(header, cells):
    paths = [f"Station{p % 3}/K{p}/{s}.png" for _, p, s in shots()]
    draw(*paths)
    lines = [cells.replace("S{g}", "Station{g}").format(p=p, s=s, g=p % 3) for _, p, s in shots()]
    Path("list.csv").write_text("\n".join([header, *lines]))
    assert rows_of() == [[path, path.split("/")[1]] for path in paths]


def test_an_empty_identity_is_an_unlabelled_image():
    rows = [
        (f"L{p}" * (s < 4), path, "query" if s == 4 else "database") for path, p, s in shots(each=5)
    ]
    summary = pairsight("check", write(rows, "identity,path,split"), "--json").json
    assert (summary["identities"], summary["unlabelled"], summary["images"]) == (12, 12, 48)


@pytest.mark.parametrize(
    ("header", "number"),
    [
        ("source,unique_name,path,trap_id", 2),
        ("Pack name,Tiger,path,SurveyID", 2),
        ("gebiet,tier,path,falle", 2),
    ],
)
def test_advice_names_the_likeliest_column(header, number):
    write([(f"r{p % 3}", f"lynx_{p}", path, f"T{s}") for path, p, s in shots()], header)
    advice = re.search(r"`(columns: .*?)`", refusal("check", "list.csv"))[1]
    assert advice == f"columns: {{identity: {number}}}"
    assert pairsight("check", "list.csv", "--set", advice, "--json").json["identities"] == 12


def test_a_formula_without_a_value_is_an_error():
    book = openpyxl.Workbook()
    for row in [("path", "identity"), ("a.png", "K1"), ("b.png", "=B2")]:
        book.active.append(row)
    book.save("list.xlsx")
    with pytest.raises(UserError, match="row 3: B3 is a formula without a stored value"):
        read("list.xlsx")


AWKWARD = "ab '\"=+-@;,\t\r\n\\#é"


@given(st.text(AWKWARD, max_size=8))
def test_no_spreadsheet_finds_a_formula_and_the_guard_comes_off(text):
    written = csv_text(pd.DataFrame({"name": [text], "n": [1]}))
    starts = re.split(r"[;\t\r\n]", written)
    assert not any(cell.lstrip('" ').startswith(tuple("=+-@")) for cell in starts)
    assert unguarded(guarded(text)) == text
    assert len(pd.read_csv(io.StringIO(written, newline=""))) == 1


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
@pytest.mark.parametrize("seed", range(4))
def test_a_written_list_is_read_back(suffix, seed):
    rng = np.random.default_rng(seed)
    texts = {"".join(rng.choice([*AWKWARD, "\udce9"], 4)) for _ in range(40)}
    names = sorted(f"{text}/{text}.png" for text in texts)
    draw("x.png")
    for name in map(Path, names):
        name.parent.mkdir()
        name.write_bytes(Path("x.png").read_bytes())
    write_table(
        file := Path(f"out/list{suffix}"),
        pd.DataFrame({"image": names, "identity": "=a;-b"}, dtype=object),
    )
    assert rows_of(train=str(file)) == [[name, "=a;-b"] for name in names]
