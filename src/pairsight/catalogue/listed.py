"""What a list says of sightings, as decisions that can be undone."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from pairsight.catalogue.decisions import (
    confirm,
    earlier_names,
    made,
    root_above,
    root_of,
    row_named,
)
from pairsight.catalogue.journal import Decision, deciding
from pairsight.catalogue.labels import UNDER_TWO_NAMES
from pairsight.catalogue.store import Store
from pairsight.catalogue.views import day
from pairsight.errors import some
from pairsight.tasks.reid.data.spelling import audit_spelling

_REJECTED = """SELECT 1 FROM rejections JOIN individuals ON individuals.id = individual
WHERE sighting = ? AND root = ?"""


def _put_changed(decision: Decision, table: str, row: dict[str, Any], **values: Any) -> None:
    if changed := {key: value for key, value in values.items() if row[key] != value}:
        decision.put(table, row["id"], **changed)


def take_facts(store: Store, shots: pd.DataFrame, who: str | None, cautions: list[str]) -> None:
    """The listed times, places and cameras of `known` boxes replace those that they have."""
    with deciding(store, "facts", who) as decision:
        changed = set()
        for shot in shots.itertuples():
            box, facts = store.row("boxes", shot.known), dict[str, Any]()
            sighting, count = store.row("sightings", box["sighting"]), len(decision.changes)
            if shot.listed_time and (shot.exact or day(shot.time) != day(box["time"])):
                _put_changed(decision, "boxes", box, time=shot.time)
                query = "SELECT min(time) FROM boxes WHERE sighting = ?"
                start = store.value(query, [sighting["id"]])
                facts |= {"time": start, "zone": shot.zone or sighting["zone"], "visit": day(start)}
            if shot.listed_place:
                facts |= {"latitude": shot.latitude, "longitude": shot.longitude}
            facts |= {"camera": shot.camera} if shot.listed_camera else {}
            _put_changed(decision, "sightings", sighting, **facts)
            if len(decision.changes) > count:
                columns = json.dumps(json.loads(box["columns"]) | shot.columns)
                _put_changed(decision, "boxes", box, columns=columns)
                changed.add(sighting["id"])
        decision.facts["count"] = len(changed)
    if changed:
        cautions.append(f"{len(changed):,} earlier sightings now have the list's values.")


def take_names(
    store: Store, listed: Iterable[tuple[int, str]], who: str | None, cautions: list[str]
) -> int:
    """A list names only what nobody has named, and never with a rejected name."""
    names, renamed = defaultdict(set), earlier_names(store)
    for sighting, name in (own for own in listed if own[1]):
        names[sighting].add(name)
    if twice := [f"sighting {sighting}" for sighting, own in names.items() if len(own) > 1]:
        cautions.append(UNDER_TWO_NAMES.format(some(twice)))
    with deciding(store, "list", who) as decision:
        for sighting, name in ((n, min(own)) for n, own in names.items() if len(own) == 1):
            number = row_named(store, name) or renamed.get(name)
            root, row = number and root_above(store, number), store.row("sightings", sighting)
            if row["state"] == "waiting" and not store.value(_REJECTED, [sighting, root]):
                confirm(decision, sighting, number or made(store, name))
                if name in renamed:
                    now = store.row("individuals", renamed[name])["name"]
                    cautions.append(f"'{name}' is taken as '{now}', its new name.")
            elif not root or root != root_of(store, sighting):
                cautions.append(
                    f"Sighting {sighting} is listed as '{name}', and stays as it was decided."
                )
        decision.facts["count"] = len(decision.changes)
    if decision.changes:
        cautions += audit_spelling(pd.Series(store.column("SELECT identity FROM named")))
    return len(decision.changes)
