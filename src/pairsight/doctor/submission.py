"""The device checks inside a job, which is submitted as training would be."""

import logging
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pairsight import formats
from pairsight.config.loading import Config
from pairsight.core.settings import JobSettings
from pairsight.doctor.check import Check
from pairsight.files import Json, write_json
from pairsight.project.template import environment
from pairsight.workflow.paths import STATE

MINUTES = 10
"""A short job gets through the queue sooner."""
LOG = STATE / "doctor.log"

log = logging.getLogger(__name__)


def _largest_request(config: Config | None) -> Json:
    runs: list[JobSettings] = [run.settings for run in config.runs.values()] if config else []
    largest = max(runs, key=lambda r: (r.nodes * r.useful_gpus(), r.nodes), default=JobSettings())
    given = largest.model_dump(include={"nodes", "threads", "memory_mb"})
    return given | {"gpus": largest.useful_gpus(), "minutes": MINUTES}


def _cause() -> str:
    lines = LOG.read_text(errors="replace").strip().splitlines()
    telling = [line for line in lines if re.search(r"error:|Error:|Exception|invalid", line)]
    return " ".join(line.strip() for line in (telling or lines)[-2:])[:500].rstrip(".")


def check_in_job(profile: str, config: Config | None) -> tuple[list[Check], Json]:
    """The checks, and the description of the node that ran them."""
    request = _largest_request(config)
    STATE.mkdir(exist_ok=True)
    # In the project, which the nodes share.
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=STATE) as folder, LOG.open("w") as text:
        output, values = Path(STATE, Path(folder).name, "checks.json"), Path(folder, "config.json")
        given = {"environment": environment("gpu" if request["gpus"] else "cpu")}
        write_json(values, {"settings": request, "output": output} | given)
        log.info("Submitting a job, and waiting for it. Snakemake's output is in %s.", LOG)
        command = [
            *(sys.executable, "-m", "snakemake", f"--profile={profile}", f"--configfile={values}"),
            f"--snakefile={Path(__file__).with_name('Snakefile')}",
            *("--jobs=1", "--retries=0", "--nolock", "--drop-metadata"),
            "--slurm-init-seconds-before-status-checks=5",
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=text, stderr=text) as call:
            try:
                call.wait()
            except KeyboardInterrupt:
                call.wait()  # Snakemake has had the signal too, and cancels the job.
                raise
        if not output.exists():
            remedy = f"Check the account and the partition of `train` in the profile, and {LOG}."
            return [Check("job", False, f"The job did not run: {_cause()}. {remedy}")], {}
        found = formats.read("doctor", output)
    checks = [Check(f"job: {name}", ok, detail) for name, ok, detail in found["checks"]]
    return [Check("job", True, f"{profile} ran a job."), *checks], found["system"]
