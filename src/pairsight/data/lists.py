"""What a task's list reader returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pairsight.errors import Problem

IMAGE_COLUMNS = ("image", "image_a", "image_b")


@dataclass
class Lists:
    """A dataset's rows, before any image is opened.

    Each frame has `file` and `row` (where the row came from), `image` or `image_a` and `image_b`,
    and the task's own columns. An image cell is a reference that `images.read_source` opens from
    the working directory; equal files have equal references.
    """

    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Split name to its good rows."""
    problems: list[Problem] = field(default_factory=list)
    """Bad rows, which the frames leave out."""
    warnings: list[str] = field(default_factory=list)
    watched: list[Path] = field(default_factory=list)
    """Every file that was read and every folder that was listed, images aside."""
    meta: dict[str, Any] = field(default_factory=dict)
    """JSON facts that the reader passes on, such as the layout that it recognised."""

    def references(self) -> list[str]:
        """Every distinct image, sorted."""
        found: set[str] = set()
        for frame in self.frames.values():
            for column in image_columns(frame):
                found.update(frame[column].unique())
        return sorted(found)


def image_columns(frame: pd.DataFrame) -> list[str]:
    return [column for column in IMAGE_COLUMNS if column in frame]
