"""A Camtrap DP 1.0 package, as a folder or a ZIP file."""

import json
import mimetypes
import os
import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from pairsight.catalogue.exports.rows import Options, at_posts, boxes, having, posts, without_file
from pairsight.catalogue.journal import now, signed
from pairsight.catalogue.store import Store
from pairsight.data.clips import has_clip_suffix
from pairsight.detection.shots import time_text
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file, atomic_folder, read_json, write_csv, write_json

STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
DESCRIPTOR, SOURCE = "datapackage.json", "Pairsight"
FIELDS = {
    "deployments": "deploymentID locationID locationName latitude longitude coordinateUncertainty "
    "deploymentStart deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight "
    "cameraDepth cameraTilt cameraHeading detectionDistance timestampIssues baitUse featureType "
    "habitat deploymentGroups deploymentTags deploymentComments",
    "media": "mediaID deploymentID captureMethod timestamp filePath filePublic fileName "
    "fileMediatype exifData favorite mediaComments",
    "observations": "observationID deploymentID mediaID eventID eventStart eventEnd "
    "observationLevel observationType cameraSetupType scientificName count lifeStage sex behavior "
    "individualID individualPositionRadius individualPositionAngle individualSpeed bboxX bboxY "
    "bboxWidth bboxHeight classificationMethod classifiedBy classificationTimestamp "
    "classificationProbability observationTags observationComments",
}
SPAN = "From its first confirmed sighting to its last. The camera may have run for longer."


def _rows(store: Store, options: Options) -> pd.DataFrame:
    if options.zone and not re.fullmatch(r"[-+](?:0\d|1[0-4]):[0-5]\d", options.zone):
        raise UserError(
            f"'{options.zone}' is no time zone. Give the offset from UTC, as in +02:00."
        )
    rows = at_posts(having(boxes(store), options, "start", "latitude"), posts(store))
    rows["guessed"] = (rows["zone"] == "") & (not options.zone)
    if rows["guessed"].any():
        options.warnings.append(
            "Some times have no zone, and are marked as doubtful UTC. Give the zone to mend that."
        )
    rows["timestamp"] = [
        *map(time_text, rows["time"], rows["zone"].replace("", options.zone or "+00:00"))
    ]
    rows = rows.sort_values(
        "timestamp", key=lambda own: pd.to_datetime(own, utc=True), kind="stable"
    )
    if options.media and (absent := without_file(store, rows)).any():
        raise UserError(
            f"Some photos are no longer where they were added, such as "
            f"{store.path(rows['path'][absent].iloc[0])}. Add them again from where they lie now, "
            "or leave out `--media`."
        )
    places = rows.groupby(["camera", "latitude", "longitude"]).ngroup() + 1
    rows["deploymentID"], rows["mediaID"] = (
        places.map("d{}".format),
        rows["digest"].map(lambda d: f"m{d[:16]}"),
    )
    rows["path"] = rows["path"].map(store.path)
    return rows


def _deployments(rows: pd.DataFrame) -> pd.DataFrame:
    each = rows.groupby("deploymentID", sort=False)
    table = (
        each[["latitude", "longitude"]]
        .first()
        .assign(cameraID=each["camera"].first(), deploymentComments=SPAN)
    )
    table = table.assign(
        deploymentStart=each["timestamp"].first(), deploymentEnd=each["timestamp"].last()
    )
    return table.assign(
        timestampIssues=each["guessed"].any().map({True: "true", False: "false"})
    ).reset_index()


def _media(rows: pd.DataFrame) -> pd.DataFrame:
    table = rows.drop_duplicates("mediaID")
    suffixes = table["path"].map(
        lambda path: re.sub(r"[^.a-z\d]", "", os.path.splitext(path)[1].lower())
    )
    kinds = [
        mimetypes.guess_type(f"a{end}")[0]
        or f"{'video' if has_clip_suffix(end) else 'image'}/{end[1:] or 'jpeg'}"
        for end in suffixes
    ]
    names = table["path"].map(os.path.basename)
    return table.assign(
        filePath="media/" + table["mediaID"] + suffixes,
        filePublic="false",
        fileName=names,
        fileMediatype=kinds,
    )


