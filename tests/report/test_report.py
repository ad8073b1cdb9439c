import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import engine
from support.browser import needs_chromium, shown_pictures
from support.cases import reid

from pairsight.files import write_csv
from pairsight.report.comparison import conclusion, ranked_groups
from pairsight.report.page import write_report
from pairsight.report.results import Result

HOSTILE = '=<script>alert("it\'s")<$(id)>'


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    values = reid.dataset(folder / HOSTILE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        data = engine.ingested(
            folder / "data", **{k: os.path.relpath(v) for k, v in values.items()}
        )
    run = engine.trainer(data, folder / "checkpoints", **reid.RUNS["mining"])
    model, history = run.model, run.train().history
    model.calibrate(data)
    record = {
        "data_digest": "",
        "seconds": 3,
        "steps": 6,
        "parameters": 9,
        "warm_start": {"loaded": 7, "source": "imagenet"},
    }
    record |= {"devices": "CPU", "finished": "today", "commit": None, "training_key": "k"}
    model.save(folder / "model", record | {"versions": {}})
    write_csv(folder / "history.csv", pd.DataFrame(history))
    model.task.evaluate(model, data, None).write(folder)
    assert pd.read_csv(folder / "scores.csv")["image_a"].str.startswith(f"'{HOSTILE}").all()
    return Result.read("a", "a", "people", folder, folder, folder / "data")


def with_scores(result, name, group, mean, noise):
    draws = mean + np.random.default_rng(list(name.encode())).normal(0, noise, 500)
    shared = np.random.default_rng(0).normal(0, 0.05, 500)  # the same resamples move every run
    details = result.details | {
        "headline": ["mAP"],
        "lead": "",
        "draws": {"mAP": list(draws + shared)},
        "baselines": {"raw": {"mAP": 0.45}},
    }
    return replace(
        result, run=name, group=group, metrics=result.metrics | {"mAP": mean}, details=details
    )


def test_runs_are_compared_on_paired_resamples(result):
    def verdict(*runs):
        return " ".join(conclusion(ranked_groups([with_scores(result, *run) for run in runs])))

    clear = verdict(("a", "a", 0.50, 0.002), ("b", "b", 0.52, 0.002))
    assert "b is best, with mAP 52.0%" in clear and "beats a" in clear
    assert "Not clearly above that: b, a" in clear
    assert "cannot tell it from a" in verdict(("a", "a", 0.50, 0.03), ("b", "b", 0.52, 0.03))
    lucky_seed = [("b0", "b", 0.46, 0.002), ("b1", "b", 0.58, 0.002)]
    assert "cannot tell it from a" in verdict(("a", "a", 0.50, 0.002), *lucky_seed)


def test_the_lead_is_the_chance_that_the_first_match_is_right(result):
    lead = (
        f"the first match is right {result.metrics['rank1']:.1%} of the time, among 5 individuals"
    )
    assert lead in conclusion(ranked_groups([result]))[0]


@pytest.mark.parametrize(
    ("values", "warns"),
    [
        ([0.2, 0.3, 0.32], True),
        ([0.2, 0.3, 0.301], False),
        ([0.4, 0.3, 0.35], False),
        ([0.3], False),
    ],
)
def test_a_validation_score_that_is_still_rising_asks_for_more_steps(result, values, warns):
    history = pd.DataFrame({"step": 2 * np.arange(len(values)), "val_mAP": values})
    found = [text for text in replace(result, history=history).warnings if "still rising" in text]
    assert len(found) == warns
    assert all("2.0 points in the last 2 steps" in t and "`steps` to 12" in t for t in found)


def test_seeds_get_a_mean_and_a_spread(result, tmp_path):
    seeds = [
        with_scores(result, f"a.seed-{i}", "a", mean, 0.01)
        for i, mean in enumerate((0.6, 0.7, 0.8))
    ]
    write_report(seeds, tmp_path / "report.html")
    assert "70.0 ± 10.0" in (tmp_path / "report.html").read_text()


def test_the_page_is_self_contained_keeps_names_as_text_and_can_leave_out_people(result, tmp_path):
    write_report([result], tmp_path / "with.html", title=HOSTILE)
    page = (tmp_path / "with.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    for part in (
        "CMC",
        "ROC",
        "Training loss",
        "Test scores",
        "Ranked matches",
        "Worst same pairs",
    ):
        assert part in page
    assert "image/jpeg" in page and "Market-1501 protocol" in page
    assert "7 variables started from imagenet" in page
    write_report([result], tmp_path / "without.html", pictures=False)
    assert "image/jpeg" not in (tmp_path / "without.html").read_text()


@pytest.mark.slow
@needs_chromium
def test_chromium_shows_every_picture_without_a_console_error(result, tmp_path):
    write_report([result], tmp_path / "report.html", title=HOSTILE)
    count = (tmp_path / "report.html").read_text().count("<img ")
    assert shown_pictures(tmp_path / "report.html") == count > 20
