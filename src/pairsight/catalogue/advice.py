"""Whether a refit would pay."""

from pairsight.catalogue.store import Store
from pairsight.files import Json

LEAST_RETURNED, FIRST_PAIRS, MANY_PAIRS = 12, 60, 5000
PARTNERS = 6
"""Of one sighting. Further photos of an individual teach little."""
WHILE_REVIEWING, OTHERWISE = 2.5, 1.2
"""By which the pairs must have grown."""
RECENT, LEAST_RECENT, GOOD_ENOUGH = 100, 20, 0.85
"""While sightings wait, a model that leads with this share of the recent matches is left alone."""


def matched(store: Store) -> tuple[int, int]:
    """The individuals that were seen again, and the pairs of their sightings."""
    query = f"""SELECT count(*), coalesce(sum(seen * min(seen - 1, {PARTNERS}) / 2), 0) FROM (
        SELECT sum(own) AS seen FROM (SELECT individual, count(*) AS own FROM sightings GROUP BY 1)
        JOIN individuals ON id = individual GROUP BY root HAVING seen > 1)"""
    individuals, pairs = store.run(query).fetchone()
    return individuals, pairs


def recent_ranks(store: Store) -> list[int]:
    """Where the current model had put the names that were given lately. 0 is nowhere."""
    query = """SELECT rank FROM (SELECT * FROM decisions ORDER BY id DESC LIMIT 5000)
    WHERE kind = 'name' AND undone IS NULL AND rank IS NOT NULL AND model = ? LIMIT ?"""
    return store.column(query, [store.setting("model", {}).get("key"), RECENT])


def advice(store: Store) -> Json:
    """`possible`, `pays`, and the `reason` in a sentence."""
    (returned, pairs), last = matched(store), store.setting("refits", [{"pairs": 0}])[-1]["pairs"]
    waits = store.value("SELECT 1 FROM sightings WHERE state = 'waiting' LIMIT 1")
    growth = WHILE_REVIEWING if waits and last < MANY_PAIRS else OTHERWISE
    due = max(FIRST_PAIRS, round(last * growth))
    ranks = recent_ranks(store) if waits else []
    good = len(ranks) >= LEAST_RECENT and ranks.count(1) >= GOOD_ENOUGH * len(ranks)
    if returned < LEAST_RETURNED:
        reason = (
            f"A model learns from individuals that were seen twice. It needs {LEAST_RETURNED} of "
            f"them, and there are {returned}."
        )
    elif pairs < due:
        reason = (
            f"A refit will pay at about {due:,} matched pairs of sightings. There are {pairs:,}."
        )
    elif good:
        reason = "A refit would gain little yet: the first candidate is mostly right."
    else:
        reason = (
            f"A refit should pay: {pairs - last:,} matched pairs of sightings are new to the model."
        )
    possible = returned >= LEAST_RETURNED
    return {"possible": possible, "pays": possible and pairs >= due and not good, "reason": reason}
