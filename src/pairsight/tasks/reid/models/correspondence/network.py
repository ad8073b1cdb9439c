"""The cells of a photo's foreground, and their matching beside the fitted embedding."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pairsight.backbones.build import build_backbone, resized
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.settings import WeightSettings
from pairsight.backbones.sizes import Size
from pairsight.core.network import Network, Objective, Signature
from pairsight.core.replicas import Tensor, gather, mean_share
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.matchers.base import Features, unit_length
from pairsight.tasks.reid.models.correspondence.choice import BLOCK, Choice, finder_size
from pairsight.tasks.reid.models.correspondence.settings import (
    COARSE,
    FINE,
    WIDTH,
    CorrespondenceRun,
    DescriptorRun,
    endpoint_at,
)
from pairsight.tasks.reid.models.fitted.network import FittedNetwork
from pairsight.tasks.reid.retrieval import cells as rule

CONTEXT, LEARNT = 128, 64
"""Channels: of the layer that sees a cell's surroundings, and of a learnt cell."""
SURROUNDINGS = 5
"""A cell loses the mean of this many cells square, which tells the body part and not the coat."""
TEMPERATURE, SAME_PLACE, IN_VIEW = 0.07, 8, 6
"""The last two are in pixels."""


def _picked(values: Tensor, places: Tensor) -> Tensor:
    """For each row, the values at its own places."""
    offsets = tf.range(tf.shape(values)[0])[:, None] * values.shape[1]
    return tf.gather(tf.reshape(values, (-1, *values.shape[2:])), places + offsets)


def _centred(maps: Tensor) -> Tensor:
    return maps - tf.reduce_mean(maps, -1, keepdims=True)


class Cells(keras.layers.Layer):
    def __init__(self, name: str, weights: WeightSettings, size: Size, norm: NormSettings) -> None:
        super().__init__(name="local", dtype="float32")
        self.size, self.stages = size, tuple(str(endpoint_at(name, s)) for s in (FINE, COARSE))
        shared: dict[str, Any] = {"norm": replace(norm, frozen=True), "weights": weights}
        self.backbone = build_backbone(
            name, endpoints=self.stages[:1], image_size=(None, None), **shared
        )
        self.finder = build_backbone(
            name, endpoints=self.stages[1:], image_size=finder_size(size), scope="finder", **shared
        )
        fine, coarse = (
            model.output[stage].shape[-1]
            for model, stage in zip((self.backbone, self.finder), self.stages, strict=True)
        )
        self.context = self.add_weight((3, 3, fine, CONTEXT), "he_normal", name="context")
        self.mixing = self.add_weight((1, 1, fine + CONTEXT, LEARNT), "he_normal", name="mixing")
        self.foreground = self.add_weight(
            (coarse + 1, 1), "ones", name="foreground", trainable=False
        )
        self.whitening = self.add_weight((LEARNT, WIDTH), "ones", name="whitening", trainable=False)

    def build(self, *_: Any) -> None:
        """The constructor has made every variable."""

    def coarse(self, images: Tensor) -> Tensor:
        small = resized(tf.cast(images, "float32"), self.finder.input_shape[1:3])
        maps = unit_length(tf.sqrt(tf.nn.relu(self.finder(small)[self.stages[1]]) + 1e-4))
        return tf.concat([maps, tf.ones_like(maps[..., :1])], -1)

    def fine(self, images: Tensor) -> Tensor:
        return self.backbone(tf.cast(images, "float32"), training=False)[self.stages[0]]

    def learnt(self, images: Tensor) -> Tensor:
        own = self.fine(images)
        own = _centred(own * tf.math.rsqrt(tf.reduce_mean(own * own, -1, keepdims=True) + 1e-4))
        around = _centred(tf.nn.relu(tf.nn.conv2d(own, self.context, 1, "SAME", dilations=2)))
        mixed = tf.nn.conv2d(tf.concat([own, around], -1), self.mixing, 1, "SAME")
        return unit_length(mixed - tf.nn.avg_pool2d(mixed, SURROUNDINGS, 1, "SAME"))

    def chosen(self, images: Tensor, maps: Tensor) -> Features:
        """The cells of `maps` most like foreground, on each of `ASKING` lattices in turn."""
        coarse, grid = self.coarse(images), tuple(maps.shape[1:3])
        few = tf.reshape(coarse @ self.foreground, (-1, coarse.shape[1] * coarse.shape[2]))
        choice = Choice(tuple(coarse.shape[1:3]), grid)
        likeness, places, kept = few @ choice.spreading(), choice.places, []
        for handicaps in choice.handicaps():
            best = tf.math.top_k(likeness - handicaps, choice.count).indices
            # In the grid's order, which the last digit of a likeness cannot change.
            kept.append(tf.math.top_k(tf.cast(best, tf.float32), best.shape[1]).values)
        own = tf.cast(tf.concat(kept, 1), tf.int32)
        return {
            "cells": _picked(tf.reshape(maps, (-1, len(places), maps.shape[-1])), own),
            "places": tf.gather(places.astype(np.float32), own),
            "weights": tf.clip_by_value(2 * _picked(likeness, own), 0, 1),
        }

    def features(self, images: Tensor) -> Features:
        images = resized(tf.cast(images, "float32"), self.size)
        found = self.chosen(images, self.learnt(images))
        return found | {"cells": unit_length(found["cells"] @ self.whitening)}


