"""A whole frame that is given to a model of crops would be answered by its background."""

from collections.abc import Sequence
from contextlib import closing, suppress

import numpy as np

from pairsight.data import images
from pairsight.data.clips import FIND, has_clip_suffix
from pairsight.data.references import is_box
from pairsight.data.shapes import is_telling, like_frames
from pairsight.errors import UserError, some
from pairsight.files import Json

LOOKED_AT, FILLS = 5, 0.45
"""The subject of a crop covers at least this share of it."""


def _filled(reference: str) -> float:
    """The share that its largest animal or person covers."""
    from pairsight.detection.detector import Finder, areas
    from pairsight.detection.finding import built_in

    pixels, shares = images.load(reference, built_in().side), [0.0]
    for kind in ("animal", "person"):
        with closing(Finder(built_in(), kind, 0.5)) as finder:
            shares += areas(finder(pixels).corners).tolist()
    return max(shares)


def whole_frames(references: Sequence[str], shapes: Json | None) -> list[str]:
    """Those that have a frame's shape, unless the detector finds that their subjects fill them.

    Where their shape says little, the detector must also find small subjects in them.
    """
    if shapes is None:
        return []
    plain = (own for own in dict.fromkeys(references) if not (is_box(own) or has_clip_suffix(own)))
    headers = {own: header for own in plain if (header := images.header_of(own))}
    if not headers:
        return []
    sizes = np.array([(header.height, header.width) for header in headers.values()])
    found = [own for own, like in zip(headers, like_frames(sizes, shapes), strict=True) if like]
    if not found:
        return []
    whole = is_telling(shapes)
    # Without the detector, as on a machine that is offline, their shape decides.
    with suppress(UserError):
        shares = np.array([*map(_filled, found[:: -(-len(found) // LOOKED_AT)])])
        small = np.mean((shares > 0) & (shares < FILLS))
        whole = bool(np.mean(shares >= FILLS) <= 0.5 and (whole or small > 1 / 3))
    return found * whole


def refuse_frames(references: Sequence[str], shapes: Json | None) -> None:
    if found := whole_frames(references, shapes):
        raise UserError(
            f"This model knows cropped individuals, and {len(found):,} of these pictures seem "
            f"to be whole frames ({some(found)}). {FIND} If they are cropped, add `--find none`."
        )
