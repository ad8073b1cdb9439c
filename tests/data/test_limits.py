"""Small files that would take very long, or very much memory. Each runs under a cap on both."""

import os
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
from support.lists import draw, shots

from pairsight.config import read_config
from pairsight.errors import UserError

pytestmark = pytest.mark.usefixtures("here")

CONFIG = "datasets: {d: {train: a.csv}}\nruns:\n  r: {dataset: d, model: embedding, %s}\n"


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    command = [sys.executable, "-c", "from pairsight.cli import main; main()", *arguments]
    threads = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    return subprocess.run(
        command, preexec_fn=cap, env=os.environ | threads, capture_output=True, text=True
    )


@pytest.mark.slow
def test_a_line_of_a_gigabyte_is_refused():
    Path("list.csv").write_text("path,identity\n" + "a.png,1\n" * 1000)
    os.truncate("list.csv", 1 << 30)
    assert "row 1002: longer than the limit" in capped("check", "list.csv").stderr
    with pytest.raises(UserError, match="is no config"):
        read_config(Path("list.csv"))


@pytest.mark.slow
@pytest.mark.parametrize("depth", [900, 10**6, None])
def test_a_model_that_is_too_deep_or_too_large_is_refused(depth):
    parts = '"format_version": 1, "meta": {}, "calibration": {}, "settings": {"a": '
    Path("model.json").write_text("{" + parts + "[" * (depth or 1) + "]" * (depth or 1) + "}}")
    if depth is None:
        os.truncate("model.json", 1 << 30)
    assert "model.json is damaged" in capped("compare", ".", "a.png", "b.png").stderr


def workbook(**cells):
    book = openpyxl.Workbook()
    for row in [("path", "identity"), *(shot[:2] for shot in shots())]:
        book.active.append(row)
    for place, text in cells.items():
        book.active[place] = text
    book.save("list.xlsx")
    draw(*(path for path, *_ in shots()))


@pytest.mark.slow
def test_notes_in_the_far_corners_of_a_sheet_are_left_out():
    workbook(XFD3="see me", A1048576="the end")
    done = capped("check", "list.xlsx", "--json")
    assert '"images": 48' in done.stdout and "'XFD3', 'A1048576'" in done.stderr


@pytest.mark.slow
def test_a_note_at_the_far_end_of_every_row_is_refused():
    workbook(**{f"XFD{row}": "x" for row in range(1, 3000)})
    assert "limit of 20,000,000 empty cells" in capped("check", "list.xlsx").stderr


@pytest.mark.slow
def test_a_workbook_that_expands_is_refused():
    workbook()
    with zipfile.ZipFile("list.xlsx") as small, zipfile.ZipFile("big.xlsx", "w", 8) as big:
        for name in small.namelist():
            big.writestr(name, small.read(name) + b" " * 50_000_000 * name.endswith("sheet1.xml"))
    assert "big.xlsx expands to 50 MB" in capped("check", "big.xlsx").stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"seeds: {[*range(100)]}, grid: {{steps: {[*range(1, 101)]}}}", "10,000 runs, and the"),
        ("steps: " + "[" * 2000 + "]" * 2000, "line 3: the YAML is past the limit of 50 levels"),
        ("steps: &self [*self]", "line 3: the YAML is past"),
        (
            "a0: &a0 [0], "
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}], " for n in range(12)),
            "200,000 values",
        ),
    ],
    ids=["grid", "nesting", "loop", "aliases"],
)
def test_configs_past_a_limit_are_refused(keys, message):
    Path("config.yaml").write_text(CONFIG % keys)
    with pytest.raises(UserError, match=f"config.yaml.*{message}"):
        read_config(Path("config.yaml"))
