"""All the lists of a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data.lists.text import code_page_warnings
from pairsight.data.pictures import PICTURE
from pairsight.errors import Problem

IMAGE_COLUMNS = ("image", "image_a", "image_b")


@dataclass
class Lists:
    """A dataset's rows, and what was learnt in reading them.

    Each frame has `file` and `row` (where the row came from), `image` or `image_a` and `image_b`,
    and the task's own columns. An image cell is a reference that `images.read_source` opens from
    the working directory; equal files have equal references. In what `ingest.scan` returns, it is
    an image id, which indexes `names`, `sizes` and `contents`.
    """

    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Split name to its good rows."""
    problems: list[Problem] = field(default_factory=list)
    """Bad rows, which the frames leave out."""
    cautions: list[str] = field(default_factory=list)
    """The readers' own part of `warnings`."""
    notes: list[str] = field(default_factory=list)
    """What the lists were taken to mean, beyond their images and labels."""
    divided: list[str] = field(default_factory=list)
    """The splits that the source of `train` gave, if it gave several."""
    box_areas: list[float] = field(default_factory=list)
    """The share of its image that each box covers."""
    boxes_turned: int = 0
    empty: list[str] = field(default_factory=list)
    """The photos and clips in which a detector found nothing."""
    takes_clips: bool = False
    """Whether a folder's clips count."""
    keeps_columns: bool = False
    """Whether frames get `columns`: for each row, the list's other cells by their titles."""
    code_pages: dict[str, str] = field(default_factory=dict)
    """File to the code page that was chosen for it."""
    watched: list[Path] = field(default_factory=list)
    """Every file that was read and every folder that was listed, images aside."""
    meta: dict[str, Any] = field(default_factory=dict)
    """JSON facts that the reader passes on, such as the layout that it recognised."""
    names: list[str] = field(default_factory=list)
    sizes: np.ndarray = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    """(images, 2): height and width."""
    contents: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    """A digest of each image's pixels. After `ingest.prepare`, near copies share one."""
    pictures: np.ndarray = field(default_factory=lambda: np.zeros(0, PICTURE))
    outlines: dict[int, np.ndarray] = field(default_factory=dict)
    """For finding copies among those images that are too large to decode twice."""
    placed: dict[str, str] = field(default_factory=dict)
    """Where earlier splits of this dataset put its parts, under keys of the task's own."""

    @property
    def warnings(self) -> list[str]:
        return code_page_warnings(self.code_pages) + self.cautions

    def reject(
        self, frame: pd.DataFrame, bad: np.ndarray | pd.Series, causes: str | Iterable[str]
    ) -> pd.DataFrame:
        """`frame` without its bad rows. They become problems, with one cause or one for each."""
        if not bad.any():
            return frame
        each = repeat(causes) if isinstance(causes, str) else causes
        self.problems += map(Problem, frame["file"][bad], frame["row"][bad].tolist(), each)
        self.problems.sort(key=lambda problem: (problem.file, problem.row))
        return frame[~bad].reset_index(drop=True)

    def first_list(self) -> pd.DataFrame:
        """The rows of the source of `train`, whatever splits it gave them."""
        if not self.divided:
            return self.frames["train"]
        rows = pd.concat([self.frames[split] for split in self.divided])
        # A row may be in both the query and the gallery.
        return rows.drop_duplicates(["file", "row", *image_columns(rows)], ignore_index=True)

    def references(self) -> list[str]:
        """Every distinct image, sorted."""
        found: set[str] = set()
        for frame in self.frames.values():
            for column in image_columns(frame):
                found.update(frame[column].unique())
        return sorted(found)


def image_columns(frame: pd.DataFrame) -> list[str]:
    return [column for column in IMAGE_COLUMNS if column in frame]
