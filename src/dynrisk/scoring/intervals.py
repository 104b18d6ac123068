"""Events known only to lie in an interval, when a window starts or ends inside it.

Leaving those patients out would drop events alone, and placing their events by the model under test would flatter it.
So events are spread evenly over their intervals, which is exact for a density that is flat across an interval. A window
is refused if too much would rest on that.
"""

from dataclasses import replace

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import after, at_or_before

_MOST_IN_DOUBT = 1 / 3  # checks/validation.py measures the error near this share
_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples, less their whole part, fill (0, 1) evenly


def in_doubt(outcomes: FollowUp, time: float) -> np.ndarray:
    """Who had an event that may lie on either side of `time`."""
    return (outcomes.cause > 0) & after(time, outcomes.clear) & after(outcomes.stop, time)


def count_in_doubt(outcomes: FollowUp, start: float, end: float) -> tuple[int, bool]:
    """How many events may or may not lie in (start, end], and whether that is too many of those expected there.

    An event with the share p of its interval inside counts 4 p (1 - p), as the error of spreading it evenly does. So
    anniversaries that miss a whole year by a leap day hardly count.
    """
    doubtful = in_doubt(outcomes, start) | in_doubt(outcomes, end)
    ends_inside = (outcomes.cause > 0) & after(outcomes.stop, start) & at_or_before(outcomes.stop, end)
    clear, stop = outcomes.clear[doubtful], outcomes.stop[doubtful]
    inside = (np.minimum(stop, end) - np.maximum(clear, start)) / (stop - clear)
    expected = np.sum(ends_inside & ~doubtful) + inside.sum()
    return len(inside), bool(np.sum(4 * inside * (1 - inside)) > _MOST_IN_DOUBT * expected)


def spread_evenly(outcomes: FollowUp) -> FollowUp:
    """Each event at one point of its interval, by a fixed sequence that has nothing to do with the patient's risk."""
    event = outcomes.cause > 0
    share = np.where(event, np.cumsum(event) * _GOLDEN % 1, 0)
    stop = outcomes.stop - share * (outcomes.stop - outcomes.clear)
    return replace(outcomes, stop=stop, clear=stop)
