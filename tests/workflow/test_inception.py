"""From a pair list to a report, on Inception v4's published weights."""

import json

import pytest
import yaml
from support.cases import reid
from support.hub import need_weights
from support.project import ROOT, Project


@pytest.mark.slow
def test_the_shipped_run_learns_from_a_pair_list(tmp_path):
    need_weights("inception_v4")
    shipped = yaml.safe_load((ROOT / "config/cuhk03-inception.yaml").read_text())
    shrunk = {"endpoint": "Mixed_5b", "image_size": [64, 48], "width": 16, "steps": 60}
    run = shipped["runs"]["DCSL_inception_v4"] | shrunk | {"validate_every": 0, "summary_every": 0}
    run["freeze"] = ["backbone/Conv2d_*", "backbone/Mixed_[34]a", "backbone/Mixed_5a"]
    config = {"datasets": {run["dataset"]: {"train": "data/pairs.csv"}}, "runs": {"v4": run}}
    project = Project.create(tmp_path / "project", config)
    people = reid.write_people(project / "data", identities=40, images=4)
    reid.write_list(project / "data/pairs.csv", "image_a,image_b,label", reid.pair_rows(people))

    log = project.snakemake()

    assert "Warm start from imagenet" in log and "The frozen layers run once" in log
    assert "oneDNN" not in log and "cuInit" not in log
    model = json.loads((project / "results/v4/model/model.json").read_text())
    assert model["provenance"]["adapted"]["matcher"] == {"subtracts": True}
    metrics = json.loads((project / "results/v4/metrics.json").read_text())
    assert metrics["auc"] > 0.8 and "rank1_gain_low" in metrics
    assert "the first match is right" in (project / "results/report.html").read_text()


@pytest.mark.slow
def test_snakemake_does_not_repeat_a_download_that_has_given_up(hub, tmp_path):
    run = {"dataset": "own", "model": "DCSL", "weights": {"url": f"{hub.url}/absent"}}
    config = {"datasets": {"own": {"train": "data"}}, "runs": {"a": run}}
    project = Project.create(tmp_path / "project", config)
    reid.write_people(project / "data")
    output = project.snakemake("--retries", "3", "--until", "weights", succeeds=False)
    assert "set `weights` to its path" in output and len(hub.requests) == 1
