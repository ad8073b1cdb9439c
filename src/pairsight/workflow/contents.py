"""Which dataset keys led to the same images and splits. Training depends on those alone."""

import hashlib
from pathlib import Path
from typing import Any

from pairsight import formats
from pairsight.data.store.dataset import Dataset
from pairsight.files import to_json, write_json
from pairsight.workflow.kept import hide_from_git
from pairsight.workflow.keys import dataset_key
from pairsight.workflow.paths import Paths

FORMAT_VERSION = 1


def fingerprint(folder: Path) -> str:
    """Of all that a trainer can read of an ingested dataset, but for the images' names."""
    data = Dataset(folder)
    digest = hashlib.sha256(to_json(dict(sorted(data.meta.items())), None).encode())
    for name, array in sorted(data.arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode() + array.tobytes())
    for image in range(len(data.sizes)):
        content = data.images.content(image)
        digest.update(len(content).to_bytes(8) + content)
    return digest.hexdigest()[:16]


class Contents:
    """A file for each dataset key, beside the kept models, that names its content."""

    def __init__(self, paths: Paths) -> None:
        self.folder = paths.kept / "_datasets"

    def of_key(self, key: str) -> str | None:
        path = self.folder / f"{key}.json"
        return str(formats.read_as_stored(path)["content"]) if path.exists() else None

    def keys(self, content: str) -> list[str]:
        known = (path.stem for path in sorted(self.folder.glob("[!.]*.json")))
        return [key for key in known if self.of_key(key) == content]

    def add(self, key: str, content: str) -> None:
        if self.of_key(key) != content:
            hide_from_git()
            record = {"format_version": FORMAT_VERSION, "content": content}
            write_json(self.folder / f"{key}.json", record)

    def of_dataset(self, folder: Path, manifest: dict[str, Any]) -> str:
        """The content of an ingested dataset. Its keys are noted, to outlast the folder."""
        keys = manifest.get("content_keys") or [first_key(manifest)]
        content = manifest.get("content") or self.of_key(keys[0]) or fingerprint(folder)
        for key in keys:
            self.add(key, content)
        return str(content)


def first_key(manifest: dict[str, Any]) -> str:
    """The key of a dataset whose manifest names no content: only revision 1 wrote such."""
    return dataset_key(manifest["digest"], manifest["task"], 1)
