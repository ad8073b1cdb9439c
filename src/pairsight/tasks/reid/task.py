"""Re-identification as a task of the engine."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pairsight.core.engine import Engine, TrainingResult
from pairsight.core.model import Model
from pairsight.core.photos import Photos, photos_of
from pairsight.core.runner import Arrays
from pairsight.core.sampling import Sampler
from pairsight.core.task import Task
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.reid import validation
from pairsight.tasks.reid.data import arrange, lists
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.evaluation import evaluate, figures, untrained
from pairsight.tasks.reid.models import mirroring
from pairsight.tasks.reid.models.correspondence import making
from pairsight.tasks.reid.models.correspondence.settings import CorrespondenceRun, DescriptorRun
from pairsight.tasks.reid.models.correspondence.warping import Warping
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.rescorer import making as rescorer
from pairsight.tasks.reid.models.rescorer.sampler import Frozen
from pairsight.tasks.reid.models.rescorer.settings import RescorerRun
from pairsight.tasks.reid.models.trained import adapting, lookalikes, mining, samplers
from pairsight.tasks.reid.models.trained.lower_maps import with_lower_maps
from pairsight.tasks.reid.models.trained.settings import TrainedRun
from pairsight.tasks.reid.settings import ReidRun

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network


class Reid(Task[ReidDataset, ReidRun]):
    predictor = "pairsight.tasks.reid.questions.predictor:PairPredictor"

    read = staticmethod(lists.read_lists)
    describe = staticmethod(arrange.describe)
    arrange = staticmethod(arrange.arrange)
    check_evaluation = staticmethod(evaluate.check_protocol)
    at_chance = staticmethod(validation.at_chance)
    evaluate = staticmethod(evaluate.evaluate)
    add_untrained = staticmethod(untrained.add_untrained)

    def mine(self, engine: Engine, settings: ReidRun, data: Dataset) -> tuple[Arrays, pd.DataFrame]:
        if isinstance(settings, RescorerRun):
            return lookalikes.mine(rescorer.embeddings(engine, settings, data), data)
        return mining.mine(engine.miner(), settings, data)

    def encode(self, engine: Engine, settings: ReidRun, data: Dataset, images: np.ndarray) -> None:
        assert isinstance(settings, FittedRun)
        making.encode(engine, settings, data, images)

    def validate(self, model: Model[ReidRun], data: Dataset) -> dict[str, float]:
        """Cells are judged once they are whitened, beside the embedding."""
        return {} if isinstance(model.settings, DescriptorRun) else validation.validate(model, data)

    def calibrate(self, model: Model[ReidRun], data: Dataset) -> Json:
        return (
            {} if isinstance(model.settings, DescriptorRun) else validation.calibrate(model, data)
        )

    def sampler(self, settings: ReidRun, data: Dataset) -> Sampler:
        if isinstance(settings, DescriptorRun):
            return Warping(settings, data)
        if isinstance(settings, RescorerRun):
            return Frozen(settings, data)
        return samplers.make_sampler(settings, data)

    def adapt(self, settings: ReidRun, data: Dataset, on_cpu: bool) -> tuple[Json, str]:
        if isinstance(settings, FittedRun) and not (settings.effort or settings.gradient_run()):
            return {}, ""
        keys, reason = mirroring.adapt(settings, data)
        if isinstance(settings, TrainedRun) and settings.gradient_run():
            more, why = adapting.adapt(settings, data, on_cpu)
            return more | keys, ", and ".join(filter(None, [why, reason]))
        return keys, reason

    def network(self, settings: ReidRun, meta: Json, norm: "NormSettings") -> "Network":
        from pairsight.tasks.reid.models.correspondence import network as cells
        from pairsight.tasks.reid.models.fitted.network import FittedNetwork
        from pairsight.tasks.reid.models.rescorer.network import Rescorer
        from pairsight.tasks.reid.models.trained.network import PairNetwork

        if isinstance(settings, DescriptorRun):
            return cells.DescriptorNetwork(settings, norm)
        if isinstance(settings, CorrespondenceRun):
            return cells.CorrespondenceNetwork(settings, norm)
        if isinstance(settings, RescorerRun):
            return Rescorer(settings, meta, norm)
        if isinstance(settings, FittedRun):
            return FittedNetwork(settings, norm)
        assert isinstance(settings, TrainedRun)
        return PairNetwork(settings, meta["identities"], norm)

    def make_model(self, engine: Engine, settings: ReidRun, data: Dataset) -> TrainingResult[Any]:
        if isinstance(settings, RescorerRun):
            return rescorer.make_rescorer(engine, settings, data)
        if isinstance(settings, FittedRun):
            return making.make(engine, settings, data)
        assert isinstance(settings, TrainedRun)
        return super().make_model(engine, settings, with_lower_maps(engine, settings, data))

    def pictures(self, model: Model[ReidRun], data: Dataset) -> dict[str, list[np.ndarray]]:
        pairs = figures.example_pairs(data.arrays["val_pairs"], 4)
        encoded = Encoded(model, photos_of(data), pairs[:, :2])
        return {"attention": figures.attention_pictures(encoded, data, pairs)}

    def predict(self, model: Model[ReidRun], references: list[str]) -> list[Json]:
        embeddings = model.collect("embed", Photos(model.load), references)["embedding"]
        return [{"embedding": row} for row in embeddings.tolist()]
