"""Text detection as a task of the engine."""

from typing import TYPE_CHECKING

from pairsight.core.model import Model
from pairsight.core.task import Task
from pairsight.data.store.dataset import Dataset
from pairsight.files import Json
from pairsight.tasks.text import arrange, lists, sampler
from pairsight.tasks.text.evaluation import evaluate, figures
from pairsight.tasks.text.evaluation.decoding import decode, score_maps
from pairsight.tasks.text.settings import FULL_TEST_SIZE, TextDataset, TextRun

if TYPE_CHECKING:
    from pairsight.backbones.normalization import NormSettings
    from pairsight.core.network import Network


class Text(Task[TextDataset, TextRun]):
    usual_view = FULL_TEST_SIZE
    read = staticmethod(lists.read_lists)
    describe = staticmethod(arrange.describe)
    arrange = staticmethod(arrange.arrange)
    check_evaluation = staticmethod(evaluate.check_size_filter)
    sampler = staticmethod(sampler.TextSampler)
    validate = staticmethod(evaluate.validate)
    pictures = staticmethod(figures.summary_pictures)
    evaluate = staticmethod(evaluate.evaluate)

    def at_chance(self, metrics: dict[str, float], data: Dataset) -> bool:
        return metrics["f"] == 0

    def network(self, settings: TextRun, meta: Json, norm: "NormSettings") -> "Network":
        from pairsight.tasks.text.network import PixelLink

        return PixelLink(settings, norm)

    def predict(self, model: Model[TextRun], references: list[str]) -> list[Json]:
        options = model.settings.evaluation
        found = (decode(maps, options) for maps in score_maps(model, model.load, references))
        return [
            {
                "words": len(boxes.scores),
                "boxes": boxes.corners.reshape(-1, 8).tolist(),
                "scores": boxes.scores.round(4).tolist(),
            }
            for boxes in found
        ]
