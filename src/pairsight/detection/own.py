"""A user's ONNX detector, in the layout of YOLOv5, YOLOv8, an end-to-end YOLO or DETR."""

import ast
import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.graphs.session import Session
from pairsight.detection import detr
from pairsight.detection.classes import MEGADETECTOR, Classes, classes_of, summed
from pairsight.detection.detector import Found, from_centres
from pairsight.errors import UserError, reading

USUAL_SIDE, PADDING, MOST_ROWS = 640, 114, 1000
"""The last tells an end-to-end detector's six columns from those of YOLOv5 with one class."""
LAYOUTS = "Export it as YOLOv5, YOLOv8 or later, or DETR do, with one input of RGB images."


class OwnDetector:
    def __init__(self, path: str) -> None:
        with reading(path):
            content = Path(os.path.expanduser(path)).read_bytes()
        try:
            self.path, self.session = path, Session(content)
        except Exception as error:  # ONNX Runtime has no common base for its errors.
            raise UserError(
                f"{path} is not a whole ONNX file ({str(error)[:160]}). {LAYOUTS}"
            ) from None
        self.key: object = hashlib.sha256(content).hexdigest()
        self.input = next(iter(self.session.inputs.values()))
        if len(self.input.shape) != 4 or self.input.shape[1] != 3:
            raise UserError(f"{path} takes an input of shape {self.input.shape}. {LAYOUTS}")
        self.is_detr = {"logits", "pred_boxes"} <= {*self.session.outputs}
        self.least = detr.Detr.least if self.is_detr else {"animal": 0.2, "person": 0.2}
        usual = self._noted("imgsz") or [USUAL_SIDE] * 2
        sides = zip(self.input.shape[2:], usual, strict=True)
        self.height, self.width = (
            side if isinstance(side, int) else other for side, other in sides
        )
        self.side = max(self.height, self.width, detr.Detr.side * self.is_detr)

    def _noted(self, key: str) -> list[Any]:
        """Ultralytics writes Python's text for a list or a dict."""
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(self.session.metadata.get(key, ""))
            return list(value.values() if isinstance(value, dict) else value)
        return []

    def _classes(self, count: int) -> Classes:
        if classes := classes_of(count, [*map(str, self._noted("names"))]):
            return classes
        raise UserError(
            f"{self.path} has {count} classes and no `names` in its metadata, so it is unclear "
            "which are animals. Export it with its names, or with one class."
        )

    def _run(self, image: np.ndarray) -> dict[str, np.ndarray]:
        kind = np.float16 if "float16" in self.input.type else np.float32
        given = {self.input.name: image.transpose(2, 0, 1)[None].astype(kind)}
        if mask := self.session.inputs.get("pixel_mask"):
            sides = zip(mask.shape[1:], image.shape, strict=False)
            given[mask.name] = np.ones(
                [1, *(a if isinstance(a, int) else b for a, b in sides)], int
            )
        try:
            return {name: own.astype(np.float32) for name, own in self.session(given).items()}
        except Exception as error:
            raise UserError(f"{self.path} cannot be run ({str(error)[:160]}). {LAYOUTS}") from None

    def _as_detr(self, picture: Image.Image, kind: str) -> Found:
        fixed, scaling = isinstance(self.input.shape[2], int), get_backbone("resnet50").scaling
        size = (self.width, self.height) if fixed else detr.size_for(*picture.size)
        small = np.array(picture.resize(size, Image.Resampling.BILINEAR))
        found = self._run((small - np.array(scaling.mean)) / scaling.std)
        chances = detr.chances(found["logits"][0])[:, :-1]
        confidences = summed(chances, self._classes(chances.shape[1]), kind)
        return Found(from_centres(found["pred_boxes"][0]), confidences)

    def _rows(self, table: np.ndarray, kind: str) -> Found:
        """In the input's pixels."""
        if table.shape[1] == 6 and len(table) <= MOST_ROWS and not (table[:, 5] % 1).any():
            names = [*map(str, self._noted("names"))]
            classes = self._classes(0) if names else MEGADETECTOR
            return Found(table[:, :4], table[:, 4] * np.isin(table[:, 5], classes[kind]))
        if len(table) < table.shape[1]:
            table, chances = table.T, table.T[:, 4:]
        else:
            chances = table[:, 4:5] * table[:, 5:]
        own = chances[:, list(self._classes(chances.shape[1])[kind])]
        return Found(from_centres(table), own.max(axis=1, initial=0))

    def __call__(self, pixels: np.ndarray, kind: str) -> Found:
        if self.is_detr:
            return self._as_detr(Image.fromarray(pixels), kind)
        whole, own = np.array([self.width, self.height]), np.array(pixels.shape[1::-1])
        size = np.rint(own * (whole / own).min()).clip(1).astype(int)
        canvas, start = Image.new("RGB", tuple(whole), (PADDING,) * 3), (whole - size) // 2
        small = Image.fromarray(pixels).resize(tuple(size), Image.Resampling.BILINEAR)
        canvas.paste(small, tuple(start.tolist()))
        table = next(iter(self._run(np.array(canvas) / np.float32(255)).values()))
        if table.ndim != 3 or min(table.shape[1:]) < 5:
            raise UserError(f"{self.path} gives an output of shape {table.shape}. {LAYOUTS}")
        corners, confidences = self._rows(table[0], kind)
        return Found((corners - np.tile(start, 2)) / np.tile(size, 2), confidences)