class DescriptorNetwork(Network):
    def __init__(self, settings: DescriptorRun, norm: NormSettings) -> None:
        super().__init__(name="network")
        self.local = Cells(settings.backbone, settings.weights, settings.image_size, norm)

    def build(self, *_: Any) -> None:
        """The constructor has made every variable."""

    def pretrained_parts(self) -> list[keras.Model]:
        return [self.local.backbone, self.local.finder]

    def label_scopes(self) -> tuple[str, ...]:
        return tuple(f"local/{name}" for name in ("context", "mixing", "foreground", "whitening"))

    def coarse(self, images: Tensor) -> Features:
        return {"maps": self.local.coarse(images)}

    def untrained(self, images: Tensor) -> Features:
        maps = unit_length(tf.sqrt(tf.nn.relu(self.local.fine(images))))
        return self.local.chosen(images, maps)

    def learnt(self, images: Tensor) -> Features:
        """Before their whitening."""
        return self.local.chosen(images, self.local.learnt(images))

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        """Each cell must find its own place in the warped copy, among all cells of the batch."""
        maps = self.local.learnt(tf.concat([batch["images"], batch["warped"]], 0))
        own, warped = tf.split(tf.reshape(maps, (-1, maps.shape[1] * maps.shape[2], LEARNT)), 2)
        distance = tf.norm(batch["places"][:, :, None] - batch["warped_places"][:, None], axis=-1)
        logits = tf.matmul(own, warped, transpose_b=True) / TEMPERATURE
        right = tf.reduce_logsumexp(tf.where(distance < SAME_PLACE, logits, -1 / TEMPERATURE), -1)
        rivals = tf.reshape(gather(warped), (-1, LEARNT)) / TEMPERATURE
        every = tf.matmul(tf.reshape(own, (-1, LEARNT)), rivals, transpose_b=True)
        losses = tf.reshape(tf.reduce_logsumexp(every, -1), tf.shape(right)) - right
        counted = (tf.reduce_min(distance, 2) < IN_VIEW) & (batch["foreground"] > 0)
        return Objective({"place": mean_share(losses, tf.cast(counted, tf.float32))})


def _rounded(side: Features) -> tuple[Tensor, Tensor]:
    """As an index stores them, so that a pair has one score."""
    cells = tf.clip_by_value(tf.round(side["cells"] * rule.CELL_LEVELS), -127, 127)
    return cells, tf.round(side["weights"] * rule.WEIGHT_LEVELS) / rule.WEIGHT_LEVELS


