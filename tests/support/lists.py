"""Lists of synthetic noise images in the working directory, read as ingest would."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from pairsight.config.loading import parse_dataset
from pairsight.data.store.ingest import prepare
from pairsight.tasks import get_task


def draw(*names, size=(8, 8)):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(zlib.crc32(str(path).encode()))
        Image.fromarray(rng.integers(256, size=(*size, 3), dtype="u1")).save(path)


def shots(people=12, each=4):
    return [(f"img/{p * each + s:03d}.png", p, s) for p in range(people) for s in range(each)]


def write(rows, header="", name="list.csv", separator=",", size=(8, 8)):
    """Draws every image that a cell names, too."""
    lines = [header] * bool(header) + [separator.join(map(str, row)) for row in rows]
    Path(name).write_text("\n".join(lines) + "\n")
    names = {cell for row in rows for cell in row if str(cell).endswith((".png", ".jpg"))}
    draw(*(name for name in names if not Path(name).exists()), size=size)
    return name


def read(train="list.csv", **settings):
    dataset = parse_dataset({"train": train, **settings}, "")
    return get_task(dataset.task).read(dataset)


def prepared(train="list.csv", **settings):
    """The scanned lists and their splits."""
    dataset = parse_dataset({"train": train, **settings}, "")
    task = get_task(dataset.task)
    return prepare(task.read(dataset), dataset, partial(task.arrange, dataset=dataset), threads=1)


def sizes(lists):
    return {split: len(frame) for split, frame in lists.frames.items()}


def warning(arranged, *words):
    found = [text for text in arranged.warnings if all(word in text for word in words)]
    assert found, arranged.warnings
    return found[0]
