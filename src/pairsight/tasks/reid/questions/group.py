"""How many individuals are these, and which images show each?"""

import numpy as np

from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.retrieval import grouping


def group(inputs: Inputs, images: Sources, strictness: float) -> Record:
    given, predictor = inputs.unlabelled(images, "query"), inputs.predictor
    scorer = scorer_of(predictor.model, given)
    groups = grouping.group(scorer, predictor.calibration, strictness)
    digits = len(str(len(groups)))
    return {
        "groups": [[inputs.name_or_place(given.images[row]) for row in rows] for rows in groups],
        "names": [f"group-{number:0{digits}}" for number in np.arange(len(groups)) + 1],
        **inputs.closing([given]),
    }
