"""The declared revision of the code behind each kind of job. Keys hold it, and not the source.

When the same settings would give another result, append a `Correction`. The golden test fails
until you do. Every user then redoes those jobs, so name the narrowest stage and scope.
"""

from dataclasses import dataclass
from typing import Literal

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


def corrections(stage: Stage, subject: str | None = None) -> list[Correction]:
    """Those that apply to a task or a backbone, oldest first."""
    found = (correction for correction in CORRECTIONS if correction.stage == stage)
    return [c for c in found if not c.scope or subject is None or subject in c.scope]


def revision(stage: Stage, subject: str | None = None) -> int:
    return 1 + len(corrections(stage, subject))
