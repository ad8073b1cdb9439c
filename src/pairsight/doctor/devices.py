"""The checks of a machine's devices, here or inside a submitted job."""

import argparse
import json
from pathlib import Path

from pairsight import formats
from pairsight.doctor import steps
from pairsight.doctor.check import Check, bounded, module_command
from pairsight.doctor.driver import check_driver
from pairsight.doctor.environment import check_environment, describe_system
from pairsight.files import write_json
from pairsight.training.gpus import visible_gpus

SECONDS = 180
"""Importing TensorFlow from a busy network file system can itself take a minute."""


def _watched(*arguments: str) -> list[Check]:
    """What `steps.py` reports. A check that it began and did not end has failed."""
    output = bounded([*module_command(steps.__name__), *arguments], SECONDS)
    checks = {"": Check("tensorflow", False, f"No start: {output.cause()}. {steps.REINSTALL}")}
    failed = set()
    for line in output.out.splitlines():
        if line.startswith(steps.MARK):
            name, ok, detail = json.loads(line.removeprefix(steps.MARK))
            checks.pop("", None)
            # Each node reports the step across them, and the first failure tells the most.
            if name not in failed:
                unfinished = f"It did not finish: {output.cause()}. {detail}"
                checks[name] = Check(name, bool(ok), unfinished if ok is None else detail)
            if ok is False:
                failed.add(name)
    return list(checks.values())


def check_devices() -> list[Check]:
    return [check_driver(), *_watched()]


def _check_grant(wanted: int) -> Check:
    given = len(visible_gpus())
    remedy = " Check the partition and the GPU resources of `train` in the profile."
    detail = f"The job asked for {wanted} GPU(s) on each node and has {given}."
    return Check("GPUs", given >= wanted, detail + remedy * (given < wanted))


def main() -> None:
    """The submitted job. It succeeds whatever it finds, or Snakemake would delete its file."""
    parser = argparse.ArgumentParser()
    parser.add_argument("output", type=Path)
    for name in ("--gpus", "--nodes", "--threads"):
        parser.add_argument(name, type=int, required=True)
    options = parser.parse_args()
    checks = [check_environment(), _check_grant(options.gpus), *check_devices()]
    if options.nodes > 1 and all(check.ok for check in checks):
        checks += _watched(f"--nodes={options.nodes}", f"--threads={options.threads}")
    found = {**formats.stamp("doctor"), "checks": checks, "system": describe_system()}
    write_json(options.output, found)
