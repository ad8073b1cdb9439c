"""Photos that come through the page. They have no other home, so they stay in the catalogue."""

import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from pairsight.catalogue.adding import add
from pairsight.catalogue.store import Store
from pairsight.data.clips import has_clip_suffix
from pairsight.data.images import FORMAT_NAMES, has_image_suffix
from pairsight.errors import UserError
from pairsight.files import Json, atomic_file
from pairsight.tasks.reid.data.settings import ReidDataset

MOST_PHOTO, MOST_CLIP, RESERVE = 200_000_000, 2_000_000_000, 500_000_000
"""In bytes. The last stays free on the disk."""


class TooLarge(UserError):
    pass


def _folder(store: Store, batch: str) -> Path:
    if not re.fullmatch(r"[0-9a-f]{16}", batch):
        raise UserError("The upload has no valid name. Reload the page.")
    return store.folder / "photos" / batch


async def receive(
    store: Store, batch: str, name: str, length: int, parts: AsyncIterator[bytes]
) -> None:
    """A list is never taken, since it could name any file of this machine."""
    name = re.sub(r'^[.$#@ ]+|[\0-\x1f<>:"|?*#]', "_", re.split(r"[/\\]", name)[-1])
    name = name.encode(errors="replace")[-150:].decode(errors="ignore")
    if not (has_image_suffix(name) or has_clip_suffix(name)):
        raise UserError(f"not a clip, nor a {FORMAT_NAMES} image")
    if length > (most := MOST_CLIP if has_clip_suffix(name) else MOST_PHOTO):
        raise TooLarge(
            f"over the limit of {most // 10**6:,} MB: add it with `pairsight catalogue add`"
        )
    if length + RESERVE > shutil.disk_usage(store.folder).free:
        raise TooLarge("the catalogue's disk is nearly full")
    file = _folder(store, batch) / name
    while file.exists():
        file = file.parent / "again" / name
    with atomic_file(file) as partial, partial.open("wb") as stream:
        async for part in parts:
            stream.write(part)


def add_batch(store: Store, batch: str, find: str | None, who: str) -> Json:
    """What the catalogue does not take is removed again."""
    folder = _folder(store, batch)
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    if not files:
        raise UserError("No file has arrived. Choose the photos again.")
    try:
        dataset = ReidDataset.model_validate({"train": str(folder), "find": find})
        result = add(store, files, dataset, names=False, who=who)
    except UserError as error:
        cause = re.sub(r"Add `--find.*", "Choose what to look for, and add them again.", str(error))
        raise UserError(cause.replace(f"{folder}{os.sep}", "")) from None
    finally:
        start = store.stored_path(str(folder))
        kept = {
            *store.column(
                "SELECT path FROM photos WHERE substr(path, 1, ?) = ?", [len(start), start]
            )
        }
        for file in (file for file in files if store.stored_path(str(file)) not in kept):
            file.unlink()
        for place, *_ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(place)
    refused = [own | {"path": os.path.basename(own["path"])} for own in result["refused"]]
    return result | {"refused": refused}
