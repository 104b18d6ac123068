"""The Aalen-Johansen estimate of cumulative incidence, with delayed entry."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import at_or_before
from dynrisk.prediction.predictor import Estimate
from dynrisk.scoring.intervals import count_in_doubt, in_doubt, spread_evenly


def wilson_limits(p: ArrayLike, size: ArrayLike, z: float) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's limits for a proportion `p` of `size` patients."""
    p, shrink = np.asarray(p), z**2 / np.asarray(size)
    centre, half = p + shrink / 2, np.sqrt(shrink * (p * (1 - p) + shrink / 4))
    return np.clip((centre - half) / (1 + shrink), 0, p), np.clip((centre + half) / (1 + shrink), p, 1)


def aalen_johansen(outcomes: FollowUp, times: ArrayLike, n_causes: int, interval: float = 0.95) -> Estimate:
    """Each cause's incidence by each of `times`: arrays of shape (causes, times).

    F_k(t) is the sum over event times u <= t of S(u-) d_k(u) / n(u), where n(u) counts those with
    entry < u <= stop. Its variance is the delta method's for multinomial counts d(u), which is Greenwood's for one
    cause, and the limits are Wilson's at the sample size that gives that variance.

    Interval-censored events are treated as in `intervals`. The estimate is NaN where too many of them are in doubt,
    and once nobody is followed.

    >>> late = FollowUp(np.array([0, 0, 2.0]), np.array([1, 4, 3.0]), np.array([1, 0, 1]), np.array([1, 4, 3.0]))
    >>> aalen_johansen(late, [1, 3], 1).value
    array([[0.5 , 0.75]])
    """
    times = np.array(times, dtype=float, ndmin=1)
    unknown = [count_in_doubt(outcomes, 0, time)[1] for time in times]
    if any(in_doubt(outcomes, time).any() for time in times):
        outcomes = spread_evenly(outcomes)
    event = outcomes.cause > 0
    jumps, place = np.unique(outcomes.stop[event], return_inverse=True)
    counts = np.zeros((n_causes, len(jumps)))
    np.add.at(counts, (outcomes.cause[event] - 1, place), 1)
    at_risk = np.searchsorted(np.sort(outcomes.entry), jumps) - np.searchsorted(np.sort(outcomes.stop), jumps)
    hazard = counts / at_risk
    total = counts.sum(axis=0) / at_risk
    before = np.cumprod(np.append(1.0, 1 - total))[:-1]
    incidence = np.cumsum(before * hazard, axis=1)

    result, z = np.full((3, n_causes, len(times)), np.nan), ndtri((1 + interval) / 2)
    for j, time in enumerate(times):
        followed = np.sum(at_or_before(outcomes.entry, time) & at_or_before(time, outcomes.stop))
        steps = int(at_or_before(jumps, time).sum())
        all_had_events = steps > 0 and total[steps - 1] == 1
        if unknown[j] or not (at_or_before(time, outcomes.stop).any() or all_had_events):
            continue
        own, every, survival = hazard[:, :steps], total[:steps], before[:steps]
        value = np.minimum((survival * own).sum(axis=1), 1)
        # A rise in any cause's hazard at u takes this much from the incidence after u.
        later = (value[:, None] - incidence[:, :steps]) / np.where(every < 1, 1 - every, np.inf)
        terms = (
            survival**2 * own * (1 - own) - 2 * survival * later * own * (1 - every) + later**2 * every * (1 - every)
        )
        variance = (terms / at_risk[:steps]).sum(axis=1)
        # An estimate of 0 or 1 has no variance, and then the size is the number whose outcome is known.
        size = np.full(n_causes, max(followed + counts[:, :steps].sum(), 1.0))
        np.divide(value * (1 - value), variance, out=size, where=(variance > 0) & (value < 1))
        result[..., j] = value, *wilson_limits(value, size, z)
    return Estimate(*result)
