"""MOT's text files: `frame,id,left,top,width,height,...`, with frames from 1."""

import configparser
import os
import re
from contextlib import suppress

import pandas as pd

from pairsight.data.clips import has_clip_suffix
from pairsight.data.images import walk_images
from pairsight.data.lists.table import Table, name_key
from pairsight.data.lists.tools.rows import BOX, in_pixels
from pairsight.errors import UserError

USUAL_RATE = 30
_NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?")


def is_mot(table: Table) -> bool:
    titled = [*map(name_key, table.head[0][:2])] == ["frame", "id"]
    rows = table.head[titled:]
    numeric = all(6 <= len(row) <= 10 and all(map(_NUMBER.fullmatch, row)) for row in rows)
    return (
        bool(rows)
        and numeric
        and table.file.lower().endswith((".txt", ".csv"))
        and all(
            re.fullmatch(r"\d+ -?\d+", " ".join(cell.removesuffix(".0") for cell in row[:2]))
            for row in rows
        )
    )


def _sequence(file: str, root: str | None) -> tuple[str, float]:
    """The clip or the folder of its frames, and their rate."""
    folder, info = os.path.dirname(file), configparser.ConfigParser(interpolation=None)
    homes = [root, os.path.dirname(root)] if root else [folder, os.path.join(folder, "..")]
    with suppress(configparser.Error, ValueError):
        info.read([os.path.join(home, "seqinfo.ini") for home in homes], "utf-8")
    name = info.get("Sequence", "imDir", fallback="img1")
    rate = info.get("Sequence", "frameRate", fallback="")
    inside = filter(os.path.isdir, (os.path.join(home, name) for home in homes[: 1 if root else 2]))
    if not (source := next(inside, root)):
        raise UserError(
            f"{file} has MOT's columns, but no {name}/ lies beside it. Give the clip, or the "
            "folder of its frames, as `root`."
        )
    return os.path.abspath(source), float(rate) if _NUMBER.fullmatch(rate) and float(
        rate
    ) > 0 else USUAL_RATE


def from_table(table: Table, root: str | None, least: float | None) -> pd.DataFrame:
    """A detection's confidence has no fixed scale here, so there is no usual `least`."""
    cells = pd.DataFrame({n: table.texts(n) for n in range(table.width)}, table.cells.index)
    cells = cells[cells[0].map(name_key) != "frame"]
    numbers, (source, rate) = (
        cells.apply(pd.to_numeric, errors="coerce"),
        _sequence(table.file, root),
    )
    frames = numbers[0].fillna(0).astype(int)
    if has_clip_suffix(source):
        rows = pd.DataFrame({"image": source, "frame": frames - 1})
    else:
        images = walk_images(source)[0]
        stems = (re.findall(r"\d+", os.path.basename(os.path.splitext(p)[0])) for p in images)
        numbered = {int(own[-1]): path for own, path in zip(stems, images, strict=True) if own}
        numbered = {n + (0 in numbered): path for n, path in numbered.items()}
        paths = [numbered.get(n) or os.path.join(source, f"{n:06}.jpg") for n in frames]
        rows = pd.DataFrame(
            {"image": paths, "sequence": table.file, "seconds": (frames - 1) / rate}
        )
    tracked = numbers[1] >= 0
    rows[list(BOX)] = cells[[2, 3, 4, 5]]
    rows["identity"] = cells[1].str.removesuffix(".0").where(tracked)
    # The truth marks what does not count with a 0, or from 2016 on with a class other than 1.
    ignored = tracked & ((numbers.get(6, 1) == 0) | ((table.width == 9) & (numbers.get(7, 1) > 1)))
    if least is not None and 6 in numbers:
        ignored |= ~tracked & (numbers[6] < least)
    return in_pixels(rows[~ignored])
