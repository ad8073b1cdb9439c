"""From more than 8 bits a channel to 8. Thermal and scientific cameras use few of their values."""

import numpy as np

NARROW = 1 / 3
"""Of the range that a file can hold."""
OUTLYING = 0.05
"""The percentage at each end that may be dead or hot pixels."""
JUDGED_PIXELS = 1 << 20


def _white(values: np.ndarray, whole_numbers: bool) -> float:
    """Floats and 32-bit integers declare no range: take the smallest usual one that holds them."""
    peak = float(values.max())
    return next(
        (top for top in ((65535,) if whole_numbers else (1, 255, 65535)) if peak <= top), peak
    )


def eight_bit(deep: np.ndarray) -> tuple[np.ndarray, bool]:
    """The pixels, and whether their narrow range was stretched from black to white."""
    values = np.nan_to_num(deep.astype(np.float32), posinf=0, neginf=0)
    whole_numbers = deep.dtype.kind != "f"
    white, some = _white(values, whole_numbers), values.ravel()[:: values.size // JUDGED_PIXELS + 1]
    # Zero and white mark pixels without a reading. An 8-bit picture may have been saved as 16.
    read = some[(some != 0) & (some != white)]
    widened = whole_numbers and not (some % 257).any()
    low, high = np.percentile(read, [OUTLYING, 100 - OUTLYING]) if len(read) else (0, 0)
    if narrow := bool(0 < high - low < NARROW * white and not widened):
        values, white = values - low, high - low
    return np.rint((values * (255 / white)).clip(0, 255)).astype(np.uint8), narrow
