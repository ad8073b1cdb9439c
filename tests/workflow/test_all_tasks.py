import json

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer
from support.cases import MODULES
from support.project import Project

pytestmark = pytest.mark.slow

LEARNING = {"optimizer": "adam", "learning_rate": 0.01, "schedule": "cosine", "steps": 150}
LEARNING |= {"summary_every": 0, "validate_every": 0, "average_decay": 0}


def attribute_f1(scores):
    truth, found = (
        [set(cell.split("; ")) - {""} for cell in scores[column]]
        for column in ("attributes", "predicted_attributes")
    )
    matrix = MultiLabelBinarizer().fit(truth + found).transform
    return f1_score(matrix(truth), matrix(found), average="micro")


def text_f(scores):
    return 2 * scores["matches"].sum() / (scores["words"].sum() + scores["detections"].sum())


RECOMPUTED = {
    "reid": ("auc", lambda scores: roc_auc_score(scores["label"], scores["score"])),
    "classify": ("top1", lambda scores: accuracy_score(scores["label"], scores["predicted"])),
    "attributes": ("f1", attribute_f1),
    "text": ("f", text_f),
}


def test_all_four_tasks_learn_in_one_config_and_the_report_has_their_true_figures(tmp_path):
    project = Project.create(tmp_path / "project")
    datasets = {task: case.dataset(tmp_path / task) for task, case in MODULES.items()}
    runs = {
        task: next(iter(case.RUNS.values())) | LEARNING | {"dataset": task}
        for task, case in MODULES.items()
    }
    project.configure({"datasets": datasets, "runs": runs})
    project.snakemake()
    page = (project / "results/report.html").read_text()
    summary = json.loads((project / "results-summary/metrics.json").read_text())
    for task, (key, recompute) in RECOMPUTED.items():
        options = {
            "keep_default_na": False,
            "dtype": {"attributes": str, "predicted_attributes": str},
        }
        expected = recompute(pd.read_csv(project / f"results/{task}/scores.csv", **options))
        assert summary[task][key] == pytest.approx(expected) and expected > 0.75, task
        section = next(part for part in page.split("<section") if f"<h3>{task}</h3>" in part)
        assert f"<dd>{expected:.4f}</dd>" in section
