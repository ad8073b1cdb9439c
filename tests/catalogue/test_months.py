"""Adding, deciding and exporting again, in the orders that a year of work brings."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support.cases import reid
from support.commands import pairsight, refusal

from pairsight.catalogue import decisions
from pairsight.catalogue.store import Store


def run(command, *arguments):
    return pairsight("catalogue", command, "lions", *arguments, "--json").json


def listed(header, *rows):
    Path("list.csv").write_text("\n".join([header, *rows]))
    return run("add", "list.csv")


def named():
    return dict(Store("lions").run("SELECT id, identity FROM named").fetchall())


START = {1: "Ann", 2: "Ann", 3: "Bob", 4: "Bob"}
JANUARY = "path,identity", "p00/0.png,Ann", "p00/1.png,Ann", "p01/0.png,Bob", "p01/1.png,Bob"


@pytest.fixture(autouse=True)
def lions(isolated, tmp_path, small_model):
    reid.write_people(tmp_path, 3, 4)
    Path("list.csv").write_text("\n".join(JANUARY))
    run("add", "list.csv", "--model", small_model)
    return Store("lions")


def test_a_list_that_is_added_again_does_not_overrule_a_rejection():
    run("reject", 1, "Ann")
    assert "Sighting 1 is listed as 'Ann'" in listed(*JANUARY)["warnings"][0]
    assert 1 not in named()


def test_a_list_corrects_times_and_places_and_that_can_be_undone():
    def exported():
        run("export", "out.csv")
        return pd.read_csv("out.csv").loc[0, ["time", "latitude"]].tolist()

    listed("path,time,latitude,longitude", "p00/0.png,2014-03-01 06:00,1.5,35")
    listed("path,time,latitude,longitude", "p00/0.png,2024-03-01 06:00,-1.5,35")
    run("add", "p00/0.png"), listed("path,date", "p00/0.png,2024-03-01")
    assert exported() == ["2024-03-01T06:00:00", -1.5]
    assert not run("add", "out.csv")["warnings"]
    run("undo")
    assert exported() == ["2014-03-01T06:00:00", 1.5]


def test_undoing_a_merge_gives_each_its_own_name_and_sightings(lions):
    merge = run("merge", "Ann", "Bob")["decision"]
    listed("path,identity", "p00/2.png,Ann", "p00/3.png,")
    run("name", 6, "Ann"), decisions.rename(lions, "Bob", "Ann")
    run("undo", "--decision", merge)
    assert named() == START | {5: "Ann", 6: "Ann"}


def test_the_old_name_of_a_renamed_individual_makes_no_second_one(lions):
    decisions.rename(lions, "Ann", "Anna")
    assert "taken as 'Anna'" in listed(*JANUARY, "p00/2.png,Ann")["warnings"][0]
    assert named()[5] == "Anna"
    run("undo"), run("undo")
    assert named() == START


def test_a_rename_is_undone_after_its_old_name_was_used_and_given_up(lions):
    decisions.rename(lions, "Ann", "Anna"), run("name", 4, "Ann")
    run("undo"), run("undo")
    assert named() == START


def test_a_name_that_was_given_up_is_not_swapped_for_another_individuals(lions):
    run("name", 4, "Dan")
    move = run("name", 4, "Bob")["decision"]
    decisions.rename(lions, "Ann", "Dan"), run("undo", "--decision", move)
    assert named()[1] == "Dan" and named()[4].startswith("Dan (earlier")


def test_a_name_in_other_capitals_is_no_new_individual():
    assert "'Ann' is another" in refusal("catalogue", "name", "lions", 3, "ann")
    run("name", 3, "Ann\u200b")
    assert named()[3] == "Ann"


def test_a_photo_under_two_names_gets_neither():
    shutil.copy("p02/0.png", "copy.png")
    warnings = listed("path,identity", "p02/0.png,Cy", "copy.png,Dee")["warnings"]
    assert any("two names" in text for text in warnings) and named() == START


def test_a_file_name_that_is_used_again_exports_no_other_animal():
    place = "2026-03-01 06:00,0,3"
    listed("path,time,latitude,longitude", f"p00/0.png,{place}")
    shutil.copy("p02/0.png", "p00/0.png")
    assert "changed or replaced" in run("export", "out.csv")["warnings"][0]
    run("export", "pairs.csv", "--as", "pairs")
    assert all("p00/0.png" not in Path(name).read_text() for name in ("out.csv", "pairs.csv"))
    assert Path(pd.read_csv("out.csv")["path"][0]).is_file()
    options = "--as", "camtrap-dp", "--media"
    assert "no longer where" in refusal("catalogue", "export", "lions", "dp", *options)


def test_a_wandering_gps_is_one_detector_and_added_traps_are_kept():
    header = "path,time,camera,latitude,longitude"
    listed(
        header, "p00/0.png,2026-03-01 01:00+03:00,a,0,3", "p01/0.png,2026-02-28 23:30Z,a,0.00003,3"
    )
    run("export", "dp", "--as", "camtrap-dp")
    ((start, end),) = pd.read_csv("dp/deployments.csv")[["deploymentStart", "deploymentEnd"]].values
    assert pd.Timestamp(start) < pd.Timestamp(end)
    run("export", "c.txt", "--as", "secr"), run("export", "c.txt", "--as", "secr")
    traps = Path("c-traps.txt")
    assert traps.read_text().splitlines()[1:] == ["a 500000 0"]
    listed(header, "p00/0.png,2026-03-01 01:00+03:00,a,1,3"), run("export", "c.txt", "--as", "secr")
    traps.write_text(edited := traps.read_text() + "b 500900 0\n")
    assert "cameras that you added" in refusal(
        "catalogue", "export", "lions", "c.txt", "--as", "secr"
    )
    assert traps.read_text() == edited


def test_secr_gives_no_animal_the_name_of_another(lions):
    decisions.rename(lions, "Ann", "a b"), decisions.rename(lions, "Bob", "a-b")
    rows = "p00/0.png,2026-03-01,0,3", "p01/0.png,2026-03-02,0,3"
    listed("path,date,latitude,longitude", *rows)
    assert any(
        "a-b-2 is a b" in text for text in run("export", "c.txt", "--as", "secr")["warnings"]
    )
    assert Path("c.txt").read_text().splitlines()[1:] == ["1 a-b 2 place", "1 a-b-2 1 place"]


def test_forget_spares_photos_that_the_user_keeps_in_the_catalogues_folder():
    kept = shutil.copytree("p02", "lions/photos/april/Dan")
    run("add", "lions/photos/april"), run("forget", "Dan", "--yes")
    assert len([*Path(kept).iterdir()]) == 4 and named() == START


def test_forget_erases_mistyped_and_unused_names_but_not_others_decisions(lions):
    run("name", 1, "Janee"), run("name", 1, "Jane"), run("forget", "Jane", "--yes")
    run("name", 2, "Secret"), run("undo"), run("forget", "Secret", "--yes")
    assert not any(text in lions.file.read_bytes() for text in (b"Jane", b"Secret"))
    run("name", 3, "Ann"), run("forget", "Bob", "--yes")
    assert run("history")["decisions"][0]["sighting"] == 3
    run("undo")
    assert named() == {2: "Ann"}


def test_forget_does_not_take_a_merged_name_for_the_whole():
    run("merge", "Ann", "Bob")
    assert "merged into 'Bob'" in refusal("catalogue", "forget", "lions", "Ann", "--yes")


def test_undo_goes_on_past_a_forgotten_name(lions):
    listed("path,category", "p02/0.png,person")
    run("name", 5, "Ann"), run("name", 5, "Bob"), run("name", 5, "Cy"), run("name", 3, "Ann")
    run("forget", "Bob", "--yes"), run("undo"), run("undo")
    assert named()[5] == "Ann" and b"Bob" not in lions.file.read_bytes()
    run("undo")
    assert 5 not in named()


def test_renames_are_undone_out_of_order(lions):
    run("add", "p02/0.png"), run("name", 5, "Dee")
    decisions.rename(lions, "Bob", "Cy"), decisions.rename(lions, "Dee", "Bob")
    run("undo", "--decision", 2), run("undo", "--decision", 3), run("undo")
    assert named() == START
