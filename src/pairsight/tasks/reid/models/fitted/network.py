"""Frozen backbones, pooled by stage and stripe, and two linear projections."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from pairsight.backbones.build import build_backbone, resized
from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.normalization import NormSettings
from pairsight.backbones.resampling import part_weights
from pairsight.core.network import Network, Signature
from pairsight.core.replicas import Tensor
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.matchers.base import Context, Features, unit_length
from pairsight.tasks.reid.matchers.metric import Metric
from pairsight.tasks.reid.models.fitted import colours
from pairsight.tasks.reid.models.fitted.layouts import COLOURS, TRAINED, layouts_of
from pairsight.tasks.reid.models.fitted.settings import FittedRun


def colour_bins(images: Tensor) -> Tensor:
    """Each pixel's shares of the bins."""
    height, width = colours.size_for(tuple(images.shape[1:3]))
    pixels = tf.reshape(resized(images, (height, width)), (-1, 3)) / 255
    found = pixels @ colours.BRIGHTNESS + tf.math.log(pixels + colours.DARK) @ colours.OPPONENTS
    shares = tf.nn.softmax(found @ colours.KERNEL + colours.BIAS)
    return tf.reshape(shares, (-1, height, width, len(colours.BINS)))


class Projection(keras.layers.Layer):
    def __init__(self, shape: tuple[int, ...], width: int, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self.mean = self.add_weight(shape, "zeros", name="mean", trainable=False)
        self.kernel = self.add_weight((shape[-1], width), "zeros", name="kernel", trainable=False)

    def call(self, rows: Tensor) -> Tensor:
        flat = tf.reshape(rows - self.mean, (-1, rows.shape[-1]))
        return unit_length(tf.matmul(flat, self.kernel))


class FittedNetwork(Network):
    """Until `fit.width` is settled it is a probe, which has no projections."""

    def __init__(
        self,
        settings: FittedRun,
        norm: NormSettings,
        name: str = "network",
        shown: Sequence[str] = (),
    ) -> None:
        """`shown` are further endpoints of the first backbone, for `embed_with_maps`."""
        super().__init__(name=name)
        fit = settings.fit
        self.input_size, self.backbone_name = settings.framing()[0], settings.backbone
        self.mirror, self.colours = fit.mirror, bool(fit.colours)
        self.layouts = tuple(layouts_of(fit))
        views = settings.views()
        self.names = tuple(view.name for view in views)
        # Each is stored whole, so that another run can start from it. Unread layers never run.
        tops = [
            settings.top_endpoint(),
            *(get_backbone(n).default_endpoint for n in self.names[1:]),
        ]
        self.backbones = [
            build_backbone(
                view.name,
                endpoints=list(
                    dict.fromkeys([*(view.stages or ()), tops[index], *(() if index else shown)])
                ),
                image_size=view.image_size or settings.image_size,
                norm=norm,
                last_stride=2 if index else settings.final_stride(),
                scope=f"joined.{view.name}" if index else "backbone",
                weights=view.weights,
            )
            for index, view in enumerate(views)
        ]
        frozen = {*settings.starting_weights()} - {*self.names[: bool(settings.gradient_run())]}
        self.tops = tuple(
            entry for entry in zip(self.names, tops, strict=True) if entry[0] in frozen
        )
        channels = {COLOURS: len(colours.BINS)} if self.colours else {}
        for view, backbone in zip(views, self.backbones, strict=True):
            channels |= {
                f"{view.name}/{s}": backbone.output[s].shape[-1] for s in view.stages or ()
            }
        self.keys, self.width = tuple(sorted(channels)), fit.width
        self.top, self.keeps = f"{settings.backbone}/{tops[0]}", fit.keeps
        if self.keeps != 0:
            shape = tuple(self.backbones[0].output[tops[0]].shape[1:])
            self.matcher = Metric(Context(settings, norm, shape, 0, shape[-1]), name="matcher")
            trained = self.matcher.embed(tf.zeros((2, *shape)), False)
            self.width = fit.width and fit.width + trained.shape[-1]
        if fit.width:
            parts = sum(stripes * columns for stripes, columns in self.layouts)
            kept = {key: min(count, fit.channels) for key, count in channels.items()}
            self.stages = [
                Projection((parts, channels[key]), kept[key], f"stages.{key.replace('/', '.')}")
                for key in self.keys
            ]
            self.projection = Projection((parts * sum(kept.values()),), fit.width, "projection")

    def build(self, *_: Any) -> None:
        """The constructor has made every variable."""

    def traits(self) -> frozenset[str]:
        return frozenset([encoding.HAS_EMBEDDING, *[encoding.SHOWS_UNTRAINED] * bool(self.tops)])

    def separate_parts(self) -> dict[str, keras.Model]:
        return dict(zip(self.names, self.backbones, strict=True))

    def _grids(self, images: Tensor) -> Features:
        grids = {COLOURS: colour_bins(images)} if self.colours else {}
        for name, backbone in zip(self.names, self.backbones, strict=True):
            maps = backbone(resized(images, backbone.input_shape[1:3]), training=False)
            grids |= {f"{name}/{stage}": tf.cast(grid, "float32") for stage, grid in maps.items()}
        return grids

    def _pooled(self, grids: Features) -> Features:
        pooled = {}
        for key in self.keys:
            _, height, width, channels = grids[key].shape
            cells = tf.reshape(grids[key], (-1, height * width, channels))
            means = part_weights(self.layouts, height, width) @ cells
            pooled[key] = unit_length(tf.sqrt(means + 1e-8) if key == COLOURS else means)
        if self.keeps != 0:
            pooled[TRAINED] = self.matcher.embed(grids[self.top], False)
        return pooled

    def _sides(self, images: Tensor, both: bool) -> list[tuple[Features, Features]]:
        """The parts and the grids of the images, and of their mirror images if those are needed."""
        sides = [tf.cast(images, "float32")]
        sides += [tf.reverse(sides[0], [2])] if both or self.mirror else []
        grids = [*map(self._grids, sides)]
        pooled = [*map(self._pooled, grids)]
        if self.mirror:
            pooled = [{key: (parts + pooled[1][key]) / 2 for key, parts in pooled[0].items()}] * 2
        return list(zip(pooled, grids, strict=True))[: 1 + both]

    def _parts(self, images: Tensor) -> tuple[Features, Features]:
        return self._sides(images, False)[0]

    def _joined(self, parts: Features) -> Tensor:
        reduced = [stage(parts[key]) for key, stage in zip(self.keys, self.stages, strict=True)]
        count = parts[self.keys[0]].shape[1]
        return tf.concat([tf.reshape(rows, (-1, count * rows.shape[-1])) for rows in reduced], 1)

    def parts(self, images: Tensor) -> Features:
        """For each stage, (images, parts, channels)."""
        return self._parts(images)[0]

    def joined(self, images: Tensor) -> Features:
        """What the last projection takes, and the trained embedding if it is kept."""
        parts = self.parts(images)
        return {"joined": self._joined(parts)} | {k: parts[k] for k in parts.keys() & {TRAINED}}

    def _embedding(self, parts: Features) -> Tensor:
        fitted = self.projection(self._joined(parts))
        if not self.keeps:
            return fitted
        trained = unit_length(parts[TRAINED])
        return tf.concat([(1 - self.keeps) ** 0.5 * fitted, self.keeps**0.5 * trained], axis=1)

    def encode(self, images: Tensor) -> Features:
        return {"embedding": self._embedding(self.parts(images))}

    embed = encode

    def embed_with_maps(self, images: Tensor, both: bool = False) -> list[tuple[Tensor, Features]]:
        """Of the images, and if `both`, of their mirror images."""
        first = f"{self.backbone_name}/"
        return [
            (self._embedding(parts), {key.removeprefix(first): own for key, own in grids.items()})
            for parts, grids in self._sides(images, both)
        ]

    def _untrained(self, grids: Features) -> Features:
        means = {name: tf.reduce_mean(grids[f"{name}/{top}"], (1, 2)) for name, top in self.tops}
        return {encoding.UNTRAINED + name: unit_length(mean) for name, mean in means.items()}

    def untrained(self, images: Tensor) -> Features:
        """Each pretrained, frozen backbone as it comes: the mean of its top layer."""
        return self._untrained(self._grids(tf.cast(images, "float32")))

    def encode_with_untrained(self, images: Tensor) -> Features:
        parts, grids = self._parts(images)
        return {"embedding": self._embedding(parts)} | self._untrained(grids)

    def compare(self, a: Features, b: Features) -> Features:
        return {"score": tf.reduce_sum(a["embedding"] * b["embedding"], -1)}

    explain = compare

    def call(self, images_a: Tensor, images_b: Tensor) -> Tensor:
        return self.compare(self.encode(images_a), self.encode(images_b))["score"]

    def signatures(self) -> dict[str, Signature]:
        side = {"embedding": tf.TensorSpec((None, self.width), tf.float32)}
        return {"encode": self.image_signature(self.input_size), "compare": {"a": side, "b": side}}
