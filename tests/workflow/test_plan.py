"""The job files, whose names decide what Snakemake runs again."""

from pathlib import Path
from typing import Annotated

import pytest
from support.cases import reid
from support.project import ROOT

from pairsight.config import parse_config
from pairsight.errors import UserError
from pairsight.settings import Added, Settings
from pairsight.workflow import revisions
from pairsight.workflow.plan import Plan

RUN = {"dataset": "d", "model": "embedding", "backbone": "resnet18"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reid.write_people(tmp_path / "people", 8, 2)


def plan(runs, train="people", **values):
    return Plan(parse_config({"datasets": {"d": {"train": train}}, "runs": runs} | values))


def test_another_run_on_the_same_weights_changes_no_job_of_the_first():
    def jobs(plan):
        key = plan.weights_key(plan.config.runs["a"].settings)
        own = [plan.job(kind, "a") for kind in ("check", "train", "evaluate")]
        return [job.file for job in (plan.job("weights", key), *own)]

    assert jobs(plan({"a": RUN})) == jobs(plan({"a": RUN, "b": RUN | {"seed": 1}}))


def test_a_runs_own_dataset_is_evaluated_once():
    assert plan({"a": RUN | {"evaluation": {"datasets": ["d", "d"]}}}).evaluations() == [
        ("a", None)
    ]


def test_editing_any_file_of_a_plugin_package_changes_the_training_key(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own_models").mkdir()
    for name in ("__init__.py", "matcher.py"):
        Path("own_models", name).write_text("")
    before = plan({"a": RUN}, plugins=["own_models"]).training_key("a")
    Path("own_models/matcher.py").write_text("WIDTH = 2")
    assert plan({"a": RUN}, plugins=["own_models"]).training_key("a") != before


def test_the_demos_data_file_is_not_blamed_for_a_missing_dataset():
    Path("data.dvc").write_bytes((ROOT / "data.dvc").read_bytes())
    with pytest.raises(UserError, match="market1501") as caught:
        plan({"a": RUN}, train="data/market1501")
    assert "dvc pull data.dvc" not in str(caught.value)


@pytest.mark.parametrize(
    ("stage", "scope", "redone"),
    [
        ("ingest", (), "ingest check train evaluate report"),
        ("weights", ("resnet18",), "weights check train evaluate report"),
        ("weights", ("resnet50",), ""),
        ("training", ("reid",), "check train evaluate report"),
        ("training", ("text",), ""),
        ("evaluation", (), "evaluate report"),
        ("report", (), "report"),
    ],
)
def test_a_correction_redoes_its_stage_and_what_follows(stage, scope, redone, monkeypatch):
    before = {job.file for job in plan({"a": RUN}).jobs.values()}
    later = [*revisions.CORRECTIONS, revisions.Correction(stage, "a reason", scope)]
    monkeypatch.setattr(revisions, "CORRECTIONS", later)
    changed = [job for job in plan({"a": RUN}).jobs.values() if job.file not in before]
    assert {job.content["kind"] for job in changed} == set(redone.split())


def test_a_later_setting_enters_a_key_only_when_it_changes_the_behaviour():
    class Section(Settings):
        old: int = 1
        new: Annotated[int, Added(0)] = 0

    class Run(Settings):
        section: Section = Section()
        size: Annotated[int | None, Added(None)] = 512

    assert Run(size=None).keyed() == {"section": {"old": 1}}
    assert Run(section={"new": 2}).keyed() == {"section": {"old": 1, "new": 2}, "size": 512}
