"""Long work behind the page, one piece at a time."""

import logging
import threading
from collections.abc import Callable

from pairsight import progress
from pairsight.catalogue.store import Stale
from pairsight.errors import UserError
from pairsight.files import Json

log = logging.getLogger(__name__)


class Jobs:
    def __init__(self) -> None:
        self._lock, self._latest = threading.Lock(), Json(number=0, running=False)

    def start(self, kind: str, work: Callable[[], Json]) -> Json:
        def run(state: Json) -> None:
            try:
                state["result"] = work()
            except (UserError, OSError) as error:
                state["error"] = str(error)
            except Exception as error:
                log.exception("The %s failed.", kind)
                state["error"] = f"It failed unexpectedly ({error}). The terminal has the details."
            state["running"] = False

        with self._lock:
            if self._latest["running"]:
                raise Stale(
                    f"The catalogue is busy with a {self._latest['kind']}. Try again after it."
                )
            self._latest = {"number": self._latest["number"] + 1, "kind": kind, "running": True}
            threading.Thread(target=run, args=[self._latest], daemon=True).start()
        return self.state()

    def state(self) -> Json:
        return self._latest | {"progress": progress.current() if self._latest["running"] else None}
