"""`identify`, `group` and `review`, with a fitted model and individuals that it has not seen."""

import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import engine
from support.browser import needs_chromium, shown_pictures
from support.cases import MODULES, reid
from support.commands import pairsight as command
from support.commands import refusal

import pairsight
from pairsight.core.model_folder import ModelFolder
from pairsight.inference.runners import add_graphs
from pairsight.tasks.reid.questions import page

FITTED = {"model": "fitted", "backbone": "small", "endpoint": "stage2", "image_size": [32, 16]}
ODD = ["<script>alert(1)</script>", '" onload="x', "{{ 7 * 7 }}", "=1+1", "007", "Zoë, 2"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    reid.write_people(folder / "people", identities=60, images=4)
    data = engine.ingested(folder / "data", train=folder / "people")
    model, _ = engine.produced(data, folder, **FITTED, fit={"colours": True, "stripes": 4})
    add_graphs(ModelFolder(folder), model.task)
    return model, folder / "model"


@pytest.fixture
def model(trained):
    return trained[1]


@pytest.fixture
def people():
    """Thirty individuals with four images each, as (path, identity)."""
    rows = reid.write_people(Path("new"), identities=30, images=4, seed=7)
    return [(f"new/{path}", identity) for path, identity, _ in rows]


def listed(rows, name="list.csv", columns=("image", "identity")):
    pd.DataFrame(rows, columns=list(columns)).to_csv(name, index=False)
    return name


def test_the_known_are_named_and_a_stranger_is_once_added(model, people):
    known, asked = people[:96:2], listed(people[1::2], "asked.csv")

    def identify(*more):
        return command("identify", model, asked, "--known", listed(known), "--json", *more).json

    first = identify("--output", "out/names.csv")
    names, truth = [r["identity"] for r in first["results"]], [who for _, who in people[1::2]]
    assert sum(map(str.__eq__, map(str, names[:48]), truth)) >= 45 and names[48:].count(None) >= 10
    for result in first["results"]:
        assert (result["identity"] is not None) == (result["score"] >= result["threshold"])
        scores = [candidate["score"] for candidate in result["candidates"]]
        assert scores == sorted(scores, reverse=True) and scores[0] == result["score"]
    assert first["newly_encoded"] == 48 and first["rate_holds"] and not first["warnings"]
    table = pd.read_csv("out/names.csv")
    assert table["image"][0] == "../new/p00/1.png" and table["identity"].isna().sum() >= 10
    assert identify("--false-match-rate", "0.5")["threshold"] < first["threshold"]
    known += people[-4::2]
    second = identify()
    assert second["newly_encoded"] == 2 and second["results"][-1]["identity"] == "p29"


@pytest.mark.parametrize("count", [1, 3])
def test_a_small_catalogue_answers_by_the_models_own_threshold(model, people, count):
    images = [np.asarray(Image.open(people[n][0])) for n in (1, -1)]
    answer = pairsight.load(model).identify(images, listed(people[: 4 * count : 2]))
    assert [result["identity"] for result in answer["results"]] == ["p00", None]
    assert answer["rate_holds"] and not answer["warnings"]
    rare = pairsight.load(model).identify(images, "list.csv", false_match_rate=0.0001)
    assert "enough individuals to promise" in rare["warnings"][0] and not rare["rate_holds"]


def test_search_takes_a_list_and_names_its_matches(model, people):
    asked = [people[1][0], *(path for path, _ in people[-24:])]
    found = command("search", model, *asked, "--gallery", listed(people[:96:2]), "--json").json
    first, *strangers = found["results"]
    assert first["found"] and first["matches"][0]["identity"] == "p00"
    assert sum(result["found"] for result in strangers) <= 4


def test_groups_are_a_list_that_init_and_identify_accept(model, people):
    answer = command("group", model, "new", "--output", "out/groups.csv", "--json").json
    pure = [g for g in answer["groups"] if len(g) == 4 and len({Path(p).parent for p in g}) == 1]
    assert len(pure) >= 27 and sum(map(len, answer["groups"])) == len(people)
    named = command("identify", model, pure[3][0], "--known", "out/groups.csv", "--json").json
    assert named["results"][0]["identity"] == answer["names"][answer["groups"].index(pure[3])]
    assert named["newly_encoded"] == 0
    splits = command("init", "project", "--train", "out/groups.csv", "--json").json["splits"]
    assert sum(split["images"] for split in splits.values()) == len(people)
    assert command("group", model, people[0][0], "--json").json["groups"] == [[people[0][0]]]


def test_review_finds_a_wrong_name_two_names_and_a_near_copy(model, people):
    rows = [[*row, "train" if n < 100 else "test"] for n, row in enumerate(people)]
    rows[9][1], rows[40][1], rows[41][1] = "p20", "twice", "twice"
    original = Image.open(people[0][0])
    original.resize((32, 64), Image.Resampling.BICUBIC).save("new/again.png")
    rows.append(["new/again.png", "p00", "test"])
    source = listed(rows, columns=("image", "identity", "split"))
    answer = command("review", model, source, "--output", "out.csv", "--json").json
    first = answer["suspects"][0]
    assert (first["image"], first["identity"], first["suggested"]) == (rows[9][0], "p20", "p02")
    assert first["row"] == 11 and answer["likely_wrong"] == 1
    assert [merge["identities"] for merge in answer["merges"]] == [["twice", "p10"]]
    assert [(c["image"], c["other"]) for c in answer["copies"]] == [(rows[-1][0], rows[0][0])]
    assert {*pd.read_csv("out.csv")["kind"]} == {"label", "two names", "copy"}
    assert "p20 may be p02: row 11" in command("review", model, source).out


def test_review_finds_a_wrong_pair_of_each_kind(model, people):
    rows = [list(row) for row in reid.pair_rows([(*row, "") for row in people])]
    flipped = [next(row for row in rows[50:] if row[2] == label) for label in (0, 1)]
    for row in flipped:
        row[2] = 1 - row[2]
    source = listed(rows, columns=("image_a", "image_b", "label"))
    found = pairsight.load(model).review(source, top=2)["suspects"]
    expected = {(a, b, ("same", "different")[label]) for a, b, label in flipped}
    assert {(s["image"], s["other"], s["suggested"]) for s in found} == expected


def test_a_near_copy_across_splits_is_listed_and_moves_no_figure(trained, people, tmp_path):
    Image.open(people[0][0]).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("new/again.png")
    train = listed(people[:80], "train.csv")

    def evaluated(name, rows):
        data = engine.ingested(tmp_path / name, train=train, test=listed(rows))
        return trained[0].task.evaluate(trained[0], data, None)

    leaky = evaluated("leaky", [*people[80:], ("new/again.png", "p29")])
    assert leaky.metrics == (clean := evaluated("clean", people[80:])).metrics
    assert b"again.png,new/p00/0.png" in leaky.files["near_copies.csv"]
    assert not clean.audit and not clean.files.get("near_copies.csv")


@pytest.mark.slow
@needs_chromium
@pytest.mark.parametrize("name", ["search", "identify", "group", "review"])
def test_a_page_shows_its_pictures_and_names_stay_text(model, people, name):
    rows = [(path, ODD[n // 4]) for n, (path, _) in enumerate(people[:24])]
    shutil.move(rows[0][0], odd := "new/<img src=x onerror=alert(1)>.png")
    rows[0] = odd, ODD[1]
    source, asked = listed(rows), [path for path, _ in rows[::4]]
    arguments = {"search": [*asked, "--gallery", source], "identify": [*asked, "--known", source]}
    command(name, model, *arguments.get(name, [source]), "--page", "page.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(Path("page.html").read_text())
    assert odd in texts and "script" not in tags
    assert name == "group" or all(text in "".join(texts) for text in ODD[:2])
    assert shown_pictures(Path("page.html")) == tags.count("img") >= 20


def test_a_long_page_opens_one_part_and_stores_each_picture_once(people):
    tiles = [page.Tile(path) for path, _ in people]
    strips = [page.Strip(str(number), tiles) for number in range(10)]
    page.write_page(Path("long.html"), page.Sheet("", "", {"All": strips}, []))
    text = Path("long.html").read_text()
    assert text.count("<figure") == 1200 and text.count("base64,") == 120
    assert text.count("<details open") == 1 and text.count("<details") == 4


def test_what_cannot_be_answered_gets_its_cause(model, people, saved):
    image, source = people[0][0], listed(people)
    Path("empty").mkdir()
    pairs = listed([(image, people[1][0], 1), (image, people[9][0], 0)], "p.csv", ("a", "b", "y"))
    for known, cause in [
        ("empty", "empty"),
        (listed([], "none.csv"), "none.csv"),
        (pairs, "lists pairs"),
        (image, "is one image"),
        ("absent", "no such file"),
    ]:
        assert cause in refusal("identify", model, image, "--known", known)
    rate = "--false-match-rate", "5"
    assert "0.05 for 5%" in refusal("identify", model, image, "--known", source, *rate)
    assert "only one individual" in refusal("review", model, listed(people[:4], "one.csv"))
    assert "an input too" in refusal("review", model, source, "--output", source)
    Path(people[5][0]).write_text("no picture")
    other = saved("classify", list(MODULES["classify"].RUNS)[-1]).folder
    for name, *rest in (
        ["identify", image, "--known", source],
        ["group", source],
        ["review", source],
    ):
        message = refusal(name, model, *rest)
        assert "row 7" in message and "p01/1.png: not a JPEG" in message
        assert "p01/1.png" in command(name, model, *rest, "--set", "on_bad_rows=skip").err
        assert "a model of the classify task" in refusal(name, other, *rest)


def test_a_model_of_boxes_warns_of_whole_photos_and_takes_boxes_in_silence(model, people):
    description = json.loads((shutil.copytree(model, Path("boxed")) / "model.json").read_text())
    description["provenance"]["boxes"] = True
    Path("boxed/model.json").write_text(json.dumps(description))
    paths = [path for path, _ in people[:2]]
    for name in ("compare", "group", "predict"):
        assert "trained on boxes" in command(name, "boxed", *paths).err
        assert "boxes" not in command(name, "boxed", *(f"{p}#xywh=0,0,16,30" for p in paths)).err
