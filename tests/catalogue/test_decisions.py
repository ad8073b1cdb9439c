import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.catalogue import contents, sighting_of
from support.commands import pairsight, refusal

from pairsight.catalogue import boxes, decisions
from pairsight.catalogue.journal import undo
from pairsight.catalogue.queue import Queue
from pairsight.catalogue.store import Stale, Store
from pairsight.core import feature_cache
from pairsight.data.images import load
from pairsight.data.pictures import content_of
from pairsight.errors import UserError
from pairsight.files import cache_folder


def decide(command, *arguments):
    return pairsight("catalogue", command, "lions", *arguments, "--json").json


def offered(sighting):
    (own,) = (own for own in decide("queue")["sightings"] if own["id"] == sighting)
    return [candidate["identity"] for candidate in own["candidates"]]


def name_of(store, sighting):
    return store.value("SELECT identity FROM named WHERE id = ?", [sighting])


def test_the_log_has_who_when_and_what_the_model_said(store):
    first = decide("queue")["sightings"][0]
    best = first["candidates"][0]
    decide("name", first["id"], best["identity"], "--who", "Amara")
    row = decide("history")["decisions"][0]
    assert (row["who"], row["sighting"], row["kind"]) == ("Amara", first["id"], "name")
    assert row["probability"] == pytest.approx(best["probability"]) and row["time"] > "2026"
    assert row["model"] == store.setting("model")["key"]


def test_a_rejected_name_is_not_offered_again_even_after_a_merge(store):
    sighting = sighting_of(store, "p02/5")
    assert offered(sighting)[0] == "p02"
    decide("reject", sighting, "p02")
    assert "p02" not in offered(sighting)
    decide("merge", "p02", "p05")
    assert not {"p02", "p05"} & {*offered(sighting)}
    decide("undo"), decide("undo")
    assert offered(sighting)[0] == "p02"


def test_a_merge_is_undone_long_afterwards(store):
    merge = decide("merge", "p01", "p02")["decision"]
    decide("name", later := sighting_of(store, "p02/5"), "p02")
    decide("merge", "p02", "p03")
    assert name_of(store, earlier := sighting_of(store, "p01/0")) == "p03"
    decide("undo", "--decision", merge)
    assert (name_of(store, earlier), name_of(store, later)) == ("p01", "p03")


def test_a_decision_that_a_later_one_builds_on_stays(store):
    first = decide("name", sighting := sighting_of(store, "p02/5"), "p02")["decision"]
    later = decide("name", sighting, "p03")["decision"]
    assert f"Decision {later} builds" in refusal("catalogue", "undo", "lions", "--decision", first)
    assert name_of(store, sighting) == "p03"


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["name", 999, "p01"], "no sighting 999"),
        (["name", 5, " "], "1 to 200"),
        (["name", 5, "unknown"], "nobody is identified"),
        (["reject", 5, "p1"], "No individual is called 'p1'"),
        (["merge", "p01", "p01"], "one individual already"),
        (["forget", "nobody", "--yes"], "No individual"),
    ],
)
def test_a_mistake_changes_nothing(store, arguments, cause):
    before = contents(store)
    assert cause in refusal("catalogue", arguments[0], "lions", *arguments[1:])
    assert contents(store) == before


def test_of_several_who_saw_one_view_only_one_decides(store):
    seen = store.row("sightings", sighting_of(store, "p02/5"))

    def attempt(number):
        with suppress(Stale):
            return decisions.name(store, seen["id"], f"p0{number}", seen["revision"]) and number

    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, pool.map(attempt, range(1, 9)))
    assert name_of(store, seen["id"]) == f"p0{winner}" and len(decide("history")["decisions"]) == 2


