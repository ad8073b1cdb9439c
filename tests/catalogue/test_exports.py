import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support.cases import reid
from support.catalogue import sighting_of
from support.commands import pairsight, refusal

from pairsight.catalogue import decisions
from pairsight.catalogue.exports.captures import utm

SEEN = """path,identity,time,camera,latitude,longitude,observer
p00/0.png,Asha,2026-03-01 06:00,ridge,0,3,Kim
p00/1.png,Asha,2026-03-07 23:59,river bend,0,3.01,Kim
p00/2.png,Asha,2026-03-15 00:00,ridge,0,3,Kim
p01/0.png,Big Mane,2026-03-08 00:00,river bend,0,3.01,Lee
p01/1.png,Big Mane,2026-03-09 12:00,river bend,0,3.01,Lee
p02/0.png,=Cub*/,2026-03-21 18:00,ridge,0,3,Lee
p02/1.png,,2026-03-25 18:00,gorge,0.01,3,Lee
"""


@pytest.fixture
def small(tmp_path, small_model):
    reid.write_people(tmp_path, 3, 3)
    Path("seen.csv").write_text(SEEN)
    pairsight("catalogue", "add", "lions", "seen.csv", "--model", small_model)


def export(file, kind, *options):
    return pairsight("catalogue", "export", "lions", file, "--as", kind, *options, "--json").json


def test_capture_histories_for_mark(small):
    result = export("weeks.inp", "mark", "--occasion-days", 7)
    assert (result["confirmed"], result["waiting"]) == (6, 1)
    expected = "/* =Cub_/ */ 001 1;\n/* Asha */ 101 1;\n/* Big Mane */ 010 1;\n"
    assert Path("weeks.inp").read_text() == expected
    export("late.inp", "mark", "--occasion-days", 5, "--start", "2026-03-05")
    assert [line[-7:-3] for line in Path("late.inp").read_text().splitlines()] == [
        *("0001", "1010", "1000")
    ]


def test_captures_and_detectors_for_secr(small):
    export("captures.txt", "secr", "--occasion-days", 7)
    assert Path("captures.txt").read_text().splitlines()[1:] == [
        "1 Asha 1 ridge",
        "1 Asha 1 river-bend",
        "1 Asha 3 ridge",
        "1 Big-Mane 2 river-bend",
        "1 Cub 3 ridge",
    ]
    # At the equator a hundredth of a degree is 1,113.2 m east and 1,105.7 m north, times 0.9996.
    assert Path("captures-traps.txt").read_text().splitlines()[1:] == [
        *("gorge 500000 1105", "ridge 500000 0", "river-bend 501113 0")
    ]


def test_utm_gives_the_published_place_of_the_cn_tower():
    east, north, zone = utm(np.array([43.642567]), np.array([-79.387139]))
    assert zone == "17N" and [*east, *north] == pytest.approx([630_084, 4_833_438], abs=1)


def test_sightings_are_the_confirmed_and_their_names_stay_text(small):
    export("out.csv", "sightings"), export("out.xlsx", "sightings")
    table = pd.read_csv("out.csv")
    assert [*table][:6] == ["path", "identity", "sighting", "time", "latitude", "longitude"]
    assert table["identity"].tolist() == ["Asha"] * 3 + ["Big Mane"] * 2 + ["'=Cub*/"]
    assert table["time"][1] == "2026-03-07T23:59:00" and table["observer"][3] == "Lee"
    cell = openpyxl.load_workbook("out.xlsx").active["B7"]
    assert (cell.value, cell.data_type) == ("=Cub*/", "s")
    for file in "out.csv", "out.xlsx":
        pairsight(
            "catalogue", "add", f"from-{file}", file, "--model", *Path().glob("lions/models/*")
        )
        pairsight("catalogue", "export", f"from-{file}", "again.csv")
        assert pd.read_csv("again.csv").equals(table)


def test_pairs_hold_confirmations_and_rejections(store):
    decisions.reject(store, sighting_of(store, "p13/0"), "p01")
    export("pairs.csv", "pairs")
    pairs = pd.read_csv("pairs.csv")
    a, b = (pairs[side].str[-9:-6] for side in ("image_a", "image_b"))
    assert ((a == b) == pairs["label"]).all() and pairs["label"].sum() == 13 * 6
    assert {*zip(a[a != b], b[a != b], strict=True)} == {("p13", "p01")}


def test_camtrap_dp_is_valid_and_reads_back(small, small_model):
    from frictionless import Package

    export("dp", "camtrap-dp", "--zone", "+03:00", "--species", "Panthera leo", "--media")
    descriptor = json.loads(Path("dp/datapackage.json").read_text())
    # The standard's own schemas lie on the web. These are its keys and its main constraints.
    typed = {"latitude": "number", "count": "integer", "timestampIssues": "boolean"}
    typed |= dict.fromkeys(("timestamp", "eventStart", "deploymentEnd"), "datetime")
    links = {"media": ["deployments"], "observations": ["deployments", "media"], "deployments": []}
    keys = {"deployments": "deploymentID", "media": "mediaID", "observations": "observationID"}
    for resource in descriptor["resources"]:
        titles, name = pd.read_csv(f"dp/{resource['path']}").columns, resource["name"]
        resource["schema"] = {
            "fields": [{"name": title, "type": typed.get(title, "string")} for title in titles],
            "primaryKey": keys[name],
            "foreignKeys": [
                {"fields": keys[own], "reference": {"resource": own, "fields": keys[own]}}
                for own in links[name]
            ],
        }
    report = Package({"resources": descriptor["resources"]}, basepath="dp").validate()
    assert report.valid, report.flatten(["message"])
    assert pd.read_csv("dp/media.csv")["timestamp"][0] == "2026-03-01T06:00:00+03:00"
    pairsight("catalogue", "add", "again", "dp", "--model", small_model)
    pairsight("catalogue", "export", "again", "again.inp", "--as", "mark"), export("a.inp", "mark")
    assert Path("again.inp").read_text() == Path("a.inp").read_text()
    assert "doubtful UTC" in export("dp.zip", "camtrap-dp")["warnings"][0]
    assert "observations.csv" in zipfile.ZipFile("dp.zip").namelist()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["a.csv", "--as", "pair"], "Did you mean"),
        (["a.inp", "--as", "mark", "--occasion-days", 0], "no length"),
        (["a.inp", "--as", "mark", "--start", "2030-01-01"], "earlier start"),
        (["dp", "--as", "camtrap-dp", "--zone", "EAT"], "no time zone"),
        (["lions", "--as", "camtrap-dp"], "the catalogue itself"),
        (["lions/crops", "--as", "camtrap-dp"], "holds something else"),
    ],
)
def test_a_wrong_export_is_refused(store, arguments, cause):
    assert cause in refusal("catalogue", "export", "lions", *arguments)
