import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairsight.core import feature_cache
from pairsight.core.feature_cache import Shelf, shelf
from pairsight.errors import UserError
from pairsight.files import cache_folder

WRITERS = """
import os, random, signal, time
import numpy as np
from pairsight.core import feature_cache

def write(first):
    shelf = feature_cache.shelf("shared")
    for content in range(first, first + 10**6):
        shelf.put(content, {"row": np.full(2000, content)})
        if content % 5 == 4:
            shelf.flush()
            os.write(1, b"%d\\n" % content)

for round in range(5):
    workers = [os.fork() or write(10**6 * (3 * round + n)) for n in range(3)]
    time.sleep(0.2 + random.Random(round).random() / 5)
    for worker in workers:
        os.kill(worker, signal.SIGKILL), os.waitpid(worker, 0)
"""


def row_of(content, size=2000):
    return {"row": np.full(size, content)}


def filled(key, contents):
    own = shelf(key)
    for content in contents:
        own.put(content, row_of(content))
    own.flush()
    return own


def reopened(own):
    (again := Shelf(own.folder)).refresh()
    return again


def packs():
    return sorted(cache_folder("features").glob("*/[!.]*.pack"))


@given(st.lists(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=4), max_size=30))
def test_what_is_put_is_found_by_another_process_and_under_no_other_key(batches):
    for contents in batches:
        filled(batches, contents)
    again, other = reopened(shelf(batches)), shelf([batches, "int8"])
    for content in (content for contents in batches for content in contents):
        assert (again.get(content)["row"] == content).all() and other.get(content) is None
    assert len([*again.folder.glob("*")]) <= feature_cache.MOST_SMALL_PACKS + 2


@pytest.mark.slow
def test_writers_that_are_killed_leave_all_that_they_had_finished():
    done = subprocess.run([sys.executable, "-c", WRITERS], capture_output=True, check=True)
    own, lasts = shelf("shared"), [*map(int, done.stdout.split())]
    assert len({last // 10**6 for last in lasts}) > 5
    assert all((own.get(n)["row"] == n).all() for last in lasts for n in range(last - 4, last + 1))


def test_damage_anywhere_gives_no_wrong_row():
    own, (file,) = filled("key", range(4)), packs()
    whole = file.read_bytes()
    for place in [*range(400), 9000, len(whole) - 1]:
        for content in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :],
        ):
            file.write_bytes(content)
            found = {n: row for n in range(4) if (row := reopened(own).get(n))}
            assert all(np.array_equal(row["row"], row_of(n)["row"]) for n, row in found.items())
            assert len(found) < 4 or len(content) == len(whole)


def test_the_least_recently_used_go_when_it_is_full(monkeypatch):
    monkeypatch.setenv("PAIRSIGHT_CACHE_GB", "0.0004")
    for age, key in enumerate("ab"):
        os.utime(next(filled(key, range(10)).folder.iterdir()), (age, age))
    assert shelf("a").get(0)
    filled("c", range(10))
    assert [bool(shelf(key).get(0)) for key in "abc"] == [True, False, True]
    assert sum(file.stat().st_size for file in packs()) <= 400_000


def test_it_can_be_turned_off_and_a_wrong_size_is_refused(monkeypatch):
    monkeypatch.setenv("PAIRSIGHT_CACHE_GB", "0")
    assert filled("key", [1]).get(1) is None and not packs()
    monkeypatch.setenv("PAIRSIGHT_CACHE_GB", "20GB")
    with pytest.raises(UserError, match="a number of gigabytes"):
        filled("key", [1])
