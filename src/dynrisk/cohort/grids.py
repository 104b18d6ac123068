"""Event times that were recorded on a coarse grid, such as at the next yearly visit."""

import numpy as np

from dynrisk.cohort.follow_up import FollowUp

# A step of a 30th of the median time to an event moves the typical event by under 2% of its time.
_MOST_STEPS = 30
_SAME_TIME = 1 / 300  # of that median: anniversaries differ by a leap day
_FEWEST_EVENTS = 10
_FEWEST_AT_A_TIME = 2.5  # on average: times that tie by chance come in pairs
_SPARSE, _FEWEST_IF_SPARSE = 5, 15  # with fewer events at a time, ties miss too much of the grid
_SHARE_TIED, _SHARE_ON_GRID = 0.7, 0.8


def previous_grid_times(outcomes: FollowUp) -> np.ndarray:
    """The grid's time before each event that lies on a coarse grid, and `stop` for all other patients.

    The grid may run from each patient's entry or from time 0. Causes are judged one by one, since deaths are often
    dated exactly where relapses are not.
    """
    clear, events = outcomes.stop.copy(), np.flatnonzero(outcomes.cause > 0)
    if len(events) < _FEWEST_EVENTS:
        return clear
    entry, stop, cause = outcomes.entry[events], outcomes.stop[events], outcomes.cause[events]
    median = float(np.median(stop - entry))
    for times in stop - entry, stop:
        coarse = [code for code in np.unique(cause) if _grid(times[cause == code], median)]
        if found := _grid(times[np.isin(cause, coarse)] if coarse else times, median):
            width = _widths(times, *found, _SAME_TIME * median)
            on_grid = np.bincount(cause, width > 0) >= _SHARE_ON_GRID * np.bincount(cause)
            clear[events] = np.maximum(stop - width * on_grid[cause], entry)
            break
    return clear


def _grid(times: np.ndarray, median: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The times that events share and the step that ends at each, if they make a coarse grid."""
    ordered, tolerance = np.sort(times), _SAME_TIME * median
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > tolerance)
    counts = np.diff(starts, append=len(ordered))
    narrow = ordered[starts + counts - 1] - ordered[starts] <= 2 * tolerance
    centres, shared = ordered[starts + counts // 2], narrow & (counts >= 2)
    if (
        narrow.all()
        and len(times) >= _FEWEST_IF_SPARSE
        and counts.mean() < _SPARSE
        and (step := _even_step(centres, tolerance))
    ):
        return (centres, np.full(len(centres), step)) if step * _MOST_STEPS >= median else None
    if counts[shared].sum() < max(_FEWEST_EVENTS, _FEWEST_AT_A_TIME * shared.sum(), _SHARE_TIED * len(times)):
        return None
    shared &= counts >= counts.max() / 50  # among many events, a few that are off the grid tie by chance
    grid = centres[shared]
    gaps = np.diff(grid, prepend=0)
    if len(grid) < 2 or np.median(gaps[1:]) * _MOST_STEPS < median:
        return None
    # A gap that is wider than both its neighbours holds a time of the grid at which no two events happened to fall.
    # The last gap has one neighbour, and is believed if many events end it.
    gaps[0] = min(gaps[:2])
    following = np.append(gaps[1:], np.inf if counts[shared][-1] >= _FEWEST_EVENTS else 0)
    return grid, np.minimum(gaps, np.maximum(np.append(0, gaps[:-1]), following))


def _even_step(times: np.ndarray, tolerance: float) -> float:
    """The least gap between distinct times, if a third of the gaps are that and all are multiples of it; or 0."""
    gaps = np.diff(times)
    multiples = np.round(gaps / gaps.min())
    step = float(gaps.sum() / multiples.sum())
    even = np.abs(gaps - multiples * step).max() <= min(tolerance, step / 100) and np.mean(multiples == 1) >= 1 / 3
    return step if even else 0.0


def _widths(times: np.ndarray, grid: np.ndarray, steps: np.ndarray, tolerance: float) -> np.ndarray:
    """The step that ends at each time, or 0 off the grid. A lone time is on it if whole steps lead there."""
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, times)
    away = np.abs(times - grid[nearest])
    step = np.where(away <= 2 * tolerance, steps[nearest], np.median(steps))
    return np.where(np.abs(away - np.round(away / step) * step) <= 2 * tolerance, step, 0)
