"""Rows whose labels cannot be right are left out before anything is split or learnt."""

from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pandas as pd

from pairsight.data.audit import images_of, place_of
from pairsight.data.lists import Lists
from pairsight.errors import UserError
from pairsight.tasks.reid.data import contradictions, path_groups, spelling
from pairsight.tasks.reid.data.identities import Members, connect
from pairsight.tasks.reid.data.oversized import joining_rows, oversized
from pairsight.tasks.reid.data.settings import ReidDataset

SHOWN_ROWS = 10
FEW_JOINS = 0.2
"""Of a giant's positive pairs. Any row of a mere chain seems to join two individuals."""


def pairs_of(frame: pd.DataFrame) -> np.ndarray:
    return np.asarray(frame[["image_a", "image_b", "label"]].to_numpy(np.int32))


@dataclass
class Cleaned:
    scanned: Lists
    warnings: list[str] = field(default_factory=list)
    links: list[np.ndarray] = field(default_factory=lambda: [np.empty((0, 2), int)])
    """Pairs of images that may show one individual, and so stay in one split."""
    giants: list[int] = field(default_factory=list)
    """An image of each giant identity. It may be many individuals, so it is never held out."""

    def leave_out(self, split: str, rows: np.ndarray) -> None:
        kept = self.scanned.frames[split][~rows].reset_index(drop=True)
        self.scanned = replace(self.scanned, frames=self.scanned.frames | {split: kept})


def _lines(frame: pd.DataFrame, rows: np.ndarray) -> str:
    lines = list(map(str, dict.fromkeys(frame["row"].iloc[rows])))
    return ", ".join(lines[:SHOWN_ROWS]) + ", ..." * (len(lines) > SHOWN_ROWS)


def _settle_contradictions(found: Cleaned, split: str, dataset: ReidDataset) -> None:
    frame = found.scanned.frames[split]
    if not contradictions.contradicted(pairs := pairs_of(frame)).any():
        return
    if dataset.same_label is None and contradictions.look_inverted(pairs):
        raise UserError(
            f"{frame['file'].iloc[0]}: the labels contradict each other, unless 1 means different. "
            "Set `same_label` to the label that means same."
        )
    wrong, tied = contradictions.outvoted(pairs)
    found.links.append(pairs[tied, :2])
    found.warnings.append(
        f"{frame['file'].iloc[0]}: {wrong.sum():,} pairs contradict others, and are left out. "
        f"Check the labels of rows {_lines(frame, np.flatnonzero(wrong))}."
    )
    found.leave_out(split, wrong)


def _cut_giants(found: Cleaned, split: str) -> None:
    frame, names = found.scanned.frames[split], found.scanned.names
    members, file = connect(pairs := pairs_of(frame)), frame["file"].iloc[0]
    giants, cut = oversized(members)[0], np.zeros(len(pairs), bool)
    by_path = path_groups.fitting_groups(names, pairs) if giants else None
    for images in (members.images[group] for group in giants):
        rows = joining_rows(pairs, images, by_path and by_path.numbers)
        positives = np.sum((pairs[:, 2] == 1) & np.isin(pairs[:, 0], images))
        fact = f"{file}: positive pairs connect {len(images):,} images into one giant identity"
        if not len(rows):
            found.giants.append(images[0])
            found.warnings.append(f"{fact}. No single row stands out, so it stays as it is.")
        elif by_path or len(rows) <= max(1, FEW_JOINS * positives):
            cut[rows] = True
            found.warnings.append(
                f"{fact}. These rows most likely join different individuals, and are left out: "
                f"{_lines(frame, rows)}."
            )
        else:
            raise UserError(
                f"{fact}, as wrong labels do. Check them, and first those of rows "
                f"{_lines(frame, rows)}. If 1 means different, set `same_label`. If it is one "
                "individual, set `unknown_identity: false`."
            )
    found.leave_out(split, cut)


