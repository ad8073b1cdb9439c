"""What the lists and folders of public data sets mean. All content is synthetic."""

import shutil
from pathlib import Path

import pytest
from support.commands import pairsight
from support.lists import draw, prepared, read, shots, sizes, warning, write

from pairsight.errors import UserError

pytestmark = pytest.mark.usefixtures("here")

RANKED = {"train": 32, "query": 4, "gallery": 12}


def people(lists, split="train"):
    return lists.frames[split][["identity", "camera"]].to_numpy().tolist()


def pairs(lists):
    return lists.frames["train"][["image_a", "image_b", "label"]].to_numpy().tolist()


@pytest.mark.parametrize("name", ["new_whale", "New Individual", "unknown", "?", "UNIDENTIFIED"])
def test_placeholders_are_counted_and_left_out(name):
    write([(path, name if p >= 8 else f"w{p}") for path, p, _ in shots()], "Image,Id")

    def counts(*options):
        summary = pairsight("check", "list.csv", "--json", *options).json
        return summary["identities"], summary["unlabelled"]

    assert counts() == (8, 16) and warning(prepared()[1], name, "16 images")
    assert counts("--set", "unknown_identity=false") == (9, 0)
    assert counts("--set", "unknown_identity=[W0, w1]") == (7, 8)


@pytest.mark.parametrize("placeholders", [None, False, [""]])
def test_an_empty_identity_is_unlabelled(placeholders):
    write([(path, p if p < 8 else "") for path, p, _ in shots()], "path,identity")
    assert read(unknown_identity=placeholders).meta["unlabelled"] == 16


NAMES = {
    "market": "{p:04d}_c{c}s1_000451_0{s}.jpg",
    "duke": "{p:04d}_c{c}_f004618{s}.jpg",
    "veri": "{p:04d}_c00{c}_0001645{s}_0.jpg",
    "mars": "{p:04d}/{p:04d}C{c}T0001F00{s}.jpg",
    "msmt17": "{p:04d}/{p:04d}_00{s}_0{c}_0303morning_0015_0.jpg",
    "tracklets": "{p:04d}/000{s}/{p:04d}_C{c}_F0001_X12341.jpg",
    "viper": "cam{c}/{p:04d}_4{s}.png",
    "prid": "set/cam_{c}/person_{p:04d}.png",
    "nested": "{p:04d}/Camera {c}/{s}.png",
}


@pytest.mark.parametrize("form", ["folder", "names", "list"])
@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_paths_give_identities_and_cameras(name, form):
    rows = sorted(("d/" + name.format(p=p + 1, c=s + 1, s=s), p + 1, s + 1) for _, p, s in shots())
    write([(path, f"{p:04d}")[: 1 + (form == "list")] for path, p, _ in rows])
    lists = read("d" if form == "folder" else "list.csv")
    assert people(lists) == [[f"{p:04d}", str(camera)] for _, p, camera in rows]


def test_cameras_from_paths_can_be_turned_off_and_yield_to_a_column():
    rows = [(f"{p + 1:04d}_c{s}_1.png", p, 7) for _, p, s in shots()]
    assert {camera for _, camera in people(read(write(rows)))} == {"7"}
    lists = read(write([row[:2] for row in rows]), columns={"camera": None})
    assert {camera for _, camera in people(lists)} == {""}


@pytest.mark.parametrize("form", ["folder", "wrapped", "list"])
@pytest.mark.parametrize(
    "folders",
    [
        ("image_train", "image_query", "image_test"),
        ("bounding_box_train", "query", "bounding_box_test"),
        ("Train images", "probe", "gallery"),
    ],
)
def test_folders_are_splits(folders, form):
    rows = [
        (f"d/v/{folders[0 if p < 8 else 2 if s else 1]}/{p + 1:04d}_c00{s + 1}_7_0.png", p + 1)
        for _, p, s in shots()
    ]
    write(rows)
    lists = read({"folder": "d/v", "wrapped": "d", "list": "list.csv"}[form])
    assert sizes(lists) == RANKED
    assert [int(who) for who, _ in people(lists, "query")] == [9, 10, 11, 12]


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        (lambda p, s: "train" if p < 8 else "test", {"train": 32, "test": 16}),
        (lambda p, s: "train" if s else "test", {"train": 48}),
        (lambda p, s: "train" if p < 8 else "val", {"train": 48}),
    ],
)
def test_listed_folders_are_pooled_unless_they_hold_unseen_test_identities(folder, expected):
    assert (
        sizes(read(write([(f"{folder(p, s)}/{p}_{s}.png", p) for _, p, s in shots()]))) == expected
    )


