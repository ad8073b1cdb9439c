"""Whether DVC's default remote answers. Nothing is written to it."""

import os
import sys
from pathlib import Path
from urllib.parse import urlsplit

from pairsight.doctor.check import Check, bounded, module_command

SECONDS = 40


def check_remote() -> Check:
    if not Path(".dvc").is_dir():
        return Check("DVC remote", True, "This folder is not a DVC project.")
    # In a process of its own, since cloud clients retry for minutes or ask for a password.
    output = bounded(module_command(__name__), SECONDS, {"DVC_NO_ANALYTICS": "1"})
    if output.status == 0:
        return Check("DVC remote", True, output.out.strip())
    remedy = (
        "Check `dvc remote list`, the credentials and the network. Cloud storage needs its "
        "plugin, such as `pip install dvc-s3`."
    )
    return Check("DVC remote", False, f"The remote cannot be used: {output.cause()}. {remedy}")


def _describe() -> str:
    import requests
    from dvc.repo import Repo

    with Repo() as repo:
        if not (name := repo.config["core"].get("remote")):
            return "None is set, so results stay on this disk. `dvc remote add -d` sets one."
        remote = repo.cloud.get_remote()
        url = repo.config["remote"][name]["url"]
        if remote.fs.protocol == "local":
            # DVC would make the folder, but a missing parent is more often a missing mount.
            folder = Path(remote.path) if Path(remote.path).exists() else Path(remote.path).parent
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise OSError(f"{folder} is not a writable folder")
        elif urlsplit(url).scheme in ("http", "https"):
            # DVC's HTTP client takes a server that is down for one without the file.
            verify = repo.config["remote"][name].get("ssl_verify", True)
            answer = requests.head(url, timeout=SECONDS / 2, verify=verify)
            if answer.status_code >= 500:
                answer.raise_for_status()
        else:
            remote.fs.exists(remote.path)
    return f"`{name}` answers, at {url}."


def main() -> None:
    try:
        print(_describe())
    # Each kind of remote has a client with errors of its own.
    except Exception as error:
        sys.exit(" ".join(str(error).split())[:300] or type(error).__name__)
