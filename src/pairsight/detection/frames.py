"""A whole frame that is given to a model of crops would be answered by its background."""

from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np

from pairsight.data import images
from pairsight.data.clips import FIND, has_clip_suffix
from pairsight.data.references import is_box
from pairsight.data.shapes import like_frames
from pairsight.errors import UserError, some
from pairsight.files import Json

LOOKED_AT, FILLS = 5, 0.45
"""The subject of a crop covers at least this share of it."""


def _is_crop(reference: str) -> bool:
    from pairsight.detection.detector import Finder, areas
    from pairsight.detection.finding import built_in

    pixels = images.load(reference, built_in().side)
    for kind in ("animal", "person"):
        with closing(Finder(built_in(), kind, 0.5)) as finder:
            if len(boxes := finder(pixels).corners) and areas(boxes).max() >= FILLS:
                return True
    return False


def whole_frames(references: Sequence[str], shapes: Json | None) -> list[str]:
    """Those that have a frame's shape, unless the detector finds that their subjects fill them."""
    if shapes is None:
        return []
    plain = (own for own in dict.fromkeys(references) if not (is_box(own) or has_clip_suffix(own)))
    headers = {own: header for own in plain if (header := images.header_of(own))}
    if not headers:
        return []
    sizes = np.array([(header.height, header.width) for header in headers.values()])
    found = [own for own, like in zip(headers, like_frames(sizes, shapes), strict=True) if like]
    # Without the detector, as on a machine that is offline, their shape decides.
    with suppress(UserError):
        if found and np.mean([*map(_is_crop, found[:: -(-len(found) // LOOKED_AT)])]) > 0.5:
            return []
    return found


def refuse_frames(references: Sequence[str], shapes: Json | None) -> None:
    if found := whole_frames(references, shapes):
        raise UserError(
            f"This model knows cropped individuals, and {len(found):,} of these pictures seem "
            f"to be whole frames ({some(found)}). {FIND} If they are cropped, add `--find none`."
        )
