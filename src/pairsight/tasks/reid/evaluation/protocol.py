"""Which gallery entries count for a query, and the words that state it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pairsight.errors import UserError, suggest

JUNK = -1
UNKNOWN_CAMERA = -1
AP_RULES = {
    "step": "AP is the mean precision at each true match (step rule)",
    "trapezoid": "AP is the area under the precision-recall curve (trapezoid rule)",
}


@dataclass(frozen=True, eq=False)
class Labels:
    """One integer per entry. `images` numbers pictures alike in the query and the gallery."""

    identities: np.ndarray
    cameras: np.ndarray
    images: np.ndarray | None = None
    encounters: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("identities", "cameras", "images", "encounters"):
            if getattr(self, name) is None:
                continue
            values = np.asarray(getattr(self, name), dtype=np.int64)
            if values.shape != (len(self),):
                raise ValueError(f"{name} has shape {values.shape}, expected ({len(self)},)")
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.identities)


def check_ap_rule(ap_rule: str) -> None:
    if ap_rule not in AP_RULES:
        raise UserError(f"Unknown AP rule '{ap_rule}'. {suggest(ap_rule, AP_RULES)}")


def _equal_entries(wanted: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    """For each wanted value, the ascending positions at which `values` holds it."""
    order = np.argsort(values, kind="stable")
    ordered = values[order]
    starts, stops = (np.searchsorted(ordered, wanted, side) for side in ("left", "right"))
    for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
        yield order[start:stop]


def relevant_entries(
    query: Labels, gallery: Labels
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Gallery indices per query: true matches, those from its camera or encounter, its own image.

    The three are disjoint. The last two are left out of the query's ranking, as is all junk.
    """
    nothing = np.empty(0, np.int64)
    own_images = None
    if query.images is not None and gallery.images is not None:
        own_images = _equal_entries(query.images, gallery.images)
    for index, same in enumerate(_equal_entries(query.identities, gallery.identities)):
        own = nothing if own_images is None else next(own_images)
        if query.identities[index] == JUNK:
            same = nothing
        elif len(own):
            same = same[~np.isin(same, own)]
        easy = np.zeros(len(same), bool)
        for asked, known in (
            (query.cameras, gallery.cameras),
            (query.encounters, gallery.encounters),
        ):
            if asked is not None and known is not None and asked[index] != UNKNOWN_CAMERA:
                easy |= known[same] == asked[index]
        yield same[~easy], same[easy], own


def unmatched_queries(query: Labels, gallery: Labels) -> dict[str, np.ndarray]:
    """Indices of the queries with no true match, under `absent` and `same_camera`."""
    reasons: dict[str, list[int]] = {"absent": [], "same_camera": []}
    for index, (matches, same_camera, _) in enumerate(relevant_entries(query, gallery)):
        if not len(matches):
            reasons["same_camera" if len(same_camera) else "absent"].append(index)
    return {reason: np.array(found, np.int64) for reason, found in reasons.items()}


def explain_unmatched(query: Labels, gallery: Labels) -> str | None:
    """How many queries cannot be scored, why, and the remedy; None if all can."""
    counts = {reason: len(found) for reason, found in unmatched_queries(query, gallery).items()}
    total = sum(counts.values())
    if not total:
        return None
    verb = "has" if total == 1 else "have"
    text = f"{total:,} of {len(query):,} queries {verb} no true match and cannot be scored."
    if counts["absent"]:
        text += (
            f" For {counts['absent']:,}, the gallery holds no other image of the identity: "
            "add some, and check that both lists spell identities alike (-1 marks junk)."
        )
    if counts["same_camera"] and query.encounters is not None:
        text += (
            f" For {counts['same_camera']:,}, the gallery shows the identity only in the query's "
            "own encounter or camera, which the protocol leaves out: add images from another, or "
            "count every match with `columns: {encounter: null, camera: null}`."
        )
    elif counts["same_camera"]:
        text += (
            f" For {counts['same_camera']:,}, the gallery shows the identity only in the query's "
            "own camera, which the protocol leaves out: add images from another camera, or "
            "remove the cameras from the lists to count every match."
        )
    return text


def describe(
    query: Labels,
    gallery: Labels,
    ap_rule: str = "step",
    *,
    rerank: bool = False,
    shortlist: int | None = None,
) -> str:
    """The protocol to print beside a score. `shortlist` is given if a matcher rescores."""
    check_ap_rule(ap_rule)
    junk = int((gallery.identities == JUNK).sum())
    usable = len(gallery) - junk
    parts = [f"{len(query):,} queries against {usable:,} gallery images"]
    if all((side.cameras != UNKNOWN_CAMERA).any() for side in (query, gallery)):
        name = "Market-1501 protocol, single query"
        parts.append("matches from the query's own camera are left out")
    else:
        name = "Single query without cameras"
        parts.append("matches from any camera count")
    if query.encounters is not None and gallery.encounters is not None:
        parts.append("matches from the query's own encounter are left out")
    if junk:
        parts.append(f"junk is left out ({junk:,})")
    if any(len(own) for _, _, own in relevant_entries(query, gallery)):
        parts.append("the query's own image is left out, with its copies")
    if shortlist is not None:
        scope = "every pair" if shortlist >= usable else f"the top {shortlist:,}"
        parts.append(f"the matcher rescores {scope}")
    parts.append("k-reciprocal re-ranking" if rerank else "no re-ranking")
    return f"{name}: {'; '.join(parts)}. {AP_RULES[ap_rule]}."


def single_shot_pools(labels: Labels) -> list[tuple[np.ndarray, np.ndarray]]:
    """Per identity, the entries that may be its probe and those that may be its gallery shot.

    Probes come from the identity's lowest-numbered camera and gallery shots from its others.
    If one of its cameras is unknown, any entry may be either.
    """
    pools = []
    identities = np.unique(labels.identities[labels.identities != JUNK])
    for entries in _equal_entries(identities, labels.identities):
        cameras = labels.cameras[entries]
        if (cameras == UNKNOWN_CAMERA).any():
            pools.append((entries, entries))
        else:
            first = cameras == cameras.min()
            pools.append((entries[first], entries[~first]))
    return pools


def describe_single_shot(labels: Labels, draws: int = 10, name: str = "CUHK03") -> str:
    return (
        f"{name} single-gallery-shot protocol: {len(single_shot_pools(labels)):,} identities, "
        f"one probe and one gallery image each, mean of {draws} draws; no re-ranking. "
        f"{AP_RULES['step']}."
    )
