"""Lists to predict on: of pairs or of single images, with or without labels."""

import pandas as pd

from pairsight.data import legacy
from pairsight.data.headers import name_key
from pairsight.data.images import has_image_suffix
from pairsight.data.lists import Lists
from pairsight.data.tables import body_of, read_grid, table_of
from pairsight.inference.inputs import IMAGE
from pairsight.tasks.reid.dataset import ReidDataset
from pairsight.tasks.reid.lists import lfw
from pairsight.tasks.reid.lists.tabular import PAIR_ROLES

SIDES = PAIR_ROLES[:2]


def read_unlabelled(path: str, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    if legacy.is_record_file(path):
        frame, problems = legacy.read_pair_records([path], {})
        lists.problems += problems
        return frame
    grid = read_grid(path, dataset, 1)
    # LFW's rows have no suffixes and differ in length, so they can pass for one column.
    if not any(has_image_suffix(cell) for row in grid.head for cell in row):
        split = read_grid(path, dataset, 2)
        if not dataset.columns and lfw.is_lfw(split):
            return lfw.read(split, dataset, lists)
    body = body_of(grid, (*SIDES, IMAGE), dataset, 1)
    names = {name_key(name) for name in body.names or ()}
    if dataset.columns:
        paired = IMAGE.name not in dataset.columns
    elif all(names & set(side.name_keys()) for side in SIDES):
        paired = True
    else:
        paired = len(body.image_columns) > 1 and not names & set(IMAGE.name_keys())
    table = table_of(body, SIDES if paired else [IMAGE], dataset)
    table.report_to(lists)
    return table.frame
