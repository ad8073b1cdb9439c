"""All that a config needs of re-identification."""

from pairsight.core.settings import TaskSpec
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.models.correspondence.settings import CorrespondenceRun
from pairsight.tasks.reid.models.fitted.settings import FittedRun
from pairsight.tasks.reid.models.rescorer.settings import RescorerRun
from pairsight.tasks.reid.models.trained.settings import TrainedRun
from pairsight.tasks.reid.presets import PRESETS

SPEC = TaskSpec(
    *("reid", "pairsight.tasks.reid.task:Reid", ReidDataset, TrainedRun, PRESETS),
    kinds=(RescorerRun, CorrespondenceRun, FittedRun),
    generators={"pedestrians": "pairsight.tasks.reid.synthetic.dataset:draw_pedestrians"},
)