def _observations(rows: pd.DataFrame, species: str | None, people: bool) -> pd.DataFrame:
    """Of a clip, one for each sighting: the standard has no frames."""
    rows = rows[rows["frame"].isna() | ~rows.duplicated(["sighting", "mediaID"])]
    corners = np.array(
        [
            json.loads(own or "[]") or [np.nan] * 4
            for own in rows["corners"].where(rows["frame"].isna(), "").fillna("")
        ],
        float,
    )
    shares = corners / np.tile(rows[["width", "height"]].to_numpy(float), 2)
    box = dict(
        zip(
            ("bboxX", "bboxY", "bboxWidth", "bboxHeight"),
            np.hstack([shares[:, :2], shares[:, 2:] - shares[:, :2]]).round(6).T,
            strict=True,
        )
    )
    return rows.assign(
        observationID=rows["box"].map("o{}".format),
        eventID=rows["sighting"].map("s{}".format),
        **dict.fromkeys(("eventStart", "eventEnd"), rows["timestamp"]),
        observationLevel="media",
        observationType="human" if people else "animal",
        scientificName=species,
        count=1,
        individualID=rows["identity"],
        classificationMethod="human",
        **box,
    )


def _descriptor(store: Store, rows: pd.DataFrame, species: str | None) -> Json:
    (west, south), (east, north) = (
        rows[["longitude", "latitude"]].agg(["min", "max"]).to_numpy().tolist()
    )
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    table = {"profile": "tabular-data-resource", "format": "csv", "encoding": "utf-8"}
    project = {
        "title": store.folder.name,
        "samplingDesign": "opportunistic",
        "individualAnimals": True,
    }
    return {
        "profile": f"{STANDARD}/camtrap-dp-profile.json",
        "resources": [
            {"name": name, "path": f"{name}.csv", "schema": f"{STANDARD}/{name}-table-schema.json"}
            | table
            for name in FIELDS
        ],
        "created": now(),
        "contributors": [{"title": signed(None), "role": "contact"}],
        "sources": [{"title": SOURCE}],
        "project": project
        | {"captureMethod": ["activityDetection"], "observationLevel": ["media"]},
        "spatial": {"type": "Polygon", "coordinates": [ring]},
        "temporal": {
            "start": rows["timestamp"].iloc[0][:10],
            "end": rows["timestamp"].iloc[-1][:10],
        },
        "taxonomic": [{"scientificName": species}] if species else [],
    }


def _fill(folder: Path, store: Store, options: Options) -> None:
    rows, people = _rows(store, options), store.setting("find") == "person"
    species, media = options.species or ("Homo sapiens" if people else None), _media(rows)
    for name, table in zip(
        FIELDS, (_deployments(rows), media, _observations(rows, species, people)), strict=True
    ):
        write_csv(folder / f"{name}.csv", table.reindex(columns=FIELDS[name].split()))
    write_json(folder / DESCRIPTOR, _descriptor(store, rows, species))
    for source, target in media[["path", "filePath"]].to_numpy() if options.media else ():
        (folder / "media").mkdir(exist_ok=True)
        shutil.copyfile(source, folder / target)


def _is_earlier_export(folder: Path) -> bool:
    own = {DESCRIPTOR, "media", *(f"{name}.csv" for name in FIELDS)}
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = read_json(folder / DESCRIPTOR)["sources"] == [{"title": SOURCE}]
        return ours and {path.name for path in folder.iterdir()} <= own
    return False


def write_package(store: Store, file: Path, options: Options) -> list[Path]:
    if file.suffix.lower() == ".zip":
        with tempfile.TemporaryDirectory(prefix="pairsight-") as scratch:
            _fill(Path(scratch), store, options)
            with (
                atomic_file(file) as partial,
                zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
            ):
                for path in sorted(Path(scratch).rglob("*.*")):
                    archive.write(path, path.relative_to(scratch))
        return [file]
    folder = file.parent if file.name == DESCRIPTOR else file
    if (
        folder.exists()
        and not _is_earlier_export(folder)
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise UserError(f"{folder} holds something else. Give a new folder, or a name in .zip.")
    with atomic_folder(folder.resolve()) as partial:
        _fill(partial, store, options)
    return [folder / DESCRIPTOR]
