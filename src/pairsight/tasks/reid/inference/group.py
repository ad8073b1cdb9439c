"""How many individuals are these, and which images show each?"""

import numpy as np

from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.answers import grouping
from pairsight.tasks.reid.inference.inquiry import Inquiry
from pairsight.tasks.reid.inference.spaces import space_of


def group(inquiry: Inquiry, images: Sources, strictness: float) -> Record:
    given, predictor = inquiry.unlabelled(images, "query"), inquiry.predictor
    space = space_of(predictor.model, given, own_scores=True)
    groups = grouping.group(space, predictor.calibration, strictness)
    digits = len(str(len(groups)))
    return {
        "groups": [[inquiry.name_or_place(given.images[row]) for row in rows] for rows in groups],
        "names": [f"group-{number:0{digits}}" for number in np.arange(len(groups)) + 1],
        **inquiry.closing(given),
    }
