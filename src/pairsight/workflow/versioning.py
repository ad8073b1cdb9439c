"""DVC's first stage: record the inputs of config/config.yaml, wherever they live."""

import subprocess
import sys
from pathlib import Path

import yaml

from pairsight.config import read_config
from pairsight.errors import UserError
from pairsight.files import write_json
from pairsight.workflow import sources
from pairsight.workflow.paths import STATE
from pairsight.workflow.plan import Plan


def record_inputs(config_file: Path = Path("config/config.yaml")) -> None:
    """Update data.dvc, and write a file that changes whenever the workflow has work to do."""
    config = read_config(config_file)
    outputs = yaml.safe_load(Path("dvc.yaml").read_bytes())["stages"]["workflow"]["outs"]
    if not any(
        config.results_dir.as_posix() in entry for entry in outputs if isinstance(entry, dict)
    ):
        raise UserError(
            f"{config_file} sets `results_dir: {config.results_dir}`, which dvc.yaml does not "
            "track. Remove that key, or rename `results` in dvc.yaml."
        )
    plan = Plan(config)
    if Path("data").is_dir():
        subprocess.run([sys.executable, "-m", "dvc", "add", "--quiet", "data"], check=True)
    record = {
        "datasets": plan.digests,
        "training": {name: plan.training_key(name) for name in config.runs},
        "code": sources.source_digest("*"),
    }
    write_json(STATE / "inputs.json", record)
