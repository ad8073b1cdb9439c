"""A standard deviation that outliers do not move. SciPy's takes half a second to import."""

import numpy as np


def robust_deviation(values: np.ndarray) -> float:
    return float(np.median(np.abs(values - np.median(values))) / 0.6744897501960817)
