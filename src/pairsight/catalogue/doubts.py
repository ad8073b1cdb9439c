"""What the model doubts among the confirmed: two names for one individual, and wrong names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairsight.catalogue.state import State
from pairsight.catalogue.store import Store
from pairsight.data.neighbours import membership, nearest
from pairsight.files import Json
from pairsight.tasks.reid.retrieval.probability import among, evidence
from pairsight.tasks.reid.retrieval.suspects import find_suspects
from pairsight.tasks.reid.retrieval.trials import Known

ASKING, LOOKED_AT, BEST_FEW = 6, 30, 3
"""Of each individual's photos; of each one's matches; and of two individuals' pairs."""
PARTNERS, LEAST_EVIDENCE = 3, np.log(0.5)
"""Of one individual; and how much likelier their score must be for one than for two."""
CONDITIONS, LEAST_VARIED = 8, 30
"""The directions in which one individual's photos differ most, and the photos that show them."""
LEAST_ROWS = 8


@dataclass(frozen=True)
class Doubts:
    duplicates: pd.DataFrame
    """`a`, `b`, their closest crops and the `probability`, likeliest first."""
    wrong: pd.DataFrame
    """A `sighting` with its `crop` and `root`; and who is `suggested`, by the `other` crop."""


def _likely(scores: np.ndarray, state: State) -> np.ndarray:
    return np.asarray(evidence(scores, state.model["calibration"]) >= LEAST_EVIDENCE)


def _chances(scores: np.ndarray, state: State, individuals: int) -> np.ndarray:
    return among(evidence(scores, state.model["calibration"])[:, None], np.log(individuals))[:, 0]


