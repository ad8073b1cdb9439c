import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.data.images import read_source
from pairsight.data.legacy import write_pair_records
from pairsight.errors import UserError
from pairsight.tasks.reid.data.lists import read_lists
from pairsight.tasks.reid.data.settings import ReidDataset

PAIRS = [["p/1.jpg", "p/2.jpg", 1], ["p/1.jpg", "q/1.jpg", 0], ["q/1.jpg", "q/2.jpg", 1]]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def read(train, **settings):
    return read_lists(ReidDataset(train=str(train), **settings))


def read_text(text, **settings):
    Path("list.csv").write_text(text)
    return read("list.csv", **settings)


def rows(lists, split="train"):
    return lists.frames[split].drop(columns=["file", "row"]).to_numpy().tolist()


def people(lists, split="train"):
    return [(identity, camera) for _, identity, camera in rows(lists, split)]


def pair_text(header="", no="0", yes="1", line="{a},{b},{label}"):
    lines = [line.format(a=a, b=b, label=yes if same else no) for a, b, same in PAIRS]
    return "\n".join([header, *lines])


@pytest.mark.parametrize(
    "text",
    [
        pair_text(),
        pair_text("image_a,image_b,label"),
        pair_text("img1,img2,target", no="-1"),
        pair_text("file_x,file_y,Decision", "No", "Yes"),
        pair_text("image1,image2,similarity", "0.0", "1.0"),
        pair_text("links,rechts,gleich", "FALSCH", "WAHR"),
        pair_text("a,b,same_or_different", "different", "same"),
        pair_text("same,second,first", line="{label},{b},{a}"),
        pair_text("id1,id2,path1,path2,fold,match", line="7,8,{a},{b},1,{label}"),
        pair_text(line="{label} {a} {b}"),
        pair_text(line="{a};{b};{label};0,73;checked"),
    ],
)
def test_pair_lists(text):
    lists = read_text(text)
    assert (rows(lists), lists.problems, lists.warnings) == (PAIRS, [], [])
    frame = lists.frames["train"]
    assert list(frame) == ["file", "row", "image_a", "image_b", "label"]
    assert (frame["label"].dtype, frame["row"].tolist()) == (np.int8, [2, 3, 4])
    assert (lists.meta["layout"], lists.watched) == ("pairs", [Path("list.csv")])


def test_all_bad_rows_are_problems_in_order():
    lists = read_text(pair_text("a.jpg,b.jpg,maybe\na.jpg,,1") + "\na.jpg,b.jpg,2")
    assert [problem.row for problem in lists.problems] == [1, 2, 6]
    assert "'maybe'" in lists.problems[0].cause
    assert rows(lists) == PAIRS


def test_reversed_labels_are_refused_until_same_label_is_set():
    text = pair_text(no="1", yes="0")
    with pytest.raises(UserError, match="`same_label`"):
        read_text(text)
    settled = read_text(text, same_label=0)
    assert (rows(settled), settled.warnings) == (PAIRS, [])


def test_a_folder_per_camera_is_no_reason_to_warn():
    text = "a/1.jpg,b/1.jpg,1\na/1.jpg,b/2.jpg,0\na/1.jpg,a/2.jpg,0\n"
    assert read_text(text).warnings == []


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (pair_text(line="{a},{b},{label},1"), {}, "label could be in .*`columns`"),
        (pair_text(line="{a},{b}"), {}, "cannot find a column for label"),
        (pair_text("image_a,label", line="{a},{label}"), {}, "column for image_b"),
        (pair_text("a,b,is_different"), {}, "`same_label`"),
        (pair_text(no="x", yes="y!"), {"same_label": "z"}, "no label is 'z'"),
        ("p1,p2,1\np1,p3,0\n", {}, "pairs or identities"),
        (pair_text(), {"columns": {"lable": 3}}, "Did you mean 'label'"),
        (pair_text(), {"query": "list.csv", "gallery": "list.csv"}, "`query` needs"),
        (pair_text(), {"val": "absent.csv"}, "absent.csv: No such file"),
    ],
)
def test_refusals(text, settings, message):
    with pytest.raises(UserError, match=message):
        read_text(text, **settings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a.jpg,007\nb.jpg,NA\n", [("007", ""), ("NA", "")]),
        ("a.jpg,0,1\nb.jpg,1,NaN\n", [("0", "1"), ("1", "")]),
        ("1,a.jpg\n2,b.jpg\n", [("1", ""), ("2", "")]),
        ("id,filename,label\n1,a.jpg,0\n2,b.jpg,0\n", [("0", ""), ("0", "")]),
        ("camid,pid,path,thumbnail\n3,x,a.jpg,t.jpg\n", [("x", "3")]),
    ],
)
def test_identity_lists(text, expected):
    lists = read_text(text)
    assert list(lists.frames["train"]) == ["file", "row", "image", "identity", "camera"]
    assert people(lists) == expected


