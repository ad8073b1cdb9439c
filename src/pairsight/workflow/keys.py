"""The keys that follow from a config and its files, before any job has run.

Users' results are stored under them, so no formula here may change.
"""

from collections.abc import Sequence

from pairsight.backbones.settings import CONVENTIONS
from pairsight.core.settings import RunSettings
from pairsight.files import value_digest
from pairsight.workflow.revisions import code


def dataset_key(digest: str, task: str, revision: int | None = None) -> str:
    return value_digest([digest, code("ingest", task, revision)])


def weights_key(settings: RunSettings, content: str) -> str:
    """`content` is the digest of the weights' files, or the key of the run that makes them."""
    origin = settings.weights.keyed(exclude={"exclude", "ignore_missing", *CONVENTIONS})
    parts: list[object] = [origin, content, code("weights", settings.backbone)]
    for name, weights in settings.starting_weights().items():
        if name != settings.backbone:
            parts.append([name, weights.keyed(), code("weights", name)])
    return f"{settings.backbone}-{value_digest(parts)}"


def training_key(
    task: str,
    settings: RunSettings,
    dataset: str,
    weights: str | None,
    miner: str | None,
    plugins: Sequence[str],
) -> str:
    """From the keys of the dataset, of the starting weights and of the run that mines."""
    parts = [settings.training_key(), dataset, weights, miner, code("training", task), plugins]
    return value_digest(parts)
