"""From the winning candidate to a calibrated model, fitted to every image."""

from collections.abc import Iterator

import numpy as np

from pairsight.core.engine import Engine
from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.core.runner import Arrays, DirectRunner
from pairsight.core.seen import Seen
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid import validation
from pairsight.tasks.reid.data.identities import Members, held_out_pairs
from pairsight.tasks.reid.evaluation import verification
from pairsight.tasks.reid.models.fitted import unseen
from pairsight.tasks.reid.models.fitted.candidates import Candidate, Score
from pairsight.tasks.reid.models.fitted.layouts import TRAINED
from pairsight.tasks.reid.models.fitted.precision import int8_of
from pairsight.tasks.reid.models.fitted.sample import Sample
from pairsight.tasks.reid.models.fitted.settings import FittedRun, Joined
from pairsight.tasks.reid.models.fitted.solve import Moments, Projection, beside, unit
from pairsight.tasks.reid.models.fitted.sources import copy_backbone, with_fit
from pairsight.tasks.reid.retrieval import reference

MOST_PAIRS, BLOCK = 2000, 512


def settings_of(candidate: Candidate) -> FittedRun:
    """A trained backbone leads, or else the first."""
    sources = list(candidate.stages)
    first = next((source for source in sources if source.learner), sources[0])
    joined = [
        Joined(name=s.backbone, weights=s.weights, image_size=s.image_size, stages=list(stages))
        for s, stages in ((o.settings, stages) for o, stages in candidate.stages.items())
        if s is not first.settings
    ]
    return with_fit(
        first.settings,
        stages=list(candidate.stages[first]),
        stripes=candidate.layout[0],
        columns=candidate.layout[1],
        shrinkage=candidate.shrinkage,
        width=candidate.width,
        colours=candidate.colours,
        keeps=candidate.keeps,
        joined=joined,
    )


def _weights(scope: str, projection: Projection) -> dict[str, np.ndarray]:
    return {f"{scope}/mean": projection.mean, f"{scope}/kernel": projection.kernel}