NUMBERS, NAMES = st.integers(1, 14), st.sampled_from(["p00", "p01", "p02", "Ñandú", "a'; --"])
CORNERS = st.sampled_from([(0, 0, 12, 20), (4, 8, 16, 32)])
STEPS = st.one_of(
    st.tuples(st.sampled_from([decisions.name, decisions.new, decisions.reject]), NUMBERS, NAMES),
    st.tuples(st.sampled_from([decisions.cannot_tell, decisions.keep, boxes.separate]), NUMBERS),
    st.tuples(st.just(decisions.set_side), NUMBERS, st.sampled_from(decisions.SIDES)),
    st.tuples(
        st.sampled_from([decisions.rename, decisions.merge, decisions.apart, decisions.note]),
        *(NAMES, NAMES),
    ),
    st.tuples(st.just(decisions.split), NAMES, st.lists(NUMBERS, max_size=2), NAMES),
    st.tuples(st.just(decisions.name_all), st.lists(st.tuples(NUMBERS, NAMES, st.none()))),
    st.tuples(st.just(boxes.correct), NUMBERS, CORNERS),
    st.tuples(st.just(boxes.draw), NUMBERS, st.none(), CORNERS),
)


@given(st.lists(STEPS, min_size=5, max_size=30))
def test_any_decisions_undone_restore_each_earlier_state(month, tmp_path_factory, steps):
    shutil.copy(month / "lions/catalogue.sqlite", folder := tmp_path_factory.mktemp("copy"))
    store, states = Store(folder), []
    store.run("PRAGMA synchronous = OFF")
    queue = Queue(store)

    def assert_followed():
        queue.follow()
        follower = queue.state
        rows = store.run("SELECT id, root, name FROM individuals")
        assert all((follower.roots[n], follower.names[n]) == (root, name) for n, root, name in rows)

    for step, *arguments in steps:
        before, made = contents(store), 0
        with suppress(UserError):
            made = step(store, *arguments)
        assert made or contents(store) == before
        states += [before] * bool(made)
        assert_followed()
    for before in reversed(states):
        undo(Store(folder) if before is states[0] else store)
        assert contents(store) == before
        assert_followed()
    assert not store.rows("PRAGMA foreign_key_check")


def test_doubts_are_two_names_for_one_and_a_wrong_name(store):
    assert not decide("doubts")["wrong"]
    decide("name", sighting_of(store, "p03/4"), "twin")
    decide("name", sighting_of(store, "p03/5"), "twin")
    decide("name", wrong := sighting_of(store, "p07/5"), "p09")
    found = decide("doubts")
    pairs = [{own["name"] for own in pair["individuals"]} for pair in found["duplicates"]]
    assert {"p03", "twin"} in pairs[:2]
    assert (wrong, "p07") in [(own["sighting"], own["suggested"]) for own in found["wrong"]]
    decisions.apart(store, "p03", "twin"), decisions.keep(store, wrong)
    later = decide("doubts")
    assert later["duplicate_count"] == found["duplicate_count"] - 1
    assert wrong not in [own["sighting"] for own in later["wrong"]]


def test_forget_asks_and_then_leaves_no_trace(store, month, monkeypatch):
    decisions.rename(store, "p05", "Jane Roe"), decisions.note(store, "Jane Roe", "a red coat")
    decisions.reject(store, sighting_of(store, "p06/5"), "Jane Roe")
    query = "SELECT crop FROM confirmed WHERE identity = 'Jane Roe'"
    crops, shelf = [store.path(file) for file in store.column(query)], feature_cache.shelf("test")
    pixels = [*map(load, crops), load(str(month / "photos/p05/0.png"))]
    for content in (*map(content_of, pixels), 7):
        shelf.put(content, {"row": pixels[0][0, 0]})
    shelf.flush()

    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    assert "Nothing was erased" in refusal("catalogue", "forget", "lions", "Jane Roe")
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert decide("forget", "Jane Roe")["sightings"] == 4

    assert not any(text in store.file.read_bytes() for text in (b"Jane", b"red coat", b"p05/0"))
    assert len([*store.folder.glob("crops/*/*")]) == 80 and (month / "photos/p05/0.png").exists()
    left = feature_cache.Shelf(next(cache_folder("features").iterdir()))
    left.refresh()
    assert left.get(7) and not any(left.get(content_of(own)) for own in pixels)
    assert decide("show")["individuals"] == 12 and len(decide("queue")["sightings"]) == 32
    decide("undo")
    assert decide("show")["individuals"] == 0
