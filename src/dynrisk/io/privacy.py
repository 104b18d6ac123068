"""What a saved model may say about the patients that it was fitted to."""

import numpy as np

SMALLEST_GROUP = 10
"""A saved model holds nothing about fewer patients than this."""


def rounded_up(values: np.ndarray, step: float, ids: np.ndarray | None = None) -> float:
    """The largest value, rounded up to a multiple of `step` unless enough patients share it.

    `ids` says whose each value is. Without them, each is another patient's.
    """
    largest = float(values.max())
    holders = np.flatnonzero(values == largest) if ids is None else np.unique(ids[values == largest])
    if len(holders) >= SMALLEST_GROUP or not step:
        return largest
    return max(float(np.ceil(largest / step) * step), largest)  # the product can round to just below


def rounded_range(values: np.ndarray, ids: np.ndarray | None = None) -> tuple[float, float]:
    """The smallest and largest value, rounded outwards by under 1% of the SD, and so alike in any unit."""
    step = float(values.std()) / 100
    return 0.0 - rounded_up(-values, step, ids), rounded_up(values, step, ids)
