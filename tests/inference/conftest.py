import json
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support.cases import MODULES
from support.engine import ingested, run_settings

from pairsight.inference import predictor
from pairsight.tasks import get_task
from pairsight.training.model_folder import load_model, save_model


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

        from pairsight.training.model import Model

        images, data = dataset(task)
        values = MODULES[task].RUNS[run] | ({"matcher": matcher} if matcher else {})
        keras.utils.set_random_seed(0)
        model = Model(get_task(task), run_settings(task, **values), data.meta)
        # Instead of training, which is slow: a layer that starts at zero would hide mistakes.
        rng, weights = np.random.default_rng(0), model.get_weights()
        model.set_weights({k: v + rng.normal(0, 0.02, v.shape) for k, v in weights.items()})
        model.calibration = model.task.calibrate(model, data)
        folder = tmp_path_factory.mktemp(run) / "model"
        save_model(model, folder, {})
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
    return cache(load_model)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, loaded_once):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(predictor, "load_model", loaded_once)
