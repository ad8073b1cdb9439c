"""What the installed Pairsight says about a release's project, which is the working directory."""

from support import commands

import pairsight
from release.project import SEARCH

PEOPLE = [f"data/people/{name}.png" for name in ("p15/0", "p15/1", "p16/0", "p17/2")]
THINGS = [f"data/things/p0{kind}/0.png" for kind in range(3)]
IMAGES = {
    "classify": THINGS,
    "attributes": THINGS,
    "text": [f"data/scenes/img_{number}.png" for number in (1, 2, 8)],
}


def answers(run):
    model = pairsight.load(f"results/{run}/model")
    if run in IMAGES:
        return {"predict": dict(enumerate(model.predict(IMAGES[run])))}
    pairs = model.compare_pairs(PEOPLE, PEOPLE[1:] + PEOPLE[:1])
    return {"compare": dict(enumerate(pairs)), "embed": model.embed(PEOPLE)[::3, :16].tolist()}


def search():
    return commands.pairsight(*SEARCH.split(), "--top", "5", "--json").json
