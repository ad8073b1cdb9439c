"""A text list's cells and line numbers must be what the csv module gives."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.data.lists.delimited import read_delimited
from pairsight.data.lists.table import HEAD_ROWS, clean
from pairsight.data.lists.text import read_blocks
from pairsight.errors import UserError

PIECES = ["a.jpg", "é", "7", " ", ",", ",", "\t", "\n", "\r\n", "\r", "\x0c", "\u2028"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def read(text, separator=","):
    blocks = read_blocks("x.csv", text.encode(), "utf-8", {})
    return list(read_delimited("x.csv", blocks, separator, 2).rows())


@given(texts, texts, st.sampled_from(["", '\n"x,\ny",z\n']), st.sampled_from(",\t"), st.booleans())
def test_rows_and_line_numbers_are_those_of_the_csv_module(start, end, quoted, separator, long):
    text = "first\n" + start + "p,q\n" * HEAD_ROWS * long + quoted + end
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    expected, line = [], 1
    for row in reader:
        if any(map(clean, row)):
            expected.append((line, list(map(clean, row))))
        line = reader.line_num + 1
    assert read(text, "tab" if separator == "\t" else separator) == expected


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_rows_do_not_depend_on_where_a_block_ends(ending, monkeypatch):
    text = ("p,q\n" * HEAD_ROWS + 'a,"x\ny"\n\nb,z\n' * 3).replace("\n", ending)
    expected = read(text)
    for size in range(1, 12):
        monkeypatch.setattr("pairsight.data.lists.text._BLOCK_CHARACTERS", size)
        assert read(text) == expected


cells = st.text('aé ,;"\n\0', max_size=5).map("x{}x".format)


@given(
    st.lists(st.lists(cells, min_size=1, max_size=6), min_size=1),
    st.sampled_from(",; §"),
    st.booleans(),
)
def test_quoted_rows_of_any_length_read_back(rows, separator, long):
    rows = [["a.jpg", "b.jpg"]] * HEAD_ROWS * long + rows
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert [row for _, row in read(text.getvalue(), separator)] == rows


@pytest.mark.parametrize(
    ("bad", "cause"),
    [('"open,1', "a quote"), ("x" * 200_000, "a cell is longer"), ("x," * 600_000, "longer than")],
    ids=["quote", "cell", "row"],
)
def test_a_fault_far_down_names_its_row(bad, cause):
    with pytest.raises(UserError, match=f"x.csv, row 50001: {cause}"):
        read("a.jpg,1\n" * 50_000 + bad + "\nb.jpg,0\n")
