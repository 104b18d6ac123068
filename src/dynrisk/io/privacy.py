"""What a saved model may say about the patients that it was fitted to."""

import numpy as np

SMALLEST_GROUP = 10
"""A saved model holds nothing about fewer patients than this."""


def _holders(value: float, values: np.ndarray, ids: np.ndarray | None) -> int:
    return int(np.sum(values == value)) if ids is None else len(set(ids[values == value]))


def rounded_up(values: np.ndarray, step: float, ids: np.ndarray | None = None) -> float:
    """The largest value, rounded up to a multiple of `step` unless enough patients share it.

    `ids` says whose each value is. Without them, each is another patient's.
    """
    largest = float(values.max())
    if _holders(largest, values, ids) >= SMALLEST_GROUP or not step:
        return largest
    return max(float(np.ceil(largest / step) * step), largest)  # the product can round to just below


def rounded_range(values: np.ndarray, ids: np.ndarray | None = None) -> tuple[float, float]:
    """The smallest and largest value, rounded outwards by under 1% of the SD, and so alike in any unit."""
    step = float(values.std()) / 100
    return 0.0 - rounded_up(-values, step, ids), rounded_up(values, step, ids)


def apart_from_rare(quantile: float, values: np.ndarray, ids: np.ndarray | None = None) -> float:
    """A quantile, moved halfway to the next value if it is the value of only a few patients."""
    above = values[values > quantile]
    if len(above) and 0 < _holders(quantile, values, ids) < SMALLEST_GROUP:
        return float(quantile + above.min()) / 2
    return quantile
