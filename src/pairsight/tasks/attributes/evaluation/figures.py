"""The windows drawn on images, and the attributes' chart."""

from itertools import cycle

import cv2
import numpy as np
import pandas as pd

from pairsight.core.model import Model
from pairsight.data.store.dataset import Dataset
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Chart, Gallery, Picture
from pairsight.tasks.attributes.settings import AttributesRun
from pairsight.tasks.labelled.scores import CHARTED

HEIGHT = 160
COLOURS = ((255, 140, 0), (86, 180, 233), (240, 228, 66), (0, 200, 140), (230, 121, 190))


def draw_windows(image: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """`windows` are (top, left, bottom, right), in shares of each side."""
    picture = drawing.thumbnail(image, HEIGHT)
    corners = np.rint(windows.reshape(-1, 2, 2) * (np.array(picture.shape[:2]) - 1)).astype(int)
    for (first, last), colour in zip(corners[..., ::-1].tolist(), cycle(COLOURS)):
        cv2.rectangle(picture, first, last, colour, 2)
    return picture


def window_pictures(
    model: Model[AttributesRun], data: Dataset, images: np.ndarray
) -> list[np.ndarray]:
    seen = [model.prepare(data.images.load(image)) for image in images]
    if not seen:
        return []
    windows = model.runner.run("predict", np.stack(seen))["windows"]
    return [draw_windows(*pair) for pair in zip(seen, windows, strict=True)]


def window_gallery(
    model: Model[AttributesRun], data: Dataset, scores: pd.DataFrame, count: int
) -> Gallery:
    rows = np.linspace(0, len(scores) - 1, min(count, len(scores))).astype(int)
    pictures = []
    for row, pixels in zip(
        rows, window_pictures(model, data, data.arrays["test_images"][rows]), strict=True
    ):
        said = scores.iloc[row]
        names = [said.get("predicted", ""), *said["predicted_attributes"].split("; ")]
        caption = ", ".join(filter(None, names[:5])) + (", ..." if len(names) > 5 else "")
        truth = "; ".join(filter(None, [said.get("label", ""), said["attributes"]]))
        pictures.append(Picture.of(pixels, caption, f"{said['image']} is {truth}"))
    note = "Test images at even intervals, with a colour for each window and the model's answer."
    return Gallery("Where the model looks", note, pictures)


def attribute_chart(table: pd.DataFrame) -> Chart:
    commonest = table[table["images"] > 0].nlargest(CHARTED, "images")
    which = f" ({CHARTED} commonest)" if (table["images"] > 0).sum() > CHARTED else ""
    shown = commonest.sort_values("ap", kind="stable")
    bars = {"x": shown["attribute"].tolist(), "y": shown["ap"].tolist()}
    return Chart(f"Average precision by attribute{which}", "bars", {"": bars}, y_label="AP")
