"""Which level of folders names the individual. The images are synthetic."""

import re
from pathlib import Path

import pytest
from support.commands import pairsight, refusal
from support.lists import draw, read, shots, write

from pairsight.errors import UserError

pytestmark = pytest.mark.usefixtures("here")

NAMES = ["Ada", "Bo", "Cy", "Dee", "Eve", "Flo", "Gus", "Hal", "Ida", "Jo", "Kit", "Lu"]


def tree(form):
    """Twelve individuals `p` in three groups `g`, each on two occasions `v`."""
    paths = {}
    for _, p, s in shots():
        v = s // 2 + 1
        words = {
            "name": NAMES[p],
            "kind": ["Green", "Red", "Olive"][p // 4],
            "side": ["left", "right"],
        }
        words["side"], words["word"] = words["side"][v - 1], ["river", "den"][v - 1]
        folder = (form(p, s) if callable(form) else form).format(
            p=p, n=p % 4, g=p // 4, v=v, u=f"{p * 2 + v}f3", LR="LR"[v - 1], **words
        )
        paths[f"all/{folder}/{p}_{s}.png"] = p
    draw(*paths)
    return paths


def assert_individuals(frame, paths):
    found = {*zip(frame["identity"], frame["image"].map(paths), strict=True)}
    assert len(found) == frame["identity"].nunique() == 12 and len(frame) == 48


@pytest.mark.parametrize(
    ("form", "column"),
    [
        ("{kind}/T{p}/201{v}", "encounter"),
        ("201{v}/{name}", "encounter"),
        ("K{p}/2018-05-0{v} waterhole", "encounter"),
        ("K{p}/session_{v}", "encounter"),
        ("day{v}/K{p}", "encounter"),
        ("{name}/spring 201{v}", "encounter"),
        ("K{p}/clip{u}", "encounter"),
        ("K{p}/{side}", "side"),
        ("{side}/K{p}", "side"),
        ("K{p}/{LR}", "side"),
        ("Station{v}/K{p}", "camera"),
        ("K{p}/trap_0{v}", "camera"),
        ("K{p}/201{v}/cam{v}/{side}", "camera"),
        (lambda p, s: "K{p}" if p > 2 else "K{p}/201{v}", "encounter"),
        (lambda p, s: "K{p}" if s else "K{p}/2018", "encounter"),
        (lambda p, s: ["2018", "R", "K{p}"][min(p, 2)], None),
        (lambda p, s: f"{2001 + p}/{{side}}", "side"),
        (lambda p, s: "K{p}/{side}" if s else "K{p}/unknown", "side"),
        ("K{p}_2019-05-0{v}", "encounter"),
        ("{name}_2019050{v}", "encounter"),
        (lambda p, s: f"{2019 + p // 4}_00{p % 4}", None),
        (lambda p, s: f"{NAMES[p][0]}/{NAMES[p]}" if p else "B/Bee", None),
        (lambda p, s: f"{NAMES[p // 2]} {'RLRLRLRLRKSD'[p]}", None),
        (lambda p, s: f"herd/01_01_{p + 1:02}/cam{s}", "camera"),
        ("{name}_{LR}", "side"),
        ("{name}/{name} {side}", "side"),
        (lambda p, s: f"{2015 + p // 4}-0{p % 4 + 1}", None),
        (lambda p, s: f"{'AB'[p % 2]}-{2001 + p}", None),
        ("{kind}/character0{n}", None),
        ("{kind}/T{p}", None),
        ("animals/{kind}/{name}", None),
        ("K{p}/photos", None),
        ("unsorted/K{p}", None),
        ("video{p}", None),
    ],
)
@pytest.mark.parametrize("listed", [False, True])
def test_other_levels_are_no_part_of_the_identity(form, column, listed):
    paths = tree(form)
    frame = read(write([[path] for path in paths]) if listed else "all").frames["train"]
    assert_individuals(frame, paths)
    assert column is None or len({*frame[column]}) > 1


@pytest.mark.parametrize(
    "form",
    [
        "K{p}/{word}",
        "{word}/K{p}",
        "c{v}/K{p}",
        "{word}/id{p}",
        "{name}/{u}",
        "K{p}/K{p}_{v}",
        "{kind}/T{p}/take{v}",
        "{name}/{name} at {word}",
        "{name} 201{v}",
        "{name}/1{v}.01.21",
        lambda p, s: f"{{name}}/{'abcdefghijkl'[p]}{'xy'[s // 2]}",
        lambda p, s: f"{{name}}/21{p + 1:02}1{s}",
        lambda p, s: "K{p}" if s else "K{p}/best",
    ],
)
def test_unclear_levels_are_refused_and_the_first_reading_works_when_pasted(form):
    paths = tree(form)
    first, count = re.search(r"`(levels: \S+)` gives (\d+)", refusal("check", "all")).groups()
    assert (
        pairsight("check", "all", "--set", first, "--json").json["identities"] == int(count) == 12
    )
    assert_individuals(read("all", levels=first.split()[1]).frames["train"], paths)


@pytest.mark.parametrize("form", ["201{v}/{p}/{side}", "2021-02-1{v}_{name}"])
def test_where_no_level_seems_an_individual_the_advice_works_when_pasted(form):
    paths = tree(form)
    for number, path in enumerate([*paths]):  # Or the files' names would be advised.
        paths[str(Path(path).rename(Path(path).with_stem(f"x{number}")))] = paths.pop(path)
    frame = read("all", levels=re.search(r"`levels: (\S+)`", refusal("check", "all"))[1]).frames[
        "train"
    ]
    assert_individuals(frame, paths)
    assert len({*frame["encounter"]}) == 2


def test_individuals_that_go_by_sex_and_birthday_are_not_joined():
    paths = tree(lambda p, s: f"{'MF'[p % 2]}_201905{p + 1:02}")
    assert "`levels: identity` gives 12" in refusal("check", "all")
    assert_individuals(read("all", levels="identity").frames["train"], paths)


def test_groups_that_each_number_their_individuals_from_zero():
    paths = tree("video{g}/{n}")
    assert "`levels: identity/identity` gives 12" in refusal("check", "all")
    assert_individuals(read("all", levels=["identity", "identity"]).frames["train"], paths)
    with pytest.raises(UserError, match="Did you mean 'camera'"):
        read("all", levels="camra/identity")


@pytest.mark.parametrize("form", ["201{v}", "2018-05-0{v}", "{side}", "day{v}"])
def test_occasions_alone_are_no_individuals_but_the_names_may_be(form):
    paths = tree(form)
    assert "set `levels: name`" in refusal("check", "all")
    assert_individuals(read("all", levels="name").frames["train"], paths)


def test_soccernets_folders_are_moments_of_a_game():
    draw(
        *(f"g/{s}/{p * 4 + s}-{s}-{p}-9-Player_team_left-7-0r{s}-64x64.png" for _, p, s in shots())
    )
    assert read("g").frames["train"]["identity"].tolist()[:2] == ["0", "3"]
    assert read("g").frames["train"]["identity"].nunique() == 12


@pytest.mark.parametrize(
    ("folder", "unlabelled"),
    [
        *((name, 0) for name in ("#recycle/K1", "@Recycle/K1", "K1/RECYCLER", "lost+found/x")),
        *((name, 2) for name in ("Unidentified_annotations", "_unsorted/card 1", "to be sorted")),
        *(
            (name, 2)
            for name in (
                "UNID_2019",
                "Not ID'd",
                "Unknown females",
                "K3/unsure",
                "Trash/K1",
                "new photos",
                "misc",
                "Blurry",
                "Empty",
                "Unk female",
                "not known",
                "K1?",
            )
        ),
    ],
)
def test_bins_and_the_unidentified_are_nobody(folder, unlabelled):
    paths = tree("K{p}")
    draw(*(f"all/{folder}/x{n}.png" for n in range(2)))
    assert_individuals((lists := read("all")).frames["train"], paths)
    assert lists.meta.get("unlabelled", 0) == unlabelled


@pytest.mark.parametrize("name", ["unknown 3", "Toto", "Una", "Newton", "Recycled", "Tom", "Noid7"])
def test_names_that_only_resemble_placeholders_stay(name):
    draw(*(f"all/{who}/{n}.png" for who in (name, "K1") for n in range(2)))
    assert {*read("all").frames["train"]["identity"]} == {name, "K1"}
