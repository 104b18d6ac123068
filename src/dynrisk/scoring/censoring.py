"""Inverse-probability-of-censoring weights, and what estimating them adds to a score's variance."""

import numpy as np

from dynrisk.cohort.time import at_or_before


class WindowOutcomes:
    """What became of a risk set by the time `end`.

    With G the Kaplan-Meier estimate of remaining uncensored, a patient with an event at T <= end weighs
    1 / G(T-), one event-free at `end` weighs 1 / G(end-), and one censored before then weighs 0. At a tie, events
    come before censorings, so a patient censored at `end` is known to be event-free. `cause` is 0 for censoring.
    """

    def __init__(self, time: np.ndarray, cause: np.ndarray, end: float) -> None:
        self._given = time, cause, end
        self.cause = np.where(at_or_before(time, end), cause, 0)
        self.censored = ~at_or_before(end, time) & (cause == 0)
        jumps, dropouts = np.unique(time[self.censored], return_counts=True)
        # How many of the censoring times each patient outlasted, and how many each reached.
        self._outlasted, self._reached = (np.searchsorted(jumps, time, side) for side in ("left", "right"))
        remaining, self._at_risk = (
            _sum_beyond(place, np.ones(len(time)), len(jumps)) for place in (self._outlasted, self._reached)
        )
        self._hazard = dropouts / self._at_risk
        uncensored = np.concatenate([[1.0], np.cumprod(remaining / (remaining + dropouts))])
        self.weight = np.where(self.censored, 0.0, 1 / uncensored[self._outlasted])
        self.observable = bool(len(time) and uncensored[-1] > 0)
        """False if follow-up ends in censoring within the window: then nobody stands for those censored."""

    def among(self, members: np.ndarray) -> "WindowOutcomes":
        """The same for some of the patients, with G estimated from them alone."""
        time, cause, end = self._given
        return WindowOutcomes(time[members], cause[members], end)

    def influence_of_weights(self, sensitivity: np.ndarray) -> np.ndarray:
        """Each patient's influence on a score by way of G.

        `sensitivity` is n x the score's derivative in each patient's log weight. The result is the sum over
        censoring times u of dM_i(u) / (number with T >= u) x (summed sensitivity of those with T > u),
        with M_i the patient's censoring martingale: the Nelson-Aalen form that R's riskRegression uses.
        """
        share = _sum_beyond(self._outlasted, sensitivity, len(self._hazard)) / self._at_risk
        compensator = np.concatenate([[0.0], np.cumsum(share * self._hazard)])
        jump = self.censored * np.append(share, 0.0)[self._outlasted]
        return jump - compensator[self._reached]


class StratifiedWeights:
    """The weights of a window, with G estimated apart in each stratum. `strata` hold their members' positions."""

    def __init__(self, window: WindowOutcomes, strata: list[np.ndarray]) -> None:
        self._strata = [(members, window.among(members)) for members in strata]
        self.observable = all(own.observable for _, own in self._strata)
        self.weight = np.zeros(len(window.weight))
        for members, own in self._strata:
            self.weight[members] = own.weight

    def influence_of_weights(self, sensitivity: np.ndarray) -> np.ndarray:
        """As for a whole window."""
        influence = np.zeros(len(sensitivity))
        for members, own in self._strata:
            influence[members] = own.influence_of_weights(sensitivity[members])
        return influence


def _sum_beyond(place: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """For each k below `count`, the sum of the values whose place is above k."""
    return np.cumsum(np.bincount(place, values, count + 1)[::-1])[::-1][1:]
