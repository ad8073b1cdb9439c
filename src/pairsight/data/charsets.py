"""Which encoding a text file has."""

import codecs
import re
from collections.abc import Callable

from charset_normalizer import from_bytes

from pairsight.errors import UserError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODE_PAGES = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac_roman", "cp850", "koi8_r", "iso8859_2"),
)


def _decoded(content: bytes, encoding: str) -> str | None:
    try:
        return content.decode(encoding)
    except UnicodeError:
        return None


def find_encoding(
    file: str, content: bytes, given: str | None, is_image: Callable[[str], bool]
) -> tuple[str, bool]:
    """An encoding that decodes all of `content`, and whether it is a guess."""
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    encoding = marked or given or _unmarked_utf16(content[:4096])
    if encoding:
        _check(file, content, encoding)
        return encoding, False
    if b"\0" in content[:4096] and re.search(rb"[\x01-\x08\x0e-\x19]", content[:4096]):
        raise UserError(f"{file} is not a text file. Give a list saved as CSV or xlsx.")
    if content.isascii() or _decoded(content, "utf-8") is not None:
        return "utf-8", False
    return _code_page(file, content, is_image)


def _check(file: str, content: bytes, encoding: str) -> None:
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UserError(
            f"{file}, row {line}: the text is not valid {encoding}. "
            "Save the list as UTF-8, or correct `encoding`."
        ) from None
    except (LookupError, ValueError):
        raise UserError(
            f"{file} cannot be read with `encoding: {encoding}`. "
            "Use a name such as utf-8 or cp1252."
        ) from None


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _code_page(file: str, content: bytes, is_image: Callable[[str], bool]) -> tuple[str, bool]:
    lines = [line for line in content.splitlines() if not line.isascii()]
    if sum(_decoded(line, "utf-8") is not None for line in lines) * 2 >= len(lines):
        _check(file, content, "utf-8")  # Lists in two encodings were joined: name the row.
    sample = b"\n".join(lines[:200])[:20_000].rpartition(b"\n")[0] or lines[0][:20_000]
    # Statistics are weak on a few names, but only the right code page spells files that exist.
    for encoding in _CODE_PAGES:
        cells = re.split(r'[,;\t|"\n]', sample.decode(encoding, "replace"))
        names = [cell.strip() for cell in cells if not cell.isascii()][:8]
        if any(map(is_image, names)) and _decoded(content, encoding) is not None:
            return encoding, False
    # Western text has accents between plain letters; other scripts have runs of high bytes.
    guesses = [match.encoding for match in from_bytes(sample, cp_isolation=list(_CODE_PAGES))]
    western = not re.search(rb"[\x80-\xff]{4}", sample)
    for encoding in ["cp1252", *guesses] if western else [*guesses, "cp1252"]:
        if _decoded(content, encoding) is not None:
            return encoding, True
    raise UserError(f"{file}: the encoding is unclear. Save it as UTF-8, or set `encoding`.")
