import csv
import io
import os
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.data.lists import (
    IMAGE,
    Lists,
    Role,
    below_header,
    open_table,
    read_table,
    role_frame,
)
from pairsight.data.lists.delimited import MAX_ROW_CHARACTERS
from pairsight.data.lists.folders import read_label_folders
from pairsight.data.lists.yesno import yes_no
from pairsight.data.settings import DatasetSettings
from pairsight.errors import UserError
from pairsight.files import csv_text

ROLES = (
    IMAGE,
    Role("who", ("person", "pid"), vague_names=("id",)),
    Role("camera", required=False),
)
ROWS = [["a/x 1.jpg", "007", "1"], ["b/y.PNG", "NA", "2"], ["b/z.jpg", "Zoë", "1"]]
BARE = "a/x 1.jpg,007,1\nb/y.PNG,NA,2\nb/z.jpg,Zoë,1\n"
CLEAN = "path,person,camera\n" + BARE
JOINED = "a.jpg,é\n".encode() + "b.jpg,é\n".encode("cp1252")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, roles=ROLES, path="list.csv", **settings):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    lists = Lists()
    frame = read_table(str(path), roles, DatasetSettings(train=str(path), **settings), lists)
    return SimpleNamespace(frame=frame, problems=lists.problems, warnings=lists.warnings)


def cells(table):
    return table.frame.drop(columns=["file", "row"]).to_numpy().tolist()


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def numbered(text, first):
    return "".join(f"{n},{line}\n" for n, line in enumerate(text.splitlines(), first))


