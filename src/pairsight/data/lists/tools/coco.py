"""COCO, and COCO Camera Traps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pairsight.data.lists.tools.rows import EMPTY, Row, boxed, frame_of, in_pixels, kind_of, scalars

IDENTITY_KEYS = ("identity", "individual", "individual_id", "individual_name", "name")
"""The format has none, so these are what tools use."""
_IMAGE_KEYS = {"file_name": "image", "width": "image_width", "height": "image_height"}
_IMAGE_KEYS |= {"gps_lat_captured": "latitude", "gps_lon_captured": "longitude"}


def _rows(content: Mapping[str, Any]) -> Iterator[Row]:
    categories = {str(entry["id"]): entry for entry in content.get("categories", ())}
    annotations = defaultdict(list)
    for entry in content["annotations"]:
        annotations[str(entry["image_id"])].append(entry)
    for image in content["images"]:
        facts = scalars(image, "id", "license", "coco_url", "flickr_url")
        own = {_IMAGE_KEYS.get(key, key): value for key, value in facts.items()}
        own = {"image": own["image"]} | own
        yield own | {"kind": EMPTY}
        for entry in (entry for entry in annotations[str(image["id"])] if not entry.get("iscrowd")):
            category = categories.get(str(entry.get("category_id")), {})
            more = entry["attributes"] if isinstance(entry.get("attributes"), dict) else {}
            facts = scalars(more | entry)
            names = (facts[key] for key in IDENTITY_KEYS if facts.get(key) is not None)
            yield (
                own
                | boxed(entry.get("bbox"))
                | {
                    "kind": kind_of(category.get("name"), category.get("supercategory")),
                    "identity": next(names, None),
                    "species": category.get("name"),
                    "side": facts.get("viewpoint"),
                    "confidence": facts.get("score", facts.get("conf")),
                }
            )


def from_json(content: Mapping[str, Any]) -> pd.DataFrame:
    return in_pixels(frame_of(_rows(content)))
