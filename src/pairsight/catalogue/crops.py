"""The catalogue's own copies of its boxes, with which it works even where the photos are absent."""

import io
import json
from collections.abc import Sequence

import numpy as np
from PIL import Image

from pairsight.catalogue.store import Store
from pairsight.data import images
from pairsight.data.pictures import picture_of, signatures
from pairsight.data.references import box_reference, frame_reference
from pairsight.files import Json, value_digest, write_bytes

SIDE, QUALITY = 1024, 95


def jpeg(pixels: np.ndarray, side: int = SIDE) -> bytes:
    """It holds no EXIF, and so no place."""
    picture, stream = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((side, side), Image.Resampling.BICUBIC)
    picture.save(stream, "JPEG", quality=QUALITY, subsampling=0)
    return stream.getvalue()


def write_crop(
    store: Store, reference: str, digest: str, frame: int | None, box: Sequence[int] | None
) -> Json:
    """Its row. Raises ImageError if `reference` cannot be read."""
    content = jpeg(images.decoded(images.read_source(reference), SIDE).pixels)
    name, pixels = value_digest([digest, frame, box]), images.decode(content)
    write_bytes(store.folder / (file := f"crops/{name[:2]}/{name}.jpg"), content)
    signature = signatures(picture_of(file, content, pixels)[None]).tobytes()
    return {
        "file": file,
        "width": pixels.shape[1],
        "height": pixels.shape[0],
        "signature": signature,
    }


def crop_number(store: Store, row: Json) -> int:
    found = store.value("SELECT id FROM crops WHERE file = ?", [row["file"]])
    return int(found or store.insert("crops", row))


def picture_reference(store: Store, path: bytes, frame: int | None) -> str:
    return store.path(path) if frame is None else frame_reference(store.path(path), frame)


def reference_of(store: Store, box: Json) -> str:
    """Of a box with its photo's columns and its crop's `file`: in the photo, or else the crop."""
    if box.get("file") and not store.has_file(box):
        return store.path(box["file"])
    whole = picture_reference(store, box["path"], box["frame"])
    return box_reference(whole, json.loads(box["corners"]), False) if box["corners"] else whole
