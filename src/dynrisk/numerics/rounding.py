"""A range of values, rounded so that its ends are nobody's value."""

import math


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Round numbers beyond both ends, by at most a fifth of the width. A range of positive values stays positive.

    An end at 0 stays, as does the range of an indicator.

    >>> rounded_outwards(26.3, 78.4), rounded_outwards(0.13, 41), rounded_outwards(0, 1)
    ((25.0, 80.0), (0.1, 45.0), (0.0, 1.0))
    """
    if low == 0 and high in (0, 1):
        return 0.0, float(high)
    width = high - low or abs(high)
    power = _power_of_ten(width)
    step = power / 2 if width >= 2.5 * power else power / 5
    below, above = _next_below(low, step), -_next_below(-high, step)
    if low > 0:
        below = max(below, _next_below(low, _power_of_ten(0.99 * low)))
    return below, above + 0.0


def _power_of_ten(value: float) -> float:
    return 10.0 ** math.floor(math.log10(value))


def _next_below(value: float, step: float) -> float:
    if value == 0:
        return 0.0
    return float(f"{(math.ceil(round(value / step, 9)) - 1) * step:.12g}")
