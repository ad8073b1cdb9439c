"""A file becomes one table, for every task. docs/lists.md gives the forms that are accepted.

`read_table` takes three steps, between which a task may look at the table: `open_table` gives the
file's cells, `below_header` keeps the rows of data, and `role_frame` picks the task's columns.
"""

from pairsight.data.lists.boxes import BOX
from pairsight.data.lists.collection import Lists, image_columns
from pairsight.data.lists.columns import IMAGE, IMAGE_NAMES, Role
from pairsight.data.lists.parts import SPLIT, add_rows
from pairsight.data.lists.reading import (
    below_header,
    one_image_a_row,
    open_table,
    read_table,
    role_frame,
)
from pairsight.data.lists.table import Table, name_key

__all__ = [
    "BOX",
    "IMAGE",
    "IMAGE_NAMES",
    "SPLIT",
    "Lists",
    "Role",
    "Table",
    "add_rows",
    "below_header",
    "image_columns",
    "name_key",
    "one_image_a_row",
    "open_table",
    "read_table",
    "role_frame",
]
