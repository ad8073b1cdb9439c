"""`network.py` without TensorFlow. The feature cache keeps what its backbones give.

So a refit, which changes only the projections, encodes no image again.
"""

from collections.abc import Callable, Mapping
from functools import cache, cached_property

import numpy as np

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.graphs.builder import Frozen
from pairsight.backbones.graphs.encoder import Encoder, in_threads, weights_digest
from pairsight.backbones.resampling import part_weights
from pairsight.backbones.settings import WeightSettings
from pairsight.core.runner import Arrays, DirectRunner, Encoding, Steps
from pairsight.tasks.reid import encoding
from pairsight.tasks.reid.models.fitted import colours
from pairsight.tasks.reid.models.fitted.layouts import COLOURS, finest, layouts_of
from pairsight.tasks.reid.models.fitted.settings import FittedRun, Joined, usual_stages

MIRRORED = "mirrored:"


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.sqrt(np.maximum(np.vecdot(rows, rows), 1e-12))[..., None])


def _mirrored(plain: Encoding) -> Encoding:
    keys = [[key, MIRRORED] for key in plain.keys]
    return Encoding(keys, lambda own: plain.run(own[:, :, ::-1].copy()), MIRRORED + plain.prefix)


class FittedRunner(DirectRunner):
    def __init__(
        self, settings: FittedRun, weights: Arrays, threads: int, tensorflow: bool
    ) -> None:
        super().__init__(weights, threads, tensorflow)
        self.settings, self.fit, self.size = settings, settings.fit, settings.framing()[0]
        views = settings.views()
        self.tops = {view.name: get_backbone(view.name).default_endpoint for view in views}
        self.tops[settings.backbone] = settings.top_endpoint()
        trained = {settings.backbone} if settings.gradient_run() else set()
        self.pretrained = [name for name in settings.starting_weights() if name not in trained]
        self.traits = frozenset(
            [encoding.HAS_EMBEDDING, *[encoding.SHOWS_UNTRAINED] * bool(self.pretrained)]
        )
        stages = [f"{view.name}/{stage}" for view in views for stage in view.stages or ()]
        self.keys = sorted(stages + [COLOURS] * bool(self.fit.colours))
        self.grid = finest(layouts := layouts_of(self.fit))
        self.pooling = part_weights(layouts, *self.grid)
        self._backbone = cache(self._new_backbone)

    def assign(self, weights: Arrays) -> None:
        super().assign(weights)
        self._backbone.cache_clear()

    def _new_backbone(self, number: int, needed: tuple[str, ...], int8: bool) -> Encoding:
        view: Joined = self.settings.views()[number]
        scope, size = self.settings.direct_scopes()[number][1], view.image_size
        own = {n.removeprefix(scope): w for n, w in self.weights.items() if n.startswith(scope)}
        frozen = Frozen(
            *(view.name, own, view.weights or WeightSettings(), size or self.settings.image_size),
            *(2 if number else self.settings.final_stride(), int8),
        )
        # The stages below come almost free, and another fit may choose them.
        usual = usual_stages(view.name, self.tops[view.name])
        sets = [usual[:end] for end in range(1, len(usual) + 1) if {*needed} <= {*usual[:end]}]
        sets = sets or [list(needed)]
        facts = view.name, frozen.scaling(), frozen.size, frozen.last_stride, int8, self.grid
        key = weights_digest(own), facts, self.tensorflow
        encoder = Encoder(frozen, self.size, sets[0], self.grid, self.threads, self.tensorflow)
        return Encoding([[key, stages] for stages in sets], encoder, f"{view.name}/")

    @cached_property
    def _colours(self) -> Callable[[np.ndarray], Arrays]:
        return in_threads(colours.graph(self.size, self.grid), self.threads)

    def _encodings(self, fitted: bool, untrained: bool) -> list[Encoding]:
        found = []
        for number, view in enumerate(self.settings.views()):
            top = [self.tops[view.name]] * (untrained and view.name in self.pretrained)
            if needed := tuple(sorted({*(view.stages or [] if fitted else []), *top})):
                int8 = view.name in self.int8 and not self.tensorflow
                found.append(self._backbone(number, needed, int8))
        if fitted and self.fit.colours:
            found.append(Encoding([[COLOURS, self.grid]], lambda images: self._colours(images)))
        return found + [_mirrored(own) for own in found if fitted and self.fit.mirror]

    def _parts(self, found: Arrays) -> Arrays:
        def pooled(name: str) -> np.ndarray:
            cells = found[name].astype(np.float32)
            means = self.pooling @ cells.reshape(len(cells), -1, cells.shape[-1])
            return _unit(np.sqrt(means + np.float32(1e-8)) if name.endswith(COLOURS) else means)

        if self.fit.mirror:
            return {key: (pooled(key) + pooled(MIRRORED + key)) / 2 for key in self.keys}
        return {key: pooled(key) for key in self.keys}

    def _projected(self, scope: str, rows: np.ndarray) -> np.ndarray:
        centred = rows - self.weights[f"{scope}/mean"]
        flat = centred.reshape(-1, rows.shape[-1]) @ self.weights[f"{scope}/kernel"]
        return _unit(flat).reshape(len(rows), -1)

    def _joined(self, found: Arrays) -> Arrays:
        parts = self._parts(found)
        return {"joined": np.hstack([self._projected(f"stages/{k}", parts[k]) for k in self.keys])}

    def _embedding(self, found: Arrays) -> Arrays:
        return {"embedding": self._projected("projection", self._joined(found)["joined"])}

    def _untrained(self, found: Arrays) -> Arrays:
        tops = {name: found[f"{name}/{self.tops[name]}"] for name in self.pretrained}
        means = {name: top.mean(axis=(1, 2), dtype=np.float32) for name, top in tops.items()}
        return {encoding.UNTRAINED + name: _unit(mean) for name, mean in means.items()}

    def _both(self, found: Arrays) -> Arrays:
        return self._embedding(found) | self._untrained(found)

    def steps(self, function: str) -> Steps:
        named = {"parts": self._parts, "joined": self._joined, "untrained": self._untrained}
        named |= {"encode_with_untrained": self._both}
        encodings = self._encodings(function != "untrained", function.endswith("untrained"))
        return encodings, named.get(function, self._embedding)

    def inputs(self, function: str) -> Mapping[str, list[str]]:
        return {"a": ["embedding"], "b": ["embedding"]} if function == "compare" else {}

    def run(self, function: str, *inputs: np.ndarray | Arrays, size: int = 0) -> Arrays:
        if function in ("compare", "explain"):
            a, b = (side["embedding"] for side in inputs)
            return {"score": np.vecdot(a, b)}
        return super().run(function, *inputs)
