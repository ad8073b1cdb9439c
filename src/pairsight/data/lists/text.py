"""From a user's bytes to text."""

import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import BinaryIO

from charset_normalizer import from_bytes

from pairsight.errors import UserError, reading

UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
CODE_PAGES = ["cp1252", "cp1251", "cp932", "gb18030", "cp949", "cp950"]
MAX_ROW_CHARACTERS = 1_000_000
JUDGED_BYTES = 8 << 20
"""Of a longer file. The detector holds a decoded copy of all that it is given."""
LETTERS = 8
"""Fewer different ones fit several code pages."""
_WESTERN = re.compile(r"(?:[ -~\xa0°´\u2013\u2019]|[À-ÏÑ-ÖØ-Üß-ïñ-öø-üÿŒœŠšŽž](?![À-ÿ]{2}))*")
_BLOCK_CHARACTERS = 1 << 17


def long_line(file: str, row: int) -> UserError:
    return UserError(
        f"{file}, row {row}: longer than the limit of {MAX_ROW_CHARACTERS:,} characters. "
        "Check that this is a list, with one row on each line."
    )


def _check_lines(file: str, stream: BinaryIO) -> None:
    """Refuse a line that is too long in any encoding, without holding the file in memory."""
    row, size = 1, 4 * MAX_ROW_CHARACTERS + 4
    while len(block := stream.read(size)) == size:
        if not (ends := block.count(b"\n") or block.count(b"\r")):
            raise long_line(file, row)
        row += ends


def read_bytes(
    file: str,
    check: Callable[[str, bytes], None] = lambda *_: None,
    binary: tuple[bytes, ...] = (),
) -> bytes:
    """`check` may refuse the file by its start. It is text, unless that is one of `binary`."""
    with reading(file), open(file, "rb") as stream:
        check(file, head := stream.read(JUDGED_BYTES))
        if len(head) < JUDGED_BYTES or not stream.seekable():
            return head + stream.read()
        if not head.startswith(binary):
            stream.seek(0)
            _check_lines(file, stream)
        stream.seek(0)
        return stream.read()


def _encoding(content: bytes, given: str | None) -> str | None:
    # In all these encodings, a character starts between two such bytes.
    cuts = (at for at in range(JUDGED_BYTES, len(content), 4) if content[at - 1 : at + 1].isascii())
    judged = content[: next(cuts, None)]
    matches = from_bytes(
        judged,
        steps=100,
        threshold=math.inf,  # A list is not prose: no reading is too odd, if it decodes.
        cp_isolation=UNICODE + CODE_PAGES,
        preemptive_behaviour=False,
    )
    # The best match comes first, but for a few names in UTF-8 that is often a code page.
    best = max(matches, key=lambda m: m.encoding == "utf_8" and 0 not in judged, default=None)
    return best.encoding if best and (best.bom or not given) else given


def read_blocks(
    file: str, content: bytes, given: str | None, code_pages: dict[str, str]
) -> Iterator[str]:
    """The text, some whole lines at a time. A code page that is chosen joins `code_pages`."""
    encoding = _encoding(content, given)
    if encoding is None:
        raise UserError(
            f"{file} is not a text file, or its encoding is unclear. Give a list saved as CSV in "
            "UTF-8 or as xlsx, or set `encoding`."
        )
    if encoding in CODE_PAGES and not given:
        code_pages[file] = encoding
    try:
        codec = "utf_8_sig" if encoding == "utf_8" else encoding
        stream = io.TextIOWrapper(io.BytesIO(content), codec, newline="")
        while text := stream.read(_BLOCK_CHARACTERS):
            yield text + stream.readline()
    except UnicodeDecodeError as error:
        # The error's `object` ends where the stream has stopped.
        before = content[: stream.buffer.tell() - len(error.object) + error.start]
        row = before.decode(encoding, "replace").count("\n") + 1
        raise UserError(
            f"{file}, row {row}: the text is not valid {encoding.replace('_', '-')}. "
            "Save the list as UTF-8, or set `encoding` to the one that it has."
        ) from None
    except (LookupError, ValueError):
        raise UserError(
            f"{file} cannot be read with `encoding: {encoding}`. "
            "Use a name such as utf-8 or cp1252."
        ) from None


def garbled(names: Iterable[str], code_page: str) -> str | None:
    """One of these names, if they give reason to doubt the guess at their code page."""
    foreign = [name for name in names if not name.isascii()]
    if code_page == "cp1252":
        odd = [name for name in foreign if not _WESTERN.fullmatch(name)]
    elif len({letter for name in foreign for letter in name if not letter.isascii()}) < LETTERS:
        odd = foreign
    else:
        odd = [n for n in foreign if any(a.islower() and b.isupper() for a, b in pairwise(n))]
    return odd[0] if odd else None


def code_page_warnings(code_pages: dict[str, str]) -> list[str]:
    """One for each code page, since a dataset may have a text file for every image."""
    files: dict[str, list[str]] = {}
    for file, name in code_pages.items():
        files.setdefault(name, []).append(file)
    return [
        f"{first}{f' (like {len(more):,} more)' * bool(more)} is not UTF-8 and is read as {name}. "
        "If names look wrong, set `encoding`."
        for name, (first, *more) in files.items()
    ]
