"""The splits that Pairsight makes, and their audit. Images are numbers here, without pixels."""

import re
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.lists import prepared, shots, warning, write

from pairsight.config.runs import resolve_run
from pairsight.data.lists import Lists
from pairsight.data.splits import mark
from pairsight.errors import UserError
from pairsight.tasks import get_spec
from pairsight.tasks.reid.data.arrange import arrange
from pairsight.tasks.reid.data.settings import ReidDataset
from pairsight.tasks.reid.evaluation.protocol import Labels, relevant_entries
from pairsight.tasks.reid.models.trained.samplers import make_sampler

SPLITS = ("train", "val", "test")
IDENTITIES = ["image", "identity", "camera"]
SEEDS = st.integers(0, 2**32 - 1)


def arranged_from(rows, columns, names=None, contents=None, placed=(), **settings):
    frame = pd.DataFrame(rows, columns=columns).assign(file="list.csv", row=range(1, len(rows) + 1))
    count = frame.filter(like="image").max(axis=None) + 1
    lists = Lists({"train": frame}, names=names or [f"{n}.png" for n in range(count)])
    lists.contents, lists.placed = np.arange(count) if contents is None else contents, dict(placed)
    return arrange(lists, ReidDataset(train="list.csv", **settings))


def of_pairs(rows, **settings):
    return arranged_from(rows, ["image_a", "image_b", "label"], **settings)


def of_visits(visits, **settings):
    rows = [(n, str(who), "", when) for n, (who, when) in enumerate(visits)]
    return arranged_from(rows, ["image", "identity", "camera", "encounter"], **settings)


def cliques(people, each=4):
    return [
        (a, b, 1)
        for p in range(people)
        for a, b in combinations(range(p * each, (p + 1) * each), 2)
    ]


