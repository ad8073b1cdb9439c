"""The projects that the releases wrote, opened with today's code."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support.commands import pairsight

from pairsight import formats
from pairsight.config import parse_config
from pairsight.data.store.dataset import Dataset
from pairsight.workflow.kept import Trained, entries
from pairsight.workflow.migration import adopt_splits, keep_all
from release import golden, observe
from release.jobs import plan_of, run_job
from release.project import RELEASES, UNFINISHED, config_of, recorded
from release.values import differences, read_columns, read_json, trained

pytestmark = pytest.mark.slow

MODELS = [(release, run) for release in RELEASES for run in recorded(release, "answers")["models"]]


@pytest.mark.parametrize(("release", "run"), MODELS)
def test_a_model_gives_the_released_answers(project, monkeypatch, release, run):
    if run == "plugin":
        monkeypatch.setenv("PAIRSIGHT_PLUGINS", "my_models")
    if release == RELEASES[0]:
        monkeypatch.setenv("PAIRSIGHT_RUNTIME", "tensorflow")
    assert not differences(recorded(release, "answers")["models"][run], observe.answers(run))


@pytest.mark.parametrize("release", RELEASES)
def test_the_index_is_reused(project, release):
    """Unpacking gives every image another stamp, so the index must know them by content."""
    found = observe.search()
    assert (found["gallery_images"], found["newly_encoded"]) == (80, 0)
    released = recorded(release, "answers")["search"]
    for result in found["results"]:
        for match in result["matches"]:  # These were of the pair alone.
            match |= {"same": match["score"] >= found["threshold"]}
            match |= {"probability": match["pair_probability"]}
    moved = differences(released, found)
    # The first release took no account of the gallery's size, and passed two strangers here.
    assert moved == ["results[0].found: was True, is False"] * (release == RELEASES[0])


def test_the_datasets_of_every_task_are_read_and_come_out_the_same(project):
    plan = plan_of(config_of(project))
    adopt_splits(plan)
    for name in plan.digests:
        released = Dataset(plan.paths.dataset(name)).fingerprint()
        run_job(plan, "ingest", name)
        assert Dataset(plan.paths.dataset(name)).manifest["content"] == released, name
    for run in ("concat", "hybrid", "classify", "attributes", "text"):
        file = Path("results", run, "plan.json")
        released = read_json(file)
        file.unlink()
        run_job(plan, "check", run)
        assert not differences(released, read_json(file))


def test_presets_choices_and_defaults_do_not_change(release):
    released = recorded(release, "settings")
    runs = parse_config(released["config"]).runs
    today = {name: run.settings.model_dump(mode="json") for name, run in runs.items()}
    moved = differences(released["resolved"]["runs"], today, exact=True)
    # It is now chosen, and still true unless mirror images do harm.
    assert [line for line in moved if not line.endswith("augment.flip: was True, is None")] == []


@pytest.mark.parametrize("release", RELEASES)
def test_after_the_upgrade_the_checkpoint_resumes_and_nothing_else_trains(project, release):
    runs, plan = config_of(project)["runs"], plan_of(config_of(project))
    corrected = {"fitted", "rescorer"} & {*runs}
    finished = [run for run in runs if run not in (UNFINISHED, *corrected)]

    def training_results():
        names = ("model/weights.safetensors", "model/model.json", "history.csv")
        return {
            (r, n): (project / f"results/{r}/{n}").read_bytes() for r in finished for n in names
        }

    # Without their checkpoints, the others cannot pass by resuming from their last step.
    for run in finished:
        shutil.rmtree(project / f"checkpoints/results/{run}", ignore_errors=True)
    before, report = training_results(), golden.reported(project / "results")
    assert "Run `pairsight upgrade`" in project.snakemake(succeeds=False)

    assert pairsight("upgrade", "--json").json["kept"] == []
    output = project.snakemake()

    assert "Resuming from step 3 of 6" in output
    assert {*re.findall(r"(\w+) trains again: (.*?):", output)} == {
        (run, "Pairsight corrected its training") for run in corrected
    }
    assert output.count(": restored from") == len(finished)
    assert all(len(entries(plan.paths, run)) == 2 for run in corrected)
    resumed = trained(project / "results" / UNFINISHED)
    assert not differences(recorded(release, "resumed"), resumed)
    assert [key for key, content in training_results().items() if content != before[key]] == []
    assert {p.name for p in (project / "checkpoints/results").iterdir()} - corrected == {UNFINISHED}

    assert len(read_columns(project / f"results/{UNFINISHED}/scores.csv")["score"]) > 40
    today = golden.reported(project / "results")
    assert set(today["summary"]) == {*report["summary"], UNFINISHED}
    for dataset, section in report["page"].items():
        filled = {run: {k: v for k, v in row.items() if v} for run, row in section["table"].items()}
        # A model from another dataset is no longer tested on pairs that it has learnt from.
        filled = {
            k: v
            for k, v in filled.items()
            if k.split()[0] not in corrected and ", trained on" not in k
        }
        assert not differences(filled, today["page"][dataset]["table"])
    assert not project.pending()


def test_a_stored_model_and_its_origin_follow_a_renamed_setting(project, monkeypatch):
    """As if this Pairsight had renamed `breadth` to `width`."""
    monkeypatch.setenv("PAIRSIGHT_RUNTIME", "tensorflow")
    keep_all(plan_of(config_of(project)), Path("results"))
    model = Path("results/concat")
    origin = Trained(model).origin
    for file in (model / "model/model.json", model / "trained.json"):
        file.write_text(json.dumps(read_json(file)).replace('"width"', '"breadth"'))

    def rename(settings):
        settings["width"] = settings.pop("breadth")

    for kind in ("model", "origin"):
        monkeypatch.setitem(
            formats.STEPS, kind, [*formats.STEPS[kind], formats.for_settings(rename)]
        )
    expected = recorded(RELEASES[0], "answers")["models"]["concat"]
    assert not differences(expected, observe.answers("concat"))
    assert origin["settings"]["width"] == 8 and Trained(model).origin == origin