FORMS = {
    "clean": CLEAN,
    "no header": BARE,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": BARE.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": '# path person camera\n"a/x 1.jpg" 007  1\nb/y.PNG NA 2 \nb/z.jpg Zoë 1',
    "padding": CLEAN.replace(",", " , "),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": BARE.replace("\n", "\r"),
    "bom": BARE.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "backslashes": CLEAN.replace("/", "\\"),
    "titles": "People, spring\nExported,2024\n,,\n" + CLEAN,
    "title and no header": "People\n\n" + BARE,
    "group names": "File,Labels,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "remarks": "```csv\n# a.jpg is gone\n" + CLEAN + "---,---,---\n# end\n```\n",
    "total": CLEAN + "Total,,4\n",
    "joined files": CLEAN.replace("b/y", "path,person,camera\nb/y"),
    "trailing separator": BARE.replace("\n", ",\n"),
    "pandas index": ",path,person,camera\n" + numbered(BARE, 0),
    "pandas without names": ",0,1,2\n" + numbered(BARE, 0),
    "index named id": "id,path,person,camera\n" + numbered(BARE, 1),
    "index and no header": numbered(BARE, 1),
    "r index": "path,person,camera\n" + numbered(BARE, 1),
    "order and case": "Camera,PID,Image Path\n" + "".join(",".join(r[::-1]) + "\n" for r in ROWS),
    "unknown names": "Bild,Wer,camera\n" + BARE,
    "floats": CLEAN.replace("1\n", "1.0\n").replace("2\n", "2.0\n"),
    "full-width digit": CLEAN.replace("1\n", "\uff11\n", 1),
    "kept as text": CLEAN.replace("007", '="007"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_result(form):
    table = read(FORMS[form])
    assert (cells(table), table.problems) == (ROWS, [])


def test_rows_are_lines_of_the_file_and_extras_stay_aligned():
    table = read('Title\n\npath,who,note\na.jpg,x,"two\nlines"\n\nb.jpg,,lost\nc.jpg,y,kept\n')
    assert table.frame["row"].tolist() == [4, 8]
    dataset = DatasetSettings(train="list.csv")
    whole = below_header(open_table("list.csv", dataset, Lists()), ROLES, dataset)
    rows = role_frame(whole, ROLES, dataset, Lists())["row"]
    assert whole.extras().loc[rows].to_dict("list") == {"note": ["two\nlines", "kept"]}
    assert [str(problem) for problem in table.problems] == [
        "list.csv, row 7: who is empty: fill it in, or remove the row"
    ]
    titles = {role: whole.title(column) for role, column in whole.roles.items()}
    assert titles == {"image": "path", "who": "who"}
    assert table.frame["camera"].tolist() == ["", ""]


def test_every_bad_row_is_reported_the_first_too():
    table = read(",5\na.jpg,1\nb.jpg,Lee, Ann\nc.jpg,#N/A\nd.jpg,2\ne.jpg,a\0\n")
    assert [problem.row for problem in table.problems] == [1, 3, 4, 6]
    assert table.frame["image"].tolist() == ["a.jpg", "d.jpg"]


def test_one_very_wide_row_is_refused_before_it_takes_memory():
    with pytest.raises(UserError, match="row 2: 20,001 cells"):
        read("a.jpg,x\n" + "," * 20_000 + "\n" + "b.jpg,y\n" * 6000)


@given(
    st.lists(st.sampled_from(["good", "bad", "blank", "remark", "two lines"]), max_size=20),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_every_row_of_data_is_kept_or_named_by_its_line(kinds, ending):
    texts = {
        "good": "a.jpg,x,",
        "bad": "b.jpg,,",
        "blank": "",
        "remark": "# see above",
        "two lines": 'c.jpg,y,"one\ntwo"',
    }
    text, lines = "A title\n\npath,who,note\n", {kind: [] for kind in texts}
    for kind in ["good", *kinds]:
        lines[kind].append(text.count("\n") + 1)
        text += texts[kind] + "\n"
    table = read(text.replace("\n", ending))
    assert table.frame["row"].tolist() == sorted(lines["good"] + lines["two lines"])
    assert [problem.row for problem in table.problems] == lines["bad"]


def test_an_empty_optional_column_keeps_its_place():
    roles = (IMAGE, Role("class"), Role("item", required=False), Role("tags", required=False))
    table = read("a.jpg,42,,5 311 7\nb.jpg,3,,\n", roles)
    assert cells(table) == [["a.jpg", "42", "", "5 311 7"], ["b.jpg", "3", "", ""]]


@pytest.mark.parametrize("top", ["", "path\n"])
def test_a_single_column_keeps_spaces_and_commas(top):
    table = read(top + "my photo.jpg\nlee, ann.jpg\nold one.png\n", [IMAGE])
    assert cells(table) == [["my photo.jpg"], ["lee, ann.jpg"], ["old one.png"]]


def test_commas_in_names_do_not_outvote_the_separator():
    assert cells(read("a,1.jpg;Lee, Ann\nb,2.jpg;Roy, Bo\n"))[0] == ["a,1.jpg", "Lee, Ann", ""]


@pytest.mark.parametrize(
    ("content", "message", "settings"),
    [
        ("path,person,pid\na.jpg,x,1\nb.jpg,x,2\n", "columns", {"columns": {"who": "Person"}}),
        ("path,who,who\na.jpg,x,1\nb.jpg,x,2\n", "columns", {"columns": {"who": 2}}),
        ("Bild,Ort,Wer\na.jpg,1,x\n", "columns", {"columns": {"who": "wer"}}),
        ("4,x,a.jpg\n4,y,b.jpg\n", "columns", {"columns": {"who": 2}}),
        ("a.jpg:x\nb.jpg:y\n", "separator", {"separator": ":"}),
    ],
)
def test_an_unclear_list_names_the_setting_that_settles_it(content, message, settings):
    with pytest.raises(UserError, match=f"list.csv.*`{message}`"):
        read(content)
    assert cells(read(content, **settings))[0] == ["a.jpg", "x", ""]


def test_header_setting_overrides_detection():
    assert len(read("path,who\na.jpg,x\n", header=False).frame) == 2
    assert len(read("first.jpg,who\na.jpg,x\n", header=True).frame) == 1


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("path,who\n", {}, "no rows"),
        ('a.jpg,x\nb.jpg,"y\nc.jpg,z\n', {}, "row 2: a quote"),
        ('a.jpg,"x\nb.jpg,y\nc.jpg,z"\nd.jpg,w\n', {}, "row 1: a quote"),
        ("a.jpg,x\n" + "b," * MAX_ROW_CHARACTERS, {}, "row 2: longer than the limit"),
        ("a.jpg,x\nb.jpg," + "y" * 200_000, {}, "row 2: a cell is longer"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1" + bytes(range(256)), {}, "not a text file"),
        (b"PK\x03\x04 cut short", {}, "xlsx"),
        (JOINED, {"encoding": "utf-8"}, "row 2.*`encoding`"),
        (CLEAN, {"encoding": "ascii"}, "row 4.*`encoding`"),
        (CLEAN, {"encoding": "utf-9"}, "encoding: utf-9"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"columns": {"imag": 1}}, "Did you mean 'image'"),
        (CLEAN, {"columns": {"who": "persn"}}, "Did you mean 'person'"),
        (CLEAN, {"columns": {"who": 0}}, "columns 1 to 3"),
        (CLEAN, {"columns": {"who": 2, "camera": 2}}, "two roles"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals(content, settings, message):
    with pytest.raises(UserError, match=message):
        read(content, **settings)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("Łódź", "cp1250"), ("Юля", "cp1251"), ("山田", "cp932"), ("Zoë", "mac_roman")],
)
def test_the_encoding_setting_settles_any_code_page(name, encoding):
    content = f"{name}.jpg,{name}\n".encode(encoding)
    table = read(content, encoding=encoding)
    assert (cells(table), table.warnings) == ([[f"{name}.jpg", name, ""]], [])
    assert "`encoding`" in read(content).warnings[0]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Zoë José Müller François", "cp1252"),
        ("Юля Иван Ольга Сергей", "cp1251"),
        ("山田 佐藤 さくら タロウ", "cp932"),
        ("김민수 이서연 박지훈 최유진", "cp949"),
    ],
)
def test_a_chosen_code_page_is_named(names, encoding):
    table = read("".join(f"{name}.jpg,{name}\n" for name in names.split()).encode(encoding))
    assert cells(table) == [[f"{name}.jpg", name, ""] for name in names.split()]
    assert f"read as {encoding}" in table.warnings[0]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("Юля", "cp1251"),
        ("山田", "cp932"),
        ("Łukasz Paweł Żaneta", "cp1250"),
        ("Νίκος Μαρία Γιώργος", "cp1253"),
        ("Ayşe Çağrı Işık", "cp1254"),
        ("Zoë José Müller", "mac_roman"),
    ],
)
def test_names_that_a_guess_would_garble_are_refused(names, encoding):
    lines = (f"img/{n}_{k}.jpg,{name}\n" for n, name in enumerate(names.split()) for k in range(4))
    with pytest.raises(UserError, match=r"row \d+: the list is not UTF-8.*`encoding: cp"):
        read(("path,identity\n" + "".join(lines)).encode(encoding))


