"""Result files as the competition takes them: writing a zip, and scoring anyone's."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from pairsight.data.lists.text import code_page_warnings
from pairsight.errors import UserError, listing
from pairsight.tasks.text.evaluation.matching import match, metrics
from pairsight.tasks.text.icdar import format_boxes, parse_words
from pairsight.tasks.text.textfiles import TextFile, text_files
from pairsight.tasks.text.words import Words

SHOWN_PROBLEMS = 20


def submission_zip(names: Iterable[str], found: Iterable[np.ndarray]) -> bytes:
    """`res_NAME.txt` for each image. A name that recurs gets its position as a suffix."""
    stream, used = io.BytesIO(), set()
    with zipfile.ZipFile(stream, "w") as archive:
        for position, (name, corners) in enumerate(zip(names, found, strict=True), 1):
            name = name.encode(errors="replace").decode()
            while name.lower() in used:
                name = f"{name}_{position}"
            used.add(name.lower())
            # A bare ZipInfo has a fixed date, so equal results give equal bytes.
            member = zipfile.ZipInfo(f"res_{name}.txt")
            archive.writestr(member, format_boxes(corners), zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _by_image(source: Path, prefixes: tuple[str, ...]) -> dict[str, TextFile]:
    """The files with the first prefix that any has, so that a README among them is passed over."""
    files = text_files(source)[0]
    if not files:
        raise UserError(f"{source} holds no .txt file. Give files such as {prefixes[0]}img_1.txt.")
    prefix = next((p for p in prefixes if any(file.key.startswith(p) for file in files)), "")
    chosen: dict[str, TextFile] = {}
    for file in files:
        if file.key.startswith(prefix):
            first = chosen.setdefault(file.key.removeprefix(prefix), file)
            if first is not file:
                raise UserError(f"{first.path} and {file.path} are for one image. Remove one.")
    return chosen


def _parsed(files: dict[str, TextFile], code_pages: dict[str, str]) -> dict[str, Words]:
    words, problems = {}, []
    for image, file in files.items():
        try:
            words[image], bad = parse_words(file.path, file.read(), None, code_pages)
        except UserError as error:
            raise UserError(f"{file.path}: {error}. Check the path.") from None
        problems += bad
    if problems:
        raise UserError(f"Mend these rows:\n{listing(problems, SHOWN_PROBLEMS)}")
    return words


def score_files(truth: Path, found: Path) -> dict[str, Any]:
    """The metrics of the results in `found`. Both are folders or zips."""
    truths, results = _by_image(truth, ("gt_",)), _by_image(found, ("res_", "gt_"))
    if strays := [file.path for image, file in results.items() if image not in truths]:
        raise UserError(
            f"{len(strays)} result files have no ground truth in {truth} (such as {strays[0]}). "
            "Name them res_NAME.txt to match gt_NAME.txt, or remove them."
        )
    pages: dict[str, str] = {}
    boxes = {image: words.corners for image, words in _parsed(results, pages).items()}
    nothing = np.zeros((0, 4, 2))
    matchings = [
        match(words, boxes.get(image, nothing)) for image, words in _parsed(truths, pages).items()
    ]
    warnings = code_page_warnings(pages)
    if absent := [file.path for image, file in truths.items() if image not in results]:
        warnings += [
            f"{len(absent)} images have no result file in {found} (such as that of {absent[0]}). "
            "Their words count as missed."
        ]
    return {**metrics(matchings), **({"warnings": warnings} if warnings else {})}
