"""The projects that the releases wrote, opened with today's code."""

import json
import shutil
from pathlib import Path

import pytest
from support.commands import pairsight

from pairsight import formats
from pairsight.config import parse_config
from pairsight.workflow.kept import Trained
from pairsight.workflow.migration import keep_all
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
    moved = differences(recorded(release, "answers")["search"], found)
    # The first release took no account of the gallery's size, and passed two strangers here.
    assert moved == ["results[0].found: was True, is False"] * (release == RELEASES[0])


def test_the_datasets_of_every_task_are_read(project):
    """The check job opens the manifest and the lists, and plans the batches."""
    plan = plan_of(config_of(project))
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
    assert not differences(released["resolved"]["runs"], today, exact=True)


@pytest.mark.parametrize("release", RELEASES)
def test_after_the_upgrade_the_checkpoint_resumes_and_nothing_else_trains(project, release):
    finished = [run for run in config_of(project)["runs"] if run != UNFINISHED]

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
    assert output.count(": restored from") == len(finished)
    resumed = trained(project / "results" / UNFINISHED)
    assert not differences(recorded(release, "resumed"), resumed)
    assert [key for key, content in training_results().items() if content != before[key]] == []
    assert [path.name for path in (project / "checkpoints/results").iterdir()] == [UNFINISHED]

    assert len(read_columns(project / f"results/{UNFINISHED}/scores.csv")["score"]) > 40
    today = golden.reported(project / "results")
    assert set(today["summary"]) == {*report["summary"], UNFINISHED}
    for dataset, section in report["page"].items():
        filled = {run: {k: v for k, v in row.items() if v} for run, row in section["table"].items()}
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
