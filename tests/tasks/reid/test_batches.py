"""Splits, drawn pairs and the two samplers."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import engine
from support.cases import reid
from support.engine import batch_of

from pairsight.core.sampling import Part, shuffled_rows
from pairsight.errors import UserError
from pairsight.tasks.reid.data.identities import Members, held_out_pairs, training_pairs
from pairsight.tasks.reid.models.trained.samplers import make_sampler, training_image


def pair_data(folder, change=lambda rows: rows, identities=20):
    rows = change(reid.pair_rows(reid.write_people(folder, identities)))
    return engine.ingested(
        folder / "out", train=reid.write_list(folder / "p.csv", "a,b,label", rows)
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return pair_data(tmp_path_factory.mktemp("people"))


def people(data, images):
    return np.array([name.split("/")[-2] for name in data.names])[images]


def sampler(data, **values):
    return make_sampler(engine.run_settings(**reid.RUNS["pairs"] | values), data)


def test_one_pair_list_is_split_three_ways_by_identity(data):
    seen = []
    for split in ("train", "val", "test"):
        pairs = data.arrays[f"{split}_pairs"]
        who = people(data, pairs[:, :2])
        np.testing.assert_array_equal(who[:, 0] == who[:, 1], pairs[:, 2])
        seen += set(who.ravel())
        assert split == "train" or pairs[:, 2].mean() == 0.5
    assert len(seen) == len(set(seen)) == 20
    assert "dropped" in data.manifest["notes"][1] and not data.manifest["warnings"]


def test_a_list_with_too_few_identities_is_refused_with_a_remedy(tmp_path):
    with pytest.raises(UserError, match=r"cannot be split.*5 identities.*`test` and `val`"):
        pair_data(tmp_path, identities=5)


def test_a_negative_that_the_positives_contradict_is_reported(tmp_path):
    data = pair_data(tmp_path, lambda rows: [("p03/0.png", "p03/5.png", 0), *rows])
    (warning,) = data.manifest["warnings"]
    assert "p.csv: 2 pairs contradict others" in warning and "rows 2, " in warning


@given(st.lists(st.integers(1, 6), min_size=2, max_size=8).filter(lambda sizes: max(sizes) > 1))
def test_drawn_pairs_are_labelled_truly_and_never_hold_one_image_twice(sizes):
    rng = np.random.default_rng(sum(sizes))
    identities = rng.permutation(np.repeat(np.arange(len(sizes)) * 3, sizes))
    members = Members(
        np.arange(len(identities)) + 10, identities, rng.integers(2, size=len(identities))
    )
    held_out, listed = held_out_pairs(members, 20, rng), training_pairs(members, 3, rng)
    for a, b, labels in (held_out.T, listed.T):
        np.testing.assert_array_equal(identities[a - 10] == identities[b - 10], labels)
        assert (a != b).all() and 0 < labels.mean() < 1
    assert len({frozenset(pair[:2]) for pair in held_out}) == len(held_out) <= 20
    assert Counter(listed[:, 2]) == {0: 12 * sum(sizes), 1: 4 * sum(s for s in sizes if s > 1)}


@given(st.integers(1, 30), st.integers(1, 12))
def test_each_epoch_visits_each_row_once(count, size):
    rows = np.concatenate([shuffled_rows(3, number, size, count) for number in range(count)])
    assert (np.sort(rows.reshape(size, count)) == np.arange(count)).all()


@pytest.mark.parametrize("kind", ["listed", "identities"])
def test_replicas_see_the_parts_of_one_batch_that_depends_on_seed_and_step(data, kind):
    whole = batch_of(sampler(data, sampler=kind), 7)
    parts = [batch_of(sampler(data, sampler=kind), 7, Part(index, 4)) for index in range(4)]
    for key, expected in whole.items():
        pieces = [part[key] for part in parts]
        if kind == "listed" and key == "images":
            pieces = [piece[:4] for piece in pieces] + [piece[4:] for piece in pieces]
        np.testing.assert_array_equal(np.concatenate(pieces), expected)
    assert (batch_of(sampler(data, sampler=kind, seed=1), 7)["images"] != whole["images"]).any()


def test_identity_batches_are_balanced_and_their_pairs_are_true(data):
    batches = sampler(data, images_per_identity=2, positive_share=0.25, augment={"flip": False})
    by_pixels = {
        training_image(
            data.images.load(image), batches.settings, np.random.default_rng()
        ).tobytes(): image
        for image in data.arrays["train_images"]
    }
    visits = Counter()
    for number in range(batches.batches_per_epoch):
        batch = batch_of(batches, number)
        images = np.array([by_pixels[pixels.tobytes()] for pixels in batch["images"]])
        who = people(data, images)
        visits.update(images)
        assert (who[::2] == who[1::2]).all() and batch["labels"].mean() == 0.25
        np.testing.assert_array_equal(np.equal(*who[batch["pairs"]].T), batch["labels"])
        assert np.not_equal(*images[batch["pairs"]].T).all()
        np.testing.assert_array_equal(batch["negatives"], who[:, None] != who)
    assert set(visits) == set(by_pixels.values()) and max(visits.values()) <= 2


def test_unlisted_pairs_can_be_kept_out_of_the_negatives(tmp_path):
    def few_negatives(rows):
        return [row for row in rows if row[2] or row[0] < "p08"]

    data = pair_data(tmp_path, few_negatives)
    pairs, batches = data.arrays["train_pairs"], sampler(data, unlisted_pairs="ignore")
    classes = batches.classes[batches.members.positions(pairs[pairs[:, 2] == 0, :2])]
    listed, used, possible = set(map(frozenset, classes)), set(), set()
    for number in range(20):
        batch = batch_of(batches, number)
        used |= set(map(frozenset, batch["identities"][np.argwhere(batch["negatives"])]))
        possible |= {
            frozenset((a, b)) for a in batch["identities"] for b in batch["identities"] if a != b
        }
    assert used == possible & listed != possible


def test_erasing_fires_at_most_as_often_as_asked():
    settings = engine.run_settings(model="DCSL", image_size=[224, 112], augment={"erase": 0.4})
    black, rng = np.zeros((224, 112, 3), np.uint8), np.random.default_rng(0)
    assert 0.3 < np.mean([training_image(black, settings, rng).any() for _ in range(1000)]) < 0.42


def test_labels_and_splits_do_not_depend_on_the_order_of_rows(tmp_path):
    rows, found = reid.write_people(tmp_path), []
    for name, order in (("forward", rows), ("backward", rows[::-1])):
        source = reid.write_list(tmp_path / f"{name}.csv", "path,identity,camera", order)
        arrays = engine.ingested(tmp_path / name, train=source).arrays
        found.append(dict(zip(arrays["train_images"], arrays["train_identities"], strict=True)))
    assert found[0] == found[1]


def test_distractors_are_never_paired_as_one_person(tmp_path):
    (tmp_path / "flat").mkdir()
    for index, (path, *_) in enumerate(reid.write_people(tmp_path, 10)):
        (tmp_path / path).rename(
            tmp_path / f"flat/{index // 6:04d}_c{index % 3 + 1}s1_{index:06d}_00.jpg"
        )
    data = engine.ingested(tmp_path / "out", train=tmp_path / "flat")
    used = np.concatenate([data.arrays[f"{split}_images"] for split in ("train", "val", "test")])
    assert len(used) == 54 and not any("/0000_" in name for name in data.names[used])
