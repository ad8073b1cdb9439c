"""How many individuals are these, and which images show each?"""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from pairsight.inference.records import Record
from pairsight.inference.sources import Sources
from pairsight.tasks.reid.questions.inputs import Inputs
from pairsight.tasks.reid.questions.scoring import scorer_of
from pairsight.tasks.reid.questions.sightings import frames_of, linked, side_by_side
from pairsight.tasks.reid.retrieval import grouping


def _by_sighting(groups: list[np.ndarray], shots: pd.DataFrame) -> pd.DataFrame:
    """A sighting goes where most of its frames went, unless one seen beside it is there."""
    rows, beside = np.concatenate(groups), defaultdict(list)
    ranks, homes = np.argsort(rows), np.arange(len(groups)).repeat([*map(len, groups)])
    for a, b in side_by_side(shots):
        beside[a].append(b)
    frames = frames_of(shots)
    firsts, chosen = np.array([ranks[own].min() for own in frames]), np.full(len(frames), -1)
    for sighting in np.argsort(firsts):
        votes = Counter(homes[np.sort(ranks[frames[sighting]])].tolist()).most_common()
        free = (home for home, _ in votes if home not in chosen[beside[sighting]])
        chosen[sighting] = next(free, len(groups) + sighting)
    own = shots.assign(home=chosen[shots["sighting"] - 1], rank=firsts[shots["sighting"] - 1])
    own = own.drop_duplicates("image")
    own["size"] = -own.groupby("home")["home"].transform("size")
    return own.sort_values(["size", "home", "rank"], kind="stable")


def group(inputs: Inputs, images: Sources, strictness: float) -> Record:
    given, predictor = inputs.unlabelled(images, "query"), inputs.predictor
    shots = given.shots.assign(home=0)
    if len(shots):
        scorer = scorer_of(predictor.model, given)
        groups = grouping.group(scorer, predictor.calibration, strictness)
        shots = _by_sighting(groups, linked(given.shots, scorer, predictor.calibration))
    numbers, names = pd.factorize(shots["home"])[0], [*map(inputs.name_or_place, shots["image"])]
    members: list[list[str | int]] = [[] for _ in range(numbers.max(initial=-1) + 1)]
    for number, name in zip(numbers, names, strict=True):
        members[number].append(name)
    facts = zip(names, shots["sighting"].tolist(), inputs.about(shots), strict=True)
    return {
        "groups": members,
        "names": [f"group-{n + 1:0{len(str(len(members)))}}" for n in range(len(members))],
        "images": [{"image": name, "sighting": sighting} | own for name, sighting, own in facts],
        **inputs.closing([given]),
    }
