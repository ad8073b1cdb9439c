"""From a dataset's rows to the arrays that training and evaluation read.

Each split has `<split>_images`, `_identities` and `_cameras`. Validation and test also have
`<split>_pairs`, and so does a training split that came as a pair list.
"""

from typing import Any

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.splits import missing_fractions
from pairsight.data.store.dataset import Arranged
from pairsight.errors import UserError
from pairsight.tasks.reid.data.audit import audit_identities, audit_pairs
from pairsight.tasks.reid.data.identities import UNKNOWN, Members, connect, held_out_pairs
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.data.splitting import split_members, split_pairs


def _pairs(frame: pd.DataFrame) -> np.ndarray:
    return np.asarray(frame[["image_a", "image_b", "label"]].to_numpy(np.int32))


def _values(scanned: Lists, column: str) -> pd.Index:
    """One sorted label map for all splits."""
    frames = [frame for frame in scanned.frames.values() if column in frame]
    return pd.Index(sorted({v for frame in frames for v in frame[column].unique()} - {""}), object)


def _members(
    frame: pd.DataFrame, identities: pd.Index, cameras: pd.Index, names: list[str]
) -> Members:
    frame = frame.drop_duplicates(["image", "identity"])
    if len(twice := frame[frame["image"].duplicated()]):
        row = twice.iloc[0]
        raise UserError(
            f"{row['file']}, row {row['row']}: {names[row['image']]} is listed under two "
            "identities. Keep one of its rows."
        )
    return Members(
        frame["image"].to_numpy(),
        identities.get_indexer(frame["identity"].astype(object)),
        cameras.get_indexer(frame["camera"].astype(object)),
    )


def _counts(members: Members, pairs: np.ndarray | None) -> dict[str, int]:
    counts = {"images": len(members), "identities": len(members.groups)}
    if cameras := len(set(members.cameras.tolist()) - {UNKNOWN}):
        counts["cameras"] = cameras
    if pairs is not None:
        positives = int(pairs[:, 2].sum())
        counts |= {"pairs": len(pairs), "positives": positives, "negatives": len(pairs) - positives}
    return counts


def describe(scanned: Lists) -> dict[str, Any]:
    frame = scanned.frames["train"]
    if "label" not in frame:
        labels = _values(scanned, "identity"), _values(scanned, "camera")
        return dict(_counts(_members(frame, *labels, scanned.names), None))
    pairs = _pairs(frame)
    members = connect(pairs)
    return _counts(members, pairs) | {"warnings": audit_pairs(frame, pairs, members)}


def _searchable(query: Members, gallery: Members, distractors: np.ndarray) -> Members:
    """The queries and the gallery as one split, from which to draw test pairs."""
    joined = Members(
        np.concatenate([query.images, gallery.images]),
        np.concatenate([query.identities, gallery.identities]),
        np.concatenate([query.cameras, gallery.cameras]),
    )
    joined = joined.where(np.unique(joined.images, return_index=True)[1])
    return joined.where(~np.isin(joined.identities, distractors))


def _check_usable(split: str, members: Members, pairs: np.ndarray | None, source: str) -> None:
    if split == "train" or pairs is None:
        sizes = [len(group) for group in members.groups]
        if len(sizes) < 2 or max(sizes) < 2:
            raise UserError(
                f"{source}: the {split} split has {len(sizes)} identities, the largest with "
                f"{max(sizes)} image(s). It needs two identities, and two images of one."
            )
    elif len(set(pairs[:, 2].tolist())) < 2:
        raise UserError(f"{source}: the {split} split needs both same and different pairs.")


def arrange(scanned: Lists, dataset: ReidDataset) -> Arranged:
    rng = np.random.default_rng(dataset.split_seed)
    identities, cameras = _values(scanned, "identity"), _values(scanned, "camera")
    distractors = identities.get_indexer(scanned.meta.get("distractors", []))
    members: dict[str, Members] = {}
    pairs: dict[str, np.ndarray] = {}
    notes, warnings = [], []
    for split, frame in scanned.frames.items():
        if "label" in frame:
            pairs[split] = _pairs(frame)
            members[split] = connect(pairs[split])
            warnings += audit_pairs(frame, pairs[split], members[split])
        else:
            members[split] = _members(frame, identities, cameras, scanned.names)

    # Distractors share a label, not an identity, so they belong in a gallery alone.
    for split in {"train", "val", "test"} & members.keys() - pairs.keys():
        members[split] = members[split].where(~np.isin(members[split].identities, distractors))

    fractions = missing_fractions(dataset, members)
    if "query" in members:
        fractions.pop("test", None)
    if fractions:
        parts = split_members(members["train"], fractions, rng, dataset.train)
        members |= parts
        notes.append(f"Split from train by identity: {' and '.join(sorted(fractions))}.")
        if "train" in pairs:
            divided, note = split_pairs(pairs["train"], parts, rng)
            pairs |= divided
            notes.append(note)
    named = [split for split in members if split not in pairs]
    warnings += audit_identities({s: members[s] for s in named}, list(identities), distractors)
    if "test" not in members:
        members["test"] = _searchable(members["query"], members["gallery"], distractors)
        notes.append("Test pairs are drawn from the query and gallery images.")

    for split in ("train", "val", "test"):
        source = dataset.sources().get(split, dataset.train)
        _check_usable(split, members[split], pairs.get(split), source)
        if split != "train" and split not in pairs:
            pairs[split] = held_out_pairs(members[split], dataset.held_out_pairs, rng)
    if junk := scanned.meta.get("junk"):
        notes.append(f"{junk:,} junk images (identity -1) are left out.")

    order = [split for split in ("train", "val", "test", "query", "gallery") if split in members]
    arrays = {f"{split}_pairs": rows for split, rows in pairs.items()}
    for split in order:
        arrays |= members[split].to_arrays(split)
    meta = {key: scanned.meta[key] for key in ("protocol", "split") if key in scanned.meta}
    return Arranged(
        arrays,
        images={
            split: members[split].images
            for split in order
            if split in scanned.frames or split in fractions
        },
        counts={split: _counts(members[split], pairs.get(split)) for split in order},
        meta=meta | {"identities": len(members["train"].groups), "named_splits": sorted(named)},
        notes=notes,
        warnings=warnings,
    )
