"""`kill -9` while photos are added and decisions are made."""

import json
import subprocess
import sys

import pytest
from support.cases import reid

from pairsight.catalogue.store import Store

# One process imports all, and forks a worker for each kill. A worker prints what it has done.
KILLER = """
import json, os, random, signal, sys, time
from pairsight.catalogue import adding, decisions, journal
from pairsight.catalogue.store import Store
from pairsight.tasks.reid.data.settings import ReidDataset

def work(draw, adds):
    store, say = Store("lions"), lambda *own: os.write(1, json.dumps(own).encode() + b"\\n")
    while adds:
        photo = f"more/p{draw.randrange(99):02}/{draw.randrange(6)}.png"
        adding.add(store, [photo], ReidDataset(train=photo))
        say("added", photo), os.write(ready, b".")
    while True:
        if number := decisions.name(store, draw.randint(1, 84), f"n{draw.randrange(30)}"):
            say("decided", number)
            if draw.random() < 0.2:
                say("undone", journal.undo(store, number))
            os.write(ready, b".")

for round in range(100):
    (wait, ready), draw = os.pipe(), random.Random(round)
    if not (worker := os.fork()):
        work(draw, round % 3 == 0)
    # It dies at a random moment of its third piece of work, or thereabouts.
    os.close(ready), os.read(wait, 1)
    start = time.monotonic()
    os.read(wait, 1)
    time.sleep(draw.uniform(0, 1.5) * (time.monotonic() - start))
    os.kill(worker, signal.SIGKILL), os.close(wait)
    assert os.waitpid(worker, 0)[1] == signal.SIGKILL
"""


@pytest.mark.slow
def test_a_hundred_kills_lose_nothing_that_was_acknowledged(store, tmp_path):
    reid.write_people(tmp_path / "more", 99, seed=3)
    done = subprocess.run([sys.executable, "-c", KILLER], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said, store = {"added": set(), "decided": set(), "undone": set()}, Store("lions")
    for kind, value in map(json.loads, done.stdout.splitlines()):
        said[kind].add(value)

    assert store.column("PRAGMA integrity_check") == ["ok"]
    assert not store.rows("PRAGMA foreign_key_check") and all(said.values())
    log = {row["id"]: row for row in store.rows("SELECT * FROM decisions")}
    assert said["decided"] <= log.keys() and all(log[n]["undone"] for n in said["undone"])
    paths = {store.path(path) for path in store.column("SELECT path FROM photos")}
    assert {str(tmp_path / photo) for photo in said["added"]} <= paths
    assert all((store.folder / file).is_file() for file in store.column("SELECT file FROM crops"))
    assert store.value("SELECT count(DISTINCT photo) FROM boxes") == len(paths)
    # The log, played from its start, gives the catalogue.
    played = {
        number: after["individual"]
        for row in log.values()
        for _, number, _, after in json.loads(row["changes"]) * (not row["undone"])
    }
    assert played == dict(store.run("SELECT id, individual FROM named").fetchall())
