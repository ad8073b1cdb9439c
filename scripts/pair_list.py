"""Writes a pair list for a list of `path,identity,camera`: pair_list.py people.csv pairs.csv"""

import sys

import pandas as pd

NEGATIVES_PER_POSITIVE = 3


def main(source: str, target: str) -> None:
    images = pd.read_csv(source, dtype=str)
    same = images.merge(images, on="identity").query("path_x < path_y and camera_x != camera_y")
    count = NEGATIVES_PER_POSITIVE * len(same)
    a, b = (images.sample(count, replace=True, random_state=seed).reset_index() for seed in (0, 1))
    differ = a.identity != b.identity
    parts = [
        pd.DataFrame({"image_a": same.path_x, "image_b": same.path_y, "label": 1}),
        pd.DataFrame({"image_a": a.path[differ], "image_b": b.path[differ], "label": 0}),
    ]
    pd.concat(parts).drop_duplicates().to_csv(target, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
