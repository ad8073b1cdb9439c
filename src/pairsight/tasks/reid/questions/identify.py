"""Who is this? A name from a catalogue, a newcomer, or a question for a person."""

import os
from collections.abc import Iterator

import numpy as np

from pairsight.errors import UserError
from pairsight.inference.predictor import Location
from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.encoding import HAS_EMBEDDING
from pairsight.tasks.reid.learnt import fair_to
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.known import Photos
from pairsight.tasks.reid.questions.odd import odd_ones
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.questions.sightings import frames_of, linked, side_by_side
from pairsight.tasks.reid.retrieval.naming import VERDICTS, Answers, Catalogue, Rates
from pairsight.tasks.reid.retrieval.scorer import Scorer
from pairsight.tasks.reid.retrieval.trials import Known


def _read(inputs: Inputs, source: Location) -> Collection:
    rows, lists = inputs.read_labels(source, "gallery")
    if "identity" not in rows:
        raise UserError(
            f"{os.fspath(source)} lists pairs, which name no one. Give a list of `image,identity`, "
            "or a folder that has a folder for each individual."
        )
    return inputs.labelled(source, "gallery", rows.drop_duplicates(["image", "identity"]), lists)


def _results(answers: Answers, known: Known, photos: Photos, scorer: Scorer) -> Iterator[Record]:
    for row, verdict in enumerate(answers.verdicts):
        leaders = zip(*(v[row] for v in (*answers.leaders, answers.probabilities)), strict=True)
        candidates = [
            {"identity": photos.names[known.identities[place]], "score": float(score)}
            | {"probability": float(chance), "image": photos.images[known.rows[place]]}
            for place, score, chance in leaders
            if np.isfinite(score)
        ]
        if places := scorer.matched_places(
            answers.closest[row], known.rows[answers.leaders.places[row, 0]]
        ):
            candidates[0]["matched_places"] = places
        yield {
            "verdict": VERDICTS[verdict],
            "identity": candidates[0]["identity"] if VERDICTS[verdict] == "named" else None,
            "score": candidates[0]["score"],
            "threshold": float(answers.thresholds[row]),
            "candidates": candidates,
        }


def identify(
    inputs: Inputs, images: Sources, sources: list[Location], rates: Rates, top: int
) -> Record:
    stored = [_read(inputs, source) for source in dict.fromkeys(sources)]
    asked, predictor = inputs.unlabelled(images, "query"), inputs.predictor
    model = predictor.model
    scorer, photos = scorer_of(model, *stored, asked=asked), Photos(stored)
    fair, copies = fair_to(scorer, model.seen, photos.signatures), photos.under_two_names()
    odd = odd_ones(model, scorer.embeddings[photos.rows]) & ~fair.learnt[photos.rows]
    known, relative = photos.known(fair, odd | (copies >= 0)), HAS_EMBEDDING in model.runner.traits
    catalogue = Catalogue(scorer, known, predictor.calibration, rates, relative, fair.scorer)
    problems, warnings = photos.problems(copies, odd, catalogue.trials)
    if not (holds := catalogue.holds(rates.false_match)):
        warnings.append(
            f"Neither the catalogue nor the model's validation has enough individuals to promise "
            f"a false match rate of {100 * rates.false_match:g}%. The threshold is a cautious "
            "guess. Add individuals, or check the names by eye."
        )
    shots, results, answers = asked.shots, [], None
    if len(shots):
        places = np.where(shots["place"] < 0, -1, shots["place"] + len(photos.images))
        shots = linked(shots.assign(place=places), scorer, predictor.calibration)
        frames = frames_of(shots)
        answers = catalogue.answers(
            np.concatenate(frames), top, sizes=np.array([*map(len, frames)])
        )
        answers.set_apart(known.identities, side_by_side(shots))
        each = list(_results(answers, known, photos, scorer))
        rows = zip(
            shots["image"],
            shots["sighting"].tolist(),
            shots["place"],
            inputs.about(shots),
            strict=True,
        )
        results = [
            {"image": inputs.name(image), "sighting": number}
            | each[number - 1]
            | {"closest": bool(place == answers.closest[number - 1])}
            | facts
            for image, number, place, facts in rows
        ]
    return {
        "results": results,
        "expected": catalogue.expected(answers),
        "threshold": catalogue.usual_threshold(),
        "miss_threshold": catalogue.miss_threshold,
        "false_match_rate": rates.false_match,
        "miss_rate": rates.miss,
        "rate_holds": holds,
        "known_identities": len(photos.names),
        "known_images": len(photos.images),
        "catalogue_problems": problems,
        **inputs.closing(stored, *warnings),
    }
