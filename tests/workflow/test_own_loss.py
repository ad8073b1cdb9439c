"""A loss of a user's own. This file is the project's plugin."""

import json
import shutil

import pandas as pd
import pytest
import tensorflow as tf

import pairsight
from pairsight.core.network import Objective
from pairsight.core.replicas import gather, mean_share
from pairsight.tasks.reid.losses.base import Loss

pytestmark = pytest.mark.slow


class Neighbours(Loss):
    """The chance that an image's neighbour, drawn by similarity, has its identity."""

    def objective(self, outputs, batch):
        own = outputs.embeddings
        weights = tf.exp(8 * tf.matmul(own, gather(own), transpose_b=True))
        same, other = (
            tf.reduce_sum(tf.where(batch[kind], weights, 0), 1)
            for kind in ("positives", "negatives")
        )
        return Objective({"neighbours": mean_share(other / (same + other))})


pairsight.register_loss("neighbours", Neighbours)


def test_it_trains_a_model_and_reaches_the_report(tmp_path):
    from support.cases import reid
    from support.project import Project

    run = reid.TINY | {"dataset": "people", "model": "embedding", "losses": {"neighbours": 1}}
    run |= {"endpoint": "stage1", "steps": 80, "summary_every": 0, "validate_every": 0}
    config = {"datasets": {"people": reid.dataset(tmp_path / "people")}, "runs": {"own": run}}
    project = Project.create(tmp_path / "project", config | {"plugins": ["my_loss"]})
    shutil.copy(__file__, project / "my_loss.py")
    project.snakemake()
    history = pd.read_csv(project / "results/own/history.csv")
    assert list(history.filter(like="loss")) == ["loss", "neighbours_loss"]
    assert history["loss"].iloc[-1] < 0.7 * history["loss"].iloc[0]
    assert json.loads((project / "results/own/metrics.json").read_text())["auc"] > 0.9
    assert "neighbours: 1" in (project / "results/report.html").read_text()
