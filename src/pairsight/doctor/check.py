"""A check's result, and running a program that may hang."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from pairsight import workflow


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str
    """What was found. After a failure, the remedy too."""


class Output(NamedTuple):
    status: int | None
    """None if the time ran out."""
    out: str
    err: str

    def cause(self) -> str:
        """Why the program failed, in a line."""
        if self.status is None:
            return "it did not answer in time"
        lines = (self.err.strip() or self.out.strip()).splitlines()
        return lines[-1].strip().rstrip(".") if lines else f"its exit status is {self.status}"


def module_command(module: str) -> list[str]:
    """Runs a module's `main` with this copy of the package."""
    return [sys.executable, str(Path(workflow.__file__).with_name("launch.py")), "-m", module]


def bounded(
    command: Sequence[str], seconds: float, environment: Mapping[str, str] | None = None
) -> Output:
    # Into files, since a descendant that outlives the program would hold a pipe open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        env = {**os.environ, **(environment or {})}
        child = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env)
        try:
            status = int(child.wait(seconds))
        except psutil.TimeoutExpired:
            status = None
            # Not waited for: a process inside a hung driver does not even die.
            for process in (*child.children(recursive=True), child):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        out.seek(0)
        err.seek(0)
        return Output(status, *(file.read().decode(errors="replace") for file in (out, err)))
