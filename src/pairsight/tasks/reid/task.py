"""Re-identification as a task of the engine. Heavy modules are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.tasks.reid.dataset import ReidDataset
from pairsight.tasks.reid.matchers import MINING, check_matcher
from pairsight.tasks.reid.presets import ALIASES, PRESETS
from pairsight.tasks.reid.settings import ReidEvaluation, ReidRun
from pairsight.training.task import Task

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from pairsight.backbones.normalization import NormSettings
    from pairsight.data.dataset import Arranged, Dataset
    from pairsight.data.lists import Lists
    from pairsight.training.model import Model
    from pairsight.training.network import Network
    from pairsight.training.results import Evaluation
    from pairsight.training.sampling import Sampler


class Reid(Task):
    name = "reid"
    dataset_type = ReidDataset
    run_type = ReidRun
    presets = PRESETS | {alias: PRESETS[name] for alias, name in ALIASES.items()}
    generators = {"pedestrians": "pairsight.tasks.reid.synthetic:draw_pedestrians"}

    def read(self, dataset: ReidDataset) -> Lists:
        from pairsight.tasks.reid.lists import read_lists

        return read_lists(dataset)

    def describe(self, scanned: Lists) -> dict[str, Any]:
        from pairsight.tasks.reid.arrange import describe

        return describe(scanned)

    def arrange(self, scanned: Lists, dataset: ReidDataset) -> Arranged:
        from pairsight.tasks.reid.arrange import arrange

        return arrange(scanned, dataset)

    def check_settings(self, settings: ReidRun) -> None:
        backbone, matcher = get_backbone(settings.backbone), settings.matcher
        backbone.check(settings.top_endpoint(), settings.image_size, settings.final_stride())
        check_matcher(matcher.name)
        if matcher.name in MINING and (settings.sampler == "listed" or settings.hard_negatives):
            raise UserError(
                f"The {matcher.name} matcher mines its own pairs in `identities` batches. "
                "Remove `sampler: listed` and `hard_negatives`."
            )
        if settings.hard_negatives and settings.sampler == "identities":
            raise UserError("`hard_negatives` makes a pair list. Remove `sampler: identities`.")
        if settings.hard_negatives and settings.unlisted_pairs == "ignore":
            raise UserError(
                "`hard_negatives` trains on unlisted pairs, which `unlisted_pairs: ignore` "
                "forbids. Remove one of them."
            )
        if matcher.readout == "mean" and matcher.name in ("concat", "four_way"):
            raise UserError(f"The {matcher.name} matcher has no `mean` readout. Use `match`.")
        if matcher.name in ("align", "stacked", "four_way"):
            channels = (matcher.name != "align" and settings.attention_width) or settings.width
            if channels % matcher.heads:
                raise UserError(
                    f"{channels} channels do not split over {matcher.heads} attention heads. "
                    "Change `width` or `matcher.heads`."
                )

    def check_evaluation(self, settings: ReidRun, data: Dataset) -> None:
        from pairsight.tasks.reid.evaluation.evaluate import check_protocol

        check_protocol(data, settings.evaluation)

    def sampler(self, settings: ReidRun, data: Dataset) -> Sampler:
        from pairsight.tasks.reid.samplers import make_sampler

        return make_sampler(settings, data)

    def network(self, settings: ReidRun, meta: Mapping[str, Any], norm: NormSettings) -> Network:
        from pairsight.tasks.reid.network import PairNetwork

        return PairNetwork(settings, meta["identities"], norm)

    def prepare(self, settings: ReidRun, image: np.ndarray) -> np.ndarray:
        from pairsight.data.augment import resize

        return resize(image, settings.image_size)

    def validate(self, model: Model, data: Dataset) -> dict[str, float]:
        from pairsight.tasks.reid.validation import validate

        return validate(model, data)

    def calibrate(self, model: Model, data: Dataset) -> dict[str, Any]:
        from pairsight.tasks.reid.validation import calibrate

        return calibrate(model, data)

    def pictures(self, model: Model, data: Dataset) -> dict[str, list[np.ndarray]]:
        from pairsight.tasks.reid.evaluation.figures import attention_pictures, example_pairs
        from pairsight.tasks.reid.scoring import Encoded

        pairs = example_pairs(data.arrays["val_pairs"], 4)
        encoded = Encoded(model, data.images.load, pairs[:, :2])
        return {"attention": attention_pictures(encoded, data, pairs)}

    def evaluate(
        self, model: Model, data: Dataset, options: ReidEvaluation, others: Callable[[str], Model]
    ) -> Evaluation:
        from pairsight.tasks.reid.evaluation.evaluate import evaluate

        return evaluate(model, data, options, others)

    def mine(
        self, model: Model, settings: ReidRun, data: Dataset
    ) -> tuple[dict[str, np.ndarray], pd.DataFrame]:
        from pairsight.tasks.reid.mining import mine

        return mine(model, settings, data)

    def predict(self, model: Model, references: list[str]) -> list[dict[str, Any]]:
        from pairsight.data.images import load

        embeddings = model.collect("embed", load, references)["embedding"]
        return [{"embedding": row} for row in embeddings.tolist()]
