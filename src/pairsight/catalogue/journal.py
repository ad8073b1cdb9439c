"""The log of decisions. Each keeps the values that it replaced, so that it can be undone."""

import getpass
import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pairsight.catalogue.store import Stale, Store
from pairsight.errors import UserError
from pairsight.files import Json

MOST_WHO = 80
REVISED = ("sightings", "individuals")
"""The tables whose rows have a revision."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def signed(who: str | None) -> str:
    with suppress(KeyError, OSError):
        who = (who or "").strip() or getpass.getuser()
    return (who or "unknown").encode(errors="replace").decode()[:MOST_WHO]


@dataclass
class Decision:
    store: Store
    revision: int
    facts: Json = field(default_factory=dict)
    """Further columns of its row."""
    changes: list[tuple[str, int, Json | None, Json]] = field(default_factory=list)
    number: int = 0
    """Its id, once it is made."""

    def seen(self, table: str, number: int, revision: int | None) -> Json:
        """The row, unless it has changed since that `revision` of it was shown."""
        row = self.store.row(table, number)
        if revision is not None and row["revision"] != revision:
            raise Stale(
                f"Someone has changed this {table.removesuffix('s')} meanwhile, so nothing was "
                "done. Look at it again."
            )
        return row

    def touch(self, table: str, number: int, *states: Json | None) -> None:
        """Make earlier views of the row stale, and those of whatever it belongs to."""
        if table in REVISED:
            self.store.update(table, number, {"revision": self.revision})
        if table == "boxes":
            self.store.set("layout", self.revision)
        for state in filter(None, states):
            if (
                own := state.get("individual") or state.get("merged_into")
            ) and table != "rejections":
                self.touch("individuals", self.store.row("individuals", own)["root"])
            if table != "sightings" and (sighting := state.get("sighting")):
                self.store.update("sightings", sighting, {"revision": self.revision})

    def put(self, table: str, number: int, **values: Any) -> None:
        before = self.store.row(table, number)
        self.store.update(table, number, values)
        self.changes.append((table, number, {name: before[name] for name in values}, values))
        self.touch(table, number, before, values)

    def create(self, table: str, **values: Any) -> int:
        number = self.store.insert(table, values)
        self.changes.append((table, number, None, values))
        self.touch(table, number, values)
        return number


def settle_roots(store: Store) -> None:
    rows = {row["id"]: row for row in store.rows("SELECT id, merged_into, root FROM individuals")}
    for number, row in rows.items():
        root = number
        while rows[root]["merged_into"]:
            root = rows[root]["merged_into"]
        if root != row["root"]:
            store.update("individuals", number, {"root": root})


@contextmanager
def deciding(store: Store, kind: str, who: str | None) -> Iterator[Decision]:
    with store.writing() as revision:
        yield (decision := Decision(store, revision, {"kind": kind}))
        if decision.changes:
            row = {"who": signed(who), "time": now(), "changes": json.dumps(decision.changes)}
            row["model"] = store.setting("model", {}).get("key")
            decision.number = store.insert("decisions", row | decision.facts)


def set_aside(individual: Json) -> str:
    """For one that no sighting has, and whose name another needs."""
    return f"{individual['name']} (earlier {individual['id']})"


def _free_name(store: Store, name: str) -> None:
    query = """SELECT * FROM individuals WHERE name = ?
    AND NOT EXISTS (SELECT 1 FROM named WHERE named.root = individuals.root)"""
    for holder in store.rows(query, [name]):
        revised = {"name": set_aside(holder), "revision": store.setting("revision")}
        store.update("individuals", holder["id"], revised)


def _obstacle(store: Store, number: int, changes: list[Any]) -> str:
    """The latest decision that has changed one of the same rows."""
    rows = {(table, row) for table, row, *_ in changes}
    query = "SELECT id, changes FROM decisions WHERE id > ? AND undone IS NULL ORDER BY id DESC"
    for later, text in store.run(query, [number]).fetchall():
        if any((table, row) in rows for table, row, *_ in json.loads(text)):
            return f"Decision {later}"
    return "A later decision"


def _unmerge(store: Store, number: int, who: str | None) -> None:
    """Two that have changed names since they were merged take their own again."""
    settle_roots(store)
    query = """SELECT decisions.id FROM decisions JOIN individuals a ON a.id = individual
    JOIN individuals b ON b.id = other WHERE kind = 'rename' AND undone IS NULL
    AND decisions.id > ? AND a.root != b.root ORDER BY 1 DESC"""
    for rename in store.column(query, [number]):
        undo(store, rename, who)


def _take_back(
    undoing: Decision, table: str, number: int, before: Json | None, after: Json
) -> bool:
    store = undoing.store
    found = store.rows(f"SELECT * FROM {table} WHERE id = ?", [number])
    if found and "name" in after and found[0]["name"] == set_aside(found[0] | after):
        after = after | {"name": found[0]["name"]}
    if not found or any(found[0][name] != value for name, value in after.items()):
        return False
    if before is None:
        store.run(f"DELETE FROM {table} WHERE id = ?", [number])
    else:
        if "name" in before:
            _free_name(store, before["name"])
        store.update(table, number, before)
    undoing.touch(table, number, found[0], before)
    return True


def undo(store: Store, number: int | None = None, who: str | None = None) -> int:
    """Take back a decision, by default the latest that stands. Returns its id."""
    with store.writing() as revision:
        if number is None:
            number = store.value(
                "SELECT id FROM decisions WHERE undone IS NULL ORDER BY id DESC LIMIT 1"
            )
        if number is None:
            raise UserError("There is no decision to undo.")
        if (row := store.row("decisions", number))["undone"]:
            raise Stale(f"Decision {number} has been undone already.")
        undoing, whole, changes = Decision(store, revision), False, json.loads(row["changes"])
        with suppress(sqlite3.IntegrityError):
            whole = all(_take_back(undoing, *own) for own in reversed(changes))
        if not whole:
            later = _obstacle(store, number, changes)
            raise Stale(f"{later} builds on decision {number}. Undo that one first.")
        if row["kind"] == "merge":
            _unmerge(store, number, who)
        store.update("decisions", number, {"undone": now(), "undone_by": signed(who)})
    return number
