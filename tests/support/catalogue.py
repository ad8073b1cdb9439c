"""Small catalogues with a real model, and their page's server."""

import json
import subprocess
import sys
from contextlib import contextmanager

from support.cases import reid
from support.engine import ingested, produced

SMALL = {"backbone": "small", "endpoint": "stage2", "weights": "none", "patches": 8}
"""Keys that let `auto` and `fitted` do without a download."""


def write_model(folder):
    """A fitted model of the people of `write_people`, which runs without TensorFlow."""
    from pairsight.core.model_folder import ModelFolder
    from pairsight.inference.export.weightless import convert
    from pairsight.inference.graphs import own_file, write_graphs

    reid.write_people(folder / "people", identities=60, seed=9)
    data = ingested(folder / "shards", train=folder / "people")
    model, _ = produced(data, folder / "model", model="fitted", image_size=[32, 16], **SMALL)
    write_graphs(own_file(stored := ModelFolder(folder / "model")), stored, convert(model))
    return folder / "model"


def write_month(folder, identities=14, named=4):
    """A list of six photos each. The first few have names, but the last individual has none."""
    rows = [
        (path, who * (n % 6 < named and n < 6 * (identities - 1)), f"2026-03-{1 + 3 * (n % 6):02}")
        for n, (path, who, _) in enumerate(reid.write_people(folder, identities))
    ]
    rows = [
        (path, who, f"{day} {n // 6:02}:30", f"c{n % 3}", -2.3, 34.8 + n % 3 / 100)
        for n, (path, who, day) in enumerate(rows)
    ]
    header = "path,identity,time,camera,latitude,longitude"
    return reid.write_list(folder / "month.csv", header, rows)


def sighting_of(store, name):
    """That of a photo such as `p03/5`."""
    query = "SELECT sighting FROM boxes JOIN photos ON photos.id = photo WHERE CAST(path AS TEXT)"
    return store.value(f"{query} LIKE ?", [f"%{name}.png"])


def contents(store):
    """All that a person has decided, without the counters and the log."""
    queries = {
        "sightings": """SELECT s.id, state, r.name, r.notes, checked, side FROM sightings s
        LEFT JOIN individuals i ON i.id = individual LEFT JOIN individuals r ON r.id = i.root""",
        "boxes": "SELECT id, sighting, crop, corners FROM boxes",
        "rejections": "SELECT sighting, individual FROM rejections",
        "apart": "SELECT individual, other FROM apart",
    }
    with store.reading():
        return {
            key: sorted(map(tuple, store.run(query)), key=str) for key, query in queries.items()
        }


@contextmanager
def served(*arguments):
    """The address that `pairsight catalogue serve` or `demo` prints."""
    command = [sys.executable, "-m", "pairsight", "catalogue", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield json.loads(server.stdout.readline())["address"]
        finally:
            server.terminate()
