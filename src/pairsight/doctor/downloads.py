"""Whether the pretrained weights are cached, or else within reach. Nothing is downloaded."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import requests

from pairsight.backbones.catalog import Source
from pairsight.backbones.download import cache_entry, download_source
from pairsight.backbones.settings import WeightSettings, weight_files
from pairsight.config.loading import Config
from pairsight.doctor.check import Check
from pairsight.errors import UserError

SECONDS = 15
REMEDY = (
    "Set HTTPS_PROXY if the site needs it, set `weights.url` to a mirror, or fetch the file "
    "elsewhere and set `weights` to its path."
)


def _reach(source: Source) -> None:
    if source.location.startswith("hf:"):
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        owner, model, name = source.location.removeprefix("hf:").split("/", 2)
        get_hf_file_metadata(hf_hub_url(f"{owner}/{model}", name), timeout=SECONDS)
        return
    with requests.get(source.location, stream=True, timeout=SECONDS) as response:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            host = urlsplit(response.url).hostname
            raise ValueError(f"{host} sends a web page in its place, as a proxy's login would")


def _check(backbone: str, weights: WeightSettings) -> Check:
    name = f"weights of {backbone}"
    try:
        if weights.path:
            weight_files(weights)
            return Check(name, True, f"{weights.path} is there.")
        source = download_source(backbone, weights)
    except UserError as error:
        return Check(name, False, str(error))
    if (entry := cache_entry(source)).is_dir():
        return Check(name, True, f"Cached in {entry}.")
    try:
        _reach(source)
    # The two clients and their HTTP libraries share no narrower base class.
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".")
        return Check(name, False, f"Cannot download {source.location}: {cause}. {REMEDY}")
    return Check(name, True, f"{source.location} can be downloaded.")


def check_downloads(config: Config | None) -> list[Check]:
    wanted = {
        (backbone, weights.source, weights.url): (backbone, weights)
        for name, run in (config.runs.items() if config else ())
        for backbone, weights in run.settings.starting_weights().items()
        # Another run will make these.
        if not (config and config.weights_run(name) and weights.path == run.settings.weights.path)
    }
    with ThreadPoolExecutor(max(1, len(wanted))) as pool:
        checks = list(pool.map(lambda pair: _check(*pair), wanted.values()))
    return checks or [Check("weights", True, "No run here starts from pretrained weights.")]
