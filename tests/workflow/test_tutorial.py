"""The commands of docs/tutorial.md, as they stand there."""

import json
import re
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from PIL.ExifTags import IFD, Base
from support.cases import reid
from support.catalogue import SMALL, served
from support.commands import pairsight, refusal
from support.hub import need_weights
from support.project import ROOT, Project

from pairsight.catalogue import decisions, refit
from pairsight.catalogue.advice import advice
from pairsight.catalogue.queue import Queue
from pairsight.catalogue.state import State
from pairsight.catalogue.store import Store

pytestmark = pytest.mark.slow


def write_photos():
    """Four of each of 40 people, and in April one more of ten of them."""
    for n, (name, who, _) in enumerate(reid.write_people(Path("drawn"), 40, 5)):
        exif, april = Image.Exif(), n % 5 == 4
        day = "04:01" if april else f"03:{1 + 7 * (n % 5):02}"
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2026:{day} 10:{n // 5:02}:00"
        (folder := Path("april" if april else "photos")).mkdir(exist_ok=True)
        if n < 50 or not april:
            Image.open(f"drawn/{name}").save(folder / f"{who}-{n}.jpg", quality=95, exif=exif)


def review_all(store):
    query, queue = "SELECT sighting, path FROM boxes JOIN photos ON photos.id = photo", Queue(store)
    truth = {sighting: Path(store.path(path)).name[:3] for sighting, path in store.run(query)}
    *others, last = queue.order()
    for sighting in others:
        queue.follow()
        queue.record(queue.offers([sighting], 5))
        decisions.name(store, sighting, truth[sighting])
    assert "would gain little" in (said := advice(store))["reason"] and not said["pays"]
    decisions.name(store, last, truth[last])


def test_photos_without_names_lead_to_a_model_and_capture_histories(here, tmp_path, monkeypatch):
    need_weights("resnet18"), need_weights("dinov2_small")
    monkeypatch.setenv("PAIRSIGHT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", Project(tmp_path).environment["PATH"])
    write_photos()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    add, serve, again, *later = (line.split()[1:] for line in "".join(blocks).splitlines())

    assert "160 added" in pairsight(*add).out and "It needs 12" in refusal(*again)
    with served(*serve[1:]) as address:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert json.load(direct.open(address.replace("/?", "/api/status?")))["waiting"] == 160
    review_all(store := Store("lions"))
    assert pairsight("catalogue", "show", "lions", "--json").json["refit"]["pays"]
    # So that the refit takes seconds.
    config = yaml.safe_load(refit.CONFIG)
    config["runs"]["catalogue"] |= SMALL
    monkeypatch.setattr(refit, "CONFIG", yaml.safe_dump(config))
    result = pairsight(*again, "--json").json
    assert result["taken"] and result["after"]["first"] > 0.9 and result["across_visits"]
    assert "the first match is right" in Path(result["report"]).read_text()
    assert store.setting("model")["key"] == result["model"]

    outputs = [pairsight(*arguments).out for arguments in later]
    assert len(re.findall(r"named .*april/(p\d\d).*\n +\1 ", outputs[1])) >= 9
    assert "10 still wait" in outputs[-1] and len(pd.read_excel("sightings.xlsx")) == 160
    assert Path("histories.inp").read_text().startswith("/* p00 */ 1111 1;\n")

    assert not refit._only_easy(store, State(store))
    with store.writing():
        store.run("UPDATE sightings SET state = 'waiting', individual = NULL WHERE id <= 20")
    assert refit._only_easy(store, State(store))
    # A worse model does not take over.
    assert not refit._judged(store, Shuffled(store), store.folder / "project")["taken"]


@pytest.mark.parametrize(
    ("before", "after", "only_easy", "taken"),
    [
        ([1] * 13, [1] * 13, False, True),
        ([1] * 13, [1] * 13, True, False),
        ([1, 2, 9, 9, 9], [1] * 5, True, True),
        ([1, 1], [1, 2], False, False),
        ([], [], False, False),
    ],
)
def test_a_tie_on_the_easiest_photos_keeps_the_earlier_model(before, after, only_easy, taken):
    assert refit.takes_over(np.array(before), np.array(after), only_easy) is taken


class Shuffled:
    def __init__(self, store):
        self.own = refit.matching.current(store)

    def scorer(self, files):
        return self.own.scorer([*files[1:], files[0]])


def test_the_demo_opens_with_one_command(here, tmp_path, monkeypatch):
    need_weights("resnet18"), need_weights("dinov2_small")
    with served("demo", "demo") as address:
        assert address.startswith("http://127.0.0.1:")
    counts = pairsight("catalogue", "show", "demo", "--json").json
    assert (counts["individuals"], counts["waiting"]) == (30, 80)
