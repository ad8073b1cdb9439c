"""Sheets with the habits of field work. The images are synthetic."""

import re
from pathlib import Path

import openpyxl
import pytest
from support.commands import pairsight, refusal
from support.lists import draw, read, shots, write

from pairsight.data.lists.circumstances import circumstances
from pairsight.detection.shots import time_text

pytestmark = pytest.mark.usefixtures("here")

NAMES = {f"K{p}" for p in range(12)}


def names(source="list.csv", **settings):
    return read(source, **settings).frames["train"]["identity"]


@pytest.mark.parametrize(
    "header", ["Photo,Person,Whale ID", "Photo,Class,Tag", "Photo,Subject,ID", "Photo,Name,Lion"]
)
def test_a_rival_for_the_identity_is_refused_and_advised(header):
    write([(path, "abc"[s % 3], f"K{p}") for path, p, s in shots()], header)
    assert "`columns: {identity: 3}`" in refusal("check", "list.csv")
    assert {*names(columns={"identity": 3})} == NAMES


@pytest.mark.parametrize(
    "other",
    [
        lambda p, s: p,
        lambda p, s: 4 * p + s + 100,
        lambda p, s: p // 3,
        lambda p, s: p if s else "",
    ],
)
def test_a_number_for_each_individual_photo_or_group_is_no_rival(other):
    write([(path, f"K{p}", other(p, s)) for path, p, s in shots()], "Photo,Person,Tag")
    assert {*names()} == NAMES


def test_advice_names_the_animals_and_not_the_waypoints():
    write([(path, f"W{2 * p + s // 2}", f"K{p}") for path, p, s in shots()], "Photo,Waypoint,Bear")
    assert re.search(r"identity: (\d)", refusal("check", "list.csv"))[1] == "3"


@pytest.mark.parametrize("form", ["K{p}?", "K{p} (?)", "K{p}; K0", "K{p} or K1", "N.A."])
def test_a_doubtful_or_double_name_is_nobody(form):
    rows = [(path, (form if s == 3 else "K{p}").format(p=p)) for path, p, s in shots()]
    lists = read(write(rows, "path,identity"))
    assert {*lists.frames["train"]["identity"]} == NAMES and lists.meta["unlabelled"] == 12


def test_ditto_marks_and_merged_cells_repeat_the_name_above():
    expected = [f"K{p}" for _, p, _ in shots()]
    write([(path, '""""' if s else f"K{p}") for path, p, s in shots()], "path,identity")
    assert names().tolist() == expected
    book = openpyxl.Workbook()
    for row in [("Lion", "Photo"), *((f"K{p}", path) for path, p, _ in shots())]:
        book.active.append(row)
    for top in range(2, 50, 4):
        book.active.merge_cells(f"A{top}:A{top + 3}")
    book.save("list.xlsx")
    assert names("list.xlsx").tolist() == expected


def test_numbered_individuals_with_a_photo_of_each_side():
    rows = [(p + 1, path, path.replace(".", "r.")) for path, p, _ in shots()]
    assert names(write(rows, "ID,image_left,image_right")).value_counts().tolist() == [8] * 12


@pytest.mark.parametrize("header", ["class,a,b", "id,img1,img2"])
def test_two_words_beside_two_photos_are_no_individuals(header):
    rows = [(["kin", "nonkin"][s % 2], path, path.replace(".", "r.")) for path, _, s in shots()]
    assert "label" in refusal("check", write(rows, header))


def test_a_day_beside_a_year_and_a_month_is_a_date():
    write(
        [(path, f"K{p}", 2018 + s, 1, 3) for path, p, s in shots()], "path,identity,Year,Month,Day"
    )
    assert {*read().frames["train"]["encounter"]} == {f"{2018 + s}-01-03" for s in range(4)}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("min_row,min_col,max_row,max_col", (10, 20, 30, 60), "20,10,40,20"),
        ("minr,minc,maxr,maxc", (10, 20, 30, 60), "20,10,40,20"),
        ("x,y,w,h,theta", (20, 40, 40, 20, 1.5708), "30,30,20,40"),
        ("x,y,w,h,theta", (20, 40, 40, 20, 0), "20,40,40,20"),
    ],
)
def test_rows_come_first_in_some_boxes_and_others_are_turned(header, cells, expected):
    rows = [(path, f"K{p}", *cells) for path, p, _ in shots(2, 2)]
    images = read(write(rows, f"path,identity,{header}", size=(80, 80))).frames["train"]["image"]
    assert images.str.endswith(f"#xywh={expected}").all()


def test_raw_files_without_a_jpeg_are_counted():
    draw(*(f"all/K{p}/{p}_{s}.png" for _, p, s in shots()))
    for name in "0_0.NEF", "only.CR2":
        Path("all/K0", name).write_bytes(b"II*\0")
    warnings = pairsight("check", "all", "--json").json["warnings"]
    assert any("1 RAW files are left out ('all/K0/only.CR2')" in text for text in warnings)


def facts(*rows):
    draw("a.png")
    return circumstances(["a.png"] * len(rows), rows, cautions := []), cautions


@pytest.mark.parametrize(
    "row",
    [
        *({"Date": "2021-03-14", "Time": t} for t in ("0930", "930", "9.30", "09h30", "9:30 AM")),
        {"Year": "2021", "Month": "3", "Day": "14", "Time": "09:30"},
        {"Year": "21", "Month": "3", "Day": "14", "Time": "09:30"},
        {"Time": "20210314093000"},
        {"Date": "14/03/21", "Time": "09:30"},
        {"Date": "March 14, 2021", "Time": "09:30"},
    ],
)
def test_each_form_gives_one_time(row):
    found, cautions = facts(row)
    assert time_text(found["time"][0]) == "2021-03-14T09:30:00" and not cautions


@pytest.mark.parametrize(
    "date", ["0201-03-04", "14/03/3021", "9999-12-31", "2021", "21-03-14", "x"]
)
def test_a_mistyped_or_unclear_date_gives_no_time_and_says_so(date):
    found, cautions = facts({"Date": date})
    assert found["time"].isna().all() and len(cautions) == 1


def test_the_last_number_is_the_year_if_it_varies_less():
    found, _ = facts({"Date": "25-03-24"}, {"Date": "26-03-24"})
    assert time_text(found["time"][1]) == "2024-03-26T00:00:00"
    assert facts({"Date": "2024-03-01", "Time": "0.25"})[0]["time"].isna().all()


@pytest.mark.parametrize(
    "row",
    [
        {"Lat": "-1.5 S", "Long": "-35.1 W"},
        {"Lat": "S 1.5", "Long": "35.1W"},
        {"Lat": "1.5", "N/S": "S", "Long": "35.1", "E/W": "West"},
    ],
)
def test_south_and_west_are_negative(row):
    assert facts(row)[0][["latitude", "longitude"]].to_numpy().tolist() == [[-1.5, -35.1]]
