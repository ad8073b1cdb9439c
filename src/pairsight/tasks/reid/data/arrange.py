"""From a dataset's rows to the arrays that training and evaluation read.

Each split has `<split>_images`, `_identities`, `_cameras` and perhaps `_encounters`. Validation
and test also have `<split>_pairs`, and so does a training split that came as a pair list.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data.lists import Lists
from pairsight.data.lists.parts import SPLITS
from pairsight.data.splits import missing_fractions
from pairsight.data.store.dataset import Arranged
from pairsight.errors import UserError
from pairsight.tasks.reid.data import audit, encounters, facts, path_groups
from pairsight.tasks.reid.data.cleaning import Cleaned, cleaned, pairs_of
from pairsight.tasks.reid.data.identities import (
    UNKNOWN,
    Members,
    connect,
    held_out_pairs,
    pairs_with_catalogue,
    without_copies,
)
from pairsight.tasks.reid.data.lists.sides import FLANKS
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.data.splitting import split_members, split_pairs
from pairsight.tasks.reid.data.visits import dated_by_clock


@dataclass
class _Splits:
    members: dict[str, Members] = field(default_factory=dict)
    pairs: dict[str, np.ndarray] = field(default_factory=dict)
    drawn: dict[str, int] = field(default_factory=dict)
    """For a split made from a pair list, how many of its last pairs are drawn negatives."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    names: list[str] | None = None
    """For each member of `train`, the name of its individual, if a list or a path gives one."""
    placed: dict[str, str] = field(default_factory=dict)
    remembered: bool = False

    def counts(self, split: str) -> dict[str, int]:
        counts = _counts(self.members[split], self.pairs.get(split))
        if (drawn := self.drawn.get(split)) is not None:
            counts |= {"listed_negatives": counts["negatives"] - drawn, "drawn_negatives": drawn}
        return counts


def _values(scanned: Lists, column: str) -> pd.Index:
    """One sorted label map for all splits."""
    frames = [frame for frame in scanned.frames.values() if column in frame]
    return pd.Index(sorted({v for frame in frames for v in frame[column].unique()} - {""}), object)


def _members(
    frame: pd.DataFrame, identities: pd.Index, cameras: pd.Index, times: pd.Index
) -> Members:
    frame = frame.drop_duplicates(["image", "identity"])
    return Members(
        frame["image"].to_numpy(),
        identities.get_indexer(frame["identity"].astype(object)),
        cameras.get_indexer(frame["camera"].astype(object)),
        times.get_indexer(frame["encounter"].astype(object)) if "encounter" in frame else None,
    )


def _counts(members: Members, pairs: np.ndarray | None) -> dict[str, int]:
    counts = {"images": len(members), "identities": len(members.groups)}
    if cameras := len(set(members.cameras.tolist()) - {UNKNOWN}):
        counts["cameras"] = cameras
    if members.encounters is not None:
        visits = np.column_stack([members.identities, members.encounters])
        counts["encounters"] = len(np.unique(visits[visits[:, 1] != UNKNOWN], axis=0))
    if pairs is not None:
        positives = int(pairs[:, 2].sum())
        counts |= {"pairs": len(pairs), "positives": positives, "negatives": len(pairs) - positives}
    return counts


def _labels(scanned: Lists, ordered: bool = False) -> tuple[pd.Index, pd.Index, pd.Index]:
    times = encounters.in_order(scanned, ordered)
    return _values(scanned, "identity"), _values(scanned, "camera"), times


def describe(scanned: Lists) -> dict[str, Any]:
    frame = scanned.first_list()
    if "label" in frame:
        return _counts(connect(pairs := pairs_of(frame)), pairs) | {"unlabelled": 0}
    counts = _counts(_members(frame, *_labels(scanned)), None)
    return counts | {"unlabelled": scanned.meta.get("unlabelled", 0)}


