import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cases.reid import write_list, write_people
from support.engine import ingested

from pairsight.errors import UserError
from pairsight.tasks.classify.lists import read_lists
from pairsight.tasks.classify.settings import ClassifyDataset
from pairsight.tasks.labelled.splitting import row_groups, stratified


def read(folder, text, names=None, **keys):
    (folder / "list.csv").write_text(text, encoding="utf-8")
    if names is not None:
        (folder / "names.txt").write_text(names, encoding="utf-8")
        keys["class_names"] = str(folder / "names.txt")
    return read_lists(ClassifyDataset(train=str(folder / "list.csv"), **keys))


def labels_of(lists, split="train"):
    return lists.frames[split]["label"].tolist()


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A folder per class, and its (absolute path, class) rows."""
    folder = tmp_path_factory.mktemp("photos")
    return folder, [(folder / path, who) for path, who, _ in write_people(folder, 3, 20)]


@given(
    st.lists(st.sampled_from(["0", "12", "007", "NA", "sea lion", "a,b", "café"]), min_size=2),
    st.sampled_from(",;\t"),
    st.sampled_from([False, ["path", "label"], ["File Name", "Category"]]),
)
def test_labels_survive_any_way_of_saving(tmp_path_factory, labels, separator, header):
    labels = [*labels, *["dog"] * len(labels)]
    rows = pd.DataFrame({"path": [f"{n}.jpg" for n in range(len(labels))], "label": labels})
    text = rows.to_csv(sep=separator, header=header, index=False)
    lists = read(tmp_path_factory.mktemp("list"), text)
    assert (labels_of(lists), lists.problems) == (labels, [])


@pytest.mark.parametrize(
    ("names", "rows", "keys"),
    [
        ("cat\nsea lion, grey\n", "a.jpg,1\nb.jpg,0", {}),
        ("\ufeffsea lion, grey,1\r\ncat,0\r\n", "a.jpg,1\nb.jpg,0", {}),
        ("cat\nsea lion, grey", "a.jpg,2\nb.jpg,1", {"label_offset": 1}),
        ("cat\nsea lion, grey", 'a.jpg,"sea lion, grey"\nb.jpg,cat', {}),
    ],
)
def test_a_file_names_the_classes(tmp_path, names, rows, keys):
    lists = read(tmp_path, rows, names, **keys)
    assert labels_of(lists) == ["sea lion, grey", "cat"]
    assert lists.meta["classes"] == ["cat", "sea lion, grey"]
    assert tmp_path / "names.txt" in lists.watched


def test_indices_may_be_floats_but_not_words(tmp_path):
    lists = read(tmp_path, "a.jpg,1.200e+01\nb.jpg,0.000e+00\nc.jpg,NaN\nd.jpg,12\n")
    assert labels_of(lists) == ["12", "0", "12"]
    assert [problem.row for problem in lists.problems] == [3]


def test_an_index_without_a_name_is_a_bad_row(tmp_path):
    (problem,) = read(tmp_path, "a.jpg,1\nb.jpg,2", "cat\ndog").problems
    assert problem.row == 2
    assert "no class '2'" in problem.cause and "label_offset" in problem.cause


@pytest.mark.parametrize("names", ["cat\n\ndog", "cat\ncat", "cat,0\ndog,0"])
def test_a_name_file_that_would_shift_labels_is_refused(tmp_path, names):
    with pytest.raises(UserError, match=r"names\.txt, row 2"):
        read(tmp_path, "a.jpg,1\nb.jpg,0", names)


def test_a_folder_gives_the_same_split_as_its_list(photos, tmp_path):
    folder, rows = photos
    listed = write_list(tmp_path / "list.csv", "path,label", rows)
    one = ingested(tmp_path / "one", task="classify", train=folder)
    other = ingested(tmp_path / "other", task="classify", train=listed)
    assert one.meta == other.meta == {"classes": ["p00", "p01", "p02"]}
    for data in (one, other):
        assert np.bincount(data.arrays["test_labels"]).tolist() == [4, 4, 4]
        names = data.names[data.arrays["test_images"]]
        assert [int(name.split("/")[-2][1:]) for name in names] == list(data.arrays["test_labels"])
        assert data.manifest["warnings"] == []


def test_split_folders_are_not_taken_for_classes(tmp_path):
    write_people(tmp_path / "train", 2, 2)
    write_people(tmp_path / "Validation", 2, 1)
    lists = read_lists(ClassifyDataset(train=str(tmp_path)))
    assert labels_of(lists) == ["p00", "p00", "p01", "p01"]
    assert labels_of(lists, "val") == ["p00", "p01"]


def test_indices_keep_their_numeric_order(photos, tmp_path):
    rows = [(path, {"p00": 10, "p01": 2, "p02": 0}[who]) for path, who in photos[1]]
    data = ingested(tmp_path, task="classify", train=write_list(tmp_path / "l.csv", "", rows))
    assert data.meta["classes"] == ["0", "2", "10"]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=12), st.integers(0, 5))
def test_each_class_is_split_in_proportion(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    places = stratified(labels, np.arange(len(labels)), {"test": 0.2, "val": 0.1}, seed)
    for label, size in enumerate(sizes):
        counts = Counter(places[labels == label])
        assert counts["train"] >= 1
        assert abs(counts["test"] - 0.2 * size) <= 1.5
        assert abs(counts["val"] - 0.1 * size) <= 1.5


def test_small_classes_still_fill_the_held_out_splits():
    labels, rows, shares = np.arange(50).repeat(4), np.arange(200), {"test": 0.2, "val": 0.1}
    places = stratified(labels, rows, shares, 0)
    assert Counter(places) == {"train": 140, "test": 40, "val": 20}
    assert (places == stratified(labels, rows, shares, 0)).all()
    assert (places != stratified(labels, rows, shares, 1)).any()


def test_copies_and_identifiers_chain_rows_into_groups():
    groups = row_groups(np.array([7, 8, 8, 9, 5, 6]), pd.Series(["a", "a", "b", "b", "", ""]))
    assert groups.tolist() == [0, 0, 0, 0, 1, 2]


def test_the_audit_names_what_is_suspect(photos, tmp_path):
    rows = photos[1]
    train = [*rows[:20], rows[20], (rows[0][0], "p01"), (rows[21][0], "P01")]
    data = ingested(
        tmp_path,
        task="classify",
        train=write_list(tmp_path / "train.csv", "path,label", train),
        test=write_list(tmp_path / "test.csv", "path,label", [rows[30], rows[50]]),
    )
    warnings = "\n".join(data.manifest["warnings"])
    assert "1 images have more than one class" in warnings
    assert "'P01' and 'p01' count as two classes" in warnings
    assert "imbalanced: 'p00'" in warnings
    assert "no training image ('p02')" in warnings
    assert "no test image ('p00', 'P01')" in warnings


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (slice(20), None, "every training image has the class 'p00'"),
        (slice(19, 21), None, "too small to hold out `test`"),
        (slice(40), slice(40, 60), "none of the test classes"),
    ],
)
def test_a_dataset_that_cannot_work_is_refused(photos, tmp_path, train, test, message):
    parts = {"train": train} | ({"test": test} if test else {})
    lists = {s: write_list(tmp_path / f"{s}.csv", "", photos[1][rows]) for s, rows in parts.items()}
    with pytest.raises(UserError, match=message):
        ingested(tmp_path, task="classify", **lists)


def test_the_outlines_import_nothing_heavy():
    code = (
        "import sys, pairsight.tasks.classify.settings, pairsight.tasks.attributes.settings;"
        "print({'tensorflow', 'pandas', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
