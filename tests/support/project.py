"""Copies of the repository in which real Snakemake, DVC and git run."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from support import warm

ROOT = Path(__file__).parents[2]
FILES = ("Snakefile", "dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore")


class Project:
    def __init__(self, folder):
        self.folder, self.warm = Path(folder), True
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            # Conversion for ONNX Runtime would add seconds to each training.
            "PAIRSIGHT_RUNTIME": "tensorflow",
            "DVC_SITE_CACHE_DIR": str(self.folder.parent / "dvc-site-cache"),
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        }

    @classmethod
    def create(cls, folder, config=None):
        project = cls(folder)
        for name in ("workflow/profiles", "workflow/report", "config"):
            shutil.copytree(ROOT / name, project / name)
        (project / ".dvc").mkdir()
        for name in FILES:
            shutil.copy(ROOT / name, project / name)
        if config:
            project.configure(config)
        return project

    def __truediv__(self, name):
        return self.folder / name

    def configure(self, config, name="config/config.yaml"):
        (self / name).write_text(yaml.safe_dump(config, sort_keys=False))

    def run(self, *command, succeeds=True):
        """The command's output, both streams together."""
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env=self.environment | (warm.environment() if self.warm else {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stdout
        return result.stdout

    def snakemake(self, *arguments, succeeds=True):
        return self.run("snakemake", "--cores", "1", *arguments, succeeds=succeeds)

    def pending(self, *arguments):
        return jobs(self.snakemake("--dry-run", *arguments))

    def forget_checkpoints(self):
        """So that a resume cannot pass for a restore."""
        shutil.rmtree(self / "checkpoints", ignore_errors=True)

    def took_a_step(self):
        return any(self.folder.glob("checkpoints/**/*.safetensors"))

    def model(self, run):
        """The bytes of all that a run's training wrote."""
        folder = self / "results" / run
        files = [*folder.glob("model/[!.]*"), folder / "history.csv", folder / "trained.json"]
        return {file.name: file.read_bytes() for file in files}


def jobs(output):
    """The jobs in Snakemake's output, such as {"train a", "report"}."""
    found = set()
    for rule, body in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE):
        names = re.search(r"^    wildcards: (.*)", body, re.MULTILINE)
        found.add(" ".join([rule, *re.findall(r"=([^,]+)", names[1] if names else "")]))
    return found - {"all", "default"}
