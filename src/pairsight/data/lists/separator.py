"""Which character parts the cells of a text list."""

import csv
from collections import Counter

from pairsight.data.images import has_image_suffix
from pairsight.data.lists.table import clean
from pairsight.errors import UserError

SEPARATORS = (",", "\t", ";", "|", " ")
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_NONE = "\x1f"  # For a list of one column.


def given_separator(file: str, given: str) -> str:
    separator = _NAMED.get(given.lower(), given.strip(" ") or " ")
    if len(separator) != 1 or separator in '"\r\n':
        raise UserError(
            f"{file} cannot be read with `separator: {given}`. "
            "Give one character, `tab` or `space`."
        )
    return separator


def find_separator(head: list[str], columns: int) -> str:
    """The one that frees the most image names, and then gives the most rows of one length."""
    lines = [line for line in head if line.strip()]

    def merit(separator: str) -> tuple[int, bool, int]:
        spaced = (line.replace("\t", " ").strip() + "\n" for line in lines)
        try:
            source = spaced if separator == " " else lines
            rows = list(csv.reader(source, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return -1, False, 0
        lengths = Counter(len(row) for row in rows if len(row) > 1)
        regular = max(lengths.values(), default=0)
        if not regular or (columns < 2 and regular * 2 <= len(rows)):
            return -1, False, 0
        images = sum(has_image_suffix(clean(cell)) for row in rows if len(row) > 1 for cell in row)
        return images, separator != " " and regular * 2 > len(rows), regular

    def fits_header(separator: str) -> bool:
        """Another one may part several photos within a cell."""
        counts = {line.count(separator) for line in lines}
        return separator != " " and len(counts) == 1 and 0 not in counts and len(lines) > 1

    best = max(SEPARATORS, key=merit)
    if lines and best not in lines[0] and best != " " and not has_image_suffix(lines[0].strip()):
        best = next(filter(fits_header, SEPARATORS), best)
    if merit(best)[0] < 0:
        return _NONE
    if best == " " and columns < 2:
        # A bare list of paths may have spaces in them.
        whole = sum(has_image_suffix(clean(line).strip('"')) for line in lines)
        return best if merit(best)[0] > whole else _NONE
    return best
