"""Cox regression, and Breslow's estimator. Rows are in order of their stratum, and then of their follow-up."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from dynrisk.landmark.regression import Derivatives, Regression, newton, relative_hazard, too_few
from dynrisk.numerics.optimise import inverse_root


def at_risk_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The sums of the rows from each of the strictly rising `starts` to the last."""
    return np.add.reduceat(values, starts)[::-1].cumsum(axis=0)[::-1]


class PartialLikelihood:
    """One stratum's. `time` rises, `event` is boolean and holds at least one event, and `columns` are centred.

    By Efron's rule the l-th of d events tied at one time has the denominator sum(at risk) - l / d x sum(tied) of
    exp(x'beta). Rows with an `entry` are at risk only after it. They are stacked copies of patients, whose ties
    are no real ones, so they take Breslow's rule: the sum at risk alone.
    """

    def __init__(
        self, time: np.ndarray, event: np.ndarray, columns: np.ndarray, entry: np.ndarray | None = None
    ) -> None:
        self.events, self.columns = np.flatnonzero(event), columns
        at = time[self.events]
        new = np.append(True, at[1:] > at[:-1])
        self.times, self.first, self.tie = at[new], np.flatnonzero(new), new.cumsum() - 1
        self.counts = np.bincount(self.tie)
        self.starts, self.passed = np.searchsorted(time, self.times), np.searchsorted(self.times, time, side="right")
        self.missed = None if entry is None else np.searchsorted(self.times, entry, side="right")
        self.tied = entry is None and not new.all()
        self.gone = (np.arange(len(self.events)) - self.first[self.tie]) / self.counts[self.tie]
        self.with_one, self.total = np.column_stack([np.ones(len(time)), columns]), columns[self.events].sum(axis=0)

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """At each event time, the sums of `values` (rows, columns) over those at risk."""
        sums = at_risk_sums(values, self.starts)
        if self.missed is not None:
            waiting = np.column_stack([np.bincount(self.missed, v, len(self.times) + 1) for v in values.T])
            sums = sums - waiting[:0:-1].cumsum(axis=0)[::-1]
        return sums

    def accrued(self, steps: np.ndarray) -> np.ndarray:
        """For each row, the sum of `steps` over the event times at which it is at risk."""
        running = np.concatenate([0 * steps[:1], steps.cumsum(axis=0)])
        return running[self.passed] if self.missed is None else running[self.passed] - running[self.missed]

    def __call__(self, beta: np.ndarray) -> Derivatives:
        events, first, tie, gone = self.events, self.first, self.tie, self.gone
        predictor = self.columns @ beta
        top = predictor.max()
        weighted = self.with_one * relative_hazard(predictor - top)[:, None]
        sums = self.at_risk(weighted)[tie]
        if self.tied:
            sums -= gone[:, None] * np.add.reduceat(weighted[events], first)[tie]
        inverse = 1 / sums[:, 0]
        means = sums[:, 1:] * inverse[:, None]
        exposure = self.accrued(np.add.reduceat(inverse, first))
        if self.tied:
            exposure[events] -= np.add.reduceat(gone * inverse, first)[tie]
        information = (self.columns.T * exposure) @ weighted[:, 1:] - means.T @ means
        return self.total @ beta + (np.log(inverse) - top).sum(), self.total - means.sum(axis=0), information


def maximum(strata: Sequence[PartialLikelihood], columns: np.ndarray) -> Regression:
    """Maximise the product of the strata's partial likelihoods."""

    def total(beta: np.ndarray) -> Derivatives:
        value, score, information = (reduce(add, parts) for parts in zip(*(stratum(beta) for stratum in strata)))
        return value, score, information

    beta, information, flag = newton(total, np.zeros(columns.shape[1]), columns)
    return Regression(beta, np.zeros_like(information) if flag else inverse_root(information)[0], flag)


def fit_cox(
    time: np.ndarray, event: np.ndarray, columns: np.ndarray, strata: Sequence[slice] = (slice(None),)
) -> Regression:
    """The Cox model with Efron's ties. `strata` are slices of the rows."""
    if flag := too_few(int(event.sum())):
        return Regression.without_covariates(columns.shape[1], flag)
    return maximum([PartialLikelihood(time[s], event[s], columns[s]) for s in strata if event[s].any()], columns)


class Steps:
    """The distinct event times of a window, at which the baseline hazards jump. Cause 0 is none in the window."""

    def __init__(self, time: np.ndarray, cause: np.ndarray, n_causes: int) -> None:
        self.events = np.flatnonzero(cause)
        self.times, self.first = np.unique(time[self.events], return_index=True)
        self.starts = np.searchsorted(time, self.times)
        self.observed = cause[self.events, None] == np.arange(1, n_causes + 1)
        self.counts = np.add.reduceat(self.observed.astype(float), self.first)

    def breslow(self, cause: int, relative: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One cause's jumps (steps, draws): its events' weight over the sum at risk of weight x relative hazard.

        `cause` counts from 0, and the arrays are (patients, draws).
        """
        seen = np.add.reduceat(weights[self.events] * self.observed[:, cause, None], self.first)
        return seen / at_risk_sums(weights * relative, self.starts)
