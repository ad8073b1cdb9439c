import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.tasks.text.icdar import format_boxes, parse_words

CLEAN = "1,2,30,2,30,12,1,12,Café, bar\n-5,20,9,20,9,31,-5,31,###\n"
CORNERS = [[1, 2, 30, 2, 30, 12, 1, 12], [-5, 20, 9, 20, 9, 31, -5, 31]]
FORMS = {
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "no last line end": CLEAN.strip().encode(),
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n\n").encode(),
    "blanks": CLEAN.replace(",", " ").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace("30", "30,0").encode(),
    "floats": CLEAN.replace("30", "3.0e1").encode(),
    "header": f"x1,y1,x2,y2,x3,y3,x4,y4,text\n{CLEAN}".encode(),
    "spreadsheet": CLEAN.replace("###", '"###",').replace("30", '"30"').encode() + b",,,,,\n",
    "script name": CLEAN.replace("###", "Latin,###").encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_ground_truth_as_people_save_it(form):
    words, problems = parse_words("gt.txt", FORMS[form])
    assert problems == []
    assert words.corners.reshape(-1, 8).tolist() == CORNERS
    assert words.ignored.tolist() == [False, True]


@pytest.mark.parametrize("text", ["#", "####", "C###", "1,000", '"1,000,000,000"', "", ","])
def test_only_three_hashes_are_dont_care(text):
    words, problems = parse_words("gt.txt", f"0,0,9,0,9,9,0,9,{text}".encode())
    assert (words.ignored.tolist(), problems) == ([False], [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('38, 43, 920, 215, "Tiredness"', "eight numbers"),
        ("1,2,3,4,5,6,7,nan,word", "eight numbers"),
        ("1,2,3,4,5,6,7,1e99,word", "give pixels"),
        ("1,2,3,4,5,6,7,8,9,10,11,12,curved", "more than four corners"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    words, (problem,) = parse_words("gt.txt", f"{CLEAN}\n{line}".encode())
    assert (problem.file, problem.row, len(words.corners)) == ("gt.txt", 4, 2)
    assert cause in problem.cause


@given(st.lists(st.lists(st.integers(-9999, 9999), min_size=8, max_size=8), max_size=5))
def test_written_boxes_read_back(rows):
    words, problems = parse_words("res.txt", format_boxes(np.array(rows, int)).encode())
    assert (words.corners.reshape(-1, 8).tolist(), problems) == (rows, [])


@given(st.binary(max_size=40) | st.text('0123,;.e-" \t\n#', max_size=80).map(str.encode))
def test_any_bytes_give_finite_words_or_problems(content):
    words, problems = parse_words("gt.txt", content)
    assert np.isfinite(words.corners).all()
    assert words.corners.shape == (len(words.ignored), 4, 2)
    assert all(problem.file == "gt.txt" and problem.cause for problem in problems)


@pytest.mark.parametrize("line", ['4, 6, 50, 22, "Exit"', '4 6 50 22 "No 12"', "4,6,50,22,Exit"])
def test_upright_boxes_of_icdar_2013(line):
    words, problems = parse_words("gt.txt", f'{line}\n1 1 9 9 "###"\n9 9 5 5 "size"'.encode())
    assert words.corners[0].tolist() == [[4, 6], [50, 6], [50, 22], [4, 22]]
    assert words.ignored.tolist() == [False, True]
    assert [problem.row for problem in problems] == [3]
