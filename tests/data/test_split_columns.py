"""Lists that give their own splits."""

from pathlib import Path

import pytest
import yaml
from support.commands import pairsight
from support.lists import draw, prepared, read, shots, sizes, warning, write

from pairsight.errors import UserError

pytestmark = pytest.mark.usefixtures("here")

THREE = {"train": 24, "val": 12, "test": 12}
RANKED = {"train": 32, "query": 4, "gallery": 12}


def in_three(words=("train", "val", "test")):
    return [(path, p, words[max(0, p // 3 - 1)]) for path, p, _ in shots()]


@pytest.mark.parametrize("task", ["reid", "classify"])
@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("path,label,split", ("train", "val", "test")),
        ("Path,Label,SET", ("Train", "Validation", "TEST")),
        ("path,label,Teilmenge", ("training set", "dev", "test_set")),
        ("path,label,subset", ("train2017", "eval", "test_800")),
        ("", ("train", "valid", "testing")),
    ],
)
def test_a_column_of_splits_is_honoured(task, header, words):
    lists = read(write(in_three(words), header), task=task)
    assert sizes(lists) == THREE
    assert lists.frames["test"]["image"].tolist() == [path for path, p, _ in shots() if p >= 9]


def test_attributes_text_and_pairs_take_their_splits_too():
    write([(*row, row[1] % 2) for row in in_three()], "path,id,split,hat")
    assert sizes(lists := read(task="attributes")) == THREE
    assert lists.meta["attributes"] == ["hat"]
    Path("gt.txt").write_text("0,0,4,0,4,4,0,4,word")
    write([(path, "gt.txt", split) for path, _, split in in_three()], "image,truth,split")
    assert sizes(read(task="text")) == THREE
    write([(path, "img/000.png", p % 2, split) for path, p, split in in_three()], "a,b,same,set")
    assert sizes(read()) == THREE


@pytest.mark.parametrize(
    ("header", "train", "query", "gallery"),
    [
        ("evaluation_status", "train", "query", "gallery"),
        ("split", "train", "probe", "test"),
        ("split,is_query,is_gallery", "train,,", "validation,True,False", "validation,False,True"),
        ("set", "train", "test_query", "test_gallery"),
        ("split,query,gallery", "train,0,0", "test,1,0", "test,0,1"),
        ("isQuery,isGallery", "0,0", "1,0", "0,1"),
    ],
)
def test_queries_and_gallery(header, train, query, gallery):
    rows = [(path, p, train if p < 8 else gallery if s else query) for path, p, s in shots()]
    assert sizes(read(write(rows, f"image_name,item_id,{header}"))) == RANKED


def test_a_row_may_be_both_query_and_gallery_and_counts_once():
    rows = [(path, p, p >= 8, p >= 8) for path, p, _ in shots()]
    summary = pairsight("check", write(rows, "path,label,is_query,is_gallery"), "--json").json
    assert summary["images"] == 48
    assert [summary["splits"][split]["images"] for split in ("query", "gallery")] == [16, 16]


@pytest.mark.parametrize(("title", "trains"), [("is_training_image", 1), ("train", 1), ("test", 0)])
def test_a_flag_for_training(title, trains):
    rows = [(path, p, trains if p < 9 else 1 - trains) for path, p, _ in shots()]
    assert sizes(read(write(rows, f"path,class,{title}"))) == {"train": 36, "test": 12}


def test_an_attribute_may_be_called_train():
    write([(path, p % 2, s % 2) for path, p, s in shots()], "path,train,bus")
    assert read(task="attributes").meta["attributes"] == ["train", "bus"]


def test_a_database_beside_queries_trains_too():
    write([(path, p, "database" if s else "query") for path, p, s in shots()], "path,id,split")
    assert sizes(read()) == {"train": 36, "query": 12, "gallery": 36}


def test_check_prints_the_splits():
    text = pairsight("check", write(in_three(), "path,identity,split")).out
    assert "train   24 images, 6 identities" in text and "24 train, 12 val, 12 test" in text


def test_a_named_split_wins_and_the_rows_that_it_replaces_never_train():
    write(in_three(), "path,identity,split")
    other = write([(f"new/{n}.png", n // 2) for n in range(6)], name="other.csv")
    lists = read(test=other)
    assert sizes(lists) == THREE | {"test": 6}
    assert "left out: 12 test" in lists.warnings[-1]
    assert sizes(read(val="list.csv", test="list.csv")) == THREE


def test_a_list_of_one_split_is_what_the_config_says():
    write([(path, p, "test") for path, p, _ in shots()], "path,identity,split")
    assert warning(prepared()[1], "given as `train`", "test")


def test_a_class_may_be_called_train():
    rows = [(path, ("train", "test", "car")[p % 3]) for path, p, _ in shots()]
    for header in ("path,label", ""):
        lists = read(write(rows, header), task="classify")
        assert set(lists.frames["train"]["label"]) == {"train", "test", "car"}


def test_unclear_splits_are_refused_by_name():
    write(in_three((0, 1, 2)), "path,identity,split")
    with pytest.raises(UserError, match=r"'split' holds '0', '1', '2'.*split: null"):
        read()
    assert sizes(read(columns={"split": None})) == {"train": 48}
    write([*in_three(), ("x.png", 1, "tset"), ("y.png", 1, "")], "path,identity,split")
    assert [(p.row, "split" in p.cause) for p in read().problems] == [(50, True), (51, True)]
    write(
        [(*row, "train" if row[1] else "test") for row in in_three()], "path,identity,open,closed"
    )
    with pytest.raises(UserError, match="'open', 'closed' give different splits"):
        read()
    assert sizes(read(columns={"split": "open"})) == THREE


def test_each_split_has_its_own_root():
    homes = {"train": "a", "val": "a", "test": "b"}
    rows = [(f"{p % 9}_{n % 4}.png", p, split) for n, (_, p, split) in enumerate(in_three())]
    draw(*(f"{homes[split]}/{name}" for name, _, split in rows))
    write(rows, "path,identity,split")
    lists = read(root={"train": "a", "test": "b"})
    assert {s: set(f["image"].str[0]) for s, f in lists.frames.items()} == {
        split: {home} for split, home in homes.items()
    }
    pairsight("init", "p", "--train", "list.csv", "--set", "root={train: a, test: b}")
    dataset = yaml.safe_load(Path("p/config/config.yaml").read_text())["datasets"]["own"]
    assert dataset["root"] == {"train": str(Path.cwd() / "a"), "test": str(Path.cwd() / "b")}
