"""A large synthetic catalogue, timed in Chromium from a key or a link to the drawn screen."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.material import Material, Skipped
from benchmarks.measuring import Figure
from pairsight.catalogue.crops import jpeg
from pairsight.catalogue.store import Store
from pairsight.data.heaps import heap
from pairsight.data.pictures import SIGNATURE
from pairsight.tasks.reid.evaluation.verification import calibrate
from pairsight.tasks.reid.models.fitted.solve import unit

SIGHTINGS, INDIVIDUALS, WAITING, WIDTH, REVIEWS = 100_000, 5000, 5000, 256, 60
SCREENS = "add", "individuals", "individual/7", "sure", "doubts", "overview", "review"
_TIMED = """(act) => new Promise((done) => {
  const main = document.querySelector("main"), start = performance.now();
  new MutationObserver((_, own) => { own.disconnect(); done(performance.now() - start); })
    .observe(main, { childList: true });
  if (act) location.hash = act;
  else main.querySelector("[aria-keyshortcuts=Enter]").click();
})"""


def synthetic_catalogue(folder: Path) -> None:
    """Simulated embeddings, with one picture for all."""
    rng, store, who = np.random.default_rng(0), Store.create(folder), np.arange(SIGHTINGS)
    who = who % INDIVIDUALS + 1
    centres = rng.standard_normal((INDIVIDUALS + 1, WIDTH), np.float32)[who]
    vectors = unit(centres + rng.standard_normal(centres.shape, np.float32))
    scores = [np.vecdot(vectors[:1000], vectors[step : step + 1000]) for step in (INDIVIDUALS, 1)]
    model = {"calibration": calibrate(np.concatenate(scores), np.repeat([1, 0], 1000))}
    model |= {"key": "synthetic", "folder": "models/none", "relative": True, "pairwise": False}
    (folder / "crops").mkdir()
    (folder / "crops/own.jpg").write_bytes(jpeg(heap(0)))
    with store.writing():
        for number in range(1, INDIVIDUALS + 1):
            store.insert("individuals", {"name": f"synthetic-{number}", "root": number})
        for number, (own, vector) in enumerate(zip(who.tolist(), vectors, strict=True), 1):
            size, file = {"width": 256, "height": 256}, f"crops/{number}.jpg"
            (folder / file).symlink_to("own.jpg")
            store.insert("photos", size | {"digest": str(number), "path": file.encode()})
            facts = {"signature": rng.bytes(SIGNATURE.itemsize), "embedding": vector.tobytes()}
            store.insert("crops", size | facts | {"file": file, "closeness": 0.5})
            seen = {"time": 1.6e9 + 1000 * number, "latitude": rng.random(), "longitude": 30}
            named = {"state": "confirmed", "individual": own}
            store.insert("sightings", seen | (named if number > WAITING else {}))
            store.insert("boxes", dict.fromkeys(("photo", "sighting", "crop"), number))
            if number > WAITING:
                made = {"kind": "name", "who": "synthetic", "time": "2026-01-01T00:00:00+00:00"}
                store.insert(
                    "decisions", made | {"sighting": number, "individual": own, "changes": "[]"}
                )
        store.set("model", model)
        store.set("matched", SIGHTINGS)


def large_catalogue(material: Material) -> Iterator[Figure]:
    if not (chromium := shutil.which("chromium")):
        raise Skipped("it needs Chromium")
    synthetic_catalogue(folder := material.work / "catalogue")
    command = [sys.executable, "-m", "pairsight", "catalogue", "serve", str(folder), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as own:
        try:
            assert server.stdout
            address = json.loads(server.stdout.readline())["address"]
            yield Figure("Starting the server", time.perf_counter() - start, "s")
            browser = own.chromium.launch(
                executable_path=chromium, chromium_sandbox=bool(os.getuid())
            )
            (page := browser.new_page()).goto(f"{address}#review")
            page.wait_for_selector("main[aria-busy=false]")
            times = []
            for _ in range(REVIEWS):
                page.wait_for_timeout(300)
                times.append(page.evaluate(_TIMED, ""))
            yield Figure("The next review, median", statistics.median(times), "ms")
            yield Figure("The next review, slowest", max(times), "ms")
            for screen in SCREENS:
                page.wait_for_timeout(300)
                yield Figure(f"The screen `{screen}`", page.evaluate(_TIMED, screen), "ms")
                if screen == "doubts":
                    start = time.perf_counter()
                    page.get_by_text("Comparing all").wait_for(state="detached", timeout=600_000)
                    yield Figure(
                        "Its search, behind a progress bar", time.perf_counter() - start, "s"
                    )
        finally:
            server.terminate()
