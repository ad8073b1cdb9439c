"""Who is this? A name from a catalogue, or none."""

import math
import os

import pandas as pd

from pairsight.errors import UserError
from pairsight.inference.predictor import Location
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.encoding import HAS_EMBEDDING
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.questions.verdicts import gallery_threshold
from pairsight.tasks.reid.retrieval.naming import Catalogue, identities_needed
from pairsight.tasks.reid.retrieval.scorer import SHORTLIST

LEAST_TO_LEAVE_OUT = 10
"""In a smaller catalogue, the threshold is at least that of the model's validation pairs."""


def identify(inputs: Inputs, images: Sources, known: Location, rate: float, top: int) -> Record:
    rows, lists = inputs.read_labels(known, "gallery")
    if "identity" not in rows:
        raise UserError(
            f"{os.fspath(known)} lists pairs, which name no one. Give a list of `image,identity`, "
            "or a folder that has a folder for each individual."
        )
    stored = inputs.labelled(known, "gallery", rows.drop_duplicates(["image", "identity"]), lists)
    asked, predictor = inputs.unlabelled(images, "query", indexed=False), inputs.predictor
    identities, names = pd.factorize(stored.rows["identity"])
    few = len(names) < LEAST_TO_LEAVE_OUT
    scorer = scorer_of(predictor.model, stored, asked, shortlist=SHORTLIST)
    relative = HAS_EMBEDDING in predictor.model.runner.traits and not few
    catalogue = Catalogue(scorer, stored.places[:, 0], identities, relative)
    limit, usual_scale = catalogue.limit(rate) if len(names) > 1 else (math.inf, 1)
    least = gallery_threshold(predictor.calibration, len(names), catalogue.perfect)

    def threshold(scale: float) -> float:
        return float(max(catalogue.perfect - limit * scale, least if few else -math.inf))

    needed, warnings = identities_needed(rate), []
    if len(names) < needed:
        warnings.append(
            f"The catalogue is too small to promise a false match rate of {100 * rate:g}%: that "
            f"takes {needed:,} individuals, and it has {len(names):,}. More strangers may get a "
            "name. Add individuals, or check the names by eye."
        )
    answers, results = catalogue.answers(len(stored.images) + asked.places[:, 0], top), []
    for place, answer in zip(asked.places[:, 0], answers, strict=True):
        candidates = [
            {"identity": names[identity], "score": float(score), "image": stored.images[row]}
            for identity, score, row in answer.candidates
        ]
        best, own = candidates[0], threshold(answer.scale)
        results.append(
            {"image": inputs.name(asked.images[place])}
            | {"identity": best["identity"] if best["score"] >= own else None}
            | {"score": best["score"], "threshold": own, "candidates": candidates}
        )
    return {
        "results": results,
        "threshold": threshold(usual_scale),
        "false_match_rate": rate,
        "rate_holds": len(names) >= needed,
        "known_identities": len(names),
        "known_images": len(stored.images),
        **inputs.closing(stored, *warnings),
    }
