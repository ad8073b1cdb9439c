"""Text detection as a task of the engine. Heavy modules are imported when they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pairsight.backbones.catalog import get_backbone
from pairsight.errors import UserError
from pairsight.tasks.text.presets import PRESETS
from pairsight.tasks.text.settings import TextDataset, TextEvaluation, TextRun
from pairsight.training.task import Task

if TYPE_CHECKING:
    import numpy as np

    from pairsight.backbones.normalization import NormSettings
    from pairsight.data.dataset import Arranged, Dataset
    from pairsight.data.lists import Lists
    from pairsight.training.model import Model
    from pairsight.training.network import Network
    from pairsight.training.results import Evaluation
    from pairsight.training.sampling import Sampler


class Text(Task):
    name = "text"
    dataset_type = TextDataset
    run_type = TextRun
    presets = PRESETS
    generators = {"scenes": "pairsight.tasks.text.synthetic:draw_scenes"}

    def read(self, dataset: TextDataset) -> Lists:
        from pairsight.tasks.text.lists import read_lists

        return read_lists(dataset)

    def describe(self, scanned: Lists) -> dict[str, Any]:
        from pairsight.tasks.text.arrange import describe

        return describe(scanned)

    def arrange(self, scanned: Lists, dataset: TextDataset) -> Arranged:
        from pairsight.tasks.text.arrange import arrange

        return arrange(scanned, dataset)

    def check_settings(self, settings: TextRun) -> None:
        backbone, top = get_backbone(settings.backbone), settings.top_endpoint()
        if not backbone.any_size:
            raise UserError(
                f"{backbone.name} takes images of one size, but a text detector trains on crops "
                "and runs on whole images. Choose another backbone."
            )
        for size in (settings.image_size, settings.test_size()):
            backbone.check(top, size)
        if backbone.stride(settings.taps()[0]) != settings.stride:
            raise UserError(
                f"{backbone.name} has no map of stride {settings.stride} up to {top}. "
                "Change `stride`, or choose a later `endpoint`."
            )

    def check_evaluation(self, settings: TextRun, data: Dataset) -> None:
        from pairsight.tasks.text.evaluation.evaluate import check_size_filter

        check_size_filter(data, settings.evaluation)

    def sampler(self, settings: TextRun, data: Dataset) -> Sampler:
        from pairsight.tasks.text.sampler import TextSampler

        return TextSampler(settings, data)

    def network(self, settings: TextRun, meta: Mapping[str, Any], norm: NormSettings) -> Network:
        from pairsight.tasks.text.network import PixelLink

        return PixelLink(settings, norm)

    def prepare(self, settings: TextRun, image: np.ndarray) -> np.ndarray:
        from pairsight.data.augment import resize

        return resize(image, settings.test_size())

    def validate(self, model: Model, data: Dataset) -> dict[str, float]:
        from pairsight.tasks.text.evaluation.evaluate import validate

        return validate(model, data)

    def pictures(self, model: Model, data: Dataset) -> dict[str, list[np.ndarray]]:
        from pairsight.tasks.text.evaluation.figures import summary_pictures

        return summary_pictures(model, data)

    def evaluate(
        self, model: Model, data: Dataset, options: TextEvaluation, others: Callable[[str], Model]
    ) -> Evaluation:
        from pairsight.tasks.text.evaluation.evaluate import evaluate

        return evaluate(model, data, options)

    def predict(self, model: Model, references: list[str]) -> list[dict[str, Any]]:
        from pairsight.data.images import load
        from pairsight.tasks.text.evaluation.decoding import decode, score_maps

        options = model.settings.evaluation
        found = (decode(maps, options) for maps in score_maps(model, load, references))
        return [
            {
                "words": len(boxes.scores),
                "boxes": boxes.corners.reshape(-1, 8).tolist(),
                "scores": boxes.scores.round(4).tolist(),
            }
            for boxes in found
        ]
