"""What the commands say of a user's own photos must be what happens. The images are synthetic."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from support import engine
from support.cases import reid
from support.commands import pairsight as command
from support.commands import refusal
from support.hub import need_weights

import pairsight
from benchmarks.naming import Pool
from pairsight.core.model_folder import ModelFolder
from pairsight.inference.runners import add_graphs
from pairsight.signals import handling
from pairsight.tasks.reid.questions import index

pytestmark = pytest.mark.slow

FITTED = {"model": "fitted", "backbone": "small", "endpoint": "stage2", "image_size": [32, 16]}


def by_visit(folder, **counts):
    """(path, identity, visit) rows of individuals that are hard to know again."""
    rows = reid.write_visits(folder, images=1, **counts)
    return [(str(folder / path), who, visit) for path, who, visit in rows]


def listed(rows, name="list.csv"):
    return reid.write_list(Path(name), "image,identity", [row[:2] for row in rows])


def fitted(folder, rows, **keys):
    data = engine.ingested(folder / "data", train=listed(rows, folder / "train.csv"))
    model, _ = engine.produced(data, folder, **FITTED | keys, fit={"stripes": 4})
    add_graphs(ModelFolder(folder), model.task)
    return pairsight.load(folder / "model"), data


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """A model, the rows of its training list, and rows of 120 other individuals."""
    folder = tmp_path_factory.mktemp("world")
    own = by_visit(folder / "own", identities=80, visits=6)
    others = by_visit(folder / "others", identities=120, visits=4, seed=1)
    return *fitted(folder, [row for row in own if row[2] < "v4"]), own, others


@pytest.fixture
def model(world):
    return world[0]


@pytest.fixture
def others(world):
    return world[3]


def shares(results):
    verdicts = pd.Series([result["verdict"] for result in results])
    return {word: (verdicts == word).mean() for word in ("named", "unsure", "new")}


def smaller(path, name):
    Image.open(path).resize((24, 48), Image.Resampling.BICUBIC).save(name, quality=95)
    return name


def test_a_copy_of_each_query_in_the_gallery_moves_no_figure(model, others):
    asked, known = others[:160:4], [row for row in others[:160] if row[2] != "v0"]
    clean = model.evaluate(listed(asked, "asked.csv"), listed(known))
    copies = [(smaller(path, f"{who}.png"), who) for path, who, _ in asked]
    found = model.evaluate("asked.csv", listed(known + copies))
    assert found["rank1"] == pytest.approx(clean["rank1"], abs=0.03) and clean["rank1"] < 0.9
    assert clean["copies_left_out"] == 0 and found["copies_left_out"] >= len(copies) - 1


def test_photos_that_the_model_has_learnt_are_not_its_test(world):
    model, data, own, _ = world
    learnt = {*data.names[data.arrays["train_images"]]}
    known = [row for row in own if any(row[0].endswith(name) for name in learnt)]
    later = [row for row in own if row[2] >= "v4" and row[1] in {who for _, who, _ in known}]
    found = model.evaluate(listed(later, "later.csv"), listed(known))
    asked, stored = (model.embed([row[0] for row in rows]) for rows in (later, known))
    same = np.equal.outer([row[1] for row in later], [row[1] for row in known])
    scores = asked @ stored.T
    auc = np.mean(scores[same][:, None] > scores[~same][::20])
    assert found["auc"] == pytest.approx(auc, abs=0.02)
    assert "has learnt from all these images" in refusal("evaluate", model.stored.path, "list.csv")


@pytest.mark.parametrize(("count", "each"), [(5, 3), (20, 1), (60, 3)])
def test_strangers_are_seldom_named_and_the_known_seldom_new(model, others, count, each):
    rng, found, names = np.random.default_rng(0), [], sorted({row[1] for row in others})
    for _ in range(8):
        chosen = {*rng.choice(names, count, replace=False)}
        known = listed([row for row in others if row[1] in chosen and int(row[2][1]) < each])
        asked = [row for row in others if row[2] == "v3"]
        answer = model.identify(listed(asked, "asked.csv"), known)
        results = pd.Series(answer["results"]).groupby([row[1] in chosen for row in asked])
        strangers, own = (shares(part) for _, part in results)
        found.append([strangers["named"], own["new"], own["named"] - answer["expected"]["named"]])
        assert all((r["identity"] is None) == (r["verdict"] != "named") for r in answer["results"])
    named, new, error = np.mean(found, axis=0)
    assert named <= 0.06 and new <= 0.07 and abs(error) < 0.12


def test_the_rates_hold_when_the_catalogue_is_the_training_list(world):
    model, _, own, others = world
    known = listed([row for row in own if row[2] < "v4"])
    later = model.identify([row[0] for row in own if row[2] >= "v4"], known)
    strangers = shares(model.identify([row[0] for row in others], known)["results"])
    assert strangers["named"] <= 0.06 and shares(later["results"])["new"] <= 0.06
    assert later["expected"] == pytest.approx(shares(later["results"]), abs=0.1)


@pytest.fixture(scope="module")
def easy(tmp_path_factory):
    """A model, and 30 individuals that it tells apart with ease."""
    folder = tmp_path_factory.mktemp("easy")
    rows = reid.write_people(folder, identities=90, images=4)
    rows = [(str(folder / path), who) for path, who, _ in rows]
    return fitted(folder, rows[:240])[0], rows[240:]


@pytest.mark.parametrize("kind", ["the same file", "a copy", "another photo"])
def test_one_picture_or_individual_under_two_names_costs_only_its_own_name(easy, kind):
    model, rows = easy
    asked, known = [row[0] for row in rows[::4]], [row for n, row in enumerate(rows) if n % 4]
    before = shares(model.identify(asked, listed(known))["results"])["named"]
    first = known[0][0] if kind != "another photo" else known.pop(0)[0]
    again = smaller(first, "again.jpg") if kind == "a copy" else first
    answer = model.identify(asked, listed([*known, (again, "twin")]))
    assert before >= 0.9 and shares(answer["results"])["named"] >= before - 0.07
    assert [{*entry["identities"]} for entry in answer["catalogue_problems"]] == [{"p60", "twin"}]


def test_an_odd_picture_names_no_strangers_of_its_kind(easy, tmp_path):
    from pairsight.data.heaps import heap

    need_weights("resnet18")
    pretrained = {"backbone": "resnet18", "endpoint": None, "weights": "imagenet"}
    rows = easy[1]
    model = fitted(tmp_path, rows[40:], image_size=[64, 32], **pretrained)[0]
    blurs = [Image.fromarray(heap(100 + n)[::2, ::2]) for n in range(31)]
    blurs[0].save("odd.png")
    answer = model.identify(blurs[1:], listed([*rows, ("odd.png", "daisy")]))
    assert shares(answer["results"])["named"] <= 0.07
    assert [entry["identities"] for entry in answer["catalogue_problems"]] == [["daisy"]]


def test_review_accuses_the_individuals_of_the_fit_as_often_as_the_others(world):
    model, data, own, _ = world
    rows = [row for row in own if row[2] < "v4"]
    held = {Path(name).parent.name for name in data.names[data.arrays["test_images"]]}
    accused = np.mean(
        [s["identity"] in held for s in model.review(listed(rows), top=60)["suspects"]]
    )
    assert accused / len(held) <= 2 * (1 - accused) / (80 - len(held))


def test_review_finds_the_wrong_labels_that_the_model_was_fitted_to(tmp_path):
    rows = reid.write_people(tmp_path, identities=50, images=6)
    rows, changed = [[str(tmp_path / path), who] for path, who, _ in rows], range(3, 300, 20)
    for n in changed:
        rows[n][1] = rows[(n + 70) % 300][1]
    found = fitted(tmp_path, rows)[0].review(tmp_path / "train.csv", top=len(changed))
    assert len({s["row"] - 2 for s in found["suspects"]} & {*changed}) >= 0.85 * len(changed)


def test_compare_search_and_identify_do_not_contradict_each_other(model, others):
    known, asked = [row for row in others[:240] if row[2] != "v0"], [r[0] for r in others[::4]]
    named = model.identify(asked, listed(known))["results"]
    for query, name, found in zip(asked, named, model.search(asked, "list.csv")["results"]):  # noqa: B905
        assert found["found"] == any(match["same"] for match in found["matches"])
        assert not (found["found"] and name["verdict"] == "new")
        assert (name["candidates"][0]["probability"] > 0.5) or name["verdict"] != "named"
        if name["verdict"] == "new":
            assert model.compare(query, name["candidates"][0]["image"])["verdict"] != "same"
    assert {result["verdict"] for result in named} == {"named", "unsure", "new"}


def test_each_catalogue_counts_and_a_workbook_is_a_workbook(easy):
    model, rows = easy
    known = [f"--known={listed(rows[n + 1 : n + 60], f'{n}.csv')}" for n in (0, 60)]
    arguments = "identify", model.stored.path, rows[0][0], rows[60][0], *known
    command(*arguments, "--output", "names.xlsx")
    header, *cells = openpyxl.load_workbook("names.xlsx").active.values
    assert [row[header.index("identity")] for row in cells] == ["p60", "p75"]
    assert ".csv" in refusal(*arguments, "--output", "names.json")
    assert "--top" in refusal(*arguments, "--top", "2", "--top", "3")


def own_match(model, path, gallery):
    return model.search(path, gallery, top=1)["results"][0]["matches"][0]


@pytest.fixture
def gallery(easy):
    """Two folders of files that all have one size and one time."""
    for n, (path, _) in enumerate(easy[1][:8]):
        Path(f"gallery/{n // 4}").mkdir(parents=True, exist_ok=True)
        Image.open(path).save(name := f"gallery/{n // 4}/{n % 4}.bmp")
        os.utime(name, (0, 0))
    return Path("gallery")


def test_folders_that_swap_names_give_their_new_ones(easy, gallery, monkeypatch):
    def in_one_tick(*arguments, stat=os.stat, **options):
        """As a file system with a coarse clock has files that were copied together."""
        status = stat(*arguments, **options)
        return os.stat_result(status, status.__reduce__()[1][1] | {"st_ctime_ns": 0})

    monkeypatch.setattr(os, "stat", in_one_tick)
    assert own_match(easy[0], easy[1][0][0], gallery)["image"] == "gallery/0/0.bmp"
    for old, new in ("0", "x"), ("1", "0"), ("x", "1"):
        (gallery / old).rename(gallery / new)
    assert own_match(easy[0], easy[1][0][0], gallery)["image"] == "gallery/1/0.bmp"


def on_third_load(monkeypatch, action):
    load, calls = index.images.load, []

    def watched(path, *rest):
        calls.append(path)
        if len(calls) == 3:
            action(path)
        return load(path, *rest)

    monkeypatch.setattr(index.images, "load", watched)
    return calls


def test_a_file_that_is_replaced_during_a_search_leaves_no_wrong_embedding(
    easy, gallery, monkeypatch
):
    model, before = easy[0], shutil.copytree(gallery, "before")
    calls = on_third_load(monkeypatch, lambda path: Image.open(easy[1][-1][0]).save(path))
    own_match(model, easy[1][0][0], gallery)
    shutil.copytree(before, gallery, dirs_exist_ok=True)
    for folder in (gallery, before):
        assert own_match(model, calls[2], folder)["score"] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_what_was_encoded(easy, gallery, monkeypatch, number):
    model, stream = easy[0], type(easy[0].model).stream

    def interrupted(self, method, load, items):
        yield from stream(self, method, load, items[:5])
        signal.raise_signal(number)

    as_in_a_terminal = handling([number], signal.SIG_DFL)  # and not as under nohup
    with as_in_a_terminal, monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(type(model.model), "stream", interrupted)
        own_match(model, easy[1][9][0], gallery)
    assert model.search(easy[1][9][0], gallery)["newly_encoded"] == 3


def test_a_query_is_encoded_once(easy, gallery, monkeypatch):
    calls = on_third_load(monkeypatch, lambda path: None)
    known = listed(easy[1][8:40])
    easy[0].identify(gallery, known)
    easy[0].group(gallery)
    assert len(calls) == len({*calls}) == 40


def test_misfiled_photos_cost_few_names_and_are_pointed_out(easy):
    model, rows = easy
    asked, known = [row[0] for row in rows[::4]], [row for n, row in enumerate(rows) if n % 4]
    wrong = range(0, 90, 15)
    for n in wrong:
        known[n] = known[n][0], known[n + 7][1]
    answer = model.identify(asked, listed(known))
    named = [
        (r["identity"], who)
        for r, (_, who) in zip(answer["results"], rows[::4], strict=True)
        if r["identity"]
    ]
    assert len(named) >= 21 and all(given == true for given, true in named)
    problems = {
        own["images"][0] for own in answer["catalogue_problems"] if own["kind"] == "misfiled"
    }
    assert {*map(os.path.abspath, problems)} <= {known[n][0] for n in wrong} and len(problems) >= 5


def test_a_copy_does_not_vouch_for_a_wrong_label(easy):
    model, rows = easy[0], [*easy[1]]
    rows[5] = rows[5][0], rows[50][1]
    found = model.review(listed([*rows, (smaller(rows[5][0], "again.png"), rows[50][1])]))
    assert {own["row"] - 2 for own in found["suspects"] if own["likely"]} == {5, len(rows)}


def test_an_export_of_a_fit_is_evaluated_as_the_fit_is(easy):
    command("export", easy[0].stored.path, "--format", "onnx", "--output", "exported")
    ours, theirs = (
        model.evaluate(listed(easy[1])) for model in (easy[0], pairsight.load("exported"))
    )
    assert theirs["mAP"] == pytest.approx(ours["mAP"], abs=1e-3)


@pytest.mark.parametrize("learnt", [False, True])
def test_the_benchmarks_catalogues_are_answered_as_identify_answers_them(world, learnt):
    model, _, own, others = world
    rows = sorted(own + [(path, f"other {who}", visit) for path, who, visit in others])
    pool = Pool(model.folder, listed(rows, "all.csv"))
    stored, later, strangers = pool.draw(20, True, learnt, np.random.default_rng(0))
    known, again, unknown = ([rows[n] for n in part] for part in (stored, later, strangers))
    names = {who for _, who, _ in known}
    assert len(names) == 20 and {who for _, who, _ in again} <= names
    assert not names & {who for _, who, _ in unknown} and not {*known} & {*again}
    assert (pool.photos.learnt[stored] == learnt).all() and not pool.photos.learnt[later].any()
    answer = model.identify([row[0] for row in again + unknown], listed(known))
    parts = answer["results"][: len(again)], answer["results"][len(again) :]
    expected = [list(own.values()) for own in (*map(shares, parts), answer["expected"])]
    np.testing.assert_allclose(pool.tried(stored, later, strangers), expected, atol=0.03)
