"""Predictions as a table."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Record = dict[str, Any]


def _cells(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if key == "embedding":
        yield from ((f"{key}_{index}", part) for index, part in enumerate(value))
    elif isinstance(value, list | tuple | dict):
        yield key, json.dumps(value, ensure_ascii=False)
    else:
        yield key, int(value) if isinstance(value, bool) else value


def as_table(records: list[Record]) -> "pd.DataFrame":
    """A row per record. An embedding is spread over columns; what varies in length is JSON."""
    import pandas as pd

    return pd.DataFrame(
        [dict(cell for item in record.items() for cell in _cells(*item)) for record in records]
    )
