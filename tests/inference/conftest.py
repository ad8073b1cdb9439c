import json
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support.cases import MODULES
from support.engine import ingested, run_settings

from pairsight import api
from pairsight.core.model_folder import ModelFolder
from pairsight.inference.graphs import own_file, write_graphs
from pairsight.inference.runners import with_tensorflow
from pairsight.tasks import get_task


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """`saved(task, run)`: a calibrated model, its `folder`, and the `images` of its dataset."""

    @cache
    def dataset(task):
        images = tmp_path_factory.mktemp(task)
        return images, ingested(tmp_path_factory.mktemp("shards"), **MODULES[task].dataset(images))

    @cache
    def make(task, run, matcher=None):
        import keras

        from pairsight.inference.export.weightless import convert
        from pairsight.training.model import KerasModel

        images, data = dataset(task)
        values = MODULES[task].RUNS[run] | ({"matcher": matcher} if matcher else {})
        keras.utils.set_random_seed(0)
        model = KerasModel(get_task(task), run_settings(task, **values), data.meta)
        # Instead of training, which is slow: a layer that starts at zero would hide mistakes.
        rng, weights = np.random.default_rng(0), model.runner.get_weights()
        model.runner.set_weights({k: v + rng.normal(0, 0.02, v.shape) for k, v in weights.items()})
        model.calibrate(data)
        folder = tmp_path_factory.mktemp(run) / "model"
        model.save(folder, {})
        write_graphs(own_file(stored := ModelFolder(folder)), stored, convert(model))
        return SimpleNamespace(folder=folder, model=model, images=images, data=data)

    return make


@pytest.fixture
def hybrid(saved):
    return saved("reid", "mining")


@pytest.fixture(scope="session")
def strict(saved, tmp_path_factory):
    """A model of cosines whose threshold only a copy of the image passes."""
    case, folder = saved("reid", "mining", "metric"), tmp_path_factory.mktemp("strict") / "model"
    description = json.loads((shutil.copytree(case.folder, folder) / "model.json").read_text())
    description["calibration"]["threshold"] = 1 - 1e-5
    (folder / "model.json").write_text(json.dumps(description))
    return SimpleNamespace(folder=folder, images=case.images, **description["calibration"])


@pytest.fixture(scope="session")
def loaded_once():
    models = {}

    def load(stored, task):
        if stored.path not in models:
            models[stored.path] = with_tensorflow(stored, task)
        return models[stored.path]

    return load


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, loaded_once):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(api, "with_tensorflow", loaded_once)