def test_an_identity_may_be_called_train_but_cameras_alone_are_refused():
    draw(*(f"toys/{name}/{n}.png" for name in ("train", "car", "doll") for n in range(2)))
    assert {who for who, _ in people(read("toys"))} == {"train", "car", "doll"}
    draw(*(f"site/cam{camera}/IMG{n}.png" for camera in (1, 2) for n in range(4)))
    with pytest.raises(UserError, match="give no identity"):
        read("site")


def test_sets_of_cameras_and_folders_that_may_be_views():
    draw(*(f"a/P{n}/cam{c}/00{p}_0000{c}.png" for n in (1, 2) for c in (1, 2) for p in (1, 2)))
    assert {who for who, _ in people(read("a"))} == {"P1/001", "P1/002", "P2/001", "P2/002"}
    draw(*(f"b/00{p}/{view}/1.png" for p in range(3) for view in ("frontal", "profile")))
    assert read("b").frames["train"]["side"].tolist() == ["frontal", "profile"] * 3
    assert "'frontal', 'profile'" in read("b/000").warnings[0]


def test_other_names_give_no_camera_and_columns_keeps_its_say():
    rows = [(f"{p}_c{s}af1.png", p, f"s{s % 2}") for _, p, s in shots()]
    assert {camera for _, camera in people(read(write([row[:2] for row in rows])))} == {""}
    lists = read(write(rows, "path,identity,session"), columns={"camera": "session"})
    assert people(lists)[1] == ["0", "s1"] and "encounter" not in lists.frames["train"]
    with pytest.raises(UserError, match="identity could be in any of"):
        read(write(rows, "path,video_id,frame"))


def test_the_junk_folder_of_mars():
    draw(*(f"{p}/{p}C{c}T0001F001.jpg" for p in ("0000", "0001", "00-1") for c in (1, 2)))
    lists = read(".")
    assert (lists.meta["junk"], lists.meta["distractors"], sizes(lists)) == (
        2,
        ["0000"],
        {"train": 4},
    )


def test_msmt17_numbers_its_test_people_from_zero_again():
    for split, home, chosen in (
        ("train", "train", (0, 1)),
        ("val", "train", (2, 3)),
        ("query", "test", (0,)),
        ("gallery", "test", (1, 2)),
    ):
        rows = [
            (NAMES["msmt17"].format(p=p, c=s + 1, s=s), p) for _, p, s in shots() if s in chosen
        ]
        draw(*(f"m/mask_{home}_v2/{name}" for name, _ in rows))
        Path(f"m/list_{split}.txt").write_text("".join(f"{name} {p}\n" for name, p in rows))
    scanned, arranged = prepared("m")
    assert sizes(scanned) == {"train": 24, "val": 24, "query": 12, "gallery": 24}
    assert not {*arranged.arrays["train_identities"]} & {*arranged.arrays["query_identities"]}


@pytest.mark.parametrize("fold", [lambda p: p % 10 + 1, lambda p: 1], ids=["calfw", "cplfw"])
def test_pairs_on_two_lines(fold):
    same = [[f"Ann_{p}_0001.jpg", f"Ann_{p}_0002.jpg", 1] for p in range(20)]
    different = [[f"Ann_{p}_0003.jpg", f"Ann_{(p + 1) % 20}_0004.jpg", 0] for p in range(20)]
    rows = [
        (name, fold(n) * pair[2]) for n, pair in enumerate(same + different) for name in pair[:2]
    ]
    assert pairs(read(write(rows, separator=" "))) == same + different


def test_two_line_pairs_that_could_be_identities():
    labels = [0] * 24 + [1] * 12 + [2] * 12
    write([(f"{label}/{n}.png", label) for n, label in enumerate(labels)])
    assert read().frames["train"]["identity"].nunique() == 3
    write([(f"{n}.png", label) for n, label in enumerate(labels)])
    with pytest.raises(UserError, match="may list pairs on two lines"):
        read()
    assert [label for *_, label in pairs(read(columns={"label": 2}))] == [0] * 12 + [1] * 12
    assert read(columns={"identity": 2}).frames["train"]["identity"].nunique() == 3


@pytest.mark.parametrize(
    ("header", "order"),
    [("anchor,positive,negative", "apn"), ("neg_path,query,pos_path", "nap"), ("", "apn")],
)
def test_triplets(header, order):
    write([[f"{corner}{n}.png" for corner in order] for n in range(2)], header)
    assert pairs(read()) == [
        [f"a{n}.png", f"{other}{n}.png", label]
        for n in range(2)
        for other, label in zip("pn", (1, 0), strict=True)
    ]


