"""Scores a classifier on the test split."""

from pairsight.data.dataset import Dataset
from pairsight.training.labelled.scores import score_classes
from pairsight.training.model import Model
from pairsight.training.results import Evaluation
from pairsight.training.settings import EvaluationSettings


def evaluate(model: Model, data: Dataset, options: EvaluationSettings) -> Evaluation:
    outputs = model.collect("predict", data.images.load, data.arrays["test_images"])
    return score_classes(outputs["probabilities"], model.meta["classes"], data, options.examples)
