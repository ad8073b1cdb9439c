"""What a person can decide of sightings and individuals. Each returns its decision's id.

A `revision` is that of the row as it was shown. With none, the row is taken as it is now.
"""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence

from pairsight.catalogue.journal import Decision, deciding, set_aside, settle_roots
from pairsight.catalogue.store import Stale, Store, among
from pairsight.errors import UserError, suggest

MOST_NAME, MOST_NOTES = 200, 10_000
SIDES = ("", "left", "right", "front", "back", "top")
NEW_NAME = "individual-{:04}"

Who = str | None


def clean_name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", text)).split())
    if not name or len(name) > MOST_NAME or re.search(r"[\0-\x1f\ud800-\udfff]", name):
        raise UserError(f"A name has 1 to {MOST_NAME} letters, digits or signs. Give another.")
    return name


def _in_use(store: Store, root: int) -> bool:
    return bool(store.value("SELECT 1 FROM named WHERE root = ? LIMIT 1", [root]))


def _root_named(store: Store, name: str) -> int | None:
    root: int | None = store.value(
        "SELECT root FROM individuals WHERE name = ?", [clean_name(name)]
    )
    return root


def individual(store: Store, name: str) -> int:
    """The one that has this name, or had it before a merge."""
    if (root := _root_named(store, name)) and _in_use(store, root):
        return root
    names = store.column("SELECT DISTINCT identity FROM named")
    advice = (
        suggest(name, names) if len(names) < 30 or suggest(name, names).startswith("Did") else ""
    )
    raise UserError(f"No individual is called '{name}'. {advice or 'Check the name.'}")


def root_above(store: Store, number: int) -> int:
    return int(store.row("individuals", number)["root"])


def row_named(store: Store, name: str) -> int | None:
    """Its own, even after a merge, so that its sightings come back when that is undone."""
    found: int | None = store.value("SELECT id FROM individuals WHERE name = ?", [clean_name(name)])
    return found


def made(store: Store, name: str) -> int:
    """An individual's row stays, but counts only while a sighting has it."""
    if not (number := row_named(store, name)):
        number = store.insert("individuals", {"name": clean_name(name)})
        store.update("individuals", number, {"root": number})
    return number


def earlier_names(store: Store) -> dict[str, int]:
    """Those that were renamed, and that nobody has now."""
    query = "SELECT changes FROM decisions WHERE kind = 'rename' AND undone IS NULL ORDER BY id"
    changes = (own for text in store.column(query) for own in json.loads(text))
    found = {before["name"]: number for _, number, before, _ in changes}
    return {name: number for name, number in found.items() if not row_named(store, name)}


def _check_typed(name: str) -> None:
    from pairsight.data.lists.placeholders import is_placeholder
    from pairsight.tasks.reid.data.lists.names import is_junk

    if is_placeholder(name := clean_name(name)) or is_junk(name):
        raise UserError(
            f"In a list, '{name}' means that nobody is identified. Give another name, or mark the "
            "sighting as one that you cannot tell."
        )


def unused_name(store: Store) -> str:
    count = store.value("SELECT count(*) FROM individuals")
    names = (NEW_NAME.format(number) for number in range(count + 1, 2 * count + 2))
    return next(name for name in names if not _root_named(store, name))


def _newcomer(store: Store, name: str | None) -> int:
    _check_typed(name := name or unused_name(store))
    query = "SELECT name, root FROM individuals WHERE name = ? COLLATE NOCASE"
    for other, root in store.run(query, [clean_name(name)]).fetchall():
        if _in_use(store, root):
            raise Stale(f"'{other}' is another individual's name. Give that, or a new one.")
    root = root_above(store, made(store, name))
    return root


def _offered(decision: Decision, sighting: int, root: int) -> None:
    """Note what the model had said. A `rank` of 0 is a known individual that it had not offered."""
    decision.facts |= {"sighting": sighting, "individual": root}
    rank: int | None
    for offer in decision.store.rows("SELECT * FROM offers WHERE sighting = ?", [sighting]):
        ranks = {own: (n, p) for n, (own, p) in enumerate(json.loads(offer["candidates"]), 1)}
        rank, probability = ranks.get(root, (0, None))
        if not _in_use(decision.store, root):
            rank, probability = None, 1 - sum(p for _, p in ranks.values())
        decision.facts |= {"model": offer["model"], "rank": rank, "probability": probability}


def confirm(decision: Decision, sighting: int, root: int) -> None:
    decision.put("sightings", sighting, state="confirmed", individual=root, checked=0)


def root_of(store: Store, sighting: int) -> int | None:
    root: int | None = store.value("SELECT root FROM named WHERE id = ?", [sighting])
    return root


def name(
    store: Store, sighting: int, name: str, revision: int | None = None, who: Who = None
) -> int:
    """Also moves a confirmed sighting. A name that is not there yet makes a new individual."""
    with deciding(store, "name", who) as decision:
        row, known = decision.seen("sightings", sighting, revision), _root_named(store, name)
        root = known if known and _in_use(store, known) else _newcomer(store, clean_name(name))
        if root != root_of(store, sighting):
            _offered(decision, sighting, root)
            decision.facts["kind"] = (
                "move" if row["individual"] else "name" if _in_use(store, root) else "new"
            )
            confirm(decision, sighting, made(store, name))
    return decision.number


def new(
    store: Store,
    sighting: int,
    name: str | None = None,
    revision: int | None = None,
    who: Who = None,
) -> int:
    with deciding(store, "new", who) as decision:
        decision.seen("sightings", sighting, revision)
        _offered(decision, sighting, root := _newcomer(store, name))
        confirm(decision, sighting, root)
    return decision.number


