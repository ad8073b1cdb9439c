"""Downloads, checks, unpacks and caches pretrained weights. Imports no TensorFlow."""

import gzip
import hashlib
import logging
import shutil
import tarfile
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from filelock import FileLock

from pairsight.backbones import hub
from pairsight.backbones.catalog import Source, get_backbone
from pairsight.backbones.locate import files_of, locate
from pairsight.backbones.settings import WeightSettings
from pairsight.errors import UserError
from pairsight.files import atomic_folder, cache_folder, file_digest, value_digest

log = logging.getLogger(__name__)

RETRY_WAITS = (1.0, 4.0, 15.0)
TIMEOUT = 20
_GZIP = b"\x1f\x8b"
_TABLE_END = bytes.fromhex("57fb808b247547db")


def fetch_weights(backbone_name: str, settings: WeightSettings) -> Path:
    """The local, unpacked weights: a file, or the prefix of a V2 checkpoint."""
    if settings.path is not None:
        backbone = get_backbone(backbone_name)
        return _local(
            locate(settings.path), _checksum(settings), backbone.archive or backbone.weights
        )
    if settings.source == "none":
        raise UserError("`weights` is none, so there is nothing to fetch. Set it to imagenet.")
    return fetch_source(download_source(backbone_name, settings))


def fetch_source(source: Source) -> Path:
    if source.on_hub and not source.checksum:
        return _from_hub(source)
    return _cached(cache_entry(source), lambda folder: _download(source, folder))


def _checksum(settings: WeightSettings) -> str | None:
    return settings.sha256 and f"sha256:{settings.sha256.lower()}"


def download_source(backbone_name: str, settings: WeightSettings) -> Source:
    """Where weights that have no path come from."""
    backbone, checksum = get_backbone(backbone_name), _checksum(settings)
    if settings.on_hub:
        return Source(f"{settings.source}/model.safetensors", checksum)
    published = backbone.weights
    if published and checksum != published.checksum:
        # A mirror or a checksum that is not the port's stands for TF-slim's own archive.
        other = not settings.url.endswith(".safetensors") if settings.url else checksum
        published = (other and backbone.archive) or published
    location = settings.url or (published and published.location)
    if not location:
        raise UserError(
            f"Backbone {backbone_name} has no ImageNet weights. Set `weights: none`, or give the "
            "path of an earlier run's model."
        )
    return Source(location, checksum or (published.checksum if published else None))


def cache_entry(source: Source) -> Path:
    key = source.checksum or f"url:{value_digest(source.location)}"
    return cache_folder("weights") / key.replace(":", "-")


def _local(path: Path, checksum: str | None, published: Source | None) -> Path:
    if checksum and files_of(path) != [path]:
        raise UserError(f"{path} is a checkpoint of several files. Remove `weights.sha256`.")
    if not checksum and published and path.name == published.file_name:
        # Every model on the hub has the same file name, so there it identifies nothing.
        checksum = None if published.on_hub else published.checksum
    _verify(path, checksum, str(path))
    if not _is_archive(path):
        return path
    entry = cache_entry(Source(str(path), f"sha256:{file_digest(path)}"))
    return _cached(entry, lambda folder: _unpack(path, folder, str(path)))


def _cached(entry: Path, fill: Callable[[Path], None]) -> Path:
    """An entry appears whole and checked or not at all, so its presence is enough."""
    try:
        # A filled cache may be read-only, so no lock is taken to read it.
        if not entry.is_dir():
            entry.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{entry}.lock"):
                if not entry.is_dir():
                    with atomic_folder(entry) as folder:
                        fill(folder)
    except OSError as error:
        raise UserError(
            f"Cannot write to the weight cache {entry.parent}: {error.strerror or error}. "
            "Set PAIRSIGHT_CACHE to a writable folder with free space."
        ) from None
    files = [file for file in entry.iterdir() if file.is_file()]
    return files[0] if len(files) == 1 else locate(entry)


def _from_hub(source: Source) -> Path:
    file = hub.download(source)
    _check(file, source, str(file.resolve()))
    return file


