"""DETR with ResNet-50 (Carion et al., 2020), written as ONNX from its published weights."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from PIL import Image

from pairsight.backbones.catalog import Source
from pairsight.backbones.download import fetch_source
from pairsight.backbones.graphs.builder import FLOAT, IMAGE, UINT8, Builder, Frozen
from pairsight.backbones.graphs.resnet import ResNet
from pairsight.backbones.graphs.session import Session
from pairsight.backbones.prepared import read_safetensors
from pairsight.backbones.readers import from_timm, with_timm_names
from pairsight.backbones.settings import WeightSettings
from pairsight.detection.classes import COCO_91, summed
from pairsight.detection.detector import Found, from_centres

WEIGHTS = Source(
    "hf:facebook/detr-resnet-50/model.safetensors",
    "sha256:830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
)
PIXELS, STRIDE = 416 * 736, 32
WIDTH, HEADS, LAYERS = 256, 8, 6


def positions(rows: int, columns: int) -> np.ndarray:
    """(1, cells, WIDTH): waves of each cell's row, and then of its column."""
    lengths = 10_000 ** (np.arange(WIDTH // 4) / (WIDTH // 4))
    down, across = (np.arange(1, n + 1) / (n + 1e-6) * 2 * np.pi for n in (rows, columns))
    angles = np.stack(np.meshgrid(down, across, indexing="ij"), -1)[..., None] / lengths
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(1, -1, WIDTH).astype(np.float32)


def graph(state: Mapping[str, np.ndarray]) -> bytes:
    """From an `IMAGE` of any size and its `positions`, to `logits` and `boxes`."""
    op = Builder()

    def dense(rows: str, scope: str) -> str:
        kernel = state[f"{scope}.weight"]
        return op.dense(rows, kernel.reshape(len(kernel), -1).T, state[f"{scope}.bias"])

    def norm(rows: str, scope: str) -> str:
        return op("LayerNormalization", rows, state[f"{scope}.weight"], state[f"{scope}.bias"])

    def attend(rows: str, own: str, others: str, theirs: str, scope: str) -> str:
        """`own` and `theirs` are positions, which the values do not get."""
        sides = op("Add", rows, own), op("Add", others, theirs), others
        three = (dense(side, f"{scope}.{n}_proj") for side, n in zip(sides, "qkv", strict=True))
        found = dense(op("MultiHeadAttention", *three, num_heads=HEADS), f"{scope}.out_proj")
        return norm(op("Add", rows, found), f"{scope}_layer_norm")

    def widen(rows: str, scope: str) -> str:
        found = dense(op("Relu", dense(rows, f"{scope}.fc1")), f"{scope}.fc2")
        return norm(op("Add", rows, found), f"{scope}.final_layer_norm")

    weights = from_timm(with_timm_names(dict(state)))
    backbone = ResNet(op, Frozen("resnet50", weights, WeightSettings(), (0, 0)))
    *_, (_, top, _) = backbone.stages(op("Cast", IMAGE, to=FLOAT))
    cells = dense(backbone.cells(top), "model.input_projection")
    for scope in (f"model.encoder.layers.{number}" for number in range(LAYERS)):
        cells = widen(attend(cells, "positions", cells, "positions", f"{scope}.self_attn"), scope)
    slots = state["model.query_position_embeddings.weight"][None]
    rows, own = op("Identity", np.zeros_like(slots)), op("Identity", slots)
    for scope in (f"model.decoder.layers.{number}" for number in range(LAYERS)):
        rows = attend(rows, own, rows, own, f"{scope}.self_attn")
        rows = widen(attend(rows, own, cells, "positions", f"{scope}.encoder_attn"), scope)
    boxes = rows = norm(rows, "model.decoder.layernorm")
    for number, kind in enumerate(("Relu", "Relu", "Sigmoid")):
        boxes = op(kind, dense(boxes, f"bbox_predictor.layers.{number}"))
    outputs = {"logits": dense(rows, "class_labels_classifier"), "boxes": boxes}
    return op.model(outputs, {IMAGE: UINT8, "positions": FLOAT})


def size_for(width: int, height: int) -> tuple[int, int]:
    """About `PIXELS`, and no more than twice the picture's own sides."""
    scale = min((PIXELS / (width * height)) ** 0.5, 2)
    across, down = (
        STRIDE * int(np.clip(round(n * scale / STRIDE), 2, 64)) for n in (width, height)
    )
    return across, down


def chances(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


class Detr:
    key: object = WEIGHTS.checksum, PIXELS
    side = 1000
    least = {"animal": 0.7, "person": 0.9}

    @cached_property
    def session(self) -> Session:
        return Session(graph(read_safetensors(fetch_source(WEIGHTS))[0]))

    def raw(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        places = positions(*(-(-side // STRIDE) for side in pixels.shape[:2]))
        return self.session({IMAGE: pixels[None], "positions": places})

    def __call__(self, pixels: np.ndarray, kind: str) -> Found:
        picture = Image.fromarray(pixels)
        found = self.raw(
            np.array(picture.resize(size_for(*picture.size), Image.Resampling.BILINEAR))
        )
        # COCO has no jaguar, so DETR shares its belief among the animals that it knows.
        return Found(
            from_centres(found["boxes"][0]), summed(chances(found["logits"][0]), COCO_91, kind)
        )
