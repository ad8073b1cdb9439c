"""Each answer as a table whose paths start at its own folder, as those of any list do."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

from pairsight.inference.records import Record, write_sheet

PATH_COLUMNS = ("image", "other")
REVIEW_COLUMNS = ("image", "identity", "suggested", "score", "kind", "other", "row")


def identify_table(answer: Record) -> pd.DataFrame:
    return pd.DataFrame(
        {key: result[key] for key in ("image", "identity", "score")}
        | {f"candidate_{n}": c["identity"] for n, c in enumerate(result["candidates"], 1)}
        | {"verdict": result["verdict"], "probability": result["candidates"][0]["probability"]}
        for result in answer["results"]
    )


def group_table(answer: Record) -> pd.DataFrame:
    groups = zip(answer["names"], answer["groups"], strict=True)
    rows = [(image, name) for name, images in groups for image in images]
    return pd.DataFrame(rows, columns=["image", "identity"])


def review_table(answer: Record) -> pd.DataFrame:
    rows = [s | {"kind": "pair" if "other" in s else "label"} for s in answer["suspects"]]
    for merge in answer["merges"]:
        (name, suggested), (images, others) = merge["identities"], merge["images"]
        cells = images[0], name, suggested, merge["score"], "two names", others[0]
        rows.append(dict(zip(REVIEW_COLUMNS, cells, strict=False)))
    rows += [copy | {"kind": "copy"} for copy in answer["copies"]]
    return pd.DataFrame(rows, columns=REVIEW_COLUMNS).astype({"row": "Int64"})


def write_table(path: Path, table: pd.DataFrame) -> None:
    @cache
    def from_list(folder: str) -> str:
        plain = os.path.relpath(folder or ".", path.parent)
        # After a symbolic link, `..` does not undo the step before it.
        if os.path.realpath(path.parent / plain) != os.path.realpath(folder):
            plain = os.path.relpath(os.path.realpath(folder), os.path.realpath(path.parent))
        return folder if os.path.isabs(folder) and plain.startswith("..") else plain

    def cell(reference: str) -> str:
        folder, name = os.path.split(reference)
        text = os.path.join(from_list(folder), name).removeprefix("./")
        # A list's reader takes a leading # for a comment, and drops leading spaces.
        return text if text[0].isalnum() or text.startswith(("/", "../")) else f"./{text}"

    columns = [column for column in PATH_COLUMNS if column in table]
    write_sheet(path, table.assign(**{c: table[c].map(cell, na_action="ignore") for c in columns}))


TABLES = {"identify": identify_table, "group": group_table, "review": review_table}
