"""The labels of a list that are most likely to be wrong."""

import math
import os

import numpy as np
import pandas as pd

from pairsight.data.audit import FITTED_SPLITS
from pairsight.data.copies import near_copies, outline
from pairsight.data.images import load
from pairsight.data.lists import image_columns
from pairsight.data.pictures import signatures
from pairsight.errors import UserError
from pairsight.inference.predictor import Location, Predictor
from pairsight.inference.records import Record
from pairsight.tasks.reid.evaluation.verification import probability
from pairsight.tasks.reid.learnt import Fair, fair_to
from pairsight.tasks.reid.questions.collection import Collection
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.retrieval import suspects

EXAMPLES = 3
SURE = 0.95
"""A pair's label is probably wrong if the model gives the other label this probability."""
KINDS = ("different", "same")


def _worst(scores: np.ndarray, likely: float, top: int | None) -> list[int]:
    count = top or max(int(np.sum(scores >= likely)), math.ceil(len(scores) / 10), 10)
    order = np.argsort(-scores, kind="stable")[:count]
    return list(order[np.isfinite(scores[order])])


def _pairs(predictor: Predictor, listed: Collection, fair: Fair, top: int | None) -> Record:
    chances = probability(fair.scorer.scores(*listed.places.T), predictor.calibration)
    labels, rows = listed.rows["label"].to_numpy(int), listed.rows["row"].tolist()
    wrong = np.where(labels == 1, 1 - chances, chances)
    found = [
        dict(zip(("image", "other"), (listed.images[n] for n in listed.places[at]), strict=True))
        | {"identity": KINDS[labels[at]], "suggested": KINDS[1 - labels[at]]}
        | {"score": float(wrong[at]), "likely": bool(wrong[at] >= SURE), "row": rows[at]}
        for at in _worst(wrong, SURE, top)
    ]
    return {"suspects": found, "merges": [], "likely_wrong": int(np.sum(wrong >= SURE))}


def _identities(
    predictor: Predictor, listed: Collection, fair: Fair, top: int | None, source: str
) -> Record:
    identities, names = pd.factorize(listed.rows["identity"])
    if len(names) < 2:
        raise UserError(
            f"{source} names only one individual, so no label can be checked against another. "
            "Give a list with several, or sort these images with `pairsight group`."
        )
    places, rows = listed.places[:, 0], listed.rows["row"].tolist()
    same = (predictor.calibration["threshold"] + fair.scorer.perfect()) / 2
    given = ~fair.judged[places], signatures(listed.pictures())[places]
    found = suspects.find_suspects(fair.scorer, places, identities, same, *given)
    members = pd.Series(identities).groupby(identities).indices

    def examples(identity: int, beside: int | None = None) -> list[str]:
        near = found.neighbours[beside] if beside is not None else members[identity][:0]
        chosen = [*near[identities[near] == identity], *members[identity][: EXAMPLES + 1]]
        return [listed.images[places[n]] for n in dict.fromkeys(chosen) if n != beside][:EXAMPLES]

    def suspect(at: int) -> Record:
        own, other, score = identities[at], found.suggested[at], float(found.score[at])
        return (
            {"image": listed.images[places[at]], "identity": names[own], "suggested": names[other]}
            | {"score": score, "likely": score >= found.likely, "row": rows[at]}
            | {"own_images": examples(own, at), "suggested_images": examples(other, at)}
        )

    return {
        "suspects": [suspect(at) for at in _worst(found.score, found.likely, top)],
        "merges": [
            {"identities": [names[a], names[b]], "score": score}
            | {"images": [examples(a), examples(b)]}
            for a, b, score in found.merges
        ],
        "likely_wrong": int(np.sum(found.score >= found.likely)),
    }


def _copies(listed: Collection) -> list[Record]:
    sides = len(image_columns(listed.rows))
    splits = pd.Series(listed.rows["split"].to_numpy().repeat(sides), listed.places.ravel())
    splits = splits[~splits.index.duplicated()]
    fitted, images, found = splits.isin(FITTED_SPLITS), listed.images, []
    if fitted.nunique() < 2:
        return []
    for copy in near_copies(listed.pictures(), lambda n: outline(load(images[n]))):
        held, seen = sorted((copy.image, copy.original), key=fitted.__getitem__)
        if fitted[held] != fitted[seen]:
            found.append(
                {"image": images[held], "split": splits[held], "score": copy.agreement}
                | {"other": images[seen], "other_split": splits[seen]}
            )
    return found


def review(inputs: Inputs, source: Location, top: int | None) -> Record:
    rows, lists = inputs.read_labels(source, "train")
    if "identity" in rows:
        rows = rows.drop_duplicates(["image", "identity"])
    listed, predictor = inputs.labelled(source, "train", rows, lists), inputs.predictor
    scorer = scorer_of(predictor.model, listed)
    fair = fair_to(scorer, predictor.model.seen, signatures(listed.pictures()))
    if "identity" in rows:
        found = _identities(predictor, listed, fair, top, os.fspath(source))
    else:
        found = _pairs(predictor, listed, fair, top)
    unjudged = int(np.sum(~fair.judged))
    warning = (
        f"The model has learnt from {unjudged:,} of these images, wrong labels and all, and finds "
        "fewer among them. A model of `fitted` judges each by a fit that has not seen it."
    )
    more = {"copies": _copies(listed), "labels": len(listed.rows), "learnt": unjudged}
    return found | more | inputs.closing([listed], *[warning] * bool(unjudged))
