"""The lines of an ICDAR file: `x1,y1,x2,y2,x3,y3,x4,y4`, and then any text.

ICDAR 2013 has upright boxes instead: `left, top, right, bottom, "word"`.
"""

import re

import numpy as np

from pairsight.data.lists.text import read_blocks
from pairsight.errors import Problem, UserError
from pairsight.tasks.text.words import Words

DONT_CARE = "###"
FARTHEST = 1e6

_NUMBER = r"[-+]?(?:\d+(?:POINT\d*)?|POINT\d+)(?:[eE][-+]?\d+)?"
_HEADER = re.compile(r"\W*x_?1\W+y_?1\W+x_?2\W+y_?2\W+x_?3\W+y_?3\W+x_?4\W+y_?4\b", re.IGNORECASE)
_PADDING = ' \t,;|"\0\x1a\ufeff\xa0'


def _patterns(separator: str, point: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A word's line, and text that is rather two or more further corners."""
    number = _NUMBER.replace("POINT", point)
    line = separator.join([f'"?({number})"?'] * 8) + f"(?:{separator}(.*))?"
    return re.compile(line), re.compile(separator.join([number] * 4))


# A comma is a decimal mark only where something else separates the numbers.
_FORMS = (
    _patterns(r"\s*,\s*", r"\."),
    _patterns(r" *[;|\t] *", "[.,]"),
    _patterns(r"\s+", r"\."),
)
_UPRIGHT = re.compile(
    r"(?:\s*[,;]\s*|\s+)".join([r"(-?\d+(?:\.\d+)?)"] * 4 + [r"""(".*"|[^\s\d,;."-][^\s,;]*)"""])
)


def _upright_word(line: str) -> tuple[list[float], bool]:
    if not (match := _UPRIGHT.fullmatch(line)):
        raise ValueError(f'{line[:60]!r} is not left, top, right, bottom, "text" like other lines')
    left, top, right, bottom = numbers = [float(cell) for cell in match.groups()[:4]]
    if right <= left or bottom <= top or max(map(abs, numbers)) > FARTHEST:
        raise ValueError("the four numbers are not left, top, right and bottom in pixels")
    return [left, top, right, top, right, bottom, left, bottom], match[5].strip('"') == DONT_CARE


def _word(line: str) -> tuple[list[float], bool]:
    """The coordinates, and whether the word is don't care. Raises ValueError with the cause."""
    for pattern, more_corners in _FORMS:
        if not (match := pattern.fullmatch(line)):
            continue
        *cells, text = match.groups("")
        numbers = [float(cell.replace(",", ".")) for cell in cells]
        if max(map(abs, numbers)) > FARTHEST:
            raise ValueError(f"a coordinate is beyond {FARTHEST:,.0f}: give pixels")
        if more_corners.match(text):
            raise ValueError(
                "more than four corners: give four, or put quotes around text made of numbers"
            )
        # ICDAR 2017 and 2019 put the script's name before the text.
        return numbers, re.split(r"[,;|\t]", text.strip(_PADDING))[-1].strip(_PADDING) == DONT_CARE
    raise ValueError(
        f"{line[:60]!r} does not start with eight numbers: write x1,y1,x2,y2,x3,y3,x4,y4,text"
    )


def parse_words(
    file: str, content: bytes, encoding: str | None = None, code_pages: dict[str, str] | None = None
) -> tuple[Words, list[Problem]]:
    """The words of the good lines, and a problem for each other line."""
    rows, flags, problems = [], [], []
    try:
        text = "".join(
            read_blocks(file, content, encoding, {} if code_pages is None else code_pages)
        )
    except UserError as error:
        text = ""
        problems.append(Problem(file, 0, str(error).removeprefix(file).lstrip(",: ")))
    lines = {
        row: line.strip("\ufeff\x1a\0").strip()
        for row, line in enumerate(re.split(r"\r*\n|\r", text), 1)
        if line.strip(_PADDING) and not _HEADER.match(line)
    }
    upright = 2 * sum(bool(_UPRIGHT.fullmatch(line)) for line in lines.values()) > len(lines)
    for row, line in lines.items():
        try:
            numbers, ignored = (_upright_word if upright else _word)(line)
        except ValueError as error:
            problems.append(Problem(file, row, str(error)))
            continue
        rows.append(numbers)
        flags.append(ignored)
    return Words(np.reshape(rows, (-1, 4, 2)), np.array(flags, bool)), problems


def format_boxes(corners: np.ndarray) -> str:
    """A result file, as the competition takes it."""
    return "".join(",".join(map(str, box)) + "\r\n" for box in corners.reshape(-1, 8).tolist())
