"""Who is in a landmark's window, and how it ends for them, also where an event is known only to lie in an interval."""

from dataclasses import replace

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import at_or_before

_GOLDEN = (5**0.5 - 1) / 2  # its multiples fill (0, 1) evenly, however few in a row are taken
_MOST_IN_DOUBT = 0.1  # of a window's events: so few cannot move a risk by more than a small part of itself

TOO_COARSE = "the window starts or ends inside long intervals of events, so align it with their grid or lengthen it"


def placed(outcomes: FollowUp) -> FollowUp:
    """The same follow-up with the events spread evenly over their intervals.

    This decides only on which side of a landmark or of a window's end an event falls, if its interval holds one.
    """
    inexact = np.flatnonzero(outcomes.clear < outcomes.stop)
    if not inexact.size:
        return outcomes
    inexact = inexact[np.lexsort((outcomes.stop[inexact], outcomes.clear[inexact], outcomes.cause[inexact]))]
    # Off both ends of the interval, so that rounding cannot take an event across a point of the grid.
    share = np.clip((0.5 + _GOLDEN * np.arange(len(inexact))) % 1, 0.01, 0.99)
    time = outcomes.stop.astype(float)
    time[inexact] -= share * (outcomes.stop - outcomes.clear)[inexact]
    return replace(outcomes, stop=time, clear=time)


def too_coarse(outcomes: FollowUp, landmark: float, horizon: float) -> bool:
    """Whether many of the window's events are in it only by `placed`, from intervals longer than half the window."""
    clear, stop, end = outcomes.clear, outcomes.stop, landmark + horizon
    if not (clear < stop).any():
        return False
    events = (outcomes.cause > 0) & outcomes.at_risk(landmark) & (at_or_before(stop, end) | ~at_or_before(end, clear))
    astride = ~at_or_before(landmark, clear) | ~at_or_before(stop, end)
    in_doubt = events & astride & ~at_or_before(stop - clear, horizon / 2)
    return bool(in_doubt.sum() > _MOST_IN_DOUBT * events.sum())


def within(outcomes: FollowUp, time: np.ndarray, landmark: float | np.ndarray, horizon: float) -> FollowUp:
    """The follow-up in the window of patients who are at risk at its start. `time` is the `stop` of `placed`."""
    end = landmark + horizon
    cause = outcomes.cause * at_or_before(time, end)
    stop = np.minimum(outcomes.stop, end)
    clear = np.where(cause > 0, np.clip(outcomes.clear, landmark, stop), stop)
    return FollowUp(np.full(len(time), landmark), stop, cause, clear)