def _under_other_conditions(state: State, known: Known, roots: np.ndarray) -> pd.DataFrame:
    """A second name mostly comes of another camera, side or light, in which look-alikes came first.

    So each individual is mirrored in those conditions, and its neighbours there are doubted too.
    """
    vectors, members = state.scorer.embeddings[known.rows], membership(known.identities, len(roots))
    means = members.T @ vectors / members.sum(axis=0)[:, None]
    apart = vectors - means[known.identities]
    directions = np.linalg.eigh(apart.T @ apart)[1][:, -min(CONDITIONS, vectors.shape[1] // 8) :]
    own, every = (means - means.mean(axis=0)) @ directions, np.arange(len(roots))
    near, scores = nearest(
        np.hstack([means, -2 * own]), np.hstack([means, own]), PARTNERS, (every, every)
    )
    a, b = np.repeat(every, near.shape[1]), near.ravel()
    likely = _likely(scores.ravel(), state)
    order = np.argsort(-np.vecdot(vectors, means[known.identities]), kind="stable")
    typical = known.rows[order[np.unique(known.identities[order], return_index=True)[1]]]
    a, b = a[likely], b[likely]
    return pd.DataFrame(
        {"a": roots[a], "b": roots[b], "crop_a": state.crops[typical[a]]}
        | {"crop_b": state.crops[typical[b]]}
        | {
            "probability": _chances(
                state.fair.scorer.scores(typical[a], typical[b]), state, len(roots)
            )
        }
    )


def _duplicates(state: State) -> pd.DataFrame:
    known, roots = state.known()
    own = pd.DataFrame({"who": known.identities, "visit": known.visits}).sample(
        frac=1, random_state=0
    )
    own = own.iloc[np.argsort(own.groupby(["who", "visit"]).cumcount(), kind="stable")]
    asked = np.sort(own.groupby("who").head(ASKING).index)
    hidden = known.identities[asked], known.identities
    near, scores = state.fair.scorer.best_matches(known.rows[asked], known.rows, LOOKED_AT, hidden)
    a, b = np.repeat(asked, near.shape[1]), near.ravel()
    pairs = pd.DataFrame(
        {"a": roots[known.identities[a]], "b": roots[known.identities[b]], "score": scores.ravel()}
        | {"crop_a": state.crops[known.rows[a]], "crop_b": state.crops[known.rows[b]]}
    )
    pairs = pairs[np.isfinite(pairs["score"])].sort_values("score", ascending=False, kind="stable")
    best = pairs.groupby(["a", "b"], sort=False).head(BEST_FEW).groupby(["a", "b"], sort=False)
    pairs = best.first().assign(score=best["score"].mean()).reset_index()
    pairs["probability"] = _chances(pairs["score"].to_numpy(), state, len(roots))
    pairs = pairs.sort_values("probability", ascending=False, kind="stable")
    pairs = pairs[_likely(pairs["score"].to_numpy(), state)].groupby("a").head(PARTNERS)
    if state.model["folder"] and len(known.rows) - len(roots) >= LEAST_VARIED:
        pairs = pd.concat([pairs, _under_other_conditions(state, known, roots)])
    return pairs.sort_values("probability", ascending=False, kind="stable")


def _wrong(state: State) -> pd.DataFrame:
    (known, roots), fair = state.known(), state.fair
    same = state.model["calibration"]["threshold"]
    given = ~known.judged, state.signatures[known.rows]
    found = find_suspects(fair.scorer, known.rows, known.identities, same, *given)
    # An individual's only photo is a matter of two names.
    likely = (found.score >= found.likely) & (np.bincount(known.identities)[known.identities] > 1)
    places = np.flatnonzero(likely)[np.argsort(-found.score[likely], kind="stable")]
    near, rows = found.neighbours[places], known.rows[places]
    closest = near[
        np.arange(len(near)),
        (known.identities[near] == found.suggested[places, None]).argmax(axis=1),
    ]
    return pd.DataFrame(
        {"sighting": state.sightings[rows], "crop": state.crops[rows], "root": state.owners[rows]}
        | {"suggested": roots[found.suggested[places]], "other": state.crops[known.rows[closest]]}
    ).drop_duplicates("sighting")


def find_doubts(store: Store) -> Doubts:
    with store.reading():
        state = State(store)
    enough = len(np.unique(state.owners[state.owners > 0])) > 1
    judged = enough and state.model["folder"] and np.count_nonzero(state.owners) >= LEAST_ROWS
    return Doubts(
        _duplicates(state) if enough else pd.DataFrame(columns=["a", "b"], dtype=int),
        _wrong(state)
        if judged
        else pd.DataFrame(columns=["sighting", "root", "suggested"], dtype=int),
    )


def _settled(state: State) -> set[tuple[int, int]]:
    """Individuals that are known to be two."""
    ruled = state.ruled_out()
    pairs = [
        *zip(
            state.roots[state.individuals[ruled["sighting"]]].tolist(),
            ruled["root"].tolist(),
            strict=True,
        )
    ]
    pairs += [
        (state.roots[a], state.roots[b])
        for a, b in state.store.run("SELECT individual, other FROM apart")
    ]
    return {*pairs, *(pair[::-1] for pair in pairs)}


def still_open(doubts: Doubts, state: State, most: int | None = None) -> Json:
    """Those that no decision has settled since they were found."""
    settled, present, duplicates = _settled(state), {*state.owners.tolist()}, list[Json]()
    revisions = dict(state.store.run("SELECT id, revision FROM individuals").fetchall())
    for pair in doubts.duplicates.itertuples():
        a, b = state.roots[[pair.a, pair.b]].tolist()
        if a != b and (a, b) not in settled and a in present and b in present:
            settled |= {(a, b), (b, a)}
            sides = sorted([(a, pair.crop_a), (b, pair.crop_b)], reverse=True)
            individuals = [
                {"id": root, "name": state.names[root], "revision": revisions[root], "crop": crop}
                for root, crop in sides
            ]
            duplicates.append({"individuals": individuals, "probability": pair.probability})
    numbers = doubts.wrong["sighting"].to_numpy()
    unchanged = state.roots[state.individuals[numbers]] == doubts.wrong["root"].to_numpy()
    wrong = [
        {"sighting": own.sighting, "revision": int(state.revisions[own.sighting]), "crop": own.crop}
        | {"name": state.names[own.root], "individual": own.root, "other": own.other}
        | {"suggested": state.names[int(state.roots[own.suggested])]}
        for own in doubts.wrong[unchanged & ~state.checked[numbers]].itertuples()
        if state.roots[own.suggested] in present and state.roots[own.suggested] != own.root
    ]
    counts = {"duplicate_count": len(duplicates), "wrong_count": len(wrong)}
    return counts | {"duplicates": duplicates[:most], "wrong": wrong[:most]}
