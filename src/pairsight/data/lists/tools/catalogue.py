"""A catalogue's confirmed sightings. `pairsight.catalogue` writes what this reads."""

import os
import sqlite3
from contextlib import closing

import pandas as pd

from pairsight import formats
from pairsight.errors import UserError

FILE = "catalogue.sqlite"
APPLICATION = 0x50414952


def check_version(connection: sqlite3.Connection, file: object) -> None:
    application, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if application != APPLICATION:
        raise UserError(f"{file} is not a catalogue of Pairsight's. Give another folder.")
    formats.migrated("catalogue", {"format_version": version}, file)


def confirmed(file: str) -> pd.DataFrame:
    """The catalogue's own copies of the boxes, which outlast a move of the photos."""
    try:
        with closing(sqlite3.connect(file, timeout=60)) as connection:
            check_version(connection, file)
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
