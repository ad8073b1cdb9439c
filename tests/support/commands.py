"""The `pairsight` command, called in this process."""

import contextlib
import io
import json
import logging
from dataclasses import dataclass
from unittest import mock

from pairsight.cli import main


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def pairsight(*arguments, succeeds=True):
    """An exception that would print a traceback is raised here."""
    out, err, logger = io.StringIO(), io.StringIO(), logging.getLogger("pairsight")
    with (
        mock.patch("sys.argv", ["pairsight", *map(str, arguments)]),
        # The command takes over this logger, which other tests capture.
        mock.patch.multiple(logger, handlers=[], propagate=True),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        code = None
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    message = err.getvalue() + (code if isinstance(code, str) else "")
    assert (not code) == succeeds, message or out.getvalue()
    return Outcome(out.getvalue(), message)


def refusal(*arguments):
    outcome = pairsight(*arguments, succeeds=False)
    assert not outcome.out
    return outcome.err
