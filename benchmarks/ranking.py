"""Ranking a gallery of Market-1501's size."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.material import ALIGN, Material, Skipped, named, trainer
from benchmarks.measuring import Figure, rates
from benchmarks.ranking_memory import write_arrays
from pairsight.tasks.reid.data.identities import Members
from pairsight.tasks.reid.encoding import Encoded
from pairsight.tasks.reid.evaluation.protocol import Labels
from pairsight.tasks.reid.evaluation.ranking import cosine, rank
from pairsight.tasks.reid.evaluation.search import Search
from pairsight.tasks.reid.settings import ReidEvaluation

QUERIES, GALLERY, SHORTLIST = 3368, 15_913, 100
SAMPLED_QUERIES, SAMPLED_IMAGES, SAMPLED_PAIRS = 10, 2048, 192
SUBSET_QUERIES, SUBSET_GALLERY = 150, 3000
SHRUNK = {
    "model": ALIGN,
    "backbone": "resnet18",
    "endpoint": "layer3",
    "weights": "imagenet",
    "image_size": [128, 64],
    "width": 64,
    "dropout": 0,
    "batch_size": 32,
    "positive_share": 0.5,
    "steps": 1000,
    "optimizer": "adam",
    "schedule": {"name": "cosine", "warmup": 0.05},
    "validate_every": 0,
}


def _rankings_per_second(material: Material, width: int) -> float:
    """From simulated embeddings to the metrics, by way of every query's shortlist."""
    write_arrays(material.work, QUERIES, GALLERY, width)
    sides = [dict(np.load(material.work / f"{side}.npz")) for side in ("query", "gallery")]

    def ranking() -> float:
        labels = (Labels(side["identities"], side["cameras"]) for side in sides)
        rank(*labels, cosine(*(side["embeddings"] for side in sides)), keep=SHORTLIST).metrics()
        return 1

    return rates({"ours": ranking}, material.rounds)["ours"]


def metrics(material: Material) -> Iterator[Figure]:
    work = f"CMC, mAP and mINP from {QUERIES:,} x {GALLERY:,} embeddings of 512 values"
    yield Figure(work, 1 / _rankings_per_second(material, 512), "s")


def whole_gallery(material: Material) -> Iterator[Figure]:
    """Each stage is timed on a sample. Its features go to a file, as a whole gallery's would."""
    data, rng = material.people(), np.random.default_rng(0)
    model = trainer(material, data, model=ALIGN).model
    from benchmarks.original.network import Original
    from benchmarks.original.records import read_records, write_records

    images = data.arrays["train_images"][:SAMPLED_IMAGES]
    original, records = (
        Original(model.runner.get_weights(), model.settings),
        material.work / "ranked",
    )
    write_records(named(data, rng.choice(images, (SAMPLED_PAIRS, 3))), records)
    latest: list[Encoded] = []

    def encode() -> float:
        latest[:] = [Encoded(model, data.images.load, images)]
        return len(images)

    def compare() -> float:
        queries = rng.choice(images, (SAMPLED_QUERIES, 1))
        return latest[0].scores(queries, rng.choice(images, (len(queries), SHORTLIST))).size

    def baseline() -> float:
        batches = read_records(records, model.settings.image_size, 32)
        return sum(len(original.score(a, b).numpy()) for a, b, _ in batches)

    found = rates({"encode": encode, "compare": compare, "baseline": baseline}, material.rounds)
    shortlisting = 1 / _rankings_per_second(material, latest[0].embeddings(images[:1]).shape[1])
    ours = (QUERIES + GALLERY) / found["encode"] + QUERIES * SHORTLIST / found["compare"]
    theirs = QUERIES * GALLERY / found["baseline"]
    work = f"Ranking {QUERIES:,} x {GALLERY:,} at 224x112"
    yield Figure(work, QUERIES / (ours + shortlisting), "queries/s", QUERIES / theirs)
    yield Figure(f"{work}, encoding", found["encode"], "images/s")
    yield Figure(f"{work}, matching", found["compare"], "pairs/s", found["baseline"])


def _subset(search: Search) -> Search:
    """Random test identities with all their gallery images, and some of their queries."""
    rng, gallery = np.random.default_rng(0), search.gallery
    people = rng.permutation(np.unique(search.query.identities))
    sizes = np.array([(gallery.identities == person).sum() for person in people])
    people = people[sizes.cumsum() <= SUBSET_GALLERY]
    queries = rng.permutation(np.flatnonzero(np.isin(search.query.identities, people)))
    chosen: Members = search.query.where(queries[:SUBSET_QUERIES])
    return replace(search, query=chosen, gallery=gallery.where(np.isin(gallery.identities, people)))


def shortlist(material: Material) -> Iterator[Figure]:
    if not material.market:
        raise Skipped("it needs Market-1501. Give its folder with --market.")
    data = material.people()
    run, whole = trainer(material, data, **SHRUNK), Search.of(data, ReidEvaluation())
    run.train()
    run.model.calibrate(data)
    assert whole is not None
    search = _subset(whole)
    encoded = Encoded(run.model, data.images.load, search.query.images, search.gallery.images)

    def mean_ap(length: int | str) -> float:
        shortened = replace(search, options=ReidEvaluation(shortlist=length))
        return 100 * float(shortened.rank(encoded.embeddings, encoded).metrics()["mAP"])

    work, exhaustive = f"{len(search.query)} x {len(search.gallery):,}, shrunk", mean_ap("all")
    for name, length in ((f"shortlist of {SHORTLIST}", SHORTLIST), ("embedding alone", 0)):
        yield Figure(f"{work}, {name}", mean_ap(length), "mAP points", exhaustive, "every pair")
