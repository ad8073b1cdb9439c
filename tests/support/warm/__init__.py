"""Real Snakemake, DVC and jobs, without importing their libraries again for each process.

Imports cost more than the tiny runs do. So `sitecustomize.py` hands each of these commands to a
server that has made the imports, and which forks to run it with the caller's files and environment.
"""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


@functools.cache
def environment():
    """The variables that make commands start warm. The server ends when this process does."""
    folder = tempfile.mkdtemp(prefix="warm-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    command = [sys.executable, "-P", HERE / "server.py", f"{folder}/socket"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert server.stdout.readline() == b"ready\n"
    atexit.register(server.communicate)
    search = [str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(search), "WARM_SERVER": f"{folder}/socket"}