def test_a_list_in_two_encodings_is_refused():
    with pytest.raises(UserError, match="row 1: the list is not UTF-8"):
        read(JOINED)


def test_a_guessed_code_page_is_a_warning():
    assert "`encoding`" in read(FORMS["cp1252"]).warnings[0]
    assert not read(FORMS["cp1252"], encoding="cp1252").warnings


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["B4"].number_format = "000"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def test_xlsx_is_read_as_it_is_shown():
    rows = [["Title"], [], ["path", "who", "camera"], ["a/x 1.jpg", 7, 1.0], *ROWS[1:]]
    table = read(workbook(notes=[["Ask Ann", "first"]], people=rows))
    assert (cells(table), table.frame["row"].tolist()) == (ROWS, [4, 5, 6])


def test_xlsx_with_two_lists_needs_a_sheet():
    content = workbook(old=[["a.jpg", "x"]], new=ROWS)
    with pytest.raises(UserError, match=r"old, new.*`sheet`"):
        read(content)
    with pytest.raises(UserError, match="Did you mean 'new'"):
        read(content, sheet="neww")
    assert cells(read(content, sheet="new")) == ROWS


def test_a_csv_that_pairsight_wrote_reads_back():
    rows = [["=cmd.jpg", "-1", "@home"], ['<b>"$(x)".jpg', "+1", "'t Hooft"]]
    assert cells(read(csv_text(pd.DataFrame(rows, columns=["image", "who", "camera"])))) == rows


