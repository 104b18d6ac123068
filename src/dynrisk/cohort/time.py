"""The one rule for whether a time lies at or before another."""

import numpy as np


def at_or_before(time: np.ndarray | float, end: np.ndarray | float) -> np.ndarray:
    """time <= end, where either is a sum that may have been rounded, as 0.7 + 0.1 is."""
    return np.asarray(time <= end * (1 + 1e-12))
