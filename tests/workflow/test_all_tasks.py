import json

from support.cases import MODULES
from support.project import Project


def test_one_config_with_all_four_tasks_gives_one_report(tmp_path):
    project, quick = Project.create(tmp_path / "project"), {"summary_every": 0, "validate_every": 0}
    datasets = {task: case.dataset(tmp_path / task) for task, case in MODULES.items()}
    runs = {
        task: next(iter(case.RUNS.values())) | quick | {"dataset": task}
        for task, case in MODULES.items()
    }
    project.configure({"datasets": datasets, "runs": runs})
    project.snakemake()
    page = (project / "results/report.html").read_text()
    summary = json.loads((project / "results-summary/metrics.json").read_text())
    for task, key in {"reid": "auc", "classify": "top1", "attributes": "mAP", "text": "f"}.items():
        assert 0 <= summary[task][key] <= 1
        assert f"<h3>{task}</h3>" in page
        assert len((project / f"results/{task}/scores.csv").read_text().splitlines()) > 2
