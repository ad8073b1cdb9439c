"""Answers for clips and whole frames, beside those for single crops. See README.md."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.main import line
from benchmarks.measuring import Figure, in_new_process, peak_megabytes
from pairsight.cli import app
from pairsight.detection.detector import overlaps
from pairsight.evaluation import bootstrap
from pairsight.files import Json

WIDTH, HEIGHT, LONGEST = 1920, 1080, 860
COUNTS = 1, 2, 1, 0, 2
"""Of the crops in each scene, in turn."""


def _identified(options: argparse.Namespace, *inputs: object) -> Json:
    words = "-m", "pairsight", "identify", options.model, *inputs, "--known", options.gallery
    return dict(json.loads(subprocess.check_output([sys.executable, *map(str, words), "--json"])))


def _firsts(options: argparse.Namespace, rows: pd.DataFrame, file: Path) -> np.ndarray:
    rows.to_csv(file, index=False)
    results = _identified(options, file)["results"]
    return np.array([result["candidates"][0]["identity"] for result in results])


def _paste(rows: pd.DataFrame, grounds: list[Path], folder: Path) -> tuple[list[Json], int]:
    """Each row's scene and box, and the number of empty scenes. Two of a scene are not one."""
    rng, waiting, places = (
        np.random.default_rng(0),
        [*rows.sample(frac=1, random_state=0).index],
        {},
    )
    scenes = empty = 0
    while waiting:
        scene = cv2.resize(cv2.imread(str(grounds[scenes % len(grounds)])), (WIDTH, HEIGHT))
        taken = rows.loc[waiting[: COUNTS[scenes % len(COUNTS)]]].drop_duplicates("identity")
        for half, row in zip(rng.permutation(2), taken.index, strict=False):
            crop = cv2.imread(rows["path"][row])
            scale = rng.uniform(0.7, 1) * LONGEST / max(crop.shape)
            crop = cv2.resize(crop, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            height, width = crop.shape[:2]
            x, y = (
                half * WIDTH // 2 + rng.integers(WIDTH // 2 - width),
                rng.integers(HEIGHT - height),
            )
            scene[y : y + height, x : x + width] = crop
            places[row] = {"scene": f"{scenes}.jpg", "box": [x, y, x + width, y + height]}
            waiting.remove(row)
        cv2.imwrite(str(folder / f"{scenes}.jpg"), scene)
        scenes, empty = scenes + 1, empty + taken.empty
    return [places[row] for row in rows.index], empty


def _in_scene(results: list[Json], place: Json) -> str | None:
    own = [result for result in results if Path(result["path"]).name == place["scene"]]
    shares = [overlaps(np.array([r["box"]]), np.array([place["box"]]))[0, 0] for r in own]
    found = max(shares, default=0) >= 0.5
    return own[np.argmax(shares)]["candidates"][0]["identity"] if found else None


def accuracy(options: argparse.Namespace, work: Path) -> Iterator[Figure]:
    rows = pd.read_csv(options.visits)
    rows = rows[~rows["path"].isin(pd.read_csv(options.gallery)["path"])].reset_index()
    rows["path"] = [str(options.visits.resolve().parent / path) for path in rows["path"]]
    truth = rows["identity"].to_numpy()
    rows["tracklet"] = rows.groupby(["identity", "encounter"]).ngroup()
    alone = _firsts(options, rows[["path"]], work / "frames.csv") == truth
    together = _firsts(options, rows[["path", "tracklet"]], work / "clips.csv") == truth
    yield Figure("Rank-1 by clip", 100 * together.mean(), "%", 100 * alone.mean(), "by frame")
    gains = bootstrap.interval(bootstrap.mean_draws(100.0 * together - 100.0 * alone, truth))
    for end, gain in zip(("Lower", "Upper"), gains, strict=True):
        yield Figure(f"{end} end of the gain's 95% interval", gain, "points")
    (scenes := work / "scenes").mkdir()
    places, empty = _paste(rows, options.grounds, scenes)
    answer = _identified(options, scenes, "--find", "animal")
    firsts = np.array([_in_scene(answer["results"], place) for place in places])
    yield Figure(
        "Rank-1 in scenes", 100 * np.mean(firsts == truth), "%", 100 * alone.mean(), "crops"
    )
    yield Figure("Boxed", np.count_nonzero(firsts), "crops", len(rows), "pasted")
    yield Figure("All boxes", len(answer["results"]), "boxes", len(rows), "pasted")
    yield Figure("Scenes called empty", len(answer["empty"]), "scenes", empty, "truth")


def _peak_of_detecting(clip: Path) -> float:
    words = ["detect", str(clip), "--find", "animal", "--output", str(clip.with_suffix(".csv"))]
    app(words, standalone_mode=False)
    return peak_megabytes()


def memory(options: argparse.Namespace, work: Path) -> Iterator[Figure]:
    """A known photo that moves every ten seconds, at ten frames a second."""
    crop = options.gallery.parent / pd.read_csv(options.gallery)["path"][0]
    subject, peaks = cv2.resize(cv2.imread(str(crop)), (600, 400)), []
    ground = cv2.resize(cv2.imread(str(options.grounds[0])), (1280, 720))
    for minutes in 10, 1:
        # A corner that no cached frame has, so that the detector runs.
        ground[:32, :32] = np.random.default_rng().integers(256, size=(32, 32, 3))
        clip = work / f"{minutes}.mp4"
        writer = cv2.VideoWriter(str(clip), cv2.VideoWriter.fourcc(*"mp4v"), 10, (1280, 720))
        for number in range(600 * minutes):
            scene, left = ground.copy(), number // 100 * 11
            scene[200:600, left : left + 600] = subject
            writer.write(scene)
        writer.release()
        peaks.append(in_new_process(_peak_of_detecting, clip))
    yield Figure("Peak memory for a ten-minute clip", peaks[0], "MB", peaks[1], "one minute")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sightings", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("visits", type=Path, help="a list of `path,identity,encounter`")
    parser.add_argument("gallery", type=Path, help="those of its rows that are known")
    parser.add_argument("grounds", type=Path, nargs="+", help="empty frames")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="pairsight-bench-") as work:
        for part in accuracy, memory:
            for figure in part(options, Path(work)):
                print(line(figure), flush=True)


if __name__ == "__main__":
    main()
