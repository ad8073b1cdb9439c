import os
import shutil
import subprocess
import sys
from pathlib import Path

from support.project import ROOT


def test_the_import_contract_holds_and_catches_wrong_imports_even_of_types(tmp_path):
    shutil.copytree(ROOT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)

    def lint():
        command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
        environment = os.environ | {"PYTHONPATH": "src", "COLUMNS": "200"}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert lint().returncode == 0
    wrong = {
        "core": "tasks.reid.task",
        "tasks/text": "training.loop",
        "tasks/classify": "tasks.text",
    }
    for package, target in wrong.items():
        (tmp_path / "src/pairsight" / package / "wrong.py").write_text(
            f"from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import pairsight.{target}\n"
        )
    result = lint()
    assert result.returncode == 1 and "0 kept, 3 broken" in result.stdout
    assert all(f"wrong -> pairsight.{target}" in result.stdout for target in wrong.values())
