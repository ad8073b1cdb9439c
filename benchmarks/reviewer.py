"""A simulated reviewer keeps a catalogue from no labels. See README.md.

It never errs, but sees only five candidates for a sighting, and the duplicates that are suggested.
"""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

from pairsight.catalogue import decisions
from pairsight.catalogue.adding import add
from pairsight.catalogue.advice import advice
from pairsight.catalogue.doubts import find_doubts, still_open
from pairsight.catalogue.queue import Queue
from pairsight.catalogue.refit import refit
from pairsight.catalogue.store import Store
from pairsight.tasks.reid.data.settings import ReidDataset

CANDIDATES = 5


class Reviewer:
    def __init__(self, store: Store, truth: dict[str, str]) -> None:
        query = "SELECT sighting, path FROM boxes JOIN photos ON photos.id = photo"
        self.truth = {sighting: truth[store.path(path)] for sighting, path in store.run(query)}
        self.store, self.queue, self.whose = store, Queue(store), dict[str, str]()
        self.firsts: list[tuple[int, bool]] = []
        """For each sighting of a known individual: the decisions so far, and whether it led."""
        self.refits: list[int] = []
        self.decisions = self.compared = 0

    def review(self, sighting: int) -> None:
        (offer,), who = self.queue.offers([sighting], CANDIDATES), self.truth[sighting]
        self.queue.record([offer])
        right = [own.identity for own in offer.candidates if self.whose[own.identity] == who]
        if who in self.whose.values():
            self.firsts.append((self.decisions, right[:1] == [offer.candidates[0].identity]))
        name = right[0] if right else f"seen-{sighting}"
        decisions.name(self.store, sighting, name)
        self.whose[name], self.decisions = who, self.decisions + 1

    def settle(self) -> int:
        """Returns how many merges it made."""
        self.queue.follow()
        merges = 0
        for pair in still_open(find_doubts(self.store), self.queue.state)["duplicates"]:
            names = [own["name"] for own in pair["individuals"]]
            if len({decisions.individual(self.store, name) for name in names}) == 2:
                same = self.whose[names[0]] == self.whose[names[1]]
                (decisions.merge if same else decisions.apart)(self.store, *names)
                self.compared, merges = self.compared + 1, merges + same
        print(f"{merges} merges, {self.compared} compared: F {self.pairwise_f():.3f}", flush=True)
        return merges

    def work(self, refits: bool) -> None:
        while True:
            if refits and advice(self.store)["pays"]:
                print(f"After {self.decisions}: {refit(self.store)['summary']}", flush=True)
                self.refits.append(self.decisions)
            self.queue.follow()
            if waiting := self.queue.order(1):
                self.review(waiting[0])
            elif not self.settle():
                return

    def pairwise_f(self) -> float:
        named = dict(self.store.run("SELECT id, root FROM named").fetchall())
        groups = (
            named.values(),
            self.truth.values(),
            ((named[n], who) for n, who in self.truth.items()),
        )
        found, true, both = (sum(n * (n - 1) for n in Counter(own).values()) for own in groups)
        return 2 * both / (found + true)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.reviewer", description=__doc__)
    parser.add_argument("list", type=Path, help="of `path,identity`")
    parser.add_argument("output", type=Path, help="JSON, for scripts/plot_reviewing.py")
    parser.add_argument("--keep", type=Path, help="a new folder for the catalogues")
    options, results = parser.parse_args(), {}
    table = pd.read_csv(options.list)
    paths = [os.path.abspath(options.list.parent / path) for path in table["path"]]
    truth = dict(zip(paths, table["identity"], strict=True))
    with tempfile.TemporaryDirectory(prefix="pairsight-bench-") as scratch:
        work = options.keep or Path(scratch)
        shuffled = pd.DataFrame({"path": paths}).sample(frac=1, random_state=0)
        shuffled.to_csv(listed := Path(scratch, "photos.csv"), index=False)
        add(Store.create(work / "without refits"), [listed], ReidDataset(train=str(listed)))
        shutil.copytree(work / "without refits", work / "with refits")
        for name in "without refits", "with refits":
            reviewer, start = Reviewer(Store(work / name), truth), time.perf_counter()
            reviewer.work(name == "with refits")
            right = sum(first for _, first in reviewer.firsts) / len(reviewer.firsts)
            print(
                f"{name}: right first time {right:.0%}; F {reviewer.pairwise_f():.3f}, with "
                f"{reviewer.compared:,} duplicates compared; {time.perf_counter() - start:.0f} s",
                flush=True,
            )
            results[name] = {"firsts": reviewer.firsts, "refits": reviewer.refits}
            options.output.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
