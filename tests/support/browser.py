"""Pages in a real Chromium."""

import os
import shutil
import subprocess

import pytest

needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="no Chromium")
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)),
]


def shown_pictures(page):
    """How many of the page's images Chromium has decoded, without a console error."""
    # The page allows no script, so a frame round it does the counting.
    (frame := page.absolute().with_name("frame.html")).write_text(
        f'<iframe src="{page.name}" onload="const all = [...this.contentDocument.images];'
        'document.title = all.filter(i => i.naturalWidth).length"></iframe>'
    )
    command = ["chromium", *FLAGS, "--headless", "--allow-file-access-from-files", "--dump-dom"]
    command += ["--enable-logging=stderr"]
    command += [f"--user-data-dir={frame.parent}/profile", frame.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "CONSOLE" not in shown.stderr
    return int(shown.stdout.partition("<title>")[2].partition("</title>")[0])
