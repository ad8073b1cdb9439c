"""Identities that a typist or a spreadsheet has split or joined."""

import re
import unicodedata
from collections import defaultdict

import pandas as pd

from pairsight.errors import UserError, some

_MONTH = "(?:jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*"
_DATE = re.compile(
    rf"\d\d?[-. ]+{_MONTH}(?:[-. ]+\d+)?|{_MONTH}[-. ]+\d\d|\d\d?([./])\d\d?\1\d{{2,4}}"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_SHOWN = 5


def _words(name: str) -> tuple[str, ...]:
    """Without case, accents, punctuation, leading zeros and a final `.0`."""
    text = unicodedata.normalize("NFKD", name.casefold().removesuffix(".0"))
    text = "".join(c for c in text if not "\u0300" <= c <= "\u036f")
    text = re.sub(r"(?<=[^\W\d_])[-_ .']+(?=[^\W\d_])", "", text)
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\d\s_.,'#/:-]+", text))


def alike(identities: pd.Series) -> list[list[str]]:
    """The names that may be spellings of one. `identities` has a name for each image."""
    sizes = identities.astype(object).value_counts().sort_index()
    by_words = defaultdict(list)
    for name in sizes.index:
        by_words[_words(name)].append(name)
    groups = [names for names in by_words.values() if len(names) > 1]
    # Where few identities have a single image, one that is a letter away from another is a typo.
    if (sizes == 1).mean() <= 0.2:
        near = defaultdict(set)
        for name in (name for name in sizes.index if re.fullmatch(r"\D{5,40}", name)):
            # Names that differ in a last letter alone, as in `zebra_a`, are a series.
            ends = len(name) - bool(re.search(r"[\W_].\Z|[a-z][A-Z]\Z", name))
            for shorter in (name, *(name[:at] + name[at + 1 :] for at in range(ends))):
                near[shorter].add(name)
        found = {tuple(sorted(names)) for names in near.values() if len(names) == 2}
        groups += [
            [a, b]
            for a, b in sorted(found)
            if min(sizes[a], sizes[b]) == 1 < max(sizes[a], sizes[b]) and _words(a) != _words(b)
        ]
    return groups


def refuse_rounded(identities: pd.Series) -> None:
    """A spreadsheet gives long numbers that differ only in their last digits one name."""
    names = sorted(identities.unique())
    long = [name for name in names if len(name) > 15 and name.isdecimal()]
    cut = long if len(long) > 1 and not any(name[15:].strip("0") for name in long) else []
    if rounded := [name for name in names if _ROUNDED.fullmatch(name)] + cut:
        raise UserError(
            f"{len(rounded):,} identities look like rounded numbers that a spreadsheet has made "
            f"({some(rounded)}), which joins individuals. Import the original column as text, or "
            "put a letter before each name."
        )


def audit_spelling(identities: pd.Series) -> list[str]:
    names, warnings = sorted(identities.unique()), []
    if groups := alike(identities):
        shown = "; ".join(" and ".join(f"'{name}'" for name in own) for own in groups[:_SHOWN])
        warnings.append(
            f"{sum(map(len, groups)):,} identities are spelled almost like another, and count as "
            f"different individuals of one split: {shown}{'; ...' * (len(groups) > _SHOWN)}. Where "
            "they are one, spell it one way."
        )
    if 0 < len(dates := [name for name in names if _DATE.fullmatch(name)]) < len(names):
        warnings.append(
            f"{len(dates):,} identities look like dates that a spreadsheet has made "
            f"({some(dates)}), which can join or split individuals. Import the original column as "
            "text."
        )
    return warnings
