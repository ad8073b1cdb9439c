"""The run's pretrained backbone as it comes, beside the run: did the training pay?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pairsight.core.model import Model
from pairsight.core.photos import photos_of
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.evaluation import bootstrap
from pairsight.evaluation.results import Evaluation
from pairsight.tasks.reid.encoding import UNTRAINED, Encoded
from pairsight.tasks.reid.evaluation import verification
from pairsight.tasks.reid.evaluation.leaks import with_fair_pairs
from pairsight.tasks.reid.evaluation.search import Embed, Search, pair_cosines, pair_weights
from pairsight.tasks.reid.models.fitted.settings import FitSettings, FittedRun, Joined
from pairsight.tasks.reid.settings import ReidRun

UNPAID = "Training did not pay"
KEYS = ("auc", "rank1", "mAP")


def _name(view: Joined) -> str:
    assert view.weights and view.image_size
    start = f"from {view.weights.source}" if view.weights.path else "untrained"
    return "{} {}, at {}x{}".format(view.name, start, *view.image_size)


def _advice(settings: ReidRun) -> str:
    if settings.gradient_run():
        return "Try `model: auto`, a lower `learning_rate`, or more identities."
    return "Add identities or images of each, check the labels, or raise `effort`."


def compare_with(
    evaluation: Evaluation, settings: ReidRun, data: Dataset, view: Joined, embed: Embed
) -> None:
    """`embed` gives one backbone's own embeddings. The strongest backbone is the one to beat."""
    pairs, search = data.arrays["test_pairs"], Search.of(data, settings.evaluation)
    scores, labels = pair_cosines(embed, pairs), pairs[:, 2]
    verified = verification.verification_metrics(scores, labels, 0)
    metrics = {key: verified[key] for key in ("auc", "eer")}
    if search:
        search = search.limited(evaluation.metrics["queries"])
        result = search.rank(embed)
        key, metrics = "mAP", metrics | search.figures(result)
        draws = search.draws(result)[key]
    else:
        weights = pair_weights(data)
        key, draws = (
            "auc",
            np.array([verification.weighted_auc(scores, labels, w) for w in weights]),
        )
    evaluation.baselines = {_name(view): metrics} | evaluation.baselines
    if metrics[key] < evaluation.metrics.get(f"untrained_{key}", 0):
        return
    evaluation.warnings = [text for text in evaluation.warnings if not text.startswith(UNPAID)]
    evaluation.metrics |= {f"untrained_{name}": metrics[name] for name in KEYS if name in metrics}
    own, gains = evaluation.metrics[key], evaluation.draws.get(key, draws * np.nan) - draws
    least = bootstrap.interval(gains)[0] if np.isfinite(gains).any() else own - metrics[key]
    if least <= 0:
        verdict = "does not beat" if own <= metrics[key] else "does not clearly beat"
        evaluation.warnings.append(
            f"{UNPAID}: with {key.replace('auc', 'AUC')} {own:.1%}, the model "
            f"{verdict} {view.name} as it came ({metrics[key]:.1%}). {_advice(settings)}"
        )


def compare_each(evaluation: Evaluation, settings: ReidRun, data: Dataset, found: Encoded) -> None:
    encoder = found.model.settings
    for view in encoder.views() if isinstance(encoder, FittedRun) else ():
        if (name := UNTRAINED + view.name) in found.features:
            compare_with(evaluation, settings, data, view, partial(found.embeddings, name=name))


def add_untrained(
    evaluation: Evaluation,
    model: Model[ReidRun],
    data: Dataset,
    start: Callable[[ReidRun], Model[ReidRun]],
) -> None:
    """A frozen backbone has been scored already, in the same pass as its model."""
    settings = model.settings
    if not settings.gradient_run() or settings.weights.source == "none":
        return
    plain = {"fit": FitSettings(), "steps": 0, "epochs": None, "last_stride": 2}
    try:
        backbone = start(FittedRun.like(settings, **plain))
    except UserError as error:
        evaluation.warnings.append(f"The untrained backbone is not shown. {error}")
        return
    data = with_fair_pairs(data, model.seen)
    search = Search.of(data, settings.evaluation)
    images = [data.arrays["test_pairs"][:, :2], *(search.images() if search else ())]
    encoded = Encoded(backbone, photos_of(data), *images, method="untrained")
    compare_each(evaluation, settings, data, encoded)