@pytest.mark.parametrize("header", ["image_id,individual_id", "id,label", ""])
def test_ids_without_a_suffix(header):
    rows = [(f"a{n:03x}", n // 4) for n in range(48)]
    draw(*(f"img/{name}.{'png' if who % 2 else 'JPG'}" for name, who in rows))
    frame = read(write(rows, header), root="img").frames["train"]
    assert frame["image"][[0, 4]].tolist() == ["img/a000.JPG", "img/a004.png"]
    assert frame["identity"].nunique() == 12
    draw("img/a000.png")
    assert "a000.JPG and img/a000.png both fit" in read(root="img").problems[0].cause


def test_a_products_group_is_its_identity():
    rows = [(f"post{n}", path, f"Mug {p}", 900 + p) for n, (path, p, _) in enumerate(shots())]
    lists = read(write(rows, "posting_id,image,title,label_group"))
    assert people(lists)[4] == ["901", ""]


def test_a_header_without_a_name_for_the_image():
    rows = [(path, 1 - 2 * (p % 2), 1 - 2 * (s % 2), -1) for path, p, s in shots()]
    lists = read(write(rows, "48\nBangs Hat Smiling", separator=" "), task="attributes")
    assert lists.frames["train"]["attributes"][[0, 1, 5]].tolist() == [
        ("Bangs", "Hat"),
        ("Bangs",),
        (),
    ]
    assert people(read(write(shots(), "identity,camera")))[6] == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "name"),
    [('<?xml version="1.0"?>\n<Items/>', "XML"), ('[{"path": "a.jpg", "id": 1}]', "JSON")],
)
def test_other_formats_are_refused_by_name(text, name):
    Path("list.txt").write_text(text)
    with pytest.raises(UserError, match=f"list.txt is {name}.*CSV"):
        read("list.txt")


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("Anna", "anna"),
        ("007", "7"),
        ("K-01", "K1"),
        ("Mary Ann", "Mary_Ann"),
        ("José", "Jose"),
        ("Annabel", "Anabel"),
        ("12", "12.0"),
    ],
)
def test_identities_that_were_split_are_named(usual, odd):
    write(
        [(path, f"Z{p}" if p else usual if s else odd) for path, p, s in shots()], "path,identity"
    )
    assert warning(prepared()[1], f"'{usual}'", f"'{odd}'")


def with_names(names):
    rows = [(path, names[p] if p < 2 else f"Z{p}") for path, p, _ in shots()]
    return write(rows, "path;identity", separator=";")


@pytest.mark.parametrize("names", [("9.85E+14", "9,86E+14"), ("9" * 15 + "00", "8" * 15 + "00")])
def test_identities_that_a_spreadsheet_has_rounded_are_refused(names):
    with pytest.raises(UserError, match="rounded numbers that a spreadsheet has made"):
        prepared(with_names(names))


def test_identities_that_a_spreadsheet_has_made_dates_are_named():
    names = "1-Mar", "02.03.2024"
    assert warning(prepared(with_names(names))[1], "spreadsheet", *names)


def test_ordinary_identities_get_no_warning():
    names = ["1_11", "11_1", "A1", "B1", "zebra_a", "zebra_b", "NA", "Nan", "10", "100", "Ed", "Al"]
    arranged = prepared(write([(path, names[p]) for path, p, _ in shots()], "path,identity"))[1]
    assert not arranged.warnings


def test_a_row_that_may_be_a_comment_or_data_is_a_bad_row():
    for start in ("K", ""):
        write([("# " * (p < 3) + f"{start}{p}", path) for path, p, _ in shots()], "identity,path")
        with pytest.raises(UserError, match=r"12 bad rows:\n.*row 2: it may be a comment or data"):
            prepared()
    write([(f"# {p}" if p < 3 else f"K{p}", path) for path, p, _ in shots()], "identity,path")
    assert len(read().frames["train"]) == 48 and "12 rows start with #" in read().warnings[0]
    write([(f"#{p}", path) for path, p, _ in shots()], "identity,path")
    assert len(read().frames["train"]) == 48


def test_a_row_whose_image_is_commented_out_is_skipped_unless_that_file_exists():
    file = Path(write([shot[:2] for shot in shots()], "path,identity"))
    file.write_text(file.read_text() + "# x.png,1\n")
    assert not read().problems and not read().warnings
    shutil.copy("img/000.png", "# x.png")
    assert [problem.row for problem in read().problems] == [50]


def test_a_picture_under_two_names_is_left_out_and_keeps_them_in_one_split():
    rows = [(path, f"K{p}") for path, p, _ in shots()]
    write(rows)
    shutil.copy("img/000.png", "copy.png")
    for seed in range(8):
        scanned, arranged = prepared(
            write([*rows, ("copy.png", "K5")], "path,identity"), split_seed=seed
        )
        homes = {scanned.names[n]: split for split, own in arranged.images.items() for n in own}
        assert len(homes) == 47 and homes["img/001.png"] == homes["img/020.png"]
    assert warning(arranged, "'K0' (img/000.png)", "'K5' (copy.png)")