def _check_usable(split: str, members: Members, pairs: np.ndarray | None, source: str) -> None:
    if split == "train" or pairs is None:
        sizes = [len(group) for group in members.groups if len(group)] or [0]
        if len(sizes) < 2 or max(sizes) < 2:
            raise UserError(
                f"{source}: the {split} split has {len(sizes)} identities, the largest with "
                f"{max(sizes)} image(s). It needs two identities, and two images of one."
            )
    elif len(set(pairs[:, 2].tolist())) < 2:
        raise UserError(f"{source}: the {split} split needs both same and different pairs.")


def _settle_encounters(splits: _Splits, source: str) -> None:
    """Drop encounters that would exclude no match, or every one."""
    if all(members.encounters is None for members in splits.members.values()):
        return
    bursts, returns = encounters.tell_apart(splits.members)
    if bursts and returns:
        splits.notes.append("Matches within one encounter are left out of the held-out figures.")
        return
    splits.members = {s: replace(m, encounters=None) for s, m in splits.members.items()}
    if bursts:
        splits.warnings.append(
            f"{source}: no individual is seen in two encounters, so every match is within one, and "
            "easier than a later sighting would be. Add images from other encounters."
        )


def _given(found: Cleaned, labels: tuple[pd.Index, ...], distractors: np.ndarray) -> _Splits:
    """The splits that the lists give."""
    scanned, given = found.scanned, _Splits(warnings=list(found.warnings))
    for split, frame in scanned.frames.items():
        if "label" not in frame:
            members = _members(frame, *labels)
            # Distractors share a label, not an identity, so they belong in a gallery alone.
            kept = ~np.isin(members.identities, distractors) | (split in SPLITS[3:])
            given.members[split] = members.where(kept)
            if split == "train":
                given.names = list(labels[0][members.identities[kept]])
            continue
        given.pairs[split] = pairs = pairs_of(frame)
        by_path = path_groups.fitting_groups(scanned.names, pairs)
        members = connect(pairs, by_path and path_groups.undisputed(by_path, pairs))
        given.members[split] = members
        given.warnings += audit.audit_pairs(frame, pairs)
        if split == "train":
            given.names = by_path and list(by_path.labels[by_path.numbers[members.images]])
            if by_path or not {"val", "test"} <= scanned.frames.keys():
                source = frame["file"].iloc[0]
                given.warnings += audit.audit_sparse(source, connect(pairs), members, bool(by_path))
    return given


def _hold_out(
    splits: _Splits,
    fractions: dict[str, float],
    dataset: ReidDataset,
    found: Cleaned,
    rng: np.random.Generator,
) -> None:
    """Take the splits of `fractions` from train."""
    whole, listed = splits.members["train"], splits.pairs.get("train")
    if dataset.split_by == "encounter":
        parts, note = encounters.split_by_encounter(whole, fractions, dataset.train)
        splits.notes.append(note)
    else:
        parts, splits.placed, splits.remembered = split_members(
            whole, fractions, dataset, found, splits.names, listed
        )
        # A kept model is known by its held-out pairs too, which are drawn after these numbers.
        sizes = np.array([len(group) for group in whole.groups])
        for count in (np.sum(sizes > 1), np.sum(sizes == 1)):
            rng.permutation(count)
        splits.notes.append(f"Split from train by identity: {' and '.join(sorted(fractions))}.")
        if listed is not None:
            divided, splits.drawn, note = split_pairs(listed, parts, rng)
            splits.pairs |= divided
            splits.notes.append(note)
    splits.members |= parts


def _match_with_catalogue(splits: _Splits, limit: int, rng: np.random.Generator) -> list[str]:
    """Pair later encounters with the earlier ones. Returns the splits for which that was done."""
    members, catalogue = splits.members, splits.members["train"]
    done: list[str] = []
    for split in ("val", "test"):
        if "train" in splits.pairs or split in splits.pairs or split not in members:
            continue
        if (known := np.isin(members[split].identities, catalogue.identities)).any():
            splits.pairs[split] = pairs_with_catalogue(members[split], catalogue, limit, rng)
            done.append(split)
            if split == "test" and "query" not in members:
                members |= {"query": members[split].where(known), "gallery": catalogue}
            if new := (~known).sum():
                splits.notes.append(f"{new:,} {split} images of newcomers serve only as negatives.")
        catalogue = catalogue.joined(members[split])
    return done


