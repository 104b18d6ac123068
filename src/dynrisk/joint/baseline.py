"""Knots for the log baseline hazard."""

from collections.abc import Sequence

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError
from dynrisk.numerics.splines import clamped

P_SPLINE_SEGMENTS = 9
_EVENTS_PER_KNOT = 50
_MOST_KNOTS = 5
_EVENTS_AT_EACH_END = 5


def given_knots(interior: Sequence[float], follow_up: float) -> np.ndarray:
    """The full knot vector, clamped at 0 and at the end of follow-up."""
    knots = np.array([0.0, *sorted(interior), follow_up])
    if not (np.diff(knots) > 0).all():
        raise InputError(
            f"baseline_knots {list(interior)} must be distinct and between 0 and the end of follow-up, {follow_up:.6g}."
        )
    return clamped(knots)


def regression_knots(cohort: Cohort) -> np.ndarray:
    """For maximum likelihood: at quantiles of the event times, one for every 50 events of the rarest cause."""
    times = [cohort.event_time[cohort.cause == k + 1] for k in range(len(cohort.causes))]
    for count in range(min(min(map(len, times)) // _EVENTS_PER_KNOT, _MOST_KNOTS), 0, -1):
        knots = np.unique(np.quantile(np.concatenate(times), np.linspace(0, 1, count + 2)[1:-1]))
        # With no events beyond the outer knots, the outer coefficients would run to minus infinity.
        if all(min((t < knots[0]).sum(), (t > knots[-1]).sum()) >= _EVENTS_AT_EACH_END for t in times):
            return given_knots(knots.tolist(), cohort.follow_up)
    return given_knots([], cohort.follow_up)


def p_spline_knots(cohort: Cohort) -> np.ndarray:
    """For the posterior: equally spaced, and continued past both ends."""
    return np.arange(-3, P_SPLINE_SEGMENTS + 4) / P_SPLINE_SEGMENTS * cohort.follow_up


def level_trend_and_bends(knots: np.ndarray) -> np.ndarray:
    """The square matrix from coefficients to their line's value at mid follow-up, its rise, and second differences.

    Differences are divided by the spacing of the knot averages, so a straight line has none with any knots.
    With equal spacing they are the usual second differences.
    """
    averages = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
    line = np.linalg.pinv(np.column_stack([np.ones_like(averages), averages / knots[-4] - 0.5]))
    slopes = np.diff(np.eye(len(averages)), axis=0) / np.diff(averages)[:, None]
    return np.vstack([line, np.diff(slopes, axis=0) * np.diff(averages).mean()])
