"""A project that the release wrote, opened with today's code."""

import shutil
from pathlib import Path

import pytest

from release import golden, observe
from release.jobs import plan_of, run_job
from release.project import UNFINISHED, config_of, recorded
from release.values import differences, read_columns, read_json, trained

pytestmark = pytest.mark.slow

ANSWERS = recorded("answers")


@pytest.mark.parametrize("run", ANSWERS["models"])
def test_a_model_gives_the_released_answers(project, monkeypatch, run):
    if run == "plugin":
        monkeypatch.setenv("PAIRSIGHT_PLUGINS", "my_models")
    assert not differences(ANSWERS["models"][run], observe.answers(run))


def test_the_index_is_reused(project):
    """Unpacking gives every image another stamp, so the index must know them by content."""
    found = observe.search()
    assert (found["gallery_images"], found["newly_encoded"]) == (80, 0)
    # The release's `found` took no account of the gallery's size, and passed two strangers here.
    assert differences(ANSWERS["search"], found) == ["results[0].found: was True, is False"]


def test_the_plan_has_the_released_keys_and_job_files(project, first_revisions):
    assert not differences(recorded("keys"), observe.keys(config_of(project)))


def test_the_datasets_of_every_task_are_read(project):
    """The check job opens the manifest and the lists, and plans the batches."""
    plan = plan_of(config_of(project))
    for run in ("concat", "hybrid", "classify", "attributes", "text"):
        file = Path("results", run, "plan.json")
        released = read_json(file)
        file.unlink()
        run_job(plan, "check", run=run)
        assert not differences(released, read_json(file))


def test_the_released_rules_resume_the_checkpoint_and_train_nothing_else(project):
    finished = [run for run in config_of(project)["runs"] if run != UNFINISHED]

    def training_results():
        names = ("model/weights.safetensors", "history.csv")
        return {
            (r, n): (project / f"results/{r}/{n}").read_bytes() for r in finished for n in names
        }

    # Without their checkpoints, the others cannot pass by resuming from their last step.
    for run in finished:
        shutil.rmtree(project / f"checkpoints/results/{run}", ignore_errors=True)
    before, report = training_results(), golden.reported(project / "results")

    output = project.snakemake()

    assert "Resuming from step 3 of 6" in output
    assert not differences(recorded("resumed"), trained(project / "results" / UNFINISHED))
    # A history holds timings, which a second training would not repeat.
    assert [key for key, content in training_results().items() if content != before[key]] == []
    assert [path.name for path in (project / "checkpoints/results").iterdir()] == [UNFINISHED]

    assert len(read_columns(project / f"results/{UNFINISHED}/scores.csv")["score"]) == 50
    today = golden.reported(project / "results")
    assert set(today["summary"]) == {*report["summary"], UNFINISHED}
    for dataset, section in report["page"].items():
        assert not differences(section["table"], today["page"][dataset]["table"])
