"""All the checks, as one result."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pairsight import formats
from pairsight.config.loading import Config, read_config
from pairsight.doctor.check import Check
from pairsight.doctor.devices import check_devices
from pairsight.doctor.disk import check_disk
from pairsight.doctor.downloads import check_downloads
from pairsight.doctor.environment import check_environment, describe_system
from pairsight.doctor.remote import check_remote
from pairsight.doctor.submission import check_in_job
from pairsight.errors import UserError
from pairsight.files import Json

USUAL_CONFIG = Path("config/config.yaml")


def _read(file: Path | None) -> tuple[Config | None, Check]:
    if file is None and not USUAL_CONFIG.exists():
        return None, Check("config", True, f"There is no {USUAL_CONFIG} here to check.")
    try:
        config = read_config(file or USUAL_CONFIG)
    except UserError as error:
        return None, Check("config", False, str(error))
    return config, Check("config", True, f"{file or USUAL_CONFIG} has {len(config.runs)} run(s).")


def _shareable(detail: str) -> str:
    """Without the passwords and signatures that a URL may hold."""
    return re.sub(r"\?[^\s=]+=[^\s)]*[^\s).:,]", "?...", re.sub(r"(?<=://)[^/\s]*@", "", detail))


def examine(config_file: Path | None, profile: str | None) -> Json:
    """With a `profile`, the devices are those of a submitted job."""
    config, about_config = _read(config_file)
    checks, systems = [check_environment(), about_config], {"system": describe_system()}
    with ThreadPoolExecutor() as pool:
        downloads, remote = pool.submit(check_downloads, config), pool.submit(check_remote)
        disk = pool.submit(check_disk, config)
        if profile:
            devices, systems["job_system"] = check_in_job(profile, config)
        else:
            devices = check_devices()
        checks += [*devices, *downloads.result(), *disk.result(), remote.result()]
    return {
        **formats.stamp("doctor"),
        "ok": all(check.ok for check in checks),
        "checks": [check._asdict() | {"detail": _shareable(check.detail)} for check in checks],
    } | systems
