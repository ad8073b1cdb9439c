"""The synthetic data and the tiny runs behind the release's project and the golden results.

Results must agree across CPUs. So runs are short, adaptive optimizers get an epsilon that drowns
rounding noise, and batch norms keep little of their start, which would squeeze scores together.
"""

import numpy as np
from PIL import Image

DATASETS = {
    "people": {
        "train": "data/people/train.csv",
        "query": "data/people/query.csv",
        "gallery": "data/people/gallery.csv",
        "val_fraction": 0.3,
    },
    "pairs": {"train": "data/people/pairs.csv", "val_fraction": 0.25, "test_fraction": 0.25},
    "classes": {"task": "classify", "train": "data/things/classes.csv", "val_fraction": 0.2},
    "tags": {"task": "attributes", "train": "data/things/tags.csv", "val_fraction": 0.2},
    "scenes": {"task": "text", "train": "data/scenes", "val_fraction": 0.2},
}

TINY = {
    "weights": "none",
    "backbone": "small",
    "endpoint": "stage1",
    "image_size": [16, 8],
    "batch_size": 16,
    "steps": 3,
    "batch_norm_momentum": 0.1,
    "log_every": 1,
    "summary_every": 0,
    "validate_every": 0,
    "gpus": 0,
    "evaluation": {"examples": 1},
}
REID = TINY | {"dataset": "pairs", "width": 8, "dropout": 0}
BEST = {"dataset": "people", "validate_every": 1, "final_weights": "best"}
ADAM = {"optimizer": {"name": "adam", "epsilon": 0.01}, "learning_rate": 0.01}

RUNS = {
    "concat": REID | {"model": "DCSL_inception_v1", "dropout": 0.2, "weight_decay": 1.0},
    "stacked": REID
    | {
        "model": "MultiLayerMultiHeadCoAttention",
        "matcher": {"layers": 1, "heads": 2},
        "optimizer": "rmsprop",
        "schedule": {"name": "polynomial"},
    },
    "four_way": REID | {"model": "MultiHeadCoAttention", "matcher": {"heads": 2}, "clip_norm": 0.5},
    "align": REID
    | {"model": "MultiHeadAttentionBaseModel", "matcher": {"heads": 2}, "optimizer": "adagrad"},
    "gated": REID
    | {"model": "AttentionBaseModel", "matcher": {"gate_penalty": 0.001}, "dataset": "people"},
    "embedding": REID
    | {
        "model": "ContrastiveModel",
        "sampler": "identities",
        "augment": {"crop": True, "rotate": 10},
        "evaluation": {"examples": 1, "datasets": ["people"]},
    },
    "metric": REID
    | BEST
    | ADAM
    | {"model": "embedding", "evaluation": {"examples": 1, "rerank": True, "ap_rule": "trapezoid"}},
    "hybrid": REID | BEST | ADAM | {"model": "hybrid", "endpoint": "stage2"},
    "mined": REID
    | {
        "model": "ContrastiveModel",
        "dataset": "people",
        "sampler": "listed",
        "positives_per_image": 2,
        "weights": "results/embedding/model",
        "hard_negatives": {"run": "embedding", "candidates": 6, "hardest": 2, "random": 1},
    },
    "classify": TINY
    | ADAM
    | {
        "dataset": "classes",
        "model": "inception_v3_classifier",
        "endpoint": "stage2",
        "auxiliary_endpoint": "stage1",
        "augment": {"colour": True},
    },
    "attributes": TINY
    | {
        "dataset": "tags",
        "model": "spatial_transformer",
        "localiser_width": 8,
        "learning_rate": 0.1,
        "learning_rate_multipliers": {"localiser": 0.1},
    },
    "text": TINY
    | {
        "dataset": "scenes",
        "model": "pixellink_4s",
        "endpoint": "stage2",
        "context_width": 8,
        "image_size": [32, 32],
        "min_word_side": 4,
        "crop_area": [0.6, 1],
        "batch_size": 8,
        "steps": 6,
        "learning_rate": 0.02,
        "schedule": {"warmup_steps": 1},
        "evaluation": {
            "examples": 1,
            "image_size": [32, 48],
            "min_side": 4,
            "min_area": 32,
            "pixel_threshold": 0.6,
            "link_threshold": 0.5,
        },
    },
}


def _write_list(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")


def _draw_blocks(folder, kinds, images, rng):
    """Noisy blocks of colour, with a pattern for each kind. Returns (path, kind, camera) rows."""
    rows = []
    for kind in (f"p{number:02d}" for number in range(kinds)):
        (folder / kind).mkdir(parents=True)
        colours = rng.integers(50, 205, (4, 2, 3))
        for image in range(images):
            pixels = (colours + rng.normal(0, 25, colours.shape)).repeat(6, 0).repeat(6, 1)
            pixels += rng.normal(0, 10, pixels.shape)
            name = f"{kind}/{image}.png"
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / name)
            rows.append((name, kind, f"c{image % 3}"))
    return rows


def _draw_scenes(folder, rng):
    """Bright bars stand for words. Some images have none, and some a don't-care one."""
    folder.mkdir(parents=True)
    for number in range(20):
        pixels, lines = rng.integers(0, 60, (32, 48, 3), np.uint8), []
        for top in (2, 21)[: number % 8]:
            left, right, bottom = rng.integers(0, 16), rng.integers(32, 48), top + 9
            pixels[top:bottom, left:right] += 180
            text = "###" if (number + top) % 7 == 0 else "word"
            lines.append(f"{left},{top},{right},{top},{right},{bottom},{left},{bottom},{text}\n")
        Image.fromarray(pixels).save(folder / f"img_{number}.png")
        (folder / f"gt_img_{number}.txt").write_text("".join(lines))


def draw(data):
    rng = np.random.default_rng(0)
    people = _draw_blocks(data / "people", 20, 4, rng)
    for name, rows in (("train", people[:60]), ("query", people[60::2]), ("gallery", people[60:])):
        _write_list(data / f"people/{name}.csv", "path,identity,camera", rows)
    pairs = [
        (path, other, int(who == identity))
        for index, (path, identity, _) in enumerate(people)
        for other, who, _ in (people[(index + gap) % len(people)] for gap in (1, 2, 5, 9))
    ]
    _write_list(data / "people/pairs.csv", "image_a,image_b,label", pairs)

    things = _draw_blocks(data / "things", 4, 12, rng)
    _write_list(data / "things/classes.csv", "path,label", [row[:2] for row in things])
    tags = {"p00": "0 2", "p01": "1", "p02": "", "p03": "2 3"}
    rows = [(path, kind, index // 2, tags[kind]) for index, (path, kind, _) in enumerate(things)]
    _write_list(data / "things/tags.csv", "path,class,identifier,attributes", rows)
    _draw_scenes(data / "scenes", rng)