def _thin_giants(found: Cleaned, split: str) -> None:
    frame, contents = found.scanned.frames[split], found.scanned.contents
    crowd = frame["identity"].isin(found.scanned.meta.get("distractors", ())).to_numpy()
    rows = np.flatnonzero(~crowd & ~frame.duplicated(["image", "identity"]))
    images, (numbers, names) = frame["image"].to_numpy()[rows], pd.factorize(frame["identity"])
    (giants, size), surplus = (
        oversized(Members(images, numbers[rows], rows)),
        np.zeros(len(frame), bool),
    )
    for group in giants:
        own = images[group][np.argsort(contents[images[group]], kind="stable")]
        surplus |= np.isin(frame["image"], own[size:])
        found.giants.append(own[0])
        found.warnings.append(
            f"The identities are imbalanced: '{names[numbers[rows[group[0]]]]}' is a giant one of "
            f"{split}, with {len(own):,} images, of which {size:,} are used. If that name means "
            '"not identified", set `unknown_identity` to it. `unknown_identity: false` uses all.'
        )
    found.leave_out(split, surplus)


def _named_rows(scanned: Lists) -> pd.DataFrame:
    frames = [f[["image", "identity"]] for f in scanned.frames.values() if "identity" in f]
    rows = pd.concat(frames) if frames else pd.DataFrame({"image": [0], "identity": ""})[:0]
    rows = rows[~rows["identity"].isin(scanned.meta.get("distractors", ()))].astype(
        {"identity": object}
    )
    return rows.assign(content=scanned.contents[rows["image"]])


def under_two_names(scanned: Lists) -> tuple[pd.DataFrame, list[str]]:
    """A row for each name of each such picture, and a warning."""
    rows = _named_rows(scanned).drop_duplicates(["content", "identity"])
    rows = rows[rows.duplicated("content", keep=False)].sort_values("content", kind="stable")
    shown = "; ".join(
        " and ".join(f"'{who}' ({scanned.names[image]})" for image, who, _ in group.to_numpy()[:3])
        for _, group in islice(rows.groupby("content"), 3)
    )
    warning = (
        f"{rows['content'].nunique():,} pictures are listed under several identities, and are left "
        f"out, such as {shown}. Keep one label for each."
    )
    return rows, [warning] * bool(len(rows))


def _settle_names(found: Cleaned) -> None:
    scanned = found.scanned
    torn, warnings = under_two_names(scanned)
    for split, frame in scanned.frames.items():
        if "identity" not in frame:
            continue
        twice = frame.drop_duplicates(["image", "identity"])["image"].duplicated()
        if twice.any():
            rows = frame.index.isin(twice.index[twice])
            raise UserError(
                f"{place_of(frame, rows)}: {scanned.names[frame['image'][rows].iloc[0]]} is listed "
                "under two identities. Keep one of its rows."
            )
        found.leave_out(split, np.isin(scanned.contents[images_of(frame)[:, 0]], torn["content"]))
    if not len(rows := _named_rows(found.scanned)) and len(torn):
        raise UserError(f"No picture is left to use. {warnings[0]}")
    # A picture under many names is a stand-in for a missing one, and says nothing of them.
    doubles = [list(names) for _, names in torn.groupby("content")["identity"] if len(names) == 2]
    firsts = rows.groupby("identity")["image"].first()
    spelling.refuse_rounded(rows["identity"])
    for names in (*doubles, *spelling.alike(rows["identity"])):
        images = firsts.reindex(names).dropna().to_numpy(int)
        found.links.append(np.column_stack([images[:-1], images[1:]]))
    found.warnings += warnings + (spelling.audit_spelling(rows["identity"]) if len(rows) else [])


def cleaned(scanned: Lists, dataset: ReidDataset) -> Cleaned:
    found = Cleaned(scanned)
    _settle_names(found)
    for split, frame in found.scanned.frames.items():
        if "label" in frame:
            _settle_contradictions(found, split, dataset)
        if dataset.unknown_identity is None and split != "gallery" and len(frame):
            (_cut_giants if "label" in frame else _thin_giants)(found, split)
    return found
