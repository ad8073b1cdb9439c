"""A rescorer's training batches."""

import numpy as np

from pairsight.core.sampling import AUGMENT, BatchPlan, Part
from pairsight.tasks.reid.models.trained.samplers import Identities


class Frozen(Identities):
    """Batches of a base run's cached features. A few images come along to be looked at."""

    def plan(self, number: int, part: Part) -> BatchPlan:
        plan, arrays = super().plan(number, part), self.data.arrays
        rng = np.random.default_rng([self.seed, AUGMENT, number])
        flips = rng.integers(arrays["frozen_maps"].shape[1], size=self.batch_size)
        rows = self.members.positions(plan.images), flips[plan.slots]
        cached = {
            "maps": arrays["frozen_maps"][rows],
            "embeddings": arrays["frozen_embedding"][rows],
        }
        return BatchPlan(plan.images[:2], plan.slots[:2], plan.targets | cached)
