"""Splitting text without quotes must give what the csv module gives."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.data.delimited import read_delimited
from pairsight.data.grid import HEAD_ROWS, clean
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError

PIECES = ["a.jpg", "é", "7", " ", ",", ",", "\t", "\n", "\r\n", "\r", "\x0c", "\u2028"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


def read(text, separator=","):
    dataset = DatasetSettings(train="x.csv", separator=separator, encoding="utf-8")
    grid = read_delimited("x.csv", text.encode(), dataset, 2)
    return [(grid.lines[index], grid.row(index)) for index in range(len(grid))]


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


@pytest.mark.parametrize(
    ("bad", "cause"),
    [('"open,1', "a quote"), ("x" * 200_000, "a cell is longer"), ("x," * 600_000, "longer than")],
    ids=["quote", "cell", "row"],
)
def test_a_fault_far_down_names_its_row(bad, cause):
    with pytest.raises(UserError, match=f"x.csv, row 50001: {cause}"):
        read("a.jpg,1\n" * 50_000 + bad + "\nb.jpg,0\n")
