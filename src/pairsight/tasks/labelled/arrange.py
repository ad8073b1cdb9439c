"""Rows with a class as arrays: `<split>_images`, `<split>_labels` and `<split>_groups`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.settings import DatasetSettings
from pairsight.data.splits import missing_fractions
from pairsight.data.store.dataset import Arranged
from pairsight.errors import UserError, some
from pairsight.tasks.labelled.audit import audit_classes, without_two_labels
from pairsight.tasks.labelled.names import in_order
from pairsight.tasks.labelled.splitting import row_groups, stratified

Frames = Mapping[str, pd.DataFrame]


def _groups(frame: pd.DataFrame, scanned: Lists) -> np.ndarray:
    return row_groups(scanned.contents[frame["image"]], frame.get("identifier"))


def split_frames(scanned: Lists, dataset: DatasetSettings) -> tuple[Frames, list[str]]:
    """The rows of train, val and test, and a note on any split that was made."""
    frames, notes = without_two_labels(scanned)[0], []
    if fractions := missing_fractions(dataset, frames):
        rows = frames["train"]
        labels, groups = pd.factorize(rows["label"], sort=True)[0], _groups(rows, scanned)
        places = stratified(labels, groups, fractions, dataset.split_seed)
        frames |= {split: rows[places == split] for split in ("train", *fractions)}
        if empty := [split for split in fractions if frames[split].empty]:
            raise UserError(
                f"{dataset.train} is too small to hold out `{empty[0]}`: its {len(rows)} rows have "
                f"{groups.max() + 1} distinct images or identifiers in {labels.max() + 1} classes, "
                f"and one of each class must train. Add images, raise `{empty[0]}_fraction`, or "
                f"give a `{empty[0]}` list."
            )
        shares = " and ".join(f"{share:.0%} as {split}" for split, share in fractions.items())
        notes.append(
            f"Held out {shares} from {'each class of ' if labels.max() else ''}train, with seed "
            f"{dataset.split_seed}. Copies of an image and rows with one identifier stay together."
        )
    return {split: frames[split] for split in ("train", "val", "test")}, notes


def _classes(frames: Frames, scanned: Lists) -> list[str]:
    """Empty for a dataset without classes, whose labels are all empty."""
    found = {split: in_order(frame["label"].unique()) for split, frame in frames.items()}
    for split, frame in frames.items():
        if not set(found[split]) & set(found["train"]):
            raise UserError(
                f"{frame['file'].iloc[0]}: none of the {split} classes ({some(found[split])}) is "
                f"among those of train ({some(found['train'])}). Label every list alike, or give "
                "`class_names` if one has names and another indices."
            )
    if found["train"] == [""]:
        return []
    if len(found["train"]) < 2:
        raise UserError(
            f"{frames['train']['file'].iloc[0]}: every training image has the class "
            f"{some(found['train'])}. Add another class, or check `columns`."
        )
    return scanned.meta.get("classes") or in_order(s for labels in found.values() for s in labels)


def arrange_classes(frames: Frames, scanned: Lists, notes: list[str]) -> Arranged:
    classes = _classes(frames, scanned)
    arranged = Arranged({}, {}, {}, {"classes": classes}, notes, without_two_labels(scanned)[1])
    for split, frame in frames.items():
        arranged.images[split] = frame["image"].to_numpy(np.int32)
        arranged.arrays[f"{split}_images"] = arranged.images[split]
        arranged.arrays[f"{split}_groups"] = _groups(frame, scanned).astype(np.int32)
        arranged.counts[split] = {"images": len(frame)}
        if classes:
            labels = pd.Index(classes).get_indexer(frame["label"]).astype(np.int32)
            arranged.arrays[f"{split}_labels"] = labels
            arranged.counts[split]["classes"] = frame["label"].nunique()
    if classes:
        arranged.warnings += audit_classes(frames, classes)
    return arranged


def describe_classes(scanned: Lists) -> dict[str, int]:
    rows = scanned.first_list()
    sizes = rows["label"][rows["label"] != ""].value_counts().tolist()
    summary = {"rows": len(rows), "images": rows["image"].nunique(), "classes": len(sizes)}
    return summary | ({"smallest_class": sizes[-1], "largest_class": sizes[0]} if sizes else {})
