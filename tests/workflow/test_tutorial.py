"""The commands of docs/tutorial.md, as they stand there."""

import re
import shutil

import pandas as pd
import pytest
import yaml
from PIL import Image
from support.cases import reid
from support.project import ROOT, Project

SMALL = {"backbone": "small", "endpoint": "stage2", "weights": "none", "patches": 8}


@pytest.mark.slow
def test_a_folder_of_photos_leads_to_a_named_newcomer(tmp_path):
    home = Project(tmp_path)
    del home.environment["PAIRSIGHT_RUNTIME"]
    home.environment["PAIRSIGHT_CACHE"] = str(tmp_path / "cache")
    reid.write_people(home / "photos", identities=41, images=4)
    (home / "new").mkdir()
    moved = {"p40/0": "new/a", "p40/1": "new/b", "p40/2": "later", "p03/0": "new/c"}
    for source, target in moved.items():
        Image.open(home / f"photos/{source}.png").save(home / f"{target}.jpg", quality=95)
        (home / f"photos/{source}.png").unlink()
    shutil.rmtree(home / "photos/p40")

    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    first, *others = "".join(blocks).splitlines()
    home.run("sh", "-c", first)
    # So that the test needs no download.
    config = yaml.safe_load((home / "project/config/config.yaml").read_text())
    config["runs"]["baseline"] |= SMALL
    home.configure(config, "project/config/config.yaml")
    outputs = [home.run("sh", "-c", line) for line in others]

    assert pd.read_csv(home / "names.csv")["identity"].fillna("").tolist() == ["", "", "p03"]
    assert re.search(r"group-1\n  new/[ab].jpg\n  new/[ab].jpg\ngroup-2", "".join(outputs))
    assert re.search(r"^newcomer .* later.jpg$", outputs[-1], re.MULTILINE)
    assert "0 of them newly encoded" in outputs[-1] and "Converting" not in "".join(outputs)
    kept = [*home.folder.glob("project/kept-models/results/baseline/*/model/graphs.npz")]
    assert len(kept) == 1 and all((home / f"{p}.html").exists() for p in ("review", "groups"))