def test_equal_files_have_equal_references(tmp_path):
    names = ["x/a.jpg", "./x//a.jpg", "x\\a.jpg", "../d/x/a.jpg", f"{tmp_path}/d/x/a.jpg"]
    content = "".join(f"{name},p\n" for name in names)
    assert set(read(content, path="d/list.csv").frame["image"]) == {"d/x/a.jpg"}
    assert set(read(content, root="./d/").frame["image"]) == {"d/x/a.jpg"}


def test_a_parent_step_follows_a_linked_folder():
    touch("store/lists/keep", "store/a.jpg")
    os.symlink("store/lists", "link")
    assert read("../a.jpg,p\n", path="link/list.csv").frame["image"][0] == "store/a.jpg"


def test_paths_from_another_computer_are_found_under_the_root():
    touch("d/img/p/a.jpg")
    table = read("C:\\Users\\ann\\img\\p\\a.jpg,p\nC:\\Users\\ann\\img\\q\\b.jpg,q\n", root="d")
    assert table.frame["image"].tolist() == ["d/img/p/a.jpg", "d/img/q/b.jpg"]


@pytest.mark.parametrize(("listed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_the_disk_in_either_form(listed, stored):
    touch(unicodedata.normalize(stored, "José/é.jpg"))
    table = read(unicodedata.normalize(listed, "José/é.jpg,p\n"))
    assert os.path.isfile(table.frame["image"][0])


def test_rows_cost_no_file_system_calls(monkeypatch):
    content = "".join(f"p{n // 10}/é{n}.jpg,{n // 10}\n" for n in range(1000))
    calls, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda *args, **kw: calls.append(args) or stat(*args, **kw))
    assert len(read(content).frame) == 1000
    assert len(calls) < 50


@pytest.mark.parametrize(
    ("values", "yes", "expected"),
    [
        ("1 0 1.0 0,0 1.000e+00", None, [1, 0, 1, 0, 1]),
        ("+1 -1 Yes NO TRUE false Same different", None, [1, 0] * 4),
        ("1 0 0 -1 2 0.5 maybe", None, [1, 0, 0, -1, -1, -1, -1]),
        ("1 0 0.0 same different", "0", [0, 1, 1, 1, 0]),
        ("1 2 2 3", "1", [1, 0, 0, -1]),
        ("gleich anders anders typo", "Gleich", [1, 0, 0, -1]),
    ],
)
def test_yes_no(values, yes, expected):
    assert yes_no(pd.Series(values.split()), yes).tolist() == expected


def test_a_folder_per_label():
    touch("d/cat/a.jpg", "d/dog/pug/b.png", "d/stray.jpg", "d/cat/Thumbs.db")
    lists = Lists()
    frame = read_label_folders("./d/", lists)
    assert frame[["image", "label"]].to_numpy().tolist() == [
        ["d/cat/a.jpg", "cat"],
        ["d/dog/pug/b.png", "dog/pug"],
    ]
    assert [problem.file for problem in lists.problems] == ["d/stray.jpg"]
    assert Path("d/dog/pug") in lists.watched
    with pytest.raises(UserError, match="a folder per class"):
        read_label_folders("d/cat", lists)


WORDS = st.text("abZ07é山 ,;|'\"_", max_size=8).map(lambda text: f"w{text}w")


@given(
    rows=st.lists(st.tuples(WORDS.map("{}.jpg".format), WORDS, WORDS), min_size=1, max_size=8),
    order=st.permutations(range(3)),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_reads_back(rows, order, separator, ending, encoding, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerows([row[i] for i in order] for row in [("path", "who", "camera"), *rows])
    table = read(text.getvalue().encode(encoding))
    assert cells(table) == [list(row) for row in rows]
    assert table.frame["row"].tolist() == list(range(2, len(rows) + 2))


PIECES = [
    b"a.jpg",
    b"path",
    b"who",
    b"1",
    b"x",
    b",",
    b";",
    b" ",
    b"\n",
    b'"',
    b"\0",
    b"\xe9",
    b"#",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join) | st.binary(max_size=60))
def test_any_content_gives_complete_rows_or_a_message(content):
    with tempfile.TemporaryDirectory() as folder, suppress(UserError):
        table = read(content, path=Path(folder, "list.csv"))
        assert (table.frame[["image", "who"]] != "").all(axis=None)
        assert not set(table.frame["row"]) & {problem.row for problem in table.problems}
