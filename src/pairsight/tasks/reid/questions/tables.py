"""Each answer as a table."""

import pandas as pd

from pairsight.data.lists import name_key
from pairsight.inference.records import Record

FACTS = ("sighting", "time", "latitude", "longitude", "camera")
REVIEW_COLUMNS = ("image", "identity", "suggested", "score", "kind", "other", "row")


def _with_facts(table: pd.DataFrame, records: list[Record]) -> pd.DataFrame:
    """And what is known of the pictures, and the other columns of their lists."""
    facts = pd.DataFrame(records, columns=list(FACTS)).dropna(axis=1, how="all")
    if facts.get("sighting", pd.Series()).is_unique:
        facts = facts.drop(columns="sighting", errors="ignore")
    listed = pd.DataFrame([record["columns"] for record in records], facts.index)
    used = {name_key(title) for title in (*table, *facts)}
    same = [t for t in listed if t in facts and (listed[t] == facts[t].fillna("").map(str)).all()]
    titles = {title: f"listed_{title}" for title in listed if name_key(title) in used}
    return pd.concat([table, facts, listed.drop(columns=same).rename(columns=titles)], axis=1)


def identify_table(answer: Record) -> pd.DataFrame:
    rows = [
        {key: result[key] for key in ("image", "identity", "score")}
        | {f"candidate_{n}": c["identity"] for n, c in enumerate(result["candidates"], 1)}
        | {"verdict": result["verdict"], "probability": result["candidates"][0]["probability"]}
        for result in answer["results"]
    ]
    table = _with_facts(pd.DataFrame(rows), answer["results"])
    empty = pd.DataFrame({"image": answer["empty"], "verdict": "empty"})
    return pd.concat([table.astype(object), empty], ignore_index=True)


def group_table(answer: Record) -> pd.DataFrame:
    groups = zip(answer["names"], answer["groups"], strict=True)
    rows = [(image, name) for name, images in groups for image in images]
    return _with_facts(pd.DataFrame(rows, columns=["image", "identity"]), answer["images"])


def review_table(answer: Record) -> pd.DataFrame:
    rows = [s | {"kind": "pair" if "other" in s else "label"} for s in answer["suspects"]]
    for merge in answer["merges"]:
        (name, suggested), (images, others) = merge["identities"], merge["images"]
        cells = images[0], name, suggested, merge["score"], "two names", others[0]
        rows.append(dict(zip(REVIEW_COLUMNS, cells, strict=False)))
    rows += [copy | {"kind": "copy"} for copy in answer["copies"]]
    return pd.DataFrame(rows, columns=REVIEW_COLUMNS).astype({"row": "Int64"})


TABLES = {"identify": identify_table, "group": group_table, "review": review_table}
