"""A catalogue of synthetic pedestrians, some of them named, to try the page with."""

import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pandas as pd

from pairsight.catalogue.adding import add
from pairsight.catalogue.store import Store
from pairsight.files import write_csv
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.synthetic.cameras import CAMERAS, photograph
from pairsight.tasks.reid.synthetic.people import crowd

PEOPLE, KNOWN, VISITS = 40, 30, 6
START, NEW_MONTH = datetime(2026, 1, 5), datetime(2026, 6, 1)


def draw_demo(folder: Path) -> Path:
    """Returns its list. The last month has no names, and brings newcomers."""
    random, rows = Random(0), list[list[object]]()
    places = [
        (round(random.uniform(0.1, 0.13), 5), round(random.uniform(0.1, 0.14), 5)) for _ in CAMERAS
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for number, person in enumerate(crowd(PEOPLE, random), 1):
        for visit in range(VISITS - 2 if number > KNOWN else 0, VISITS):
            camera, named = random.randrange(len(CAMERAS)), visit < VISITS - 2
            start, days = (START, 140) if named else (NEW_MONTH, 30)
            time = start + timedelta(
                days=random.randrange(days), minutes=random.randrange(420, 1200)
            )
            photograph(person, CAMERAS[camera], random).save(
                folder / (name := f"{len(rows):04}.jpg"), quality=90
            )
            rows.append(
                [
                    name,
                    f"synthetic-{number:02}" * named,
                    time,
                    f"camera {camera + 1}",
                    *places[camera],
                ]
            )
    columns = ["image", "identity", "time", "camera", "latitude", "longitude"]
    write_csv(folder / "photos.csv", pd.DataFrame(rows, columns=columns))
    return folder / "photos.csv"


def demo(folder: Path | None) -> Store:
    store = Store.create(folder or tempfile.mkdtemp(prefix="pairsight-demo-"))
    if not store.value("SELECT 1 FROM photos"):
        listed = draw_demo(store.folder / "photos" / "demo")
        add(store, [listed], ReidDataset(train=str(listed)))
    return store
