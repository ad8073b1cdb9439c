"""Whether the pretrained weights are cached, or else within reach. Only a few bytes travel."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from pairsight.backbones import hub
from pairsight.backbones.catalog import Source
from pairsight.backbones.download import cache_entry, download_source
from pairsight.backbones.settings import WeightSettings, weight_files
from pairsight.config.loading import Config
from pairsight.doctor.check import Check
from pairsight.errors import UserError

SECONDS = 15


def _reach(source: Source) -> None:
    if source.on_hub:
        hub.reach(source)
        return
    try:
        with requests.get(source.location, stream=True, timeout=SECONDS) as response:
            response.raise_for_status()
            if response.headers.get("Content-Type", "").startswith("text/html"):
                host = urlsplit(response.url).hostname
                raise ValueError(f"{host} sends a web page in its place, as a proxy's login would")
            next(response.iter_content(1), None)
    except (requests.RequestException, ValueError) as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UserError(f"Cannot download {source.location}: {cause}. {hub.REMEDY}") from None


def _check(backbone: str, weights: WeightSettings) -> Check:
    name = f"weights of {backbone}"
    try:
        if weights.path:
            weight_files(weights)
            return Check(name, True, f"{weights.path} is there.")
        source = download_source(backbone, weights)
        if (entry := cache_entry(source)).is_dir():
            return Check(name, True, f"Cached in {entry}.")
        if source.on_hub and (file := hub.cached(source)):
            return Check(name, True, f"Cached in {file.parent}.")
        _reach(source)
    except UserError as error:
        return Check(name, False, " ".join(str(error).splitlines()))
    return Check(name, True, f"{source.location} can be downloaded.")


def check_downloads(config: Config | None) -> list[Check]:
    wanted = {
        (backbone, weights.source, weights.url): (backbone, weights)
        for run in (config.runs.values() if config else ())
        for backbone, weights in run.settings.starting_weights().items()
        # Another run will make these.
        if not (
            config and config.run_at(weights.path) and weights.path == run.settings.weights.path
        )
    }
    with ThreadPoolExecutor(max(1, len(wanted))) as pool:
        checks = list(pool.map(lambda pair: _check(*pair), wanted.values()))
    return checks or [Check("weights", True, "No run here starts from pretrained weights.")]
