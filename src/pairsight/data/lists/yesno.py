"""The ways in which people write yes and no."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

YES, NO, UNKNOWN = 1, 0, -1

# These say whether two images match, whatever a data set's 1 means.
_OUTRIGHT = {
    **dict.fromkeys(("same", "match", "matched", "genuine", "similar"), YES),
    **dict.fromkeys(("different", "diff", "not same", "dissimilar", "impostor", "imposter"), NO),
    **dict.fromkeys(("mismatch", "mismatched", "no match", "non match", "nonmatch"), NO),
}
_FLAGS = {
    **dict.fromkeys(("1", "yes", "y", "true", "t", "positive", "pos"), YES),
    **dict.fromkeys(("0", "-1", "no", "n", "false", "f", "negative", "neg"), NO),
    # What a spreadsheet writes for TRUE and FALSE in other languages.
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), YES),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar"), NO),
}
_WHOLE = re.compile(r"\+?(-?\d+)(?:[.,]0*)?(?:e[-+]?0+)?")


def _spelling(cell: str) -> str:
    text = unicodedata.normalize("NFKC", cell).strip().casefold().replace("\u2212", "-")
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else re.sub(r"(?<=\w)[-_ ]+", " ", text).removesuffix(".")


def is_yes_no(cell: str) -> bool:
    word = _spelling(cell)
    return word in _FLAGS or word in _OUTRIGHT


def is_outright(cell: str) -> bool:
    """Whether a label is a word such as `same`, which no column name can turn around."""
    return _spelling(cell) in _OUTRIGHT


def yes_no(cells: pd.Series, yes: str | None = None) -> np.ndarray:
    """int8: YES, NO or UNKNOWN for each cell. `yes` is the value that the user says means yes."""
    codes, unique = pd.factorize(cells, use_na_sentinel=False)
    words = [_spelling(str(cell)) for cell in unique]
    counts: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(codes), strict=True):
        counts[word] += count
    meaning = _FLAGS | _OUTRIGHT
    if yes is not None:
        meaning = _meaning_given(_spelling(yes), counts)
    if counts["0"] and counts["-1"]:
        # Beside 0 and 1, -1 tends to mean "not labelled", so the two are not merged.
        doubtful = min(("-1", "0"), key=counts.__getitem__)
        if meaning.get("0") == meaning.get("-1"):
            meaning.pop(doubtful, None)
    return np.array([meaning.get(word, UNKNOWN) for word in words], dtype=np.int8)[codes]


def _meaning_given(yes: str, counts: Counter[str]) -> dict[str, int]:
    meaning = dict(_OUTRIGHT)
    if yes in _FLAGS:
        meaning |= {word: int(flag == _FLAGS[yes]) for word, flag in _FLAGS.items()}
    elif yes not in _OUTRIGHT:
        meaning[yes] = YES
    else:
        meaning |= _FLAGS
    others = [word for word, _ in counts.most_common() if word and word != yes]
    # In a code of the user's own, such as 1 and 2, the other usual value means no.
    if counts[yes] and others and all(meaning.get(word) != NO for word in others):
        meaning.setdefault(others[0], NO)
    return meaning