def _check(file: Path, source: Source, origin: str) -> None:
    _verify(file, source.checksum, origin)
    if not source.checksum:
        log.warning(
            "No checksum is published for %s. To pin this download, set `weights.sha256: %s`.",
            *(source.location, file_digest(file)),
        )


def _download(source: Source, folder: Path) -> None:
    if source.on_hub:
        shutil.copyfile(_from_hub(source), folder / source.file_name)
        return
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        file = _with_retries(source.location, Path(scratch, "weights"))
        _check(file, source, source.location)
        if _is_archive(file):
            _unpack(file, folder, source.location)
        elif not source.checksum and not _is_single_file(file):
            # A proxy's login page comes with status 200, and must not stay in the cache.
            raise UserError(
                f"{source.location} is not a file of weights: it starts with {_start(file, 20)!r}. "
                "Check the URL and any proxy."
            )
        else:
            file.rename(folder / file.name)


def _with_retries(url: str, file: Path) -> Path:
    import pooch
    import requests

    log.info("Downloading %s", url)
    transfer = pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)
    waits = iter(RETRY_WAITS)
    while True:
        try:
            transfer(url, str(file), None)
            return file
        except requests.RequestException as error:
            # To time out, a connection has already waited on each of the host's addresses.
            silent = isinstance(error, requests.ConnectTimeout)
            if silent or 400 < hub.status_of(error) <= 410 or (wait := next(waits, None)) is None:
                raise hub.DownloadError(f"Cannot download {url}: {error}\n{hub.REMEDY}") from None
            log.warning("Downloading %s failed (%s). Retrying.", url, error)
            time.sleep(wait)


def _verify(file: Path, checksum: str | None, origin: str) -> None:
    if not checksum:
        return
    algorithm, expected = checksum.split(":")
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, lambda: hashlib.new(algorithm, usedforsecurity=False))
    if digest.hexdigest() != expected:
        raise UserError(
            f"{origin} has the {algorithm} checksum {digest.hexdigest()}, not {expected}: it is "
            "cut short or altered. Delete it and fetch it again, or set `weights.sha256` if it "
            "should differ."
        )


def _start(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)


def _is_archive(path: Path) -> bool:
    start = _start(path, 262) if path.is_file() else b""
    # A safetensors file begins with a length, which can look like gzip's first two bytes.
    return start.startswith(_GZIP + b"\x08") or start[257:] == b"ustar"


def _is_single_file(path: Path) -> bool:
    """HDF5, safetensors, or a V1 checkpoint, whose table ends in a magic number."""
    with path.open("rb") as stream:
        start = stream.read(10)
        stream.seek(max(path.stat().st_size - 8, 0))
        return start.startswith(b"\x89HDF") or start[8:] == b'{"' or stream.read() == _TABLE_END


def _unpack(archive: Path, folder: Path, origin: str) -> None:
    opener = gzip.open if _start(archive, 2) == _GZIP else open
    try:
        with opener(archive, "rb") as stream:
            with tarfile.open(fileobj=stream, mode="r|") as members:
                for member in members:
                    _extract(members, member, folder, origin)
            # gzip's own checksum comes after the last member.
            while stream.read(1 << 20):
                pass
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{origin} is cut short or damaged ({error}). Fetch it again.") from None
    try:
        locate(folder)
    except UserError:
        raise UserError(
            f"{origin} does not hold one checkpoint. Unpack it and set `weights` to the file."
        ) from None


def _extract(members: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, origin: str) -> None:
    name = PurePosixPath(member.name.replace("\\", "/"))
    escapes = name.is_absolute() or ".." in name.parts or ":" in member.name
    if escapes or not (member.isfile() or member.isdir()):
        raise UserError(
            f"{origin} is unsafe to unpack: '{member.name}' is a link, a device or a path that "
            "leaves the archive. Use the official archive."
        )
    if member.isfile() and (content := members.extractfile(member)):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as stream:
            shutil.copyfileobj(content, stream)