def _lengths(offsets: Tensor) -> Tensor:
    return tf.sqrt(tf.reduce_sum(offsets * offsets, -1))


def strength(a: Features, b: Features, least: Tensor, upright: bool) -> Tensor:
    """The sum of `retrieval.cells.matches` for each pair."""
    (cells_a, weights_a), (cells_b, weights_b) = _rounded(a), _rounded(b)
    asking, blocks = cells_a.shape[1] // rule.ASKING, cells_b.shape[1] // BLOCK
    products = tf.matmul(cells_a[:, :asking], cells_b, transpose_b=True)
    # The best block and then the best in it, since an argmax is far slower than a maximum.
    products = tf.reshape(products, (-1, BLOCK, blocks))
    maxima = tf.reduce_max(products, 2)
    block = tf.argmax(maxima, 1, tf.int32)
    inside = tf.argmax(_picked(products, block[:, None])[:, 0], 1, tf.int32)
    partners = tf.reshape(block * blocks + inside, (-1, asking))
    cosines = tf.reshape(tf.reduce_max(maxima, 1), (-1, asking)) / rule.CELL_LEVELS**2
    votes = tf.nn.relu(cosines - least) * weights_a[:, :asking] * _picked(weights_b, partners)
    votes, kept = tf.math.top_k(votes, min(rule.MOST_VOTES, asking))
    start, end = _picked(a["places"], kept), _picked(b["places"], _picked(partners, kept))
    before, after = (places[:, :, None] - places[:, None] for places in (start, end))
    distance = _lengths(before)
    change = _lengths(after - before) if upright else tf.abs(_lengths(after) - distance)
    near = (distance > rule.NEAR - 1e-3) & (distance < rule.FAR + 1e-3) & (votes > 0)[:, None]
    agreeing = near & (change < rule.SLACK + rule.BEND * distance + 1e-3)
    return tf.reduce_sum(votes * tf.sqrt(tf.reduce_sum(tf.cast(agreeing, tf.float32), 2)), 1)


class CorrespondenceNetwork(FittedNetwork):
    def __init__(self, settings: CorrespondenceRun, norm: NormSettings) -> None:
        super().__init__(settings, norm)
        local, (self.local_name, weights) = settings.local, settings.local_backbone()
        self.local = Cells(self.local_name, weights, local.image_size or self.input_size, norm)
        self.share, self.upright = local.share or 0.0, local.upright is not False
        self.least = self.add_weight((), "zeros", name="least", trainable=False)
        self.usual = self.add_weight((), "ones", name="usual", trainable=False)

    def traits(self) -> frozenset[str]:
        return super().traits() | {encoding.RESCORES, encoding.HAS_CELLS}

    def separate_parts(self) -> dict[str, keras.Model]:
        return {self.local_name: self.local.finder} | super().separate_parts()

    def embed(self, images: Tensor) -> Features:
        return super().encode(images)

    def encode(self, images: Tensor) -> Features:
        return super().encode(images) | self.local.features(images)

    def encode_with_untrained(self, images: Tensor) -> Features:
        return super().encode_with_untrained(images) | self.local.features(images)

    def compare(self, a: Features, b: Features) -> Features:
        ratio = tf.sqrt(strength(a, b, self.least, self.upright) / self.usual)
        cosine = super().compare(a, b)["score"]
        return {"score": self.share * cosine + (1 - self.share) * ratio / (1 + ratio)}

    explain = compare

    def signatures(self) -> dict[str, Signature]:
        images = self.image_signature(self.input_size)
        if not hasattr(self, "_shapes"):
            traced = tf.function(self.encode, autograph=False).get_concrete_function(**images)
            self._shapes = tuple(
                (k, tuple(v.shape[1:])) for k, v in traced.structured_outputs.items()
            )
        side = {name: tf.TensorSpec((None, *shape), tf.float32) for name, shape in self._shapes}
        return {"encode": images, "compare": {"a": side, "b": side}}
