"""Visits and sides: where they come from, and what they do to a score. The images are synthetic."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from support import engine
from support.cases import reid
from support.lists import draw, prepared, read, shots, write

from pairsight.data.pictures import PICTURE
from pairsight.tasks import get_task
from pairsight.tasks.reid.data.visits import by_clock
from pairsight.tasks.reid.models.fitted.sample import pooled_members

FITTED = {"model": "fitted", "backbone": "small", "endpoint": "stage2", "image_size": [32, 16]}


def visits_of(scanned, arranged):
    """Each individual's photos, by visit."""
    found = {}
    for image in np.concatenate(list(arranged.images.values())):
        key = arranged.facts["individuals"][image], arranged.facts["dated"][image]
        found.setdefault(key, set()).add(Path(scanned.names[image]).stem[-1])
    return [*found.values()]


@pytest.mark.parametrize(
    "form",
    [
        "K{p}/2024-05-0{day}/{s}.png",
        "2024050{day}/K{p}/{s}.png",
        "K{p}/201{day}/{s}.png",
        "K{p}/2024/05/0{day}/{s}.png",
        "K{p}/0{day}.05.2024/left/{s}.png",
        "K{p}/IMG_2024050{day}_10150{s}.png",
    ],
)
@pytest.mark.parametrize("listed", [False, True])
def test_dates_in_paths_are_visits_and_no_part_of_a_name(here, form, listed):
    rows = [("all/" + form.format(p=p, s=s, day=s // 2 + 1), f"K{p}") for _, p, s in shots()]
    source = write(rows, "path,identity")
    scanned, arranged = prepared(source if listed else "all")
    assert {*scanned.frames["train"]["identity"]} == {f"K{p}" for p in range(12)}
    assert (
        sorted(map(sorted, visits_of(scanned, arranged))) == [["0", "1"]] * 12 + [["2", "3"]] * 12
    )
    assert "test_encounters" in arranged.arrays
    assert "test_encounters" not in prepared(source, columns={"encounter": None})[1].arrays


def test_individuals_may_be_called_by_years(here):
    draw(*(f"all/{2010 + p}/{s}.png" for _, p, s in shots()))
    frame = read("all").frames["train"]
    assert frame["identity"].nunique() == 12 and "encounter" not in frame


@pytest.mark.parametrize("source", ["all", "pairs.csv", "boxes.csv"])
def test_the_photos_clocks_give_the_visits(here, source):
    times = ["05:01 23:59:50", "05:02 00:00:10", "05:02 12:00:00", "05:02 12:30:00"]
    rows = [(f"all/K{p}/{s}.jpg", f"K{p}", s) for _, p, s in shots()]
    draw(*(path for path, _, _ in rows))
    for path, _, s in rows:
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2024:{times[s]}"
        Image.open(path).copy().save(path, exif=exif)
    write(reid.pair_rows(rows), "a,b,label", "pairs.csv")
    write([(*row[:2], 1, 1, 7, 7) for row in rows], "path,identity,x1,y1,x2,y2", "boxes.csv")
    scanned, arranged = prepared(source)
    scanned.names = [name.partition("#")[0] for name in scanned.names]
    assert (
        sorted(map(sorted, visits_of(scanned, arranged))) == [["0", "1"]] * 12 + [["2", "3"]] * 12
    )


def test_two_cameras_share_a_visit_only_within_minutes():
    pictures = np.zeros(6, PICTURE)
    pictures["time"], pictures["camera"] = [0, 60, 7200, 9000, np.nan, 0], [1, 2, 1, 3, 1, 1]
    starts = by_clock(pictures, np.array([0, 0, 0, 0, 0, 1]))
    np.testing.assert_array_equal(starts, [0, 0, 0, 9000, np.nan, 0])


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """A model, and its test with and without the column of visits."""
    folder = tmp_path_factory.mktemp("visits")
    rows, found = reid.write_visits(folder, identities=48), {}
    for name, header in {"dated": "path,identity,visit", "undated": "path,identity"}.items():
        cut = [row[: header.count(",") + 1] for row in rows]
        parts = {"train": cut[:216], "test": cut[216:]}
        lists = {
            k: reid.write_list(folder / f"{name}-{k}.csv", header, v) for k, v in parts.items()
        }
        found[name] = engine.ingested(folder / name, **lists)
    return engine.produced(found["undated"], folder, **FITTED, fit={"colours": True}), found


def test_without_dates_the_headline_is_a_range_that_holds_the_figure_across_visits(scenes):
    (model, _), data = scenes
    dated, undated = (model.task.evaluate(model, data[name], None) for name in data)
    low, high = undated.metrics["rank1_other_scenes"], undated.metrics["rank1"]
    assert high == dated.metrics["rank1_any_visit"] > dated.metrics["rank1"] + 0.3
    assert dated.metrics["rank1"] - 0.15 < low <= dated.metrics["rank1"]
    assert "{rank1_other_scenes} to {rank1}" in undated.lead and " to " not in dated.lead
    assert "rank1_other_scenes" not in dated.metrics


def test_without_dates_a_fit_chooses_and_sets_its_threshold_across_scenes(scenes):
    (model, record), data = scenes
    members, undated = pooled_members(data["undated"]), data["undated"]
    visits = [Path(name).stem[0] for name in undated.names[members.images]]
    true = {*zip(members.identities, visits, strict=True)}
    assert len({*zip(members.encounters, visits, strict=True)}) <= len(true) + 3
    assert max(trial["rank1"] for trial in record["trials"]) < 0.9
    dated = model.task.evaluate(model, data["dated"], None).scores
    assert dated["same"][dated["label"] == 1].mean() > 0.6


def flips(data, **values):
    run = engine.run_settings(**reid.TINY | {"model": "embedding"} | values)
    return get_task("reid").adapt(run, data, True)[0].get("augment", {}).get("flip", True)


def test_images_are_mirrored_only_where_that_does_no_harm(tmp_path):
    rows = reid.write_people(tmp_path / "flanks")
    for path, _, _ in rows:
        (tmp_path / "faces" / path).parent.mkdir(parents=True, exist_ok=True)
        half = np.asarray(Image.open(tmp_path / "flanks" / path))
        Image.fromarray(np.hstack([half, half[:, ::-1]])).save(tmp_path / "faces" / path)
    sided = [(path, who, "LR"[n % 2]) for n, (path, who, _) in enumerate(rows)]
    sources = tmp_path / "flanks", tmp_path / "faces"
    sources += (reid.write_list(tmp_path / "faces/sided.csv", "path,identity,viewpoint", sided),)
    flanks, faces, sided = (
        engine.ingested(tmp_path / f"d{n}", train=s) for n, s in enumerate(sources)
    )
    assert [flips(data) for data in (flanks, faces, sided)] == [False, True, False]
    assert flips(flanks, augment={"flip": True})
    finetuned = engine.run_settings(model="finetuned")
    assert get_task("reid").adapt(finetuned, flanks, True)[0]["fit"] == {"mirror": False}


def test_queries_whose_side_the_gallery_lacks_are_scored_apart(scenes, tmp_path):
    model, rows = scenes[0][0], reid.write_people(tmp_path, identities=20, images=3, seed=3)
    others = reid.write_people(tmp_path / "other", identities=20, images=1, seed=4)
    sided = [(path, who, "left") for path, who, _ in rows]
    sided += [(f"other/{path}", who, "Right flank") for path, who, _ in others]
    test = reid.write_list(tmp_path / "test.csv", "path,identity,side", sided)
    data = engine.ingested(
        tmp_path / "data", train=scenes[1]["dated"].manifest["sources"]["train"], test=test
    )
    metrics = model.task.evaluate(model, data, None).metrics
    assert metrics["rank1_same_side"] > 0.9 and metrics["rank1_other_side"] < 0.3
