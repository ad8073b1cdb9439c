"""Attributes as a task of the engine."""

from typing import TYPE_CHECKING

import numpy as np

from pairsight.core.model import Model
from pairsight.core.task import Task
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.attributes import answers, arrange, lists, targets
from pairsight.tasks.attributes.evaluation import evaluate, figures
from pairsight.tasks.attributes.settings import AttributesDataset, AttributesRun

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network


class Attributes(Task[AttributesDataset, AttributesRun]):
    read = staticmethod(lists.read_lists)
    describe = staticmethod(arrange.describe)
    arrange = staticmethod(arrange.arrange)
    sampler = staticmethod(targets.AttributeSampler)
    validate = staticmethod(answers.validate)
    at_chance = staticmethod(answers.at_chance)
    evaluate = staticmethod(evaluate.evaluate)
    predict = staticmethod(answers.records)

    def network(self, settings: AttributesRun, meta: Json, norm: "NormSettings") -> "Network":
        from pairsight.tasks.attributes.network import WindowNetwork

        return WindowNetwork(settings, len(meta["classes"]), len(meta["attributes"]), norm)

    def pictures(self, model: Model[AttributesRun], data: Dataset) -> dict[str, list[np.ndarray]]:
        return {"windows": figures.window_pictures(model, data, data.arrays["val_images"][:4])}
