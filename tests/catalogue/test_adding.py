import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.cases import reid
from support.catalogue import contents, sighting_of, write_month
from support.commands import pairsight, refusal
from support.hub import need_weights

from pairsight.catalogue.store import Store
from pairsight.files import file_digest

COUNTS = ("photos", "sightings", "individuals", "waiting", "decisions")


def counts(folder="lions"):
    return [*map(pairsight("catalogue", "show", folder, "--json").json.get, COUNTS)]


def added(*arguments):
    return pairsight("catalogue", "add", *arguments, "--json").json


def queue(folder="lions"):
    return pairsight("catalogue", "queue", folder, "--json").json["sightings"]


def test_a_list_names_some_and_the_rest_wait_beside_the_right_individual(store):
    assert counts() == [84, 84, 13, 32, 1]
    for own in (waiting := queue()):
        who, names = Path(own["images"][0]).parent.name, [c["identity"] for c in own["candidates"]]
        assert len({*names}) == 5 and (who == "p13" or names[0] == who)
    assert sum(own["verdict"] == "named" for own in waiting) >= 20
    assert all("p13" in own["images"][0] for own in waiting[-3:])


def test_what_the_model_names_still_waits_and_is_in_no_list(store):
    assert pairsight("catalogue", "show", "lions", "--json").json["named_by_model"] >= 20
    assert store.value("SELECT count(*) FROM confirmed") == 52


def test_photos_stay_as_they_are_and_count_once_under_any_name(small_model, tmp_path):
    listed = write_month(tmp_path / "photos", 4)
    files = {f: (file_digest(f), f.stat().st_mtime_ns) for f in tmp_path.glob("photos/*/*")}
    assert added("lions", listed, "--model", small_model)["added"] == 24
    before = contents(Store("lions"))
    shutil.copy("photos/p01/5.png", "copy.png")
    again = added("lions", listed, "copy.png")
    assert (again["added"], again["already_there"], again["refused"]) == (0, 25, [])
    assert contents(Store("lions")) == before
    assert files == {f: (file_digest(f), f.stat().st_mtime_ns) for f in files}


def test_moved_photos_are_found_again_and_a_copy_works_without_them(small_model, tmp_path):
    added("lions", write_month(tmp_path / "photos", 4), "--model", small_model)
    before = [own["candidates"][0]["identity"] for own in queue()]
    os.rename("photos", "archive")
    shutil.copytree("lions", "colleague/lions")
    assert [own["candidates"][0]["identity"] for own in queue("colleague/lions")] == before
    assert all(os.path.isfile(own["images"][0]) for own in queue("colleague/lions"))
    assert added("lions", "archive", "--no-names")["added"] == 0
    assert all(own["images"][0].startswith(str(tmp_path / "archive")) for own in queue())


def test_each_refused_file_has_its_reason_and_the_rest_go_in(store, tmp_path):
    reid.write_people(tmp_path / "more", 1, 2, seed=5)
    (tmp_path / "more/p00/cut.png").write_bytes((tmp_path / "more/p00/0.png").read_bytes()[:200])
    (tmp_path / "more/p00/empty.jpg").touch()
    result = added("lions", "more/p00")
    reasons = {Path(own["path"]).name: own["reason"] for own in result["refused"]}
    assert result["added"] == 2 and reasons.keys() == {"cut.png", "empty.jpg"}
    assert "empty" in reasons["empty.jpg"] and counts()[0] == 86
    assert "Nothing can be added" in refusal("catalogue", "add", "lions", "more/p00/cut.png")


def test_a_list_does_not_overrule_a_person(store, month):
    pairsight("catalogue", "name", "lions", sighting_of(store, "p00/0"), "p01")
    before = contents(store)
    assert "stays as it was decided" in added("lions", month / "photos/month.csv")["warnings"][0]
    assert contents(store) == before


def test_a_catalogue_stands_for_a_list_of_identities(store, month, small_model):
    photo = month / "photos/p04/5.png"
    found = pairsight("identify", small_model, photo, "--known", "lions", "--json").json
    assert found["results"][0]["identity"] == "p04"
    assert "train   24 images, 6 identities" in pairsight("init", "project", "--train", "lions").out


def test_other_folders_and_later_versions_are_refused(store, month):
    assert "is not a catalogue" in refusal("catalogue", "show", month / "photos")
    assert "holds other files" in refusal("catalogue", "add", month / "photos", month / "photos")
    assert "holds the catalogue itself" in refusal("catalogue", "add", "lions", ".")
    with closing(sqlite3.connect(store.file)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (1,)
        connection.execute("PRAGMA user_version = 99")
    assert "99" in refusal("catalogue", "show", "lions")
    store.file.write_bytes(b"not a database" * 100)
    assert "Restore it from a copy" in refusal("catalogue", "show", "lions")


@pytest.mark.slow
def test_it_starts_with_no_labels_and_no_model(tmp_path):
    for backbone in "resnet18", "dinov2_small":
        need_weights(backbone)
    reid.write_people(tmp_path / "photos", 8, 3)
    assert added("lions", "photos", "--no-names")["named"] == 0
    assert all(own["verdict"] == "new" and not own["candidates"] for own in queue())
    for number in range(8):
        sighting = sighting_of(Store("lions"), f"p0{number}/0")
        pairsight("catalogue", "name", "lions", sighting, f"p0{number}")
    right = [own["candidates"][0]["identity"] in own["images"][0] for own in queue()]
    assert len(right) == 16 and sum(right) >= 14
    assert all(own["verdict"] == "unsure" for own in queue())
