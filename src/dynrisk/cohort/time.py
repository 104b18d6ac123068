"""The one rule for whether a time lies at or before another."""

import numpy as np

_TOLERANCE = 2.0**-22  # relative: twice the spacing of single precision, which also covers sums such as 0.7 + 0.1


def at_or_before(time: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
    """time <= end, where either may have been rounded."""
    return np.asarray(time <= end + _TOLERANCE * np.abs(end))
