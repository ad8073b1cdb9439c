"""Files from Hugging Face, through its client's own cache and retries."""

import logging
from pathlib import Path

from pairsight.backbones.catalog import Source
from pairsight.errors import UserError

PATIENCE = (20, 90)
"""The seconds that a silent hub is given: the client's own timeout, held between these."""
REMEDY = (
    "Set HTTPS_PROXY or HF_ENDPOINT if your site needs one, set `weights.url` to a mirror, or "
    "fetch the file elsewhere and set `weights` to its path."
)
_REFUSALS = {
    401: "the model does not exist, or it is private and your token does not open it. Check the "
    "name, or run `hf auth login`",
    403: "the server refuses it. The model is gated and its terms must be accepted, or a proxy or "
    "a mirror blocks it",
    404: "there is no such model, revision or file. Check the name",
}

log = logging.getLogger(__name__)


class DownloadError(UserError):
    """The server could not be reached, or did not deliver the file."""


def status_of(error: BaseException) -> int:
    """The HTTP status behind an error, or 0."""
    status = getattr(getattr(error, "response", None), "status_code", 0)
    return status or (status_of(error.__cause__) if error.__cause__ else 0)


def _failure(source: Source, error: Exception) -> DownloadError:
    from huggingface_hub import constants

    status = status_of(error)
    if constants.HF_HUB_OFFLINE:
        cause = f"HF_HUB_OFFLINE is set, and {constants.HF_HUB_CACHE} does not hold it"
    elif status in _REFUSALS:
        cause = f"with status {status}, {_REFUSALS[status]}"
    elif isinstance(error, OSError) and error.filename:
        cause = f"{error}. Set HF_HOME to a writable folder with free space"
    else:
        cause = " ".join(str(error.__cause__ or error).split())[:300].rstrip(".")
    return DownloadError(f"Cannot download {source.address}: {cause}.\n{REMEDY}")


def _read_start(source: Source, token: bool | None) -> None:
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

    url = hf_hub_url(source.model, source.file_name, revision=source.revision)
    headers = build_hf_headers(token=token) | {"Range": "bytes=0-15"}
    seconds = min(max(constants.HF_HUB_ETAG_TIMEOUT, PATIENCE[0]), PATIENCE[1])
    with get_session().stream("GET", url, headers=headers, timeout=seconds) as response:
        hf_raise_for_status(response)
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise ValueError(f"{response.url.host} sends a web page, as a proxy's login would")
        next(response.iter_raw(), None)


def reach(source: Source) -> bool | None:
    """Fetch the file's first bytes, which come from another host than its headers.

    Returns the `token` argument that worked: the hub refuses a stale one even for a public file.
    """
    try:
        try:
            _read_start(source, None)
        except OSError as error:
            if status_of(error) != 401:
                raise
            _read_start(source, False)
            return False
    # The client and its HTTP library share no narrower base class.
    except Exception as error:
        raise _failure(source, error) from error
    return None


def cached(source: Source) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(source.model, source.file_name, revision=source.revision)
    return Path(found) if isinstance(found, str) else None


def download(source: Source) -> Path:
    """The file in the client's cache. One that is there already needs no network."""
    from huggingface_hub import hf_hub_download

    if found := cached(source):
        return found
    log.info("Downloading %s", source.address)
    try:
        token = reach(source)
    except DownloadError as error:
        # The client mends a passing fault, but would wait seven minutes for a silent server.
        if status_of(error) in _REFUSALS or "Timeout" in type(error.__cause__).__name__:
            raise
        token = None
    try:
        name, revision = source.file_name, source.revision
        return Path(hf_hub_download(source.model, name, revision=revision, token=token))
    except Exception as error:
        raise _failure(source, error) from None
