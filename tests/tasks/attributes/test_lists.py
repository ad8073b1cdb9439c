import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cases import attributes as case
from support.cases.reid import write_list, write_people
from support.engine import batch_of, ingested, run_settings

from pairsight.data.store.dataset import Dataset
from pairsight.data.store.ingest import ingest
from pairsight.errors import UserError
from pairsight.tasks import get_task
from pairsight.tasks.attributes.lists import read_lists
from pairsight.tasks.attributes.settings import AttributesDataset


def read(folder, text, **keys):
    (folder / "list.csv").write_text(text, encoding="utf-8")
    return read_lists(AttributesDataset(train=str(folder / "list.csv"), **keys))


def tags_of(lists, split="train"):
    return [set(tags) for tags in lists.frames[split]["attributes"]]


def test_the_original_four_fields(tmp_path):
    lists = read(tmp_path, "img/17.jpg,42,90017,5 311 10021\nimg/18.jpg,0,90018,\n")
    assert lists.frames["train"][["label", "identifier", "attributes"]].values.tolist() == [
        ["42", "90017", ("5", "311", "10021")],
        ["0", "90018", ()],
    ]


@given(
    st.lists(st.sets(st.sampled_from(["0", "5", "311", "10021"])), max_size=8),
    st.sampled_from(["fields", "trimmed", "semicolons", "python", "table"]),
)
def test_every_form_gives_the_same_attributes(tmp_path_factory, tags, form):
    tags = [{"5", "311"}, *tags]
    rows = pd.DataFrame({"path": [f"{n}.jpg" for n in range(len(tags))], "class": 3})
    rows["id"] = rows.index + 900
    if form == "table":
        rows = rows.assign(**{name: [name in t for t in tags] for name in set().union(*tags)})
    else:
        join = {"semicolons": "; ".join, "python": str}.get(form, " ".join)
        rows["attributes"] = [join(sorted(row)) for row in tags]
    text = rows.to_csv(index=False, header=form not in ("fields", "trimmed"))
    text = text.replace(",\n", "\n") if form == "trimmed" else text
    lists = read(tmp_path_factory.mktemp("list"), text)
    assert (tags_of(lists), lists.problems) == (tags, [])


def test_names_may_hold_spaces_when_a_mark_parts_them(tmp_path):
    lists = read(tmp_path, "image,tags\na.jpg,dark red; wool\nb.jpg,dark red\n")
    assert tags_of(lists) == [{"dark red", "wool"}, {"dark red"}]


def test_a_bad_index_is_a_bad_row(tmp_path):
    rows = "a.jpg,1,7,0 1\nb.jpg,0,8,1 -1\nc.jpg,0,9,2\nd.jpg,,6,0\n"
    assert [(p.row, p.cause[:14]) for p in read(tmp_path, rows).problems] == [
        (2, "attribute '-1'"),
        (4, "the class is e"),
    ]
    (tmp_path / "names.txt").write_text("wool\ndark red\n")
    lists = read(tmp_path, rows, attribute_names=str(tmp_path / "names.txt"))
    assert [problem.row for problem in lists.problems] == [2, 3, 4]
    assert tags_of(lists) == [{"wool", "dark red"}]


def test_a_table_says_which_columns_it_leaves_out(tmp_path):
    text = "file,hat,bag,colour\na.jpg,yes,-1,red\nb.jpg,no,1,\nc.jpg,Yes,1,blue\n"
    lists = read(tmp_path, text)
    assert tags_of(lists) == [{"hat"}, {"bag"}, {"hat", "bag"}]
    assert "left out ('colour')" in lists.warnings[0]
    lists = read(tmp_path, text, attribute_columns=["Hat"], categorical_columns=["colour"])
    assert tags_of(lists) == [{"Hat", "colour=red"}, set(), {"Hat", "colour=blue"}]


@pytest.mark.parametrize(("no", "yes"), [("1", "2"), ("", "x")])
def test_a_code_of_ones_own_needs_yes_value(tmp_path, no, yes):
    text = f"file,hat\na.jpg,{no}\nb.jpg,{yes}\nc.jpg,{yes}\n"
    with pytest.raises(UserError, match="yes_value"):
        read(tmp_path, text)
    assert tags_of(read(tmp_path, text, yes_value=yes)) == [set(), {"hat"}, {"hat"}]
    (tmp_path / "test.csv").write_text(f"file,hat\nd.jpg,{no}\n")
    lists = read(tmp_path, text, yes_value=yes, test=str(tmp_path / "test.csv"))
    assert tags_of(lists, "test") == [set()]


def test_a_gap_or_a_typo_beside_yes_and_no_is_a_bad_row(tmp_path):
    lists = read(tmp_path, "file,hat\na.jpg,1\nb.jpg,0\nc.jpg,\nd.jpg,11\n")
    assert [problem.row for problem in lists.problems] == [4, 5]


@pytest.mark.parametrize("row", ["a.jpg,3", "a.jpg,3,5 6", "a.jpg,3,0,1", "a.jpg,3,0,1,1"])
def test_other_lists_without_a_header_are_refused(tmp_path, row):
    with pytest.raises(UserError, match="has no header"):
        read(tmp_path, f"{row}\n{row}\n")


def test_tables_are_matched_by_column_name(tmp_path):
    train, test = "file,hat,bag\na.jpg,1,0\nb.jpg,0,1\n", tmp_path / "test.csv"
    test.write_text("BAG,file,hat\n1,c.jpg,0\n0,d.jpg,0\n")
    assert tags_of(read(tmp_path, train, test=str(test)), "test") == [{"bag"}, set()]
    test.write_text("file,hat\nc.jpg,1\n")
    with pytest.raises(UserError, match=r"test\.csv has no attribute column 'bag'"):
        read(tmp_path, train, test=str(test))


def test_a_split_keeps_an_identifier_together_and_a_given_test_loses_those_of_training(tmp_path):
    keys = case.dataset(tmp_path)
    data = ingested(tmp_path / "split", **keys)
    assert set(np.bincount(data.arrays["test_groups"])) == {2}
    assert data.manifest["warnings"] == []
    leaking = ingested(tmp_path / "leak", **keys, test=keys["train"])
    assert "their identifiers are in an earlier split" in str(leaking.manifest["warnings"])
    np.testing.assert_equal(leaking.arrays, data.arrays)


def test_one_identifier_throughout_is_a_filler(tmp_path):
    lists = read(tmp_path, "a.jpg,1,0,4 5\nb.jpg,2,0,5\n")
    assert list(lists.frames["train"]["identifier"]) == ["", ""]


def test_many_attributes_stay_sparse_until_batching(tmp_path):
    count, rows = 10_654, 5000
    people, task = write_people(tmp_path, 2, 10), get_task("attributes")
    lines = [
        (*people[row % 20][:2], "", " ".join(str((row * 3 + n) % count) for n in range(3)) + " 0")
        for row in range(rows)
    ]
    dataset = AttributesDataset(train=write_list(tmp_path / "list.csv", "", lines))
    tracemalloc.start()
    ingest(task.read(dataset), dataset, lambda scanned: task.arrange(scanned, dataset), tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count * rows / 2
    settings = run_settings("attributes", **case.RUNS["windows"])
    batch = batch_of(task.sampler(settings, Dataset(tmp_path)), 0)
    assert batch["attributes"].shape == (16, count)
    assert batch["attributes"][:, 0].all() and set(batch["attributes"].sum(axis=1)) <= {3, 4}