@pytest.mark.parametrize("foldered", [False, True])
def test_forgeries_follow_their_signer(foldered):
    forged = [
        (4 * p + a, 120 + 3 * p + f, 0) for p in range(30) for a in range(4) for f in range(3)
    ]
    names = [f"{n // 4}/{n}.png" for n in range(120)] + [f"f{n // 3}/{n}.png" for n in range(90)]
    counts = of_pairs(cliques(30) + forged, names=names if foldered else None).counts
    assert [counts[split]["negatives"] for split in SPLITS] == [252, 36, 72]
    assert all(counts[s]["negatives"] == 12 * counts[s]["positives"] // 6 for s in SPLITS)
    assert counts["test"]["drawn_negatives"] == 0 < counts["test"]["listed_negatives"]


def test_negatives_among_strangers_stay_whole():
    strangers = [(80 + 2 * n, 81 + 2 * n, 0) for n in range(50)] + [(0, 200, 0), (200, 201, 0)]
    assert "dropped 0 of 172" in of_pairs(cliques(20) + strangers).notes[-1]


@given(SEEDS)
def test_every_pair_is_kept_or_counted_and_no_identity_is_divided(seed):
    rng = np.random.default_rng(seed)
    people = int(rng.integers(8, 30))
    whose = np.concatenate([np.arange(4 * people) // 4, people + np.arange(rng.integers(1, 40))])
    negatives = [
        (a, b, 0) for a, b in rng.integers(len(whose), size=(200, 2)) if whose[a] != whose[b]
    ]
    rows = cliques(people) + negatives
    arranged = of_pairs(rows, split_seed=seed)
    homes = {image: split for split in SPLITS for image in arranged.arrays[f"{split}_images"]}
    assert sum(len(arranged.arrays[f"{split}_images"]) for split in SPLITS) == len(homes)
    assert homes.keys() == {image for row in rows for image in row[:2]}
    assert len({(whose[image], split) for image, split in homes.items()}) == len({*whose[[*homes]]})
    listed = 0
    for split in SPLITS:
        found = arranged.arrays[f"{split}_pairs"].tolist()
        assert all(homes[a] == homes[b] == split for a, b, _ in found)
        own = found[: len(found) - arranged.counts[split].get("drawn_negatives", 0)]
        assert set(map(tuple, own)) <= set(rows)
        listed += len(own)
    assert listed + sum(map(int, re.findall(r"dropped (\d+)", arranged.notes[-1]))) == len(rows)


@given(SEEDS, st.booleans(), st.sampled_from(["identity", "encounter"]))
def test_no_identity_or_encounter_lies_in_two_splits(seed, shared, split_by):
    rng = np.random.default_rng(seed)
    visits = [
        (who, f"day {day + (0 if shared else 20 * who)}")
        for who in range(rng.integers(10, 20))
        for day in rng.choice(12, rng.integers(3, 8), replace=False)
        for _ in range(rng.integers(1, 4))
    ]
    arrays = of_visits(visits, split_by=split_by, split_seed=seed).arrays
    homes = {image: split for split in SPLITS for image in arrays[f"{split}_images"]}
    assert sorted(np.concatenate([arrays[f"{s}_images"] for s in SPLITS])) == [*range(len(visits))]
    units = [visit[0] if split_by == "identity" else visit for visit in visits]
    assert len({(units[image], split) for image, split in homes.items()}) == len(set(units))
    for a, b, label in np.concatenate([arrays["val_pairs"], arrays["test_pairs"]]):
        assert label == (visits[a][0] == visits[b][0]) and visits[a] != visits[b]
        if split_by == "encounter":
            assert SPLITS.index(homes[a]) > SPLITS.index(homes[b])
            assert not label or int(visits[a][1][4:]) > int(visits[b][1][4:])


def test_a_shared_date_is_in_one_split_and_the_test_is_searched_in_the_catalogue():
    days = [f"{day}/{month}/2024" for month, day in ((1, 30), (2, 14), (3, 1), (10, 2), (11, 1))]
    visits = [(who, day) for who in range(4) for day in days for _ in range(2)] + [(9, days[-1])]
    arranged = of_visits(visits, split_by="encounter")
    dates = {s: {visits[i][1] for i in arranged.arrays[f"{s}_images"]} for s in arranged.counts}
    assert (dates["val"], dates["test"], dates["gallery"]) == ({days[3]}, {days[4]}, {*days[:4]})
    assert (
        arranged.counts["query"]["images"] == 8
        and "1 test images of newcomers" in arranged.notes[1]
    )
    assert not arranged.warnings


@pytest.mark.parametrize(
    "dates",
    [
        ("Jan 2020", "Feb 2020", "Apr 2020"),
        ("30012020", "20022020", "13032020"),
        ("20191230", "20200120", "20200213"),
        ("9-Dec-19", "2-Feb-20", "1-Apr-20"),
        ("12/30/2019", "1/20/2020", "11/2/2020"),
        ("visit 2", "visit 9", "visit 10"),
    ],
)
def test_the_last_date_is_the_test(dates):
    arranged = of_visits(
        [(who, date) for who in range(4) for date in dates * 2], split_by="encounter"
    )
    assert [set(arranged.arrays[f"{split}_images"] % 3) for split in SPLITS] == [{0}, {1}, {2}]
    assert not arranged.warnings


def test_encounters_without_an_order_are_named():
    visits = [(who, name) for who in range(4) for name in ("wet", "dry", "cold") * 2]
    assert warning(of_visits(visits, split_by="encounter"), "tell no order")
    visits = [(who, day) for who in range(4) for day in ("30/01/2020", "20/02/2020", "lost")]
    with pytest.raises(UserError, match="'lost' is unclear"):
        of_visits(visits, split_by="encounter")


def test_given_splits_of_known_individuals_are_searched_in_the_catalogue(here):
    rows = [(path, p, s, SPLITS[max(0, s - 1)]) for path, p, s in shots()]
    arranged = prepared(write(rows, "path,identity,visit,split"), split_by="encounter")[1]
    assert [arranged.counts[side]["images"] for side in ("query", "gallery")] == [12, 36]
    assert not arranged.warnings


def test_splits_by_encounter_that_cannot_be_made(here):
    with pytest.raises(UserError, match="order of dates"):
        of_visits(
            [(who, day) for who in range(4) for day in ("1/2/24", "2/1/24", "3/3/24")],
            split_by="encounter",
        )
    with pytest.raises(UserError, match="3 or more encounters"):
        of_visits([(who, day) for who in range(4) for day in "ab"], split_by="encounter")
    with pytest.raises(UserError, match="gives no encounters"):
        prepared(write([shot[:2] for shot in shots()]), split_by="encounter")


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        ("Date", "2024-05-0{day} 10:0{s}:00"),
        ("timestamp", "1600{day}0000{s}"),
        ("session_id", "v{day}"),
        ("visit", "{day}"),
    ],
)
def test_a_column_gives_the_encounter(here, title, cell):
    rows = [(path, p, cell.format(day=s // 2 + 1, s=s)) for path, p, s in shots()]
    arrays = prepared(write(rows, f"path,animal,{title}"))[1].arrays
    assert arrays["test_encounters"].tolist() == [0, 0, 1, 1] * (len(arrays["test_images"]) // 4)
    assert all(a // 2 != b // 2 for a, b, _ in arrays["test_pairs"])


def test_encounters_that_change_nothing_leave_the_dataset_as_it_was(here):
    plain = prepared(write([shot[:2] for shot in shots()], "path,identity"))[1]
    for cell in ("{s}", "{p}"):
        rows = [(path, p, cell.format(p=p, s=s)) for path, p, s in shots()]
        arranged = prepared(write(rows, "path,identity,date"))[1]
        np.testing.assert_equal((arranged.arrays, arranged.meta), (plain.arrays, plain.meta))
    assert warning(arranged, "no individual is seen in two encounters")


def test_ranking_leaves_out_the_querys_camera_and_its_encounter():
    query = Labels(np.array([5]), np.array([1]), None, np.array([7]))
    gallery = Labels(np.array([5, 5, 5, 6]), np.array([1, 2, 2, 1]), None, np.array([8, 7, 8, 7]))
    matches, easy, _ = next(relevant_entries(query, gallery))
    assert (matches.tolist(), easy.tolist()) == ([2], [0, 1])


def test_sparse_pairs():
    rows = [(n, n + 1, 1) for n in range(0, 120, 2)] + [(n, n + 7, 0) for n in range(0, 110, 2)]
    assert warning(of_pairs(rows), "is sparse", "100%", "`image,identity`")
    leaking = [f"person{n // 6}/{n}.png" for n in range(120)]
    joined = of_pairs(rows, names=leaking)
    assert warning(joined, "is sparse", "by their paths, 20 individuals")
    assert sum(joined.counts[split]["identities"] for split in SPLITS) == 20
    assert all(label == (a // 6 == b // 6) for a, b, label in joined.arrays["test_pairs"])
    assert not of_pairs(rows, names=[f"person{n // 2}/{n}.png" for n in range(120)]).warnings


@pytest.mark.parametrize("foldered", [False, True])
def test_the_rows_that_join_a_giant_are_named_and_left_out(foldered):
    rows = (
        cliques(20)
        + [(4 * p, 4 * p + 5, 1) for p in range(6)]
        + [(n, 79 - n, 0) for n in range(28)]
    )
    names = [f"{n // 4}/{n}.png" for n in range(80)] if foldered else None
    arranged = of_pairs(rows, names=names)
    named = re.findall(r"\d+", warning(arranged, "28 images into one giant").partition("out:")[2])
    assert sorted(map(int, named)) == [*range(121, 127)]
    assert sum(arranged.counts[split]["identities"] for split in SPLITS) == 20


def test_a_chain_that_no_row_explains_is_refused():
    rows = cliques(12) + [(n, n + 1, 1) for n in range(48, 100)]
    with pytest.raises(UserError, match=r"53 images into one giant.*unknown_identity: false"):
        of_pairs(rows)
    assert sum(c["images"] for c in of_pairs(rows, unknown_identity=False).counts.values()) == 101


@pytest.mark.parametrize("seed", range(4))
def test_a_named_giant_is_thinned_and_never_tested(seed):
    visits = [(n // 4 if n < 40 else "misc", "") for n in range(840)]
    arranged = of_visits(visits, split_seed=seed)
    assert warning(arranged, "'misc' is a giant", "800 images, of which 16", "unknown_identity")
    assert [np.sum(arranged.arrays[f"{split}_images"] >= 40) for split in SPLITS] == [16, 0, 0]


def test_a_run_without_negatives_is_refused():
    visits = [(n // 4 if n < 40 else "misc", "") for n in range(840)]
    placed = {mark("name", "misc"): "train"}
    arrays = of_visits(visits, placed=placed, unknown_identity=False).arrays
    settings = resolve_run(get_spec("reid"), {"model": "embedding", "dataset": "d"})
    with pytest.raises(UserError, match=r"\d+% of the batches would hold one identity.*800 of"):
        make_sampler(settings, SimpleNamespace(arrays=arrays))


def homes_of(arranged):
    return {int(image): split for split in SPLITS for image in arranged.arrays[f"{split}_images"]}


@given(SEEDS, st.integers(6, 40), st.booleans())
def test_an_individual_stays_in_its_split_as_photos_and_individuals_are_added(seed, people, paired):
    rng, whose = np.random.default_rng(seed), [*np.arange(people).repeat(2)]
    placed, before = {}, {}
    for _ in range(3):
        # In a pair list, new files may well sort before the old ones.
        order = rng.permutation(len(whose))
        if paired:
            rows = [(order[whose.index(who)], order[n], 1) for n, who in enumerate(whose)]
            rows, columns = (
                [row for row in rows if row[0] != row[1]],
                ["image_a", "image_b", "label"],
            )
        else:
            rows, columns = [(order[n], str(who), "") for n, who in enumerate(whose)], IDENTITIES
        keys = {"contents": np.argsort(order), "split_seed": seed, "unknown_identity": False}
        arranged = arranged_from(rows, columns, placed=placed, **keys)
        homes = homes_of(arranged)
        now = {who: homes[order[n]] for n, who in enumerate(whose)}
        assert before.items() <= now.items()
        placed, before = placed | arranged.placed, now
        whose += [*rng.integers(people, size=9), *(max(whose) + 1 + np.arange(5)).repeat(2)]


def test_names_alone_decide_the_splits_of_a_large_set_and_their_shares():
    few, many = (of_visits([(n // 2, "") for n in range(count)]) for count in (150, 2000))
    assert homes_of(few).items() <= homes_of(many).items() and not many.remembered
    shares = [many.counts[split]["images"] / 2000 for split in SPLITS]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.04)


@given(SEEDS)
def test_wrong_pairs_that_the_others_outvote_are_left_out(seed):
    rng = np.random.default_rng(seed)
    rows = np.array([(a, b, a // 5 == b // 5) for a, b in combinations(range(50), 2)])
    wrong = np.concatenate([rng.choice(np.flatnonzero(rows[:, 2] == n), 1) for n in (0, 0, 0, 1)])
    rows[wrong, 2] ^= 1
    arranged = of_pairs(rows.tolist(), split_seed=seed)
    named = re.findall(r"\d+", warning(arranged, "contradict others").partition("of rows")[2])
    assert {*map(int, named)} == {*(wrong + 1)}
    for a, b, label in np.concatenate([arranged.arrays[f"{split}_pairs"] for split in SPLITS]):
        assert label == (a // 5 == b // 5)


def test_a_pair_with_both_labels_loses_both_and_stays_in_one_split():
    for seed in range(8):
        arranged = of_pairs([*cliques(12), (0, 4, 1), (4, 0, 0)], split_seed=seed)
        assert homes_of(arranged)[0] == homes_of(arranged)[4] and warning(
            arranged, "2 pairs contradict"
        )
        assert sum(arranged.counts[split]["identities"] for split in SPLITS) == 12


def test_inverted_labels_are_refused_even_without_folders():
    rows = [(a, b, a // 4 != b // 4) for a, b in combinations(range(40), 2)]
    with pytest.raises(UserError, match=r"unless 1 means different.*`same_label`"):
        of_pairs([(a, b, int(label)) for a, b, label in rows])
