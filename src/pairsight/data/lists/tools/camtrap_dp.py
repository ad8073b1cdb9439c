"""Camtrap DP 1.0: deployments, media and observations."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from pairsight.data.lists.collection import Lists
from pairsight.data.lists.tools.rows import BOX, EMPTY, OTHER, kind_of
from pairsight.errors import UserError

TABLES = ("deployments", "media", "observations")
_OBSERVED = dict(zip(("bboxX", "bboxY", "bboxWidth", "bboxHeight"), BOX, strict=True))
_OBSERVED |= {"individualID": "identity", "scientificName": "species", "eventID": "event"}
_KEPT = {"filePath": "image", "timestamp": "time", "deploymentID": "camera", "locationName": "site"}
_KEPT |= {name: name for name in ("latitude", "longitude", "kind", "sex", "lifeStage")}


def _of_events(observations: pd.DataFrame, media: pd.DataFrame) -> pd.DataFrame:
    """An event's observation, for each picture that its deployment took meanwhile."""
    start, end, taken = (
        pd.to_datetime(times, utc=True, format="ISO8601")
        for times in (observations["eventStart"], observations["eventEnd"], media["timestamp"])
    )
    ordered = media.set_axis(taken).sort_index()
    pictures = {name: own["mediaID"] for name, own in ordered.groupby("deploymentID")}
    spans = zip(observations["deploymentID"], start, end, strict=True)
    during = [list(pictures[name][a:b]) if name in pictures else [] for name, a, b in spans]
    # Of two individuals in one event, nothing says which a picture shows.
    shared = observations.duplicated(["deploymentID", "eventStart"], keep=False)
    named = observations["individualID"].mask(shared, "")
    return observations.assign(mediaID=during, individualID=named).explode("mediaID")


def _on_disk(media: pd.DataFrame, base: str, file: str, lists: Lists) -> pd.DataFrame:
    """Pairsight downloads no picture, but finds a copy by its name."""
    remote = media["filePath"].str.contains("://")
    places = ([f"media/{name}", name] for name in media["fileName"][remote])
    copies = [next((p for p in own if os.path.isfile(os.path.join(base, p))), "") for own in places]
    media.loc[remote, "filePath"] = copies
    if absent := copies.count(""):
        cause = f"{file}: {absent:,} media are at web addresses, and not in {base}/media"
        if absent == len(media):
            raise UserError(f"{cause}. Download them there, each under its `fileName`.")
        lists.cautions.append(f"{cause}. They are left out.")
    return media[media["filePath"] != ""]


def from_package(
    file: str,
    content: Mapping[str, Any],
    base: str,
    lists: Lists,
    read: Callable[[str], pd.DataFrame],
) -> pd.DataFrame:
    paths = {entry["name"]: entry.get("path") for entry in content["resources"]}
    deployments, media, observations = (
        read(os.path.join(os.path.dirname(file), paths[name])).replace(["NA", "NaN", "nan"], "")
        for name in TABLES
    )
    media = _on_disk(
        media.reindex(columns=[*{*media, "fileName"}], fill_value=""), base, file, lists
    )
    observations = observations.reindex(
        columns=[*{*observations, *_OBSERVED, "mediaID"}], fill_value=""
    )
    own = observations[single := observations["observationLevel"] == "media"]
    events = _of_events(observations[~single], media[~media["mediaID"].isin(own["mediaID"])])
    rows = pd.concat([own, events]).drop(columns="deploymentID").reset_index(names="line")
    rows = rows.merge(media, on="mediaID").merge(deployments, on="deploymentID")
    kinds = {"blank": EMPTY, "vehicle": OTHER}
    rows["kind"] = [kinds.get(name) or kind_of(name) for name in rows["observationType"]]
    names = {title: name for title, name in (_KEPT | _OBSERVED).items() if title in rows}
    return rows.set_index("line")[list(names)].rename(columns=names)
