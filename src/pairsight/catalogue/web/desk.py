"""What the server keeps in memory for those who review: the queue, the doubts and the model."""

import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from pairsight.catalogue import matching, views
from pairsight.catalogue.doubts import Doubts, find_doubts, still_open
from pairsight.catalogue.queue import Offer, Queue
from pairsight.catalogue.store import Store
from pairsight.files import Json

HELD_SECONDS = 180
"""For so long, a sighting that one person sees is not given to another."""
OTHER_PHOTOS, SURE_AT_ONCE, DOUBTS_SHOWN = 8, 24, 12
DOUBTS_WAIT, MANY_CROPS, DOUBTS_GROWTH = 0.4, 1000, 0.02
"""Among many crops, doubts are sought again only after decisions on this share of them."""


class Desk:
    def __init__(self, store: Store) -> None:
        matching.catch_up(store)
        self.store, self._queue = store, Queue(store)
        self._lock, self._model_lock, self._pool = (
            threading.RLock(),
            threading.Lock(),
            ThreadPoolExecutor(1),
        )
        self._held: dict[str, tuple[int, float]] = {}
        self._doubts: tuple[Future[Doubts], object, int] | None = None
        self._matcher: matching.Matcher | None = None
        self.follow()

    def follow(self) -> None:
        """After other work, so that the next review need not wait for it."""
        with self._lock:
            self._queue.follow()
            self._queue.offers(self._queue.order(1))

    def _shown(self, offer: Offer, others: int) -> Json:
        store, candidates = self.store, []
        closest = views.pictures(store, [own.crop for own in offer.candidates])
        for own in offer.candidates:
            rest = views.pictures_of(store, own.individual, others) if others else []
            rest = [p for p in rest if p["crop"] != own.crop and p["sighting"] != offer.sighting]
            candidates.append(own._asdict() | {"pictures": [closest[own.crop], *rest]})
        return views.sighting(store, offer.sighting) | offer._asdict() | {"candidates": candidates}

    def _offered(self, sightings: list[int], top: int) -> list[Offer]:
        offers = self._queue.offers(sightings, top)
        self._queue.record(offers)
        return offers

    def sighting(self, number: int) -> Json:
        self.store.row("sightings", number)
        if matching.is_behind(self.store):
            matching.catch_up(self.store)
        with self._lock:
            self._queue.follow()
            return self._shown(self._offered([number], 5)[0], OTHER_PHOTOS)

    def next(self, client: str, skipped: Collection[int]) -> Json | None:
        with self._lock:
            self._queue.follow()
            now = time.monotonic()
            self._held = {
                who: own for who, own in self._held.items() if who != client and own[1] > now
            }
            held = {number for number, _ in self._held.values()}
            if not (
                found := self._queue.order(1, {*skipped, *held}) or self._queue.order(1, skipped)
            ):
                return None
            self._held[client] = found[0], now + HELD_SECONDS
            return self._shown(self._offered(found, 5)[0], OTHER_PHOTOS)

    def sure(self) -> list[Json]:
        with self._lock:
            self._queue.follow()
            offers = self._offered(self._queue.order(4 * SURE_AT_ONCE), 1)
            named = [offer for offer in offers if offer.verdict == "named"][:SURE_AT_ONCE]
            return [self._shown(offer, 0) for offer in named]

    def doubts(self) -> Json:
        """`looking` while they are still being sought, as takes a while in a large catalogue."""
        with self._lock:
            self._queue.follow()
            state, count = (
                self._queue.state,
                self.store.value("SELECT count(*) + count(undone) FROM decisions"),
            )
            last = self._doubts
            spared = DOUBTS_GROWTH * len(state.crops) * (len(state.crops) > MANY_CROPS)
            if not last or (
                last[0].done() and (last[1] != state.layout or abs(count - last[2]) > spared)
            ):
                self._doubts = last = (
                    self._pool.submit(find_doubts, self.store),
                    state.layout,
                    count,
                )
        with suppress(TimeoutError):
            found = last[0].result(DOUBTS_WAIT)
            with self._lock:
                self._queue.follow()
                return still_open(found, self._queue.state, DOUBTS_SHOWN) | {"looking": False}
        return {"looking": True}

    def places(self, a: int, b: int) -> list[list[float]]:
        """Where two crops match, if the model matches cells."""
        model, store = self.store.setting("model", {}), self.store
        if a == b or not model.get("cells"):
            return []
        files = [store.path(store.row("crops", number)["file"]) for number in (a, b)]
        with self._model_lock:
            if not self._matcher or self._matcher.key != model["key"]:
                self._matcher = matching.current(store)
            return self._matcher.scorer(files).matched_places(0, 1) if self._matcher else []
