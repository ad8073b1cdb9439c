"""Draws a synthetic list of the original attribute task's size, with a config that ingests it.

python benchmarks/attribute_list.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import yaml

ROWS, CLASSES, ATTRIBUTES, EACH = 100_000, 120, 10_654, 20


def main(folder: Path) -> None:
    rng, lines = np.random.default_rng(0), []
    (folder / "images").mkdir(parents=True)
    for row in range(ROWS):
        # Tiny, since ingestion holds only a few images at a time whatever their size.
        (folder / f"images/{row}.pgm").write_bytes(b"P5 8 8 255 " + rng.bytes(64))
        attributes = " ".join(map(str, rng.choice(ATTRIBUTES, EACH, replace=False)))
        lines.append(f"images/{row}.pgm,{row // 2 % CLASSES},{row // 2},{attributes}\n")
    (folder / "train.csv").write_text("".join(lines))
    config = {
        "datasets": {"large": {"task": "attributes", "train": str(folder / "train.csv")}},
        "runs": {"large": {"dataset": "large", "model": "spatial_transformer", "weights": "none"}},
        "results_dir": "results-large",
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
