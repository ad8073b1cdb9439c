"""`pairsight evaluate`, against the workflow's own evaluation."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageOps
from release.values import differences
from support import engine
from support.cases import MODULES, reid
from support.commands import pairsight as command
from support.commands import refusal


def workflow_metrics(model, **dataset):
    """From TensorFlow, on a dataset that is ingested whole."""
    Path("scored").mkdir()
    model.task.evaluate(model, engine.ingested(Path("data"), **dataset), None).write(Path("scored"))
    return json.loads(Path("scored/metrics.json").read_text())


@pytest.mark.slow
def test_a_query_and_a_gallery_give_the_runs_ranking_metrics(hybrid):
    people = reid.write_people(Path("new"), identities=8, seed=5)
    parts = {"query": people[::3], "gallery": [row for n, row in enumerate(people) if n % 3]}
    lists = {
        k: reid.write_list(Path(f"new/{k}.csv"), "path,id,camera", v) for k, v in parts.items()
    }
    expected = workflow_metrics(hybrid.model, train=hybrid.images / "train.csv", **lists)
    arguments = "evaluate", hybrid.folder, lists["query"], "--gallery", lists["gallery"]
    found = command(*arguments, "--json").json
    ranking = {k: v for k, v in expected.items() if k.startswith(("rank", "mAP", "mINP"))}
    assert "mAP_low" in ranking and not differences(ranking, found)
    assert found.keys() >= expected.keys() and not found["warnings"]
    assert f"{found['mAP']:.4f}  (95%: {found['mAP_low']:.4f} to" in command(*arguments).out


@pytest.mark.slow
def test_listed_pairs_give_the_runs_pair_metrics(hybrid):
    rows = reid.pair_rows(reid.write_people(Path("new"), identities=8, seed=5))
    test = reid.write_list(Path("new/pairs.csv"), "image_a,image_b,label", rows)
    expected = workflow_metrics(hybrid.model, train=hybrid.images / "train.csv", test=test)
    shutil.move(test, "moved.csv")
    found = command("evaluate", hybrid.folder, "moved.csv", "--root", "new", "--json").json
    assert "auc_low" in expected and not differences(expected, found)


@pytest.mark.slow
def test_of_a_list_with_splits_only_the_test_is_scored(hybrid):
    people = reid.write_people(Path("new"), identities=9, seed=5)
    rows = [(*row, "train" if n < 24 else "test") for n, row in enumerate(people)]
    both = reid.write_list(Path("new/all.csv"), "path,identity,camera,split", rows)
    alone = reid.write_list(Path("new/test.csv"), "path,identity,camera", people[24:])
    found, expected = (command("evaluate", hybrid.folder, f, "--json").json for f in (both, alone))
    assert "only test is scored" in found.pop("warnings")[0]
    assert found | {"warnings": []} == expected


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classify", "attributes", "text"])
def test_the_other_tasks_give_their_runs_metrics(saved, task):
    case = saved(task, list(MODULES[task].RUNS)[-1])
    Path("new").mkdir()
    keys = MODULES[task].dataset(Path("new").absolute())
    for file in Path("new").rglob("*.png"):  # No longer the pictures that the model has learnt.
        ImageOps.invert(Image.open(file)).save(file)
    keys |= {"use_identifiers": False} if task == "attributes" else {}
    source = keys.get("test", keys["train"])
    train = {"train": case.data.manifest["sources"]["train"]}
    expected = workflow_metrics(case.model, **keys | train | {"test": source})
    extras = [f"--set={k}={v}" for k, v in keys.items() if k not in ("train", "val", "test")]
    assert not differences(
        expected, command("evaluate", case.folder, source, *extras, "--json").json
    )


def test_data_that_cannot_be_scored_is_refused(hybrid):
    people = reid.write_people(Path("new"), identities=2)
    one = reid.write_list(Path("new/one.csv"), "path,identity,camera", people[:6])
    assert "needs two identities" in (message := refusal("evaluate", hybrid.folder, one))
    assert "train" not in message
    Path("new/p01/2.png").write_text("no picture")
    assert "p01/2.png: not a JPEG" in refusal("evaluate", hybrid.folder, "new")
