"""PixelLink: text and link scores, summed from the coarsest map of a backbone to the finest."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from pairsight.backbones.build import build_backbone
from pairsight.backbones.normalization import NormSettings
from pairsight.core.network import Network, Objective, Signature
from pairsight.core.replicas import Tensor
from pairsight.tasks.text.labels import NEIGHBOURS
from pairsight.tasks.text.loss import pixellink_objective
from pairsight.tasks.text.settings import TextRun


def _resized(maps: Tensor, size: Any) -> Tensor:
    return maps if tuple(maps.shape[1:3]) == tuple(size) else tf.image.resize(maps, size)


def _context(channels: int, width: int) -> keras.Sequential:
    """VGG's fully connected layers as convolutions, which widen the view at the same stride."""
    return keras.Sequential(
        [
            keras.Input((None, None, channels)),
            layers.MaxPooling2D(3, strides=1, padding="same", name="pool5"),
            layers.Conv2D(width, 3, dilation_rate=6, padding="same", activation="relu", name="fc6"),
            layers.Conv2D(width, 1, activation="relu", name="fc7"),
        ],
        name="context",
    )


class Head(layers.Layer):
    """A linear 1x1 convolution of each tap. `taps` maps names to channels, finest first."""

    def __init__(self, taps: Mapping[str, int], outputs: int, name: str) -> None:
        super().__init__(name=name)
        self.convolutions = [layers.Conv2D(2 * outputs, 1, name=tap) for tap in taps]
        for convolution, channels in zip(self.convolutions, taps.values(), strict=True):
            convolution.build((None, None, None, channels))
        self.built = True

    def margins(self, maps: list[Tensor], grid: tuple[int, int]) -> Tensor:
        """Each pair's positive logit less its negative one, in float32."""
        total = None
        for convolution, features in reversed(list(zip(self.convolutions, maps, strict=True))):
            # Resizing is linear, so the difference can come first and halve the work.
            logits = tf.cast(convolution(features), tf.float32)
            margins = logits[..., 1::2] - logits[..., ::2]
            total = margins if total is None else margins + _resized(total, margins.shape[1:3])
        return _resized(total, grid)


class PixelLink(Network):
    def __init__(self, settings: TextRun, norm: NormSettings) -> None:
        super().__init__(name="network")
        self.settings = settings
        self.backbone = build_backbone(
            settings.backbone,
            endpoints=settings.taps(),
            image_size=(None, None),
            norm=norm,
            weights=settings.weights,
        )
        if settings.backbone == "vgg16":
            # With no batch norm and pixels of +-128, He's start saturates the softmax.
            for weight in self.backbone.weights:
                if weight.name == "kernel":
                    weight.assign(keras.initializers.GlorotUniform()(weight.shape))
        taps = {tap: self.backbone.output[tap].shape[-1] for tap in settings.taps()}
        self.context = None
        if settings.context_width:
            self.context = _context(taps[settings.top_endpoint()], settings.context_width)
            taps["fc7"] = settings.context_width
        self.pixel_head = Head(taps, 1, "pixel_head")
        self.link_head = Head(taps, len(NEIGHBOURS), "link_head")

    def pretrained_parts(self) -> list[keras.Model]:
        return [self.backbone]

    def _margins(self, images: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        endpoints = self.backbone(tf.cast(images, tf.float32), training=training)
        maps = [endpoints[tap] for tap in self.settings.taps()]
        if self.context is not None:
            maps.append(self.context(maps[-1]))
        grid = self.settings.grid(images.shape[1:3])
        return self.pixel_head.margins(maps, grid)[..., 0], self.link_head.margins(maps, grid)

    def objective(self, batch: Mapping[str, Tensor]) -> Objective:
        return pixellink_objective(*self._margins(batch["images"], True), batch, self.settings)

    def predict(self, images: Tensor) -> dict[str, Tensor]:
        """Probabilities: `pixels` (images, height, width), and `links` with 8 more channels."""
        pixels, links = self._margins(images, False)
        return {"pixels": tf.sigmoid(pixels), "links": tf.sigmoid(links)}

    def signatures(self) -> dict[str, Signature]:
        return {"predict": self.image_signature(self.settings.test_size())}