def test_swapped_identity_and_camera_columns_are_refused_with_the_remedy():
    text = "".join(f"{n}.jpg,{n % 2},{n}\n" for n in range(40))
    with pytest.raises(UserError, match=r"more cameras than identities.*identity: 3, camera: 2"):
        read_text(text)
    frame = read_text(text, columns={"identity": 3, "camera": 2}).frames["train"]
    assert frame["identity"].nunique() == 40


def test_one_columns_setting_serves_both_kinds_of_list():
    Path("people.csv").write_text("Bild,Ort,Wer\nd/a.jpg,4,x\nd/b.jpg,4,-1\n")
    lists = read_text(
        pair_text("a,b,old,new", line="{a},{b},0,{label}"),
        query="people.csv",
        gallery="people.csv",
        columns={"label": "new", "identity": "Wer"},
    )
    assert (rows(lists), people(lists, "gallery"), lists.meta["junk"]) == (PAIRS, [("x", "")], 2)


@pytest.mark.parametrize(
    "text",
    [
        "10\t300\nAl_B\t1\t4\nAl_B\t2\tCy\t13\nCy\tone\n",
        "name,imagenum1,imagenum2,\nAl_B,1,4,\nAl_B,2,Cy,13\nCy,one,,\n",
    ],
)
def test_lfw(text):
    touch("lfw/Al_B/Al_B_0001.jpg")
    lists = read_text(text)
    assert rows(lists) == [
        ["lfw/Al_B/Al_B_0001.jpg", "lfw/Al_B/Al_B_0004.jpg", 1],
        ["lfw/Al_B/Al_B_0002.jpg", "lfw/Cy/Cy_0013.jpg", 0],
    ]
    assert [problem.row for problem in lists.problems] == [4]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("007/a.jpg NA/a.pgm", [("007", ""), ("NA", "")]),
        ("Greek/c1/a.png Latin/c1/a.png", [("Greek/c1", ""), ("Latin/c1", "")]),
        (
            "cam_a/ann/1.jpg cam_b/ann/1.jpg cami/x/1.jpg",
            [("ann", "a"), ("ann", "b"), ("cami/x", "")],
        ),
        ("2/0002_c3s1_0.jpg 7/0007_c1s1_0.jpg", [("2", "3"), ("7", "1")]),
        ("0002_c1s1_0.jpg.jpg 0005_c8_f01.jpg", [("0002", "1"), ("0005", "8")]),
        ("all/0002_c1s1_0.jpg all/0005_c2s1_0.jpg", [("0002", "1"), ("0005", "2")]),
        ("0001002.png 0001003.png", [("0001", "1"), ("0001", "2")]),
    ],
)
def test_folders(names, expected):
    touch("d/Thumbs.db", "d/README", *(f"d/{name}" for name in names.split()))
    lists = read("d")
    assert (people(lists), lists.problems) == (expected, [])
    assert Path("d") in lists.watched


def test_images_without_an_identity():
    touch("d/0001_c1.jpg", "d/0002_c1.jpg", "d/logo.png", "flat/holiday.jpg", "empty/README")
    assert [problem.file for problem in read("d").problems] == ["d/logo.png"]
    with pytest.raises(UserError, match=r"holiday\.jpg give no identity"):
        read("flat")
    with pytest.raises(UserError, match="holds no JPEG"):
        read("empty")


