import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pairsight.data.lists import text
from pairsight.errors import UserError

printable = st.text(st.characters(exclude_categories=["C"]) | st.sampled_from(",\t\n"))
marks = st.lists(st.sampled_from(["a.jpg", *"_#,-.=*10 \n"])).map("".join)


def read(content, given=None):
    code_pages = {}
    return "".join(text.read_blocks("x.csv", content, given, code_pages)), code_pages


@given(printable | marks, st.sampled_from([1, 3, 3000]))
@example("# coding: cp1251\nZoë.jpg,1\n", 1)
@example("é山.jpg,Юля\n", 1)
@example("###,###\n", 1)
def test_utf8_and_ascii_are_always_read_as_utf8(line, times):
    assert read(line.encode() * times) == (line * times, {})


@given(printable, st.sampled_from(["utf-8-sig", "utf-16", "utf-32"]))
def test_a_byte_order_mark_outranks_the_setting(line, encoding):
    content = f"a.jpg,{line}".encode(encoding)
    assert read(content) == read(content, "cp1252") == (f"a.jpg,{line}", {})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32", "cp932"])
def test_a_long_file_is_judged_by_whole_characters(encoding, monkeypatch):
    whole = "さくら/1.jpg,さくら\n" * 100
    for size in range(400, 480, 4):
        monkeypatch.setattr(text, "JUDGED_BYTES", size)
        assert read(whole.encode(encoding))[0] == whole


def test_another_encoding_below_the_judged_part_names_its_row(monkeypatch):
    monkeypatch.setattr(text, "JUDGED_BYTES", 400)
    with pytest.raises(UserError, match=r"row 50001: .*not valid utf-8.*`encoding`"):
        read(b"a.jpg,1\n" * 50_000 + "é.jpg,1\n".encode("cp1252") * 5000)


def test_many_files_share_one_warning():
    one, other = text.code_page_warnings({"a": "cp1252", "b": "cp932", "c": "cp1252"})
    assert "a (like 1 more) is not UTF-8 and is read as cp1252" in one
    assert "b is not UTF-8 and is read as cp932" in other
