"""Lists to predict on: of pairs or of single images, with or without labels."""

import pandas as pd

from pairsight.data import legacy
from pairsight.data.images import has_image_suffix
from pairsight.data.lists import (
    BOX,
    IMAGE,
    Lists,
    below_header,
    name_key,
    one_image_a_row,
    open_table,
    role_frame,
)
from pairsight.tasks.reid.data.lists import lfw
from pairsight.tasks.reid.data.lists.roles import PAIR_ROLES, only
from pairsight.tasks.reid.data.lists.tabular import refuse_boxes
from pairsight.tasks.reid.data.settings import ReidDataset

SIDES = PAIR_ROLES[:2]


def read_unlabelled(path: str, dataset: ReidDataset, lists: Lists) -> pd.DataFrame:
    if legacy.is_record_file(path):
        frame, problems = legacy.read_pair_records([path], {})
        lists.problems += problems
        return frame
    table = open_table(path, dataset, lists, 1)
    # LFW's rows have no suffixes and differ in length, so they can pass for one column.
    if not any(has_image_suffix(cell) for row in table.head for cell in row):
        split = open_table(path, dataset, lists, 2)
        if not dataset.columns and lfw.is_lfw(split):
            return lfw.read(split, dataset, lists)
    table = below_header(table, (*SIDES, IMAGE), dataset, 1)
    names = {name_key(name) for name in table.names or ()}
    if dataset.columns.keys() - {BOX.name}:
        paired = IMAGE.name not in dataset.columns
    elif all(names & set(side.name_keys()) for side in SIDES):
        paired = True
    else:
        paired = len(table.image_columns) > 1 and not names & set(IMAGE.name_keys())
    if not paired:
        table = one_image_a_row(table, [IMAGE, BOX], dataset, lists)
        return role_frame(table, [IMAGE, BOX], dataset, lists)
    refuse_boxes(table, dataset)
    return role_frame(table, SIDES, only(dataset, *SIDES), lists)