def name_all(
    store: Store, sightings: Sequence[tuple[int, str, int | None]], who: Who = None
) -> int:
    """Sure matches together: each a sighting, its name and its revision."""
    with deciding(store, "bulk", who) as decision:
        for sighting, name, revision in sightings:
            decision.seen("sightings", sighting, revision)
            confirm(decision, sighting, individual(store, name))
        offers = store.column(
            f"SELECT candidates FROM offers WHERE sighting IN {among(s[0] for s in sightings)}"
        )
        least = min((own[0][1] for own in map(json.loads, offers) if own), default=None)
        decision.facts |= {"count": len(sightings), "probability": least}
    return decision.number


def reject(
    store: Store, sighting: int, name: str, revision: int | None = None, who: Who = None
) -> int:
    """A sighting that had this name waits again."""
    with deciding(store, "reject", who) as decision:
        decision.seen("sightings", sighting, revision)
        _offered(decision, sighting, root := individual(store, name))
        if root == root_of(store, sighting):
            decision.put("sightings", sighting, state="waiting", individual=None, checked=0)
        query = "SELECT 1 FROM rejections WHERE sighting = ? AND individual = ?"
        if not store.value(query, [sighting, root]):
            decision.create("rejections", sighting=sighting, individual=root)
    return decision.number


def _mark(
    store: Store,
    kind: str,
    sighting: int,
    revision: int | None,
    who: Who,
    values: Mapping[str, object],
) -> int:
    with deciding(store, kind, who) as decision:
        row = decision.seen("sightings", sighting, revision)
        decision.facts |= {"sighting": sighting, "individual": row["individual"]}
        if not values.items() <= row.items():
            decision.put("sightings", sighting, **values)
    return decision.number


def cannot_tell(store: Store, sighting: int, revision: int | None = None, who: Who = None) -> int:
    return _mark(
        store, "unclear", sighting, revision, who, {"state": "unclear", "individual": None}
    )


def keep(store: Store, sighting: int, revision: int | None = None, who: Who = None) -> int:
    """Its name is right, though the model doubts it."""
    return _mark(store, "keep", sighting, revision, who, {"checked": 1})


def set_side(
    store: Store, sighting: int, side: str, revision: int | None = None, who: Who = None
) -> int:
    if side not in SIDES:
        raise UserError(f"'{side}' is no side. {suggest(side, SIDES[1:])}")
    return _mark(store, "side", sighting, revision, who, {"side": side})


def _seen_individual(decision: Decision, name: str, revision: int | None) -> int:
    root = individual(decision.store, name)
    decision.seen("individuals", root, revision)
    decision.facts.setdefault("individual", root)
    return root


def rename(store: Store, name: str, to: str, revision: int | None = None, who: Who = None) -> int:
    _check_typed(to := clean_name(to))
    with deciding(store, "rename", who) as decision:
        root = _seen_individual(decision, name, revision)
        old = store.row("individuals", root)["name"]
        for holder in store.rows(
            "SELECT * FROM individuals WHERE name = ? AND id != ?", [to, root]
        ):
            if holder["root"] != root and _in_use(store, holder["root"]):
                raise UserError(f"'{to}' is taken. If the two are one individual, merge them.")
            decision.put("individuals", holder["id"], name=set_aside(holder))
            decision.put("individuals", root, name=to)
            if holder["root"] == root:  # Its own name before a merge. The two change places.
                decision.put("individuals", holder["id"], name=old)
                decision.facts["other"] = holder["id"]
        if not decision.changes and old != to:
            decision.put("individuals", root, name=to)
    return decision.number


def note(store: Store, name: str, notes: str, revision: int | None = None, who: Who = None) -> int:
    if len(notes) > MOST_NOTES:
        raise UserError(f"Notes hold up to {MOST_NOTES:,} characters. Shorten them.")
    with deciding(store, "note", who) as decision:
        root = _seen_individual(decision, name, revision)
        decision.put("individuals", root, notes=notes.encode(errors="replace").decode())
    return decision.number


def _two(
    decision: Decision, names: tuple[str, str], revisions: Sequence[int | None]
) -> tuple[int, int]:
    a, b = (_seen_individual(decision, *own) for own in zip(names, revisions, strict=True))
    if a == b:
        raise Stale(f"'{names[0]}' and '{names[1]}' are one individual already.")
    decision.facts["other"] = b
    return a, b


def merge(
    store: Store,
    name: str,
    into: str,
    revisions: Sequence[int | None] = (None, None),
    who: Who = None,
) -> int:
    with deciding(store, "merge", who) as decision:
        a, b = _two(decision, (name, into), revisions)
        decision.put("individuals", a, merged_into=b)
        settle_roots(store)
    return decision.number


def apart(
    store: Store,
    name: str,
    other: str,
    revisions: Sequence[int | None] = (None, None),
    who: Who = None,
) -> int:
    """They are two, and are not offered as duplicates again."""
    with deciding(store, "apart", who) as decision:
        a, b = _two(decision, (name, other), revisions)
        decision.create("apart", individual=a, other=b)
    return decision.number


def split(
    store: Store,
    name: str,
    sightings: Sequence[int],
    to: str | None = None,
    revision: int | None = None,
    who: Who = None,
) -> int:
    """Some of an individual's sightings become another individual."""
    with deciding(store, "split", who) as decision:
        root = _seen_individual(decision, name, revision)
        if (
            not set()
            < {*sightings}
            < {*store.column("SELECT id FROM named WHERE root = ?", [root])}
        ):
            raise UserError(f"Choose some of the sightings of '{name}', but not all.")
        other = _newcomer(store, to)
        for sighting in {*sightings}:
            confirm(decision, sighting, other)
        decision.create("apart", individual=root, other=other)
        decision.facts |= {"other": other, "count": len({*sightings})}
    return decision.number
