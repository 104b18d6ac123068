"""When each patient was at risk, and how that ended."""

from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.time import at_or_before

SMALLEST_GROUP = 10
"""A saved model holds nothing about fewer patients than this."""


@dataclass(frozen=True)
class FollowUp:
    """Each patient is at risk over (entry, stop]. `cause` is 0 for censoring, or 1 + the position of the cause.

    `clear` is the last time known to be event-free: the event lies in (clear, stop], or is exact where they are equal.
    """

    entry: np.ndarray
    stop: np.ndarray
    cause: np.ndarray
    clear: np.ndarray

    @classmethod
    def exact(cls, stop: np.ndarray, cause: np.ndarray) -> "FollowUp":
        """From time 0, with exact event times."""
        return cls(np.zeros(len(stop)), stop, cause, stop)

    def take(self, index: np.ndarray) -> "FollowUp":
        """Some of the patients."""
        return FollowUp(self.entry[index], self.stop[index], self.cause[index], self.clear[index])

    def at_risk(self, time: float | np.ndarray) -> np.ndarray:
        """Who has entered by `time`, and is still followed after it."""
        return at_or_before(self.entry, time) & ~at_or_before(self.stop, time)

    @property
    def start(self) -> float:
        """The earliest entry, rounded down unless ten patients share it."""
        return -_outwards(-self.entry, self._step)

    @property
    def end(self) -> float:
        """The largest time, rounded up unless ten patients share it."""
        return _outwards(self.stop, self._step)

    @property
    def _step(self) -> float:
        """Rounding is to a share of the mean time at risk, so that it is the same in any unit."""
        return float(np.mean(self.stop - self.entry)) / 100


def _outwards(values: np.ndarray, step: float) -> float:
    largest = float(values.max())
    return largest if np.sum(values == largest) >= SMALLEST_GROUP else float(np.ceil(largest / step) * step)
