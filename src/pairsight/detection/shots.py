"""What a command is given, as a table with a row for each individual in each picture."""

import os
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from pairsight.data import clips, images
from pairsight.data.lists import Lists
from pairsight.data.lists.circumstances import circumstances, listed_values, numbers
from pairsight.data.lists.tools import wanted_boxes
from pairsight.data.lists.tools.megadetector import CATEGORIES, kind_on_a_card
from pairsight.data.references import corners, frame_number, is_box, source_file, without_box
from pairsight.data.settings import DatasetSettings
from pairsight.detection.finding import to_search, with_boxes
from pairsight.detection.frames import refuse_frames
from pairsight.files import Json

BURST_PAUSE = 10
"""The longest, in seconds, between two photos of one burst."""
OCCASION_PAUSE = 6 * 3600
"""The same for two that a list gives one number."""
USUAL_PAUSE = 1
"""Between two pictures of a listed burst that have no time."""
ABOUT = ("path", "frame", "box", "confidence", "time", "latitude", "longitude", "camera", "columns")


def without_others(rows: pd.DataFrame, dataset: DatasetSettings, lists: Lists) -> pd.DataFrame:
    """Without what a plain list of detections calls empty, unsure or of another kind."""
    columns = [own if isinstance(own, dict) else {} for own in rows.get("columns", ())]
    if not columns or "image" not in rows:
        return rows
    kinds, kept = listed_values(columns, "kind"), listed_values(columns, "verdict") != "empty"
    detected = (
        (kinds != "") & rows["image"].map(is_box) & (listed_values(columns, "identity") == "")
    )
    if detected.any() and kinds[detected].isin(CATEGORIES.values()).all():
        found = {
            "kind": kinds.map(kind_on_a_card),
            "confidence": listed_values(columns, "confidence"),
        }
        file = rows["file"][detected].iloc[0]
        kept[detected] &= wanted_boxes(file, pd.DataFrame(found)[detected], dataset, lists)
    pictures = rows["image"].map(without_box)
    lists.empty += pictures[~pictures.isin(pictures[kept])].unique().tolist()
    return rows[kept].reset_index(drop=True)


def boxed(
    rows: pd.DataFrame, dataset: DatasetSettings, lists: Lists, shapes: Json | None
) -> pd.DataFrame:
    """With a row for each box that `find` gives. Without `find`, whole frames are refused."""
    if (searched := to_search(rows["image"], dataset)).any():
        return with_boxes(rows, searched, dataset, lists).reset_index(drop=True)
    refuse_frames(rows["image"].tolist(), None if dataset.find else shapes)
    return rows


def _rate(path: str) -> float:
    with suppress(clips.ClipError), closing(clips.Clip(path)) as clip:
        return clip.rate
    return clips.USUAL_RATE


def _by_clock(shots: pd.DataFrame) -> pd.Series:
    """A name for each run of photos from one camera and folder, or nothing."""
    own = shots[shots["time"].notna() & shots["exact"]]
    own = own.assign(folder=own["path"].map(os.path.dirname)).sort_values(
        ["camera", "folder", "time"]
    )
    starts = (own[["camera", "folder"]] != own[["camera", "folder"]].shift()).any(axis=1)
    runs = (starts | (own["time"].diff() > BURST_PAUSE)).cumsum()
    return runs.map("at {}".format).astype(object).reindex(shots.index, fill_value="")


def occasions(shots: pd.DataFrame, marks: pd.Series) -> pd.Series:
    """A list's numbers may start again for each camera and each day. These names do not."""
    marks = shots["file"].astype(object) + " " + shots["camera"].astype(object) + " " + marks
    exact = shots["exact"].astype(bool).groupby(marks).transform("all")
    times = shots["time"].where(exact, shots["time"] // 86400 * 86400).sort_values(kind="stable")
    runs = (times.groupby(marks).diff() > OCCASION_PAUSE).groupby(marks).cumsum()
    return marks + " " + runs.reindex(marks.index).map(str).astype(object)


def _add_bursts(shots: pd.DataFrame) -> None:
    """`burst`, and the `seconds` that order its pictures."""
    columns, framed = shots["columns"].tolist(), shots["frame"].notna()
    listed = listed_values(columns, "burst")
    bursts = _by_clock(shots).where(listed == "", occasions(shots, "in " + listed))
    shots["burst"] = bursts.where(~framed, shots["path"])
    order = shots.groupby("burst")["picture"].transform(lambda own: pd.factorize(own)[0])
    steps = numbers(listed_values(columns, "frame")).fillna(order.astype(float)) * USUAL_PAUSE
    timed = (shots["time"].notna() & shots["exact"]).groupby(shots["burst"]).transform("all")
    rates = shots["path"].map({path: _rate(path) for path in shots["path"][framed].unique()})
    offsets = shots["frame"].astype(float) / rates.astype(float)
    given = numbers(listed_values(columns, "seconds"))
    shots["seconds"] = offsets.fillna(given).fillna(shots["time"].where(timed, steps))
    # A list gives each frame's own time, and a clip that of its start.
    own = framed & (shots.groupby("burst")["time"].transform("nunique") == 1)
    shots["time"] += offsets.where(own & (listed_values(columns, "time") == ""), 0)


def shots_of(rows: pd.DataFrame, lists: Lists) -> pd.DataFrame:
    """`rows`, with `picture`, `burst`, `seconds`, and the columns of `ABOUT`."""
    shots = rows.reset_index(drop=True).astype({"image": object})
    given = shots.get("columns", [None] * len(shots))
    shots["columns"] = columns = [own if isinstance(own, dict) else {} for own in given]
    shots["picture"], shots["path"] = (
        shots["image"].map(without_box),
        shots["image"].map(source_file),
    )
    shots["frame"] = pd.array([*map(frame_number, shots["image"])], "Int64")
    sized = shots["path"][shots["image"].map(is_box).astype(bool)].unique()
    sizes = {path: (images.header_of(path) or (1 << 30, 1 << 30))[:2] for path in sized}
    boxes = [
        corners(i, sizes.get(p, (0, 0))) for i, p in zip(shots["image"], shots["path"], strict=True)
    ]
    shots["box"] = pd.Series(boxes, dtype=object)
    listed = numbers(listed_values(columns, "confidence"))
    shots["confidence"] = shots.get("confidence", listed).astype(float).fillna(listed)
    shots = shots.join(circumstances(shots["image"].tolist(), columns, lists.cautions))
    _add_bursts(shots)
    return shots


def time_text(seconds: float | None, zone: str | None = "") -> str | None:
    if seconds is None or np.isnan(seconds):
        return None
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()[:19] + (zone or "")


def _known(value: Any) -> Any:
    return value if isinstance(value, list | dict) or not (pd.isna(value) or value == "") else None


def about(shots: pd.DataFrame) -> list[Json]:
    """What goes with each row's answer. What is not known is None."""
    texts = zip(map(time_text, shots["time"], shots["zone"]), shots["exact"], strict=True)
    times = [text if exact or not text else text[:10] for text, exact in texts]
    own = shots.assign(time=pd.Series(times, shots.index, object))[list(ABOUT)]
    return [{key: _known(value) for key, value in row.items()} for row in own.to_dict("records")]