def _complete(
    splits: _Splits,
    dataset: ReidDataset,
    distractors: np.ndarray,
    known: dict[str, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Give validation and test their pairs, and refuse a split that is of no use."""
    members, pairs = splits.members, splits.pairs
    if "test" not in members:
        joined = members["query"].joined(members["gallery"])
        members["test"] = joined.where(~np.isin(joined.identities, distractors))
        splits.notes.append("Test pairs are drawn from the query and gallery images.")
    for split in SPLITS[:3]:
        source = dataset.sources().get(split, dataset.train)
        _check_usable(split, members[split], pairs.get(split), source)
        if split != "train" and split not in pairs:
            apart = facts.across_visits(members[split], known)
            pairs[split] = held_out_pairs(apart, dataset.held_out_pairs, rng)
        elif split == "val":
            pairs[split] = without_copies(pairs[split], known["contents"])


def arrange(scanned: Lists, dataset: ReidDataset) -> Arranged:
    rng, by_encounter = np.random.default_rng(dataset.split_seed), dataset.split_by == "encounter"
    by_clock, said = dataset.columns.get("encounter", "") is not None, len(scanned.notes)
    found = cleaned(dated_by_clock(scanned) if by_clock else scanned, dataset)
    scanned = found.scanned
    labels = _labels(scanned, by_encounter)
    distractors = labels[0].get_indexer(scanned.meta.get("distractors", []))
    splits = _given(found, labels, distractors)
    splits.notes += scanned.notes[said:]
    listed = set(splits.pairs)
    known = facts.gather(scanned, splits.members, splits.members.keys() - listed, by_clock)
    if not by_encounter:
        _settle_encounters(splits, dataset.train)
    fractions = missing_fractions(dataset, splits.members)
    if "query" in splits.members:
        fractions.pop("test", None)
    try:
        if fractions:
            _hold_out(splits, fractions, dataset, found, rng)
    except UserError as error:
        raise UserError(" ".join([str(error), *splits.warnings])) from None
    made = {split: splits.members[split] for split in ("train", *fractions)}
    later = _match_with_catalogue(splits, dataset.held_out_pairs, rng) if by_encounter else []
    paired = listed | (made.keys() if "train" in listed else set())
    named = [split for split in splits.members if split not in paired]
    if by_encounter:
        splits.warnings += encounters.audit_order(scanned) if fractions else []
    else:
        compared = {split: splits.members[split] for split in named}
        splits.warnings += audit.audit_identities(compared, list(labels[0]), distractors)
    known["scenes"] = facts.scenes(scanned, splits.members, known["individuals"])
    _complete(splits, dataset, distractors, known | {"contents": scanned.contents}, rng)
    if junk := scanned.meta.get("junk"):
        splits.notes.append(f"{junk:,} junk images (identity -1) are left out.")

    order = [split for split in SPLITS if split in splits.members]
    arrays = {f"{split}_pairs": rows for split, rows in splits.pairs.items()}
    for split in order:
        arrays |= splits.members[split].to_arrays(split)
    meta = {key: value for key, value in scanned.meta.items() if key in ("protocol", "split")}
    meta |= {"identities": len(made["train"].groups), "named_splits": sorted(named)}
    meta |= {"later_splits": later} if later else {}
    meta |= {"flanks": True} if FLANKS & {*_values(scanned, "side")} else {}
    return Arranged(
        arrays,
        images={s: splits.members[s].images for s in order if s in scanned.frames or s in made},
        counts={split: splits.counts(split) for split in order},
        meta=meta,
        notes=splits.notes,
        warnings=splits.warnings,
        facts=known,
        placed=splits.placed,
        remembered=splits.remembered,
    )
