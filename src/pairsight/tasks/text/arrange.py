"""From scanned rows to splits, with an audit of the boxes."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from pairsight.data.lists import Lists
from pairsight.data.splits import assign, missing_fractions
from pairsight.data.store.dataset import Arranged
from pairsight.errors import UserError
from pairsight.tasks.text.settings import TextDataset
from pairsight.tasks.text.words import Split, Words, polygons

FEW_WORDS, MOST_FAULTY = 5, 0.2
"""Real sets have a few stray words. More mean that all the corners are wrong."""


def _split(frame: pd.DataFrame, scanned: Lists) -> Split:
    all_words = []
    for image, words, fractions in frame[["image", "words", "fractions"]].itertuples(index=False):
        if fractions:
            # Rounding undoes float32, so that records score exactly as their text files do.
            words = Words((words.corners * scanned.sizes[image][::-1]).round(2), words.ignored)
        all_words.append(words)
    return Split(frame["image"].to_numpy(), np.array(frame["name"].tolist(), str), all_words)


def _counts(split: Split) -> dict[str, int]:
    return {
        "images": len(split.images),
        "words": len(split.counted()),
        "ignored_words": sum(int(words.ignored.sum()) for words in split.words),
    }


def _audit(name: str, split: Split, scanned: Lists) -> list[str]:
    owners = np.repeat(split.images, [np.sum(~words.ignored) for words in split.words])
    shapes, (heights, widths) = polygons(split.counted()), scanned.sizes[owners].T
    areas = shapely.area(shapes)
    inside = shapely.area(shapely.intersection(shapes, shapely.box(0, 0, widths, heights)))
    faults = {
        "lie mostly outside their image": (
            inside < areas / 2,
            "Check that the images were not resized or turned after they were labelled.",
        ),
        "cover less than a pixel": (areas < 1, "Give corners in pixels, not as fractions."),
    }
    for fault, (found, remedy) in faults.items():
        if found.sum() > max(FEW_WORDS, len(found) * MOST_FAULTY):
            raise UserError(
                f"{found.sum():,} of the {len(found):,} words of {name} {fault} (such as in "
                f"{scanned.names[owners[found][0]]}). {remedy}"
            )
    return [
        f"{found.sum()} words of {name} {fault} (such as in {scanned.names[owners[found][0]]}). "
        f"{remedy}"
        for fault, (found, remedy) in faults.items()
        if found.any()
    ]


def describe(scanned: Lists) -> dict[str, Any]:
    split = _split(scanned.first_list(), scanned)
    empty = sum(bool(words.ignored.all()) for words in split.words)
    return _counts(split) | {"images_without_words": empty}


def arrange(scanned: Lists, dataset: TextDataset) -> Arranged:
    frames, notes = dict(scanned.frames), []
    if fractions := missing_fractions(dataset, frames):
        whole = frames["train"]
        places = assign(len(whole), fractions, np.random.default_rng(dataset.split_seed), least=1)
        # Copies of a picture follow the first.
        _, firsts, rows = np.unique(scanned.contents[whole["image"]], True, True)
        places = places[firsts[rows]]
        frames |= {name: whole[places == name] for name in ("train", *fractions)}
        if any(frame.empty for frame in frames.values()):
            raise UserError(
                f"{dataset.train}: {len(whole)} images are too few to hold out "
                f"{' and '.join(fractions)}. Add images, lower the fractions, or name those splits."
            )
        notes = [
            f"{name} is {len(frames[name])} images held out from train (seed {dataset.split_seed})."
            for name in fractions
        ]
    arranged = Arranged({}, {}, {}, notes=notes)
    for name in ("train", "val", "test"):
        split = _split(frames[name], scanned)
        arranged.arrays |= split.to_arrays(name)
        arranged.images[name], arranged.counts[name] = split.images, _counts(split)
        arranged.warnings += _audit(name, split, scanned)
        if not arranged.counts[name]["words"]:
            arranged.warnings.append(f"{name} has no word other than ###, so its F is always 0.")
    return arranged
