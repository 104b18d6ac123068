"""The geometry of a patient's picture, which templates/panel.svg draws.

Matplotlib takes longer over one figure than the model takes over forty patients, so these small charts are plain SVG.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

Ticks = Sequence[tuple[float, str]]


class Curve(NamedTuple):
    """A line with its band."""

    label: str
    time: np.ndarray
    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True)
class Panel:
    """One chart. `points` are (time, value, censoring), and `marks` are labelled vertical lines."""

    title: str
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    x_ticks: Ticks
    y_ticks: Ticks
    curves: Sequence[Curve]
    marks: Ticks
    points: Sequence[tuple[float, float, int]] = field(default_factory=list)

    # The plotting area, in the units of the drawing.
    left, right, top, bottom = 46, 350, 26, 176

    def x(self, time: np.ndarray | float) -> np.ndarray:
        """Where times are drawn."""
        return np.asarray(np.interp(time, self.x_range, (self.left, self.right)).round(1))

    def y(self, value: np.ndarray | float) -> np.ndarray:
        """Where values are drawn."""
        return np.asarray(np.interp(value, self.y_range, (self.bottom, self.top)).round(1))

    def line(self, times: np.ndarray, values: np.ndarray) -> str:
        """The `points` of an SVG polyline."""
        return " ".join(f"{x:g},{y:g}" for x, y in zip(self.x(times).tolist(), self.y(values).tolist()))

    def band(self, curve: Curve) -> str:
        """The `points` of an SVG polygon between a curve's limits."""
        return f"{self.line(curve.time, curve.lower)} {self.line(curve.time[::-1], curve.upper[::-1])}"


def round_numbers(low: float, high: float) -> np.ndarray:
    """Two to five multiples of 1, 2 or 5 times a power of ten, within a range.

    >>> round_numbers(0.3, 7).tolist()
    [2.0, 4.0, 6.0]
    """
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 5))
    step = steps[steps > (high - low) / 5].min()
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0  # adding 0 turns -0 into 0


def plain_ticks(low: float, high: float) -> Ticks:
    """Round numbers that stand for themselves."""
    return [(value, f"{value:g}") for value in round_numbers(low, high)]


def transformed_ticks(transform: Callable[[np.ndarray], np.ndarray]) -> Callable[[float, float], Ticks]:
    """Ticks in a positive marker's own unit, for an axis that shows a transform of it such as its logarithm.

    >>> [label for _, label in transformed_ticks(np.log)(0, 3)]
    ['1', '2', '5', '10', '20']
    """
    decades = 10.0 ** np.arange(-4, 8)
    digits = ([1], [1, 2, 5], [1, 1.5, 2, 3, 5, 7], np.arange(1, 10, 0.5), np.arange(1, 10, 0.1))
    coarse_to_fine = [np.outer(decades, own).ravel() for own in digits]
    choices = [(values, transform(values)) for values in coarse_to_fine]

    def ticks(low: float, high: float) -> Ticks:
        for values, places in choices:
            shown = (places >= low) & (places <= high)
            found = [(place, f"{value:g}") for place, value in zip(places[shown], values[shown])]
            if len(found) >= 3:
                break
        return found[:: len(found) // 7 + 1]

    return ticks
