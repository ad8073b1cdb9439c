"""The two kinds of training batch."""

import copy
from functools import lru_cache

import numpy as np

from pairsight.core.budget import fit_batch_size
from pairsight.core.sampling import (
    AUGMENT,
    ORDER,
    PLAN,
    Batch,
    BatchPlan,
    Part,
    Phase,
    Sampler,
    shuffled_rows,
)
from pairsight.data import augment
from pairsight.data.store.dataset import Dataset
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members, training_pairs
from pairsight.tasks.reid.models.trained.lookalikes import with_lookalikes
from pairsight.tasks.reid.settings import ReidRun

MOST_BATCHES_WITHOUT_NEGATIVE = 1 / 3


def training_image(image: np.ndarray, settings: ReidRun, rng: np.random.Generator) -> np.ndarray:
    options, (height, width) = settings.augment, settings.image_size
    if options.crop:
        aspects = 0.9 * width / height, 1.1 * width / height
        image = augment.random_crop(image, rng, (0.7, 1), aspects)
    if options.flips() and rng.random() < 0.5:
        image = augment.flip(image)
    image = augment.resize(image, (height, width))
    if options.shift:
        image = augment.random_shift(image, rng, options.shift)
    if rng.random() < options.erase:
        image = augment.random_erase(image, rng)
    if options.rotate:
        image = augment.random_rotation(image, rng, options.rotate)
    return image


def listed_pairs(settings: ReidRun, data: Dataset) -> np.ndarray:
    if "train_pairs" in data.arrays:
        return data.arrays["train_pairs"]
    members = Members.from_arrays(data.arrays, "train")
    return training_pairs(
        members, settings.positives_per_image, np.random.default_rng(settings.seed)
    )


class PairSampler(Sampler):
    def __init__(self, settings: ReidRun, data: Dataset) -> None:
        self.settings, self.data, self.seed = settings, data, settings.seed

    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        return {"images": training_image(image, self.settings, rng)}

    def phases(self) -> list[Phase]:
        sizes, turns = self.settings.grown_sizes(), list[Phase]()
        for index, size in enumerate(sizes, 1):
            if sizes[index : index + 1] != [size]:
                own = copy.copy(self)
                own.settings = self.settings.model_copy(update={"image_size": size})
                turns.append(Phase(own, index / len(sizes), size[0] * size[1]))
        return turns


class Listed(PairSampler):
    """`batch_size` listed pairs. A replica's first half of slots holds a, and its second b."""

    def __init__(self, settings: ReidRun, data: Dataset) -> None:
        super().__init__(settings, data)
        self.pairs = listed_pairs(settings, data)
        if self.pairs[:, 2].all():
            raise UserError(
                "The training list has no negative pair. Add some, or set `sampler: identities`, "
                "which draws them."
            )
        self.batch_size = fit_batch_size(settings, 32, len(self.pairs))
        self.batches_per_epoch = len(self.pairs) / self.batch_size

    def plan(self, number: int, part: Part) -> BatchPlan:
        places = part.of(self.batch_size)
        rows = shuffled_rows(self.seed, number, self.batch_size, len(self.pairs))
        a, b, labels = self.pairs[rows[places]].T
        slots = np.concatenate([places, places + self.batch_size])
        targets = {"labels": labels.astype(np.float32), "weights": np.ones(len(a), np.float32)}
        return BatchPlan(np.concatenate([a, b]), slots, targets)