def _blocks(
    model: Model[FittedRun], data: Dataset, images: np.ndarray
) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Images and their rows, in blocks that are worth a matrix product."""
    start, waiting = 0, list[Arrays]()
    for batch in model.stream("joined", photos_of(data), images) if len(images) else ():
        waiting.append(batch)
        stop = start + sum(len(each["joined"]) for each in waiting)
        if stop >= min(start + BLOCK, len(images)):
            yield images[start:stop], {k: np.concatenate([w[k] for w in waiting]) for k in batch}
            start, waiting = stop, []


def _cross_validated(best: Score, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    scores, labels, rng = [], [], np.random.default_rng(0)
    for fold, embeddings in zip(sample.folds, map(unit, best.embeddings), strict=True):
        pairs = held_out_pairs(fold.members, MOST_PAIRS, rng)
        a, b = fold.members.positions(pairs[:, :2]).T
        scores.append((embeddings[a] * embeddings[b]).sum(axis=1))
        labels.append(pairs[:, 2])
    return np.concatenate(scores), np.concatenate(labels)


def _calibration(scores: np.ndarray, labels: np.ndarray) -> Json:
    return verification.calibrate(scores, labels) | {"warnings": validation.collapse(scores)}


def _uses_own_pairs(candidate: Candidate, sample: Sample, data: Dataset) -> bool:
    """Whether the threshold comes from the validation pairs, and not from the folds.

    Listed pairs may be harder than drawn ones, and a trained backbone has seen the folds.
    """
    drawn = "val" in data.meta["named_splits"] and "val" not in data.meta.get("later_splits", ())
    ranked = len(sample.folds) > 1 and all(len(fold.members.groups) > 1 for fold in sample.folds)
    return not (drawn and ranked) or any(source.learner for source in candidate.stages)


def _add_unseen(
    model: Model[FittedRun],
    best: Score,
    sample: Sample,
    data: Dataset,
    learnt: Members,
    kept: Members,
    rows: Arrays,
) -> None:
    """Record what the model has `learnt` from, and how fits score that have not.

    `rows` are those of `kept`, which is all or part of `learnt`.
    """
    candidate, trained = best.candidate, data.arrays["train_images"]
    fit = unseen.fitter(candidate, sample, kept, rows["joined"])
    arrays, blocks, later = Arrays(), list[reference.Block](), None
    images = learnt.images
    if not any(source.learner for source in candidate.stages):
        arrays, blocks, later = unseen.cross_fitted(fit, kept, data)
    else:
        # The backbone has seen the training images, so only those of validation can be judged.
        images = np.union1d(images, trained)
        if 0 < (learns := np.isin(kept.images, trained)).sum() < len(kept):
            vectors = (
                beside(fit(learns), rows[TRAINED], candidate.keeps)
                if candidate.keeps
                else fit(learns)
            )
            arrays = {"folds": -learns.astype(int), "by_fold": vectors[None].astype(np.float16)}
            arrays["validation_fold"] = np.array(0)
    blocks = blocks or [
        validation.block_of(fold.members, own @ own.T, data)
        for fold, own in zip(best.folds, map(unit, best.embeddings), strict=True)
    ]
    model.seen = Seen.of(data, np.append(kept.images, np.setdiff1d(images, kept.images)), **arrays)
    model.calibration["reference"] = reference.measure(blocks, later)


def finish(engine: Engine, best: Score, sample: Sample, data: Dataset) -> Model[FittedRun]:
    """Images of the sample are not encoded again, and the others pass through once."""
    candidate, known = best.candidate, sample.members
    model = engine.start(settings_of(candidate))
    if isinstance(model.runner, DirectRunner):
        model.runner.int8 = frozenset().union(*(source.int8 for source in candidate.stages))
    pool, holds_out = sample.widened(model.settings.fit.most_images), model.settings.fit.holds_out
    for learner in filter(None, (source.learner for source in candidate.stages)):
        copy_backbone(engine, learner, model)
    pairs, seen = np.empty((0, 3), int), pool.images
    if own_pairs := holds_out or _uses_own_pairs(candidate, sample, data):
        pairs, seen = _some(data.arrays["val_pairs"]), data.arrays["train_images"]
    projections = candidate.projections(np.isin(known.images, seen), known.identities)
    for key, projection in projections.items():
        engine.assign(model, _weights(f"stages/{key}", projection))

    cached, paired = {"joined": candidate.joined(projections)}, np.unique(pairs[:, :2])
    if candidate.keeps and (source := candidate.trained()):
        cached[TRAINED] = source.parts[TRAINED]
    fitted = [pool] * (not holds_out) + [pool.where(np.isin(pool.images, seen))] * own_pairs
    moments = [Moments(cached["joined"].shape[1], members.identities) for members in fitted]
    learnt = fitted[0]
    # Validation comes first, but leaves half of the places for the further fits to learn from.
    first = data.arrays["val_images"][: unseen.MOST_IMAGES // (2 * validation.OF_EACH)]
    kept = learnt.where(validation.some_of(learnt, unseen.MOST_IMAGES, first))
    kept = kept.where(np.argsort(kept.images))
    of_pairs, of_kept = (
        {key: np.empty((count, rows.shape[1]), np.float32) for key, rows in cached.items()}
        for count in (len(paired), len(kept))
    )

    def take(images: np.ndarray, block: Arrays) -> None:
        for members, sums in zip(fitted, moments, strict=True):
            inside = np.isin(images, members.images)
            sums.add(block["joined"][inside], members.identities_of(images[inside]))
        for wanted, store in (paired, of_pairs), (kept.images, of_kept):
            inside = np.isin(images, wanted)
            for key, rows in store.items():
                rows[np.searchsorted(wanted, images[inside])] = block[key][inside]

    take(known.images, cached)
    rest = np.concatenate([pool.images, np.setdiff1d(paired, pool.images)])
    for block in _blocks(model, data, rest[~np.isin(rest, known.images)]):
        take(*block)
    solved = [sums.projection(candidate.shrinkage, int(candidate.width or 0)) for sums in moments]
    engine.assign(model, _weights("projection", solved[0]))
    if own_pairs:
        rows = unit(solved[-1](of_pairs["joined"]))
        rows = beside(rows, of_pairs[TRAINED], candidate.keeps) if candidate.keeps else rows
        a, b = rows[np.searchsorted(paired, pairs[:, :2].T)]
        model.calibration = _calibration((a * b).sum(axis=1), pairs[:, 2])
    else:
        model.calibration = _calibration(*_cross_validated(best, sample))
    _add_unseen(model, best, sample, data, learnt, kept, of_kept)
    model.calibration |= {"int8": sorted(names)} if (names := int8_of(model)) else {}
    return model


def _some(pairs: np.ndarray) -> np.ndarray:
    """About `MOST_PAIRS` at most, with the same share of each kind."""
    step = -(-len(pairs) // MOST_PAIRS)
    return np.concatenate([pairs[pairs[:, 2] == label][::step] for label in (1, 0)])
