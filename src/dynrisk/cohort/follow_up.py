"""When each patient was at risk, and how that ended."""

from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.time import at_or_before
from dynrisk.io.privacy import SMALLEST_GROUP as SMALLEST_GROUP
from dynrisk.io.privacy import rounded_up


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
        return 0.0 - rounded_up(-self.entry, self._step)

    @property
    def end(self) -> float:
        """The largest time, rounded up unless ten patients share it."""
        return rounded_up(self.stop, self._step)

    @property
    def _step(self) -> float:
        """Rounding is to a share of the mean time at risk, so that it is the same in any unit."""
        return float(np.mean(self.stop - self.entry)) / 100


def median_follow_up(outcomes: FollowUp) -> float:
    """The median time from entry to censoring, by the reverse Kaplan-Meier estimate, or NaN if it is not reached.

    Events count as censoring here, and come first at a tied time.

    >>> median_follow_up(FollowUp.exact(np.array([1.0, 2, 3, 4, 5]), np.array([1, 1, 0, 0, 0])))
    4.0
    """
    duration = outcomes.stop - outcomes.entry
    order = np.lexsort((outcomes.cause == 0, duration))
    followed = np.cumprod(1 - (outcomes.cause[order] == 0) / np.arange(len(order), 0, -1))
    reached = duration[order][followed <= 0.5 + 1e-12]  # the product may miss exactly a half by rounding
    return float(reached[0]) if len(reached) else np.nan
