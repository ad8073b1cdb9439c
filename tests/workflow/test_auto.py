"""The run that `init` writes, and repeated splits, through Snakemake."""

import json
import re

import numpy as np
import pytest
import yaml
from support.cases import reid
from support.project import Project

from pairsight.config.loading import parse_config
from pairsight.errors import UserError

SMALL = {"backbone": "small", "endpoint": "stage3", "weights": "none", "patches": 8}


@pytest.mark.slow
def test_the_starter_and_two_splits_reach_a_report_that_leads_with_the_first_match(tmp_path):
    project = Project(tmp_path / "pro{ject} {")
    reid.write_people(project / "data/people", identities=30, images=3)
    project.run("pairsight", "init", ".", "--train", "data/people")
    config = yaml.safe_load((project / "config/config.yaml").read_text())
    starter = config["runs"]["baseline"]
    starter |= SMALL
    again = starter | {"model": "fitted", "weights": "results/baseline/model", "splits": 2}
    project.configure(config | {"runs": {"baseline": starter, "again": again}})
    log = project.snakemake()
    assert "Estimated time" in log and "The winner" in log and not project.took_a_step()

    def metrics(run):
        return json.loads((project / f"results/{run}/metrics.json").read_text())

    page, splits = (
        (project / "results/report.html").read_text(),
        [metrics(f"again.split-{n}") for n in (1, 2)],
    )
    assert "the first match is right" in page and "among 30 individuals" in page
    assert "What was tried" in page and "fitted, 2 splits" in page and page.count("<h2>") == 1
    values = 100 * np.array([split["mAP"] for split in splits])
    assert f"{values.mean():.1f} ± {values.std(ddof=1):.1f}" in page
    assert f"{100 * np.mean([split['untrained_mAP'] for split in splits]):.1f}</td>" in page
    assert "untrained_mAP" not in metrics("baseline") and "fixes its own test" not in page
    tested = [
        (project / f"results/again.split-{n}/details/queries.csv").read_text() for n in (1, 2)
    ]
    assert len({tuple(row.split(",")[0] for row in text.splitlines()) for text in tested}) == 2
    assert not project.pending()

    # A month later.
    def tested_people():
        rows = (project / "results/baseline/details/queries.csv").read_text()
        return {*re.findall(r"(?m)^data/people/([^/]+)/", rows)}

    before = tested_people()
    reid.write_people(later := tmp_path / "later", identities=8, images=3, seed=1)
    for person in later.iterdir():
        person.rename(project / f"data/people/new-{person.name}")
    project.configure(config | {"runs": {"baseline": starter}})
    project.snakemake()
    assert {who for who in tested_people() if not who.startswith("new")} == before
    found = metrics("baseline")
    assert found["rank1_over_earlier"] == pytest.approx(found["rank1"] - found["earlier_rank1"])
    assert "its model of 20" in (project / "results/report.html").read_text()


@pytest.mark.parametrize(
    ("dataset", "splits", "message"),
    [
        ({"test": "b.csv"}, 3, "names its own `test`"),
        ({"query": "q.csv", "gallery": "g.csv"}, 3, "names its own `gallery`"),
        ({}, [1, 2], "give a number of splits"),
        ({}, 1, "give a number of splits"),
        ({}, 10**9, "the limit is 1,000"),
    ],
)
def test_splits_that_cannot_work_are_refused(dataset, splits, message):
    run = {"dataset": "d", "model": "fitted", "splits": splits}
    with pytest.raises(UserError, match=message):
        parse_config({"datasets": {"d": {"train": "a.csv"} | dataset}, "runs": {"r": run}})


def test_splits_count_through_the_seeds_and_cuhk03s_own_numbers():
    run = {"dataset": "d", "model": "fitted", "splits": 2, "seeds": [0, 1]}
    config = parse_config(
        {"datasets": {"d": {"train": "a", "cuhk03_split": 20}}, "runs": {"r": run}}
    )
    assert [*config.runs] == [f"r.seed-{seed}.split-{n}" for seed in (0, 1) for n in (1, 2)]
    datasets = [config.datasets[f"d.split-{n}"] for n in (1, 2)]
    assert [(d.split_seed, d.cuhk03_split) for d in datasets] == [(0, 20), (1, 1)]
