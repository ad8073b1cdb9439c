"""The declared revision of the code behind each kind of job. Keys hold it, and not the source.

When the same settings would give another result, append a `Correction`. The golden test fails
until you do. Every user then redoes those jobs, so name the narrowest stage and scope.
"""

from dataclasses import dataclass
from typing import Literal

from pairsight.files import value_digest

Stage = Literal["ingest", "weights", "training", "evaluation", "report"]


@dataclass(frozen=True)
class Correction:
    stage: Stage
    reason: str
    """What was wrong, for the log of a run that trains again."""
    scope: tuple[str, ...] = ()
    """The tasks, or for `weights` the backbones, whose results move. By default, all."""


CORRECTIONS: list[Correction] = [
    Correction(
        "ingest",
        "the splits, boxes, cameras, encounters and placeholders that lists and paths give are now "
        "read, and an image that is only in negative pairs follows its partners",
    ),
    Correction(
        "evaluation",
        "every test split with identities is ranked, shown beside the untrained backbone, and "
        "searched for near copies of training images",
        ("reid",),
    ),
    Correction("report", "it leads with the first match, and says when training did not pay"),
]
"""Only ever append: a revision is one more than the number of corrections that apply."""

# What stands for revision 1 in keys. Users' results are stored under these values.
_TASKS = ("reid", "classify", "attributes", "text")
_FIRST_BY_TASK = {
    "ingest": ("c009b431c5708435", "c0310f9fd0646f16", "791a4e200241a1d3", "17c7ee610520b96a"),
    "training": ("7a09e2a07384bf2f", "247d219dc0ab8672", "6e8fb5c2e4b5678a", "de0da465ec02c73f"),
    "evaluation": ("1e835d6e229ee89b", "b5414ea679588a50", "128821bcc7fbbbb2", "884e37fef68d2b0e"),
}
_FIRST = {"weights": "8c74520f5341c686", "report": "df5a62aded169e67"}


def corrections(stage: Stage, subject: str | None = None) -> list[Correction]:
    """Those that apply to a task or a backbone, oldest first."""
    found = (correction for correction in CORRECTIONS if correction.stage == stage)
    return [c for c in found if not c.scope or subject is None or subject in c.scope]


def revision(stage: Stage, subject: str | None = None) -> int:
    return 1 + len(corrections(stage, subject))


def code(stage: Stage, subject: str | None = None, number: int | None = None) -> str:
    """What a key holds for the code: at today's revision, or at revision `number`."""
    by_task = dict(zip(_TASKS, _FIRST_BY_TASK.get(stage, ()), strict=False))
    first = _FIRST.get(stage) or by_task.get(str(subject), str(subject))
    number = number or revision(stage, subject)
    return first if number == 1 else value_digest([first, number])