def test_market_layout():
    touch(
        "m/bounding_box_train/0002_c1s1_0.jpg", "m/query/0001_c1s1_0.jpg", "m/gt_bbox/0002_c1.jpg"
    )
    with pytest.raises(UserError, match="no folder bounding_box_test"):
        read("m")
    touch(*(f"m/bounding_box_test/{who}_c2s1_0.jpg" for who in ("-1", "0000", "0001")))
    lists = read("m")
    assert {split: people(lists, split) for split in lists.frames} == {
        "train": [("0002", "1")],
        "query": [("0001", "1")],
        "gallery": [("0000", "2"), ("0001", "2")],
    }
    assert lists.meta == {"layout": "market1501", "junk": 1, "distractors": ["0000"]}

    Path("own.csv").write_text("a.jpg,0000\n")
    overridden = read("m", query="own.csv", gallery="own.csv")
    assert people(overridden, "gallery") == [("0000", "")]
    assert (overridden.meta["junk"], overridden.meta["distractors"]) == (0, [])
    with pytest.raises(UserError, match="only `train` takes"):
        read("own.csv", test="m")


def test_split_folders_are_not_identities():
    touch("d/train/ann/1.jpg", "d/Test/bo/1.jpg")
    lists = read("d")
    assert (people(lists), people(lists, "test")) == ([("ann", "")], [("bo", "")])


def test_cuhk03_layout():
    shots = ["1/01_0001_05", "1/01_0001_06", "2/02_0001_01", "2/02_0002_10", "4/04_0001_01"]
    touch("c/exp_set/keep", *(f"c/data/campair_{shot}.jpg" for shot in shots))
    Path("c/exp_set/set02_train_noval.txt").write_text("1,1\r\n2,1\r\n3,9\r\n")
    Path("c/exp_set/set02_test_noval.txt").write_text("2,2\n")
    lists = read("c", cuhk03_split=2)
    assert people(lists) == [("01_0001", "1"), ("01_0001", "2"), ("02_0001", "1")]
    assert people(lists, "test") == [("02_0002", "2")]
    assert [problem.row for problem in lists.problems] == [3]
    assert lists.meta["protocol"] == "cuhk03"
    assert "split 2 of 20: 2 training and 1 test" in lists.meta["split"]
    assert rows(read("c/data", cuhk03_split=2)) == rows(lists)

    Path("own.csv").write_text(pair_text())
    overridden = read("c", cuhk03_split=2, test="own.csv")
    assert (rows(overridden, "test"), "protocol" in overridden.meta) == (PAIRS, False)
    with pytest.raises(UserError, match=r"set01_train_noval\.txt is missing"):
        read("c")


def test_pair_records_share_references_across_splits():
    a, b, c = (b"\xff\xd8\xff" + name for name in (b"a", b"b", b"c"))
    write_pair_records([(a, b, 1), (b, c, 0), (a, c, 7)], "r", "train", 2)
    write_pair_records([(c, a, 0)], "r", "validate", 2)
    lists = read("r")
    assert [(read_source(x), read_source(y), same) for x, y, same in rows(lists, "val")] == [
        (c, a, 0)
    ]
    assert len(lists.references()) == 3
    assert [(each.file, each.row) for each in lists.problems] == [("r/train-00001.tfrecord", 1)]
    globbed = read("r/train-*")
    assert (list(globbed.frames), rows(globbed)) == (["train"], rows(lists))
    assert Path("r") in globbed.watched


NAMES = st.text("ab1é_", min_size=1, max_size=5).map("{}.png".format)


@given(
    pairs=st.lists(st.tuples(NAMES, NAMES, st.integers(0, 1)), min_size=1, max_size=6),
    words=st.sampled_from([("0", "1"), ("-1", "1"), ("no", "yes"), ("False", "True")]),
    separator=st.sampled_from([",", ";", "\t", " ", ", "]),
    header=st.sampled_from([[], ["img1", "img2", "target"], ["eins", "zwei", "gleich"]]),
    label_first=st.booleans(),
)
def test_any_pair_list_reads_back(pairs, words, separator, header, label_first):
    lines = [header, *([a, b, words[same]] for a, b, same in pairs)]
    lines = [line[2:] + line[:2] if label_first else line for line in lines]
    lists = read_text("\n".join(map(separator.join, lines)))
    assert rows(lists) == [list(pair) for pair in pairs]


def test_real_data(real_data):
    pairs = read(real_data / "omniglot/train.csv")
    assert pairs.frames["train"]["label"].value_counts().to_dict() == {0: 30_000, 1: 10_000}
    assert pairs.problems == pairs.warnings == []
    for name, identities in (("omniglot", 242), ("orl_faces", 40)):
        assert read(real_data / name).frames["train"]["identity"].nunique() == identities


@pytest.mark.slow
def test_reading_does_not_import_tensorflow():
    code = "import sys, pairsight.tasks.reid.task; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
