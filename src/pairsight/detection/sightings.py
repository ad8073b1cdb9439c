"""From shots to sightings, and to the few frames that speak for each."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from pairsight.data import clips, images
from pairsight.data.lists.circumstances import listed_values
from pairsight.data.lists.placeholders import is_placeholder
from pairsight.detection import linking
from pairsight.detection.detector import areas
from pairsight.detection.shots import occasions
from pairsight.progress import progress

BEST_FRAMES, MOST_CROPS = 6, 60
"""The second is how many crops of one burst a model compares with each other."""


def _pictures(own: pd.DataFrame) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
    """Each picture of a burst that can be read, with its rows."""
    if own["frame"].isna().any():
        for picture, rows in own.groupby("picture", sort=False):
            with suppress(images.ImageError):
                yield images.load(picture), rows
        return
    frames = dict(list(own.groupby("frame")))
    with suppress(clips.ClipError), closing(clips.Clip(own["path"].iloc[0])) as clip:
        for number, pixels in clip.frames(frames.__contains__):
            yield pixels, frames[number]


def _linked(own: pd.DataFrame, advance: Callable[[int], object]) -> pd.DataFrame:
    """`track` and `clear`, for the boxes of one burst."""
    looks = dict[int, np.ndarray]()
    for pixels, rows in _pictures(own):
        corners = np.array(rows["box"].tolist()).clip(0, pixels.shape[1::-1] * 2)
        whole = areas(corners) > 0
        looks |= dict(zip(rows.index[whole], linking.looks(pixels, corners[whole]), strict=True))
        advance(len(rows))
    own = own.loc[list(looks)].sort_values(["seconds", "picture"], kind="stable")
    if own.empty:
        return pd.DataFrame({"track": [], "clear": []})
    pictures = pd.factorize(own["picture"])[0]
    # Clocks count whole seconds, in which a camera takes several photos.
    seconds = own["seconds"].to_numpy(float)
    each = pd.Series(pictures).groupby(seconds)
    seconds = seconds + ((pictures - each.transform("min")) / each.transform("nunique")).to_numpy()
    corners, seen = (
        np.array(own["box"].tolist(), float),
        np.array([looks[row] for row in own.index]),
    )
    boxes = linking.Boxes(pictures, np.maximum.accumulate(seconds), corners, seen)
    return pd.DataFrame({"track": linking.link(boxes), "clear": boxes.in_view()}, own.index)


def numbered(keys: pd.Series) -> np.ndarray:
    return np.asarray(pd.factorize(keys)[0] + 1)


def _beside_another(shots: pd.DataFrame, marks: pd.Series) -> pd.Series:
    """Two boxes of one picture under one mark mean that it stands for no one individual."""
    own = shots.assign(mark=marks).drop_duplicates("image")
    return marks.isin(own["mark"][own.duplicated(["mark", "picture"])])


def with_sightings(shots: pd.DataFrame) -> pd.DataFrame:
    """With `sighting`, from 1; whether that is still `open` to a model's word; and `best`.

    A list's tracks hold, and so do its identities within a burst. A `sighting` that no detector
    or name vouches for may be that of a group, so it is left to the model, as `listed`.
    """
    columns, bursts = shots["columns"].tolist(), shots["burst"].astype(object)
    keys = ("image " + shots["image"]).astype(object)
    numbers, names = (listed_values(columns, role) for role in ("sighting", "identity"))
    names = shots.get("identity", names.mask(names.map(is_placeholder).astype(bool), ""))
    names = names.fillna("").astype(object)
    marks = occasions(shots, listed_values(columns, "burst") + " " + numbers)
    given = (numbers != "") & ~_beside_another(shots, marks)
    vouched = (listed_values(columns, "track") != "") | shots["confidence"].notna() | (names != "")
    listed = given & ~vouched & shots["frame"].isna()
    named = ~given & (names != "") & (bursts != "") & ~_beside_another(shots, bursts + " " + names)
    keys = keys.mask(given & ~listed, "listed " + marks + " " + names)
    keys = keys.mask(named, "named " + bursts + " " + names)
    free = shots[~given & ~named & (bursts != "") & ~shots["image"].duplicated()]
    free = free[free.groupby("burst")["picture"].transform("nunique") > 1]
    boxes, clear = free[free["box"].notna()], pd.Series(1.0, shots.index)
    with progress("Linking", len(boxes), "box") as bar:
        for burst, own in boxes.groupby("burst", sort=False):
            found = _linked(own, bar.update)
            keys[found.index] = [f"track {track} {burst}" for track in found["track"]]
            clear[found.index] = found["clear"]
    frames = free.index[free["box"].isna() & free["frame"].notna()]
    keys[frames] = "clip " + bursts[frames]
    keys = keys.groupby(shots["image"]).transform("first")
    crops = shots.index.isin(free.index[free["box"].isna() & free["frame"].isna()])
    shots = shots.assign(burst=bursts.mask(listed, marks), listed=listed, open=crops | listed)
    return with_best(shots.assign(sighting=numbered(keys), clear=clear))


def with_best(shots: pd.DataFrame) -> pd.DataFrame:
    """From each stretch of a sighting, `best` marks the largest, surest and least covered box."""
    sizes = areas(np.array([box or [0, 0, 1, 1] for box in shots["box"]], float).reshape(-1, 4))
    own = shots.assign(
        merit=np.sqrt(sizes) * shots["confidence"].fillna(1).clip(0.1, 1) * shots["clear"] ** 2
    )
    own = own.drop_duplicates("image").sort_values("seconds", kind="stable")
    each = own.groupby("sighting")
    own["stretch"] = each.cumcount() * BEST_FRAMES // each["merit"].transform("size")
    own = own[own["merit"] >= each["merit"].transform("max") / 3]
    chosen = own.sort_values("merit", ascending=False, kind="stable")
    chosen = chosen.drop_duplicates(["sighting", "stretch"])
    return shots.assign(best=shots.index.isin(chosen.index))


def with_crops_linked(
    shots: pd.DataFrame,
    scores: Callable[[np.ndarray, np.ndarray], np.ndarray],
    likely: float,
    sure: float,
) -> pd.DataFrame:
    """Crops have no place, so a model's `scores` of two rows link them, by their mean.

    It must be `sure`, or only `likely` if a list gives them one sighting.
    """
    sightings = shots["sighting"].copy()
    for _, own in shots[shots["open"]].sort_values("seconds", kind="stable").groupby("burst"):
        least = likely if own["listed"].all() else sure
        for rows in np.array_split(own.index.to_numpy(), -(-len(own) // MOST_CROPS)):
            if len(rows) > 1:
                a, b = np.triu_indices(len(rows), 1)
                found = scores(rows[a], rows[b]).astype(float)
                tree = hierarchy.linkage((top := max(found.max(), least)) - found, "average")
                groups = hierarchy.fcluster(tree, top - least, "distance")
                sightings[rows] = sightings[rows].groupby(groups).transform("first")
    sightings = sightings.groupby(shots["image"]).transform("first")
    return shots.assign(sighting=numbered(sightings), open=False)
