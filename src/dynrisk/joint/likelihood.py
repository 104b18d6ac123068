"""Patients' likelihoods under any follow-up, each as a combination of the kernels' integrals.

With f(t, cause) the density of the marker values and of that outcome at t, counted from the baseline's start:

    an exact time or censoring    f(stop, cause)
    an event in (clear, stop]     the integral of f(t, cause) over that interval, by Gauss-Legendre
    delayed entry                 either of those, over the probability of being event-free at entry with no values
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.joint.structure import Structure
from dynrisk.joint.time_nodes import batch_of, nodes_within
from dynrisk.markers.quadrature import SAMPLE_ERROR, calibrate
from dynrisk.numerics.ragged import ranks

# Event times tried for each time node: in an interval that spans the baseline's whole scale, and in the shortest. With
# fewer than one to a spline segment, a fit could raise the likelihood without bound by spikes at the times tried.
_TIMES_TRIED, _LEAST_TIMES_TRIED = 1.5, 1 / 6
_RUNAWAY_SELECTION = 1e6  # a cumulative hazard at the mean effects, beyond that of those who entered
_STRONG_SELECTION = 0.5  # the crude cumulative hazard before entry


class Likelihood:
    """log p(values, outcome | event-free at entry, theta). `batch` has a row for each integral."""

    def __init__(self, structure: Structure, histories: Histories, outcomes: FollowUp) -> None:
        baseline, stop = structure.baseline, outcomes.stop
        vague = (outcomes.clear < stop) & (outcomes.cause > 0)
        share = (baseline.scaled(stop) - baseline.scaled(outcomes.clear)) / np.ptp(baseline.scaled(baseline.breaks))
        tried = np.ceil(structure.time_nodes * np.maximum(_TIMES_TRIED * share, _LEAST_TIMES_TRIED)).astype(int)
        self._owner = ranks(np.where(vague, tried, 1))[0]
        self._first = np.searchsorted(self._owner, np.arange(len(stop)))
        self._late = np.flatnonzero(outcomes.entry > baseline.start)
        times, weights = stop[self._owner].astype(float), np.ones(len(self._owner))
        within = nodes_within(baseline, outcomes.clear[vague], stop[vague], tried[vague])
        times[vague[self._owner]], weights[vague[self._owner]] = within[1:]

        times, weights = np.append(times, outcomes.entry[self._late]), np.append(weights, np.ones(len(self._late)))
        cause = np.append(outcomes.cause[self._owner], np.zeros(len(self._late)))
        # Both integrals must share their nodes before entry, or a fit could gain from a spike that only one saw.
        entry = outcomes.entry[np.append(self._owner, self._late)] if len(self._late) else None
        if len(times) > len(stop):
            histories = histories.take(np.append(self._owner, self._late))
            histories = histories.rows(histories.patient < len(self._owner))
        if entry is None and not cause.any() and np.ptp(times) == 0:  # everyone can share one set of time nodes
            times, weights = times[:1], weights[:1]
        events = cause[:, None] == np.arange(1, len(structure.causes) + 1)
        self.batch = batch_of(structure, histories, times, (times[:, None], weights[:, None]), events, entry=entry)
        self._signs = np.append(np.ones(len(self._owner)), -np.ones(len(self._late)))[:, None]
        crude_rate = np.sum(outcomes.cause > 0) / (np.sum(stop - outcomes.entry) + 1e-300)
        self._crude_before_entry = crude_rate * (outcomes.entry[self._late] - baseline.start)
        self._root = structure.trajectory.blocks.root
        self._has_intervals = len(self._owner) > len(stop)

    def use_rough_nodes(self) -> None:
        """A rule that serves to find the way to the maximum.

        With no values to pin them down, a late entrant's effects meet a wall of hazard, and on too few nodes a search
        would climb the quadrature's error.
        """
        nodes, entries = self.batch.least_nodes((3, 2, 1)), slice(len(self._owner), None)
        weak, strong = (self.batch.least_nodes(rule)[entries] for rule in ((4, 3, 2), (16, 6, 3, 2)))
        nodes[entries] = np.where(self._crude_before_entry[:, None] > _STRONG_SELECTION, strong, weak)
        self.batch.use_nodes(nodes)
        if len(self._late):
            self.batch.arrange()

    def with_rule(self, rule: Sequence[int]) -> "Likelihood":
        """The same, with no more than these nodes on the first axes. The last number serves the rest."""
        result = copy(self)
        result.batch = copy(self.batch)
        result.batch.use_nodes(np.minimum(self.batch.nodes, np.take(rule, np.arange(self.batch.d), mode="clip")))
        return result

    def calibrated(self, probes: np.ndarray, error: float, strictness: float = 1.0) -> "Likelihood":
        """The same, with each integral's nodes chosen as `quadrature.calibrate` does."""
        result = copy(self)
        result.batch = copy(self.batch)
        calibrate(result.batch, probes, error, strictness)
        return result

    def _combined(self, integrals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The patients' log-likelihoods, and their derivatives by the integrals' logs."""
        total, shares = integrals[: len(self._owner)], self._signs
        if self._has_intervals:
            largest = np.maximum.reduceat(total, self._first)
            parts = np.exp(total - largest[self._owner])
            sums = np.add.reduceat(parts, self._first)
            total, shares = largest + np.log(sums), shares * np.ones_like(integrals)
            shares[: len(self._owner)] = parts / sums[self._owner]
        total[self._late] -= integrals[len(self._owner) :]
        return total, shares

    def log_likelihoods(self, thetas: np.ndarray) -> np.ndarray:
        """Shape (patients, draws)."""
        return self._combined(self.batch.log_likelihoods(thetas))[0]

    def runaway_selection(self, theta: np.ndarray) -> str:
        """Why a search should stop, if it has come to explain the markers by who lived to enter.

        The likelihood then keeps rising along a ridge on which no quadrature holds. Any hazard may make entry unlikely;
        the sign is a hazard that nobody with the mean effects could have survived, but which the entrants did.
        """
        if not len(self._late):
            return ""
        integrals = self.batch.log_likelihoods(theta)[len(self._owner) :, 0]
        unselected = theta.copy()
        unselected[self._root] = 0.0
        if np.median(integrals - self.batch.log_likelihoods(unselected)[len(self._owner) :, 0]) < _RUNAWAY_SELECTION:
            return ""
        return (
            "it explains the markers by supposing that all but a rare kind of patient had the event before entry. That "
            "happens where a marker follows the time since entry, as after a diagnosis. Count time from entry, with "
            "the age then as a covariate; or use fewer random effects"
        )

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """Shape (patients, parameters)."""
        scores = self.batch.scores(theta)
        if len(scores) == len(self._first):
            return scores
        scores *= self._combined(self.batch.log_likelihoods(theta))[1]
        result = np.add.reduceat(scores[: len(self._owner)], self._first)
        result[self._late] += scores[len(self._owner) :]
        return result

    def totals(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums over patients of the log-likelihood (draws) and the score (draws, parameters)."""
        if not self._has_intervals:
            return self.batch.totals(thetas, self._signs if len(self._late) else None)
        values, shares = self._combined(self.batch.log_likelihoods(thetas))
        return values.sum(axis=0), self.batch.totals(thetas, shares)[1]


def with_extremes(structure: Structure, centre: np.ndarray, thetas: np.ndarray) -> np.ndarray:
    """Probes for `Likelihood.calibrated`: the centre, and the draws with the extremes of each association.

    The integrand is least normal where a marker weighs most on a hazard. If an association is poorly known that is
    far from the centre, and errors there add up over a cohort.
    """
    alphas = thetas[:, structure.column_slots[structure.links.is_association]]
    return np.vstack([centre, thetas[np.unique([alphas.argmin(axis=0), alphas.argmax(axis=0)])]])


def log_likelihoods(
    structure: Structure, histories: Histories, outcomes: FollowUp, probes: np.ndarray, thetas: np.ndarray
) -> np.ndarray:
    """At a posterior's draws, with the nodes chosen at `probes`: shape (patients, draws)."""
    likelihood = Likelihood(structure, histories, outcomes)
    likelihood.batch.mode_tolerance = 1e-3
    return likelihood.calibrated(probes, SAMPLE_ERROR).log_likelihoods(thetas)


def event_free(n: int, time: float | np.ndarray) -> FollowUp:
    """No event from the baseline's start to a time: one for all n patients, or one for each."""
    return FollowUp.exact(np.broadcast_to(np.asarray(time, dtype=float), n), np.zeros(n, dtype=int))
