"""Who is seen by which camera, and the lists that name the pictures."""

from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple

from pairsight.files import write_text
from pairsight.tasks.reid.synthetic.cameras import CAMERAS, photograph
from pairsight.tasks.reid.synthetic.people import crowd

SEED = 0
CAMERAS_EACH = 4
SHOTS_PER_CAMERA = 2
# Identities, then positive and negative pairs for each.
SPLITS = {"train": (300, 10, 30), "val": (40, 15, 15), "test": (80, 15, 15)}

README = """\
These pedestrians are synthetic: Pairsight draws them for its demo, and none is a real person.
Scores on them show that the workflow runs and learns, not how a model does on photographs.

images/      IDENTITY_cCAMERA_SHOT.jpg, 128 pixels high and 64 wide
train.csv    pairs (image_a,image_b,label; 1 = same person), one positive to three negatives
val.csv      pairs of other identities, half of them positive
test.csv     pairs of yet other identities, half of them positive
query.csv    one image of each test identity (path,identity,camera)
gallery.csv  the remaining images of the test identities

The two images of a pair always come from different cameras.
"""


class Shot(NamedTuple):
    path: str
    identity: str
    camera: int


def _positives(shots: list[Shot], count: int, random: Random) -> list[tuple[Shot, Shot]]:
    """A chain through all the shots, so that the pairs alone reveal the identity, then others."""
    order = [shot for start in range(SHOTS_PER_CAMERA) for shot in shots[start::SHOTS_PER_CAMERA]]
    chain = [(order[index], order[index + 1]) for index in range(len(order) - 1)]
    others = [(a, b) for a, b in combinations(order, 2) if a.camera != b.camera]
    others = [pair for pair in others if pair not in chain]
    return chain + random.sample(others, count - len(chain))


def _pair_rows(
    people: list[list[Shot]], positives: int, negatives: int, random: Random
) -> list[str]:
    pairs = [pair for shots in people for pair in _positives(shots, positives, random)]
    # A dict, unlike a set of strings, has the same order in every process.
    different: dict[tuple[Shot, Shot], None] = {}
    while len(different) < negatives * len(people):
        a, b = sorted(random.choice(shots) for shots in random.sample(people, 2))
        if a.camera != b.camera:
            different[a, b] = None
    sides = (random.sample(pair, 2) for pair in [*pairs, *different])
    rows = [f"{a.path},{b.path},{int(a.identity == b.identity)}" for a, b in sides]
    random.shuffle(rows)
    return rows


def _write_list(path: Path, header: str, rows: list[str]) -> None:
    write_text(path, "\n".join([header, *rows, ""]))


def draw_pedestrians(folder: Path) -> None:
    """Write the demo data set into `folder`, the same bytes every time."""
    random = Random(SEED)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    people = []
    for number, person in enumerate(crowd(sum(size for size, _, _ in SPLITS.values()), random), 1):
        shots = []
        for camera in random.sample(range(1, len(CAMERAS) + 1), CAMERAS_EACH):
            for take in range(1, SHOTS_PER_CAMERA + 1):
                shot = Shot(f"images/{number:04}_c{camera}_{take}.jpg", f"{number:04}", camera)
                picture = photograph(person, CAMERAS[camera - 1], random)
                picture.save(folder / shot.path, quality=90)
                shots.append(shot)
        people.append(shots)

    splits = {}
    for name, (size, positives, negatives) in SPLITS.items():
        splits[name], people = people[:size], people[size:]
        rows = _pair_rows(splits[name], positives, negatives, random)
        _write_list(folder / f"{name}.csv", "image_a,image_b,label", rows)
    for name, part in (("query", slice(1)), ("gallery", slice(1, None))):
        rows = [",".join(map(str, shot)) for shots in splits["test"] for shot in shots[part]]
        _write_list(folder / f"{name}.csv", "path,identity,camera", rows)
    write_text(folder / "README.txt", README)
