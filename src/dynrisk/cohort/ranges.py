"""Values that lie far outside those that a model learnt from."""

import numpy as np


def far_outside(values: np.ndarray, low: float, high: float, share: float, by_ratio: bool) -> np.ndarray:
    """Which values lie outside a range by more than a share of its width.

    With `by_ratio`, positive values and a positive range are compared on the log scale, where a value a hundred times
    too small is as far out as one a hundred times too large. Otherwise a tenth of a positive `low` is far as well.
    """
    far = np.abs(values - np.clip(values, low, high)) > share * (high - low)
    if not low > 0 or np.isinf(share):
        return far
    if not by_ratio:
        return far | ((values > 0) & (values < low / 10))
    factor = (high / low) ** share
    return np.where(values > 0, (values < low / factor) | (values > high * factor), far)
