"""A catalogue's confirmed sightings. `pairsight.catalogue` writes what this reads."""

import os
import sqlite3
from contextlib import closing

import pandas as pd

from pairsight import formats
from pairsight.errors import UserError


def confirmed(file: str) -> pd.DataFrame:
    """The catalogue's own copies of the boxes, which outlast a move of the photos."""
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            formats.check_database("catalogue", connection, file)
            query = "SELECT crop AS image, identity, encounter, side FROM confirmed ORDER BY box"
            rows = pd.read_sql(query, connection)
    except (sqlite3.DatabaseError, pd.errors.DatabaseError) as error:
        raise UserError(f"{file} cannot be read ({error}). Restore it from a copy.") from None
    if rows.empty:
        raise UserError(f"{os.path.dirname(file)} has no confirmed sighting yet. Name some first.")
    folder = os.path.abspath(os.path.dirname(file))
    return rows.assign(image=[os.path.join(folder, p) for p in rows["image"]]).set_axis(
        rows.index + 1
    )
