"""Checks of the numbers that users pass."""

from collections.abc import Sequence

import numpy as np

from dynrisk.errors import InputError


def finite_numbers(values: float | Sequence[float] | np.ndarray, name: str, positive: bool = False) -> np.ndarray:
    """An argument that is one time or several, as a 1-D array."""
    try:
        result = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        result = np.array([np.nan])
    allowed = np.isfinite(result) & (result > 0 if positive else result >= 0)
    if result.ndim != 1 or not result.size or not allowed.all():
        raise InputError(f"{name} must be finite and {'above' if positive else 'at least'} 0, not {values!r}.")
    return result


def finite_number(value: float, name: str, positive: bool = False) -> float:
    """An argument that is a single time or amount."""
    result = finite_numbers(value, name, positive)
    if result.size != 1:
        raise InputError(f"{name} must be one number, not {value!r}.")
    return float(result[0])


def whole_number(value: int, name: str, least: int = 1, most: int = 10**7) -> int:
    """An argument that is a count."""
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(value)


def check_interval(interval: float | None) -> None:
    """Refuse a level such as 95."""
    if interval is not None and not (isinstance(interval, float) and 0 < interval < 1):
        raise InputError(f"interval is a level between 0 and 1, such as 0.95, or None; not {interval!r}.")