class Identities(PairSampler):
    """`batch_size` images in groups of one identity, and pairs that index the global batch."""

    def __init__(self, settings: ReidRun, data: Dataset) -> None:
        super().__init__(settings, data)
        self.members = Members.from_arrays(data.arrays, "train")
        self.classes = np.unique(self.members.identities, return_inverse=True)[1]
        sizes = np.bincount(self.classes)
        self.group_size = settings.images_per_identity or (
            4 if np.median(sizes[sizes > 1]) > 2 else 2
        )
        self.batch_size = settings.batch_size or self.group_size * max(
            2,
            min(
                fit_batch_size(settings, 64, len(self.members)) // self.group_size,
                _floor2(len(sizes)),
            ),
        )
        if self.batch_size % self.group_size or self.batch_size < 2 * self.group_size:
            raise UserError(
                f"`batch_size` ({self.batch_size}) must be at least twice, and a multiple of, "
                f"`images_per_identity` ({self.group_size})."
            )
        self.known_different = self._known_different()
        self._epoch = lru_cache(maxsize=3)(self._shuffle)
        self.batches_per_epoch = len(self._epoch(0))
        alone = (np.ptp(self.classes[self._epoch(0)], axis=1) == 0).mean()
        if alone > MOST_BATCHES_WITHOUT_NEGATIVE:
            raise UserError(
                f"{alone:.0%} of the batches would hold one identity and no negative, so the run "
                f"cannot learn: one giant identity has {sizes.max():,} of the {sizes.sum():,} "
                "training images. Correct the rows that the dataset's warning names, set "
                "`unknown_identity` if it is a placeholder, or raise `batch_size`."
            )

    def _codes(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(np.minimum(a, b).astype(np.int64) * len(self.members) + np.maximum(a, b))

    def _known_different(self) -> np.ndarray | None:
        """Codes of the identity pairs that a negative row joins, if only those may be used."""
        if self.settings.unlisted_pairs == "negative" or "train_pairs" not in self.data.arrays:
            return None
        pairs = self.data.arrays["train_pairs"]
        if pairs[:, 2].all():
            raise UserError("`unlisted_pairs: ignore` needs negative pairs in the training list.")
        ends = self.classes[self.members.positions(pairs[pairs[:, 2] == 0, :2])]
        return np.unique(self._codes(ends[:, 0], ends[:, 1]))

    def _shuffle(self, epoch: int) -> np.ndarray:
        """(batches, batch_size) positions among the members, with each image about once."""
        rng, size = np.random.default_rng([self.seed, ORDER, epoch]), self.group_size
        pools = [group for group in self.members.groups if len(group) > 1]
        if loners := [group for group in self.members.groups if len(group) == 1]:
            pools.append(np.concatenate(loners))  # they serve as negatives
        groups, times = [], []
        for pool in pools:
            count = max(1, round(len(pool) / size))
            groups.append(np.resize(rng.permutation(pool), (count, size)))
            # Spacing an identity's groups evenly over the epoch keeps them out of one batch.
            times.append((np.arange(count) + rng.random()) / count)
        ordered = np.concatenate(groups)[np.argsort(np.concatenate(times))]
        return np.resize(ordered, (-(-ordered.size // self.batch_size), self.batch_size))

    def _masks(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes = self.classes[positions]
        same = classes[:, None] == classes
        negatives = ~same
        if self.known_different is not None:
            codes, known = self._codes(classes[:, None], classes), self.known_different
            negatives &= known[np.searchsorted(known, codes) % len(known)] == codes
        return same & (positions[:, None] != positions), negatives

    def _pairs(self, masks: tuple[np.ndarray, np.ndarray], number: int, part: Part) -> Batch:
        rng = np.random.default_rng([self.seed, PLAN, number])
        count = self.batch_size * self.settings.pairs_per_image
        positives = min(count - 1, max(1, round(count * self.settings.positive_share)))
        pairs, weights = [], []
        for mask, wanted in zip(masks, (positives, count - positives), strict=True):
            # np.resize repeats the candidates if they are too few, and gives zeros for none.
            pairs.append(np.resize(rng.permutation(np.argwhere(mask)), (wanted, 2)))
            weights.append(np.full(wanted, mask.any(), np.float32))
        own = rng.permutation(count)[part.of(count)]
        return {
            "pairs": np.concatenate(pairs)[own].astype(np.int32),
            "labels": (own < positives).astype(np.float32),
            "weights": np.concatenate(weights)[own],
        }

    def _positions(self, number: int) -> np.ndarray:
        epoch, place = divmod(number, int(self.batches_per_epoch))
        positions = self._epoch(epoch)[place]
        if (rivals := self.data.arrays.get("train_rivals")) is None:
            return np.asarray(positions)
        groups = positions.reshape(-1, self.group_size)
        rng = np.random.default_rng([self.seed, ORDER, epoch, place, 1])
        return with_lookalikes(groups, rivals, self.members, self.classes, rng).ravel()

    def plan(self, number: int, part: Part) -> BatchPlan:
        positions, slots = self._positions(number), part.of(self.batch_size)
        masks = self._masks(positions)
        targets = self._pairs(masks, number, part) | {
            "identities": self.classes[positions[slots]].astype(np.int32),
            "positives": masks[0][slots],
            "negatives": masks[1][slots],
        }
        return BatchPlan(self.members.images[positions[slots]], slots, targets)


class FromLowerMaps(Sampler):
    """Another sampler's batches, as the frozen layers' maps. Two images come to be looked at."""

    def __init__(self, inner: Listed | Identities) -> None:
        self.inner, self.seed, self.batch_size = inner, inner.seed, inner.batch_size
        self.batches_per_epoch = inner.batches_per_epoch

    def example(self, image: np.ndarray, row: int, rng: np.random.Generator) -> Batch:
        return self.inner.example(image, row, rng)

    def plan(self, number: int, part: Part) -> BatchPlan:
        plan, arrays = self.inner.plan(number, part), self.inner.data.arrays
        images, mirrored = arrays["lower_images"], arrays["lower_mirrored"]
        # The first draw of `training_image`, so that the same images are mirrored.
        draws = [
            np.random.default_rng([self.seed, AUGMENT, number, n]).random() for n in plan.slots
        ]
        rows = np.where(
            (np.array(draws) < 0.5) & bool(len(mirrored)),
            len(images) + np.searchsorted(mirrored, plan.images),
            np.searchsorted(images, plan.images),
        )
        maps = {"lower_maps": np.asarray(arrays["lower_maps"][rows])}
        return BatchPlan(plan.images[:2], plan.slots[:2], plan.targets | maps)


def _floor2(count: int) -> int:
    """The largest power of two in `count`: such batches split evenly over GPUs."""
    return 1 << count.bit_length() - 1


def make_sampler(settings: ReidRun, data: Dataset) -> Sampler:
    listed = "train_pairs" in data.arrays and not settings.needs_identities()
    listed &= not settings.lookalikes
    default = "listed" if listed or settings.hard_negatives else "identities"
    kind = Listed if (settings.sampler or default) == "listed" else Identities
    sampler: Listed | Identities = kind(settings, data)
    return FromLowerMaps(sampler) if "lower_maps" in data.arrays else sampler
