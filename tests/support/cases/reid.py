import numpy as np
from PIL import Image

TINY = {
    "weights": "none",
    "backbone": "small",
    "endpoint": "stage2",
    "image_size": [16, 8],
    "width": 8,
    "dropout": 0,
    "batch_size": 16,
    "steps": 6,
}
RUNS = {
    "listed": TINY | {"model": "DCSL_inception_v1", "sampler": "listed"},
    "pairs": TINY | {"model": "DCSL_inception_v1", "sampler": "identities"},
    "growing": TINY
    | {"model": "embedding", "last_stride": 2, "image_size": [32, 16], "grow": [0.5, 1]}
    | {"losses": {"cosine_margin": 1, "circle": 0.1}},
    "mining": TINY | {"model": "hybrid", "last_stride": 2},
}


def write_people(folder, identities=20, images=6, seed=0):
    """`folder/pNN/I.png`: noisy blocks of colour. Returns (path, identity, camera) rows."""
    rng, rows = np.random.default_rng(seed), []
    for identity in range(identities):
        (folder / f"p{identity:02d}").mkdir(parents=True)
        colours = rng.integers(30, 225, (4, 2, 3)).repeat(8, 0).repeat(8, 1)
        for image in range(images):
            name = f"p{identity:02d}/{image}.png"
            pixels = colours + rng.normal(0, 25, colours.shape) + rng.normal(0, 15, 3)
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name)
            rows.append((name, f"p{identity:02d}", f"c{image % 3}"))
    return rows


def write_visits(folder, identities=24, visits=3, images=3, seed=0):
    """`folder/pNN/V-I.png`: a faint pattern before a scene, both of which change between visits.

    Returns (path, identity, visit) rows.
    """
    rng, rows = np.random.default_rng(seed), []
    for identity in range(identities):
        (folder / f"p{identity:02d}").mkdir(parents=True)
        pattern = rng.normal(128, 30, (4, 2, 3))
        for visit in range(visits):
            scene = np.full((32, 16, 3), rng.uniform(60, 200) + rng.normal(0, 15, 3))
            scene[4:-4, 2:-2] = (
                (pattern + rng.normal(0, 30, pattern.shape)).repeat(6, 0).repeat(6, 1)
            )
            for image in range(images):
                name, pixels = f"p{identity:02d}/{visit}-{image}.png", rng.normal(scene, 25)
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name)
                rows.append((name, f"p{identity:02d}", f"v{visit}"))
    return rows


def write_list(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return str(path)


def pair_rows(people, seed=0):
    """Each image with the next of its identity, and with two random others."""
    rng, rows = np.random.default_rng(seed), []
    for index, (path, identity, _) in enumerate(people):
        others = [*people[index + 1 : index + 2], *(people[i] for i in rng.choice(len(people), 2))]
        rows += [(path, other, int(who == identity)) for other, who, _ in others if other != path]
    return rows


def dataset(folder):
    people, header = write_people(folder), "path,identity,camera"
    return {
        "train": write_list(folder / "train.csv", header, people[:90]),
        "query": write_list(folder / "query.csv", header, people[90::6]),
        "gallery": write_list(folder / "gallery.csv", header, people[90:]),
    }
