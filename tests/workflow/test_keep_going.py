"""A failed run costs the others nothing."""

import pytest
from support.cases import reid
from support.project import Project, jobs

pytestmark = pytest.mark.slow

RUN = reid.TINY | {"dataset": "people", "model": "embedding", "endpoint": "stage1"}
RUN |= {"last_stride": 2, "steps": 2, "summary_every": 0}


def test_finished_runs_keep_their_results_and_get_a_partial_report(tmp_path):
    project = Project.create(tmp_path / "project")
    datasets = {"people": reid.dataset(tmp_path / "people")}

    def configure(**runs):
        project.configure({"datasets": datasets, "runs": runs})

    configure(sound=RUN | {"nodes": 2}, faulty=RUN | {"freeze": ["no_such_layer"]})
    output = project.snakemake("--keep-going", succeeds=False)
    assert "sound: `nodes: 2` needs SLURM" in output
    assert "faulty: `freeze`: no variable is in scope 'no_such_layer'" in output
    assert "The report of the rest is at results/report.partial.html" in output
    partial = project / "results/report.partial.html"
    assert "(partial: without faulty)" in partial.read_text()
    assert partial.read_text().count("faulty") == 2  # the title and the heading
    assert "sound" in partial.read_text()
    assert not (project / "results/report.html").exists()

    # `nodes`, `minutes` and `memory_mb` are outside the training key.
    configure(sound=RUN | {"minutes": 5, "memory_mb": 100}, faulty=RUN)
    pending = project.pending()
    assert "train faulty" in pending
    assert "train sound" not in pending

    # Metrics that an earlier config left behind are no result of this one.
    configure(
        sound=RUN | {"batch_size": 6, "sampler": "identities"},
        faulty=RUN | {"batch_size": 7, "sampler": "identities"},
    )
    output = project.snakemake("--keep-going", succeeds=False)
    assert "train sound" not in jobs(output)
    assert (project / "results/sound/metrics.json").exists()
    assert not partial.exists()
