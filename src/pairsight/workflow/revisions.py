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
    """The tasks, kinds of model or backbones whose results move. By default, all."""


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
    Correction(
        "ingest",
        "copies that cross splits, contradicted labels and a giant identity's surplus are now left "
        "out, visits are found in paths and photos, and held-out pairs cross them; folder levels, "
        "boxes, placeholders and 16-bit pictures are read more exactly",
    ),
    Correction(
        "training",
        "a fit now chooses across visits, and sets its thresholds by fits that have not seen the "
        "photos",
        ("fitted",),
    ),
    Correction("evaluation", "copies are left out, and visits are inferred where none is given"),
    Correction("report", "it leads with a catalogue of the user's size, and explains its metrics"),
]
"""Only ever append: a revision is one more than the number of corrections that apply."""


def corrections(stage: Stage, *subjects: str | None) -> list[Correction]:
    """Those that apply to a task and a kind of model, or to a backbone, oldest first."""
    found, named = (c for c in CORRECTIONS if c.stage == stage), {*filter(None, subjects)}
    return [c for c in found if not c.scope or not named or named & {*c.scope}]


def revision(stage: Stage, *subjects: str | None) -> int:
    return 1 + len(corrections(stage, *subjects))
