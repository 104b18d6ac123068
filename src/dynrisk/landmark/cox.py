"""Cox regression with Efron's ties, and Breslow's estimator. Patients are in order of their follow-up."""

import numpy as np

from dynrisk.landmark.regression import Derivatives, Regression, newton, relative_hazard
from dynrisk.numerics.optimise import inverse_root


def at_risk_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The sums of the rows from each of the strictly rising `starts` to the last."""
    return np.add.reduceat(values, starts)[::-1].cumsum(axis=0)[::-1]


def fit_cox(time: np.ndarray, event: np.ndarray, columns: np.ndarray) -> Regression:
    """Maximise the partial likelihood. `time` rises, `event` is boolean, and `columns` are centred.

    The l-th of d events tied at one time has the denominator sum(at risk) - l / d x sum(tied) of exp(x'beta).
    """
    events = np.flatnonzero(event)
    if not events.size:
        return Regression.without_events(columns.shape[1])
    times, first, tie, size = np.unique(time[events], return_index=True, return_inverse=True, return_counts=True)
    starts, passed = np.searchsorted(time, times), np.searchsorted(times, time, side="right")
    gone = (np.arange(len(events)) - first[tie]) / size[tie]
    with_one, total = np.column_stack([np.ones(len(time)), columns]), columns[events].sum(axis=0)

    def partial_likelihood(beta: np.ndarray) -> Derivatives:
        predictor = columns @ beta
        top = predictor.max()
        weighted = with_one * relative_hazard(predictor - top)[:, None]
        sums = at_risk_sums(weighted, starts)[tie]
        sums -= gone[:, None] * np.add.reduceat(weighted[events], first)[tie]
        inverse = 1 / sums[:, 0]
        means = sums[:, 1:] * inverse[:, None]
        exposure = np.append(0.0, np.add.reduceat(inverse, first).cumsum())[passed]
        exposure[events] -= np.add.reduceat(gone * inverse, first)[tie]
        information = (columns.T * exposure) @ weighted[:, 1:] - means.T @ means
        return total @ beta + (np.log(inverse) - top).sum(), total - means.sum(axis=0), information

    beta, information, flag = newton(partial_likelihood, np.zeros(columns.shape[1]), columns)
    return Regression(beta, np.zeros_like(information) if flag else inverse_root(information)[0], flag)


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
