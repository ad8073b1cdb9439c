"""Re-identification as a task of the engine."""

from typing import TYPE_CHECKING

import numpy as np

from pairsight.core.model import Model
from pairsight.core.task import Task
from pairsight.core.workshop import Product, Workshop
from pairsight.data.images import load
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid import adapting, mining, samplers, validation
from pairsight.tasks.reid.data import arrange, lists
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.evaluation import evaluate, figures, untrained
from pairsight.tasks.reid.fit.auto import make_fitted
from pairsight.tasks.reid.lower_maps import with_lower_maps
from pairsight.tasks.reid.rescorer.making import make_rescorer
from pairsight.tasks.reid.scoring import Encoded
from pairsight.tasks.reid.settings import ReidRun

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network


class Reid(Task[ReidDataset, ReidRun]):
    predictor = "pairsight.tasks.reid.inference.predictor:PairPredictor"

    read = staticmethod(lists.read_lists)
    describe = staticmethod(arrange.describe)
    arrange = staticmethod(arrange.arrange)
    check_evaluation = staticmethod(evaluate.check_protocol)
    sampler = staticmethod(samplers.make_sampler)
    adapt = staticmethod(adapting.adapt)
    at_chance = staticmethod(validation.at_chance)
    validate = staticmethod(validation.validate)
    calibrate = staticmethod(validation.calibrate)
    evaluate = staticmethod(evaluate.evaluate)
    add_untrained = staticmethod(untrained.add_untrained)
    mine = staticmethod(mining.mine)

    def network(self, settings: ReidRun, meta: Json, norm: "NormSettings") -> "Network":
        from pairsight.tasks.reid.fit.network import FittedNetwork
        from pairsight.tasks.reid.network import PairNetwork
        from pairsight.tasks.reid.rescorer.network import Rescorer

        if settings.base:
            return Rescorer(settings, meta, norm)
        if settings.fit:
            return FittedNetwork(settings, settings.fit, norm)
        return PairNetwork(settings, meta["identities"], norm)

    def produce(self, workshop: Workshop, settings: ReidRun, data: Dataset) -> Product[ReidRun]:
        if settings.base:
            return make_rescorer(workshop, settings, data)
        if settings.fit:
            return make_fitted(workshop, settings, data)
        return super().produce(workshop, settings, with_lower_maps(workshop, settings, data))

    def pictures(self, model: Model[ReidRun], data: Dataset) -> dict[str, list[np.ndarray]]:
        pairs = figures.example_pairs(data.arrays["val_pairs"], 4)
        encoded = Encoded(model, data.images.load, pairs[:, :2])
        return {"attention": figures.attention_pictures(encoded, data, pairs)}

    def predict(self, model: Model[ReidRun], references: list[str]) -> list[Json]:
        embeddings = model.collect("embed", load, references)["embedding"]
        return [{"embedding": row} for row in embeddings.tolist()]
