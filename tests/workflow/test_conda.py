"""`--sdm conda`, with a real conda and an environment that needs no download."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support.cases import reid
from support.project import Project

pytestmark = pytest.mark.slow

# Where .ci/run puts one.
OWN = Path("~/.cache/pairsight/conda/bin").expanduser()
CONDA = shutil.which("conda") or shutil.which("conda", path=OWN)

PYTHON = f"""\
mkdir -p "$CONDA_PREFIX/bin"
printf '#!/bin/sh\\necho "Python of $CONDA_PREFIX"\\nexec "{sys.executable}" "$@"\\n' \\
  > "$CONDA_PREFIX/bin/python"
chmod +x "$CONDA_PREFIX/bin/python"
"""


@pytest.mark.skipif(not CONDA, reason="no conda on PATH")
def test_a_job_runs_its_environments_python_though_base_is_active(tmp_path):
    runs = {"a": reid.TINY | {"dataset": "people", "model": "embedding"}}
    config = {"datasets": {"people": reid.dataset(tmp_path / "people")}, "runs": runs}
    project = Project.create(tmp_path / "project", config)
    (project / "envs").mkdir()
    (project / "envs/cpu.yaml").write_text("channels: [conda-forge]\ndependencies: []\n")
    (project / "envs/cpu.post-deploy.sh").write_text(PYTHON)
    project.environment |= {"CONDA_OFFLINE": "true", "CONDA_REGISTER_ENVS": "false"}
    project.environment.pop("CONDA_AUTO_STACK", None)
    script = 'eval "$("$0" shell.bash activate base)" && exec "$@"'
    snakemake = [Path(sys.executable).with_name("snakemake"), "--cores=1", "--sdm=conda"]
    output = project.run(
        *("bash", "-c", script, CONDA, *snakemake, "--", "results/_datasets/people/manifest.json")
    )
    assert f"Python of {project / '.snakemake/conda'}{os.sep}" in output
