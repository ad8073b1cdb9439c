"""The best matches in a gallery: shortlist by embedding, then score with the matcher."""

import os
from contextlib import suppress

import numpy as np

from pairsight.data.lists.tools import is_listed_folder
from pairsight.errors import UserError
from pairsight.inference.inputs import is_one_image
from pairsight.inference.predictor import Location
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.questions.verdicts import (
    among_many,
    gallery_threshold,
    operating_point,
    verdicts,
)


def _listed_identities(inputs: Inputs, gallery: str) -> dict[str, str]:
    """By image. A gallery needs none, and a folder's subfolders may mean anything."""
    if not os.path.isdir(gallery) or is_listed_folder(gallery):
        with suppress(UserError):
            rows, lists = inputs.read_labels(gallery, "gallery")
            if not any("lists no identities" in text for text in lists.cautions):
                return dict(zip(rows["image"], rows["identity"], strict=True))
    return {}


def search(
    inputs: Inputs,
    queries: Sources,
    gallery: Location,
    top: int,
    shortlist: int,
    index: Location | None,
) -> Record:
    source, calibration = os.path.expanduser(gallery), inputs.predictor.calibration
    if not os.path.exists(source) or is_one_image(source):
        raise UserError(f"{source} is not a folder or a list. Give the gallery as one of these.")
    asked = inputs.unlabelled(queries, "query", every_box=True)
    known = inputs.unlabelled(source, "gallery", index, lenient=os.path.isdir(source))
    identities, model = _listed_identities(inputs, source), inputs.predictor.model
    scorer, paths = (
        scorer_of(model, known, asked=asked, shortlist=max(top, shortlist)),
        known.images,
    )
    own_rows = len(paths) + np.arange(len(asked.images))
    rows, scores = scorer.best_matches(own_rows, np.arange(len(paths)), top + 1)
    among = calibration, len(paths), scorer.perfect(own_rows if len(own_rows) else None)

    def result(place: int) -> Record:
        query, matches = asked.images[place], []
        # One more than is shown, which decides `found` if the query itself comes first.
        both = verdicts(scores[place], calibration), among_many(scores[place], *among)
        for rank, (row, pair, answer) in enumerate(zip(rows[place], *both, strict=False), 1):
            own = os.path.realpath(paths[row]) == os.path.realpath(query)
            same = answer["verdict"] == "same"
            matches.append(
                {"rank": rank, "image": paths[row], "identity": identities.get(paths[row])}
                | answer
                | {"same": same, "score": pair["score"], "pair_probability": pair["probability"]}
                | {"is_query": own, "found": same and not own}
            )
        found = any(match["found"] for match in matches)
        return {"query": inputs.name(query), "found": found, "matches": matches[:top]}

    return {
        "results": [
            result(place) | facts
            for place, facts in zip(asked.shots["place"], inputs.about(asked.shots), strict=True)
        ],
        **operating_point(calibration),
        "gallery_threshold": gallery_threshold(*among),
        "gallery_images": len(paths),
        **inputs.closing([known]),
    }
