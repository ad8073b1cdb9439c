"""Who is this? A name from a catalogue, or none."""

import os

import pandas as pd

from pairsight.errors import UserError
from pairsight.inference.predictor import Location
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.answers.naming import Catalogue, identities_needed
from pairsight.tasks.reid.inference.inquiry import Inquiry
from pairsight.tasks.reid.inference.spaces import space_of
from pairsight.tasks.reid.inference.verdicts import gallery_threshold

LEAST_TO_LEAVE_OUT = 10
"""In a smaller catalogue, the threshold is at least that of the model's validation pairs."""


def identify(inquiry: Inquiry, images: Sources, known: Location, rate: float, top: int) -> Record:
    rows, lists = inquiry.read_labels(known, "gallery")
    if "identity" not in rows:
        raise UserError(
            f"{os.fspath(known)} lists pairs, which name no one. Give a list of `image,identity`, "
            "or a folder that has a folder for each individual."
        )
    stored = inquiry.labelled(known, "gallery", rows.drop_duplicates(["image", "identity"]), lists)
    asked, predictor = inquiry.unlabelled(images, "query", indexed=False), inquiry.predictor
    identities, names = pd.factorize(stored.rows["identity"])
    few = len(names) < LEAST_TO_LEAVE_OUT
    space = space_of(predictor.model, stored, asked, own_scores=few)
    catalogue = Catalogue(space, stored.places[:, 0], identities)
    limits = [catalogue.threshold(rate)] if len(names) > 1 else []
    if few:
        limits.append(gallery_threshold(predictor.calibration, len(names), space.perfect()))
    threshold, needed, warnings = max(limits), identities_needed(rate), []
    if len(names) < needed:
        warnings.append(
            f"The catalogue is too small to promise a false match rate of {100 * rate:g}%: that "
            f"takes {needed:,} individuals, and it has {len(names):,}. More strangers may get a "
            "name. Add individuals, or check the names by eye."
        )
    results = []
    for place, found in zip(
        asked.places[:, 0],
        catalogue.candidates(len(stored.images) + asked.places[:, 0], top),
        strict=True,
    ):
        best, score = found[0][0], float(found[0][1])
        candidates = [
            {"identity": names[identity], "score": float(level), "image": stored.images[row]}
            for identity, level, row in found
        ]
        results.append(
            {"image": inquiry.name(asked.images[place])}
            | {"identity": names[best] if score >= threshold else None}
            | {"score": score, "candidates": candidates}
        )
    return {
        "results": results,
        "threshold": threshold,
        "false_match_rate": rate,
        "rate_holds": len(names) >= needed,
        "known_identities": len(names),
        "known_images": len(stored.images),
        **inquiry.closing(stored, *warnings),
    }
