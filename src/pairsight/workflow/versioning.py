"""DVC's first stage: record the inputs of config/config.yaml, wherever they live."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from pairsight.config import read_config
from pairsight.config.loading import Config
from pairsight.errors import UserError
from pairsight.files import write_json
from pairsight.workflow.history import fetch_models, git
from pairsight.workflow.paths import CONFIG, INPUTS
from pairsight.workflow.plan import Plan
from pairsight.workflow.revisions import CORRECTIONS

DATA = Path("data")


def _should_add_data(config: Config) -> bool:
    """Not a folder that no dataset uses, nor one that its owner versions in another way."""
    if not DATA.is_dir() or DATA.is_symlink():
        return False
    if Path("data.dvc").exists():
        return True
    paths = [p for d in config.datasets.values() for p in (*d.sources().values(), *d.roots())]
    used = any(Path(os.path.abspath(path)).is_relative_to(DATA.absolute()) for path in paths)
    return used and not git("ls-files", "data") and not any(DATA.rglob("*.dvc"))


def _add_data() -> None:
    command = [sys.executable, "-m", "dvc", "add", str(DATA)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise UserError(
            f"`dvc add data` failed:\n{result.stderr.strip()}\nMend that, or move the data out of "
            "data/, where DVC notices changes but stores nothing."
        )


def record_inputs(config_file: Path = CONFIG) -> None:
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
    if _should_add_data(config):
        _add_data()
    fetch_models(plan, config_file)
    record = {
        "datasets": plan.digests,
        "training_keys": {name: plan.training_key(name) for name in config.runs},
        "code": len(CORRECTIONS),
    }
    write_json(INPUTS, record)
