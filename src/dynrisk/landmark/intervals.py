"""Proportional cause-specific hazards for events that are known only to lie in an interval.

The baselines are constant in pieces. A row that is event-free up to `clear`, and has cause k in (clear, stop], has the
likelihood S(clear) x integral over the interval of S(t) / S(clear) h_k(t). On a grid with one cause this is Prentice
and Gloeckler's model for grouped times, which unlike the partial likelihood is exact however heavy the ties.
"""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import exprel

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.landmark.pieces import overlaps, piece_of
from dynrisk.landmark.regression import (
    DIVERGED,
    LARGEST_SPREAD,
    NEVER,
    Regression,
    relative_hazard,
    symmetric_root,
    too_few,
)
from dynrisk.landmark.risk_set import Columns
from dynrisk.numerics.optimise import inverse_root, maximise


class IntervalLikelihood:
    """Parameters are (causes, levels + columns): log baseline hazards, then the standardised columns' coefficients.

    `level` (rows, pieces, causes) numbers the baseline hazard that applies. Only the `free` parameters are fitted.
    Given each row's `patient`, the errors are clustered by it.
    """

    def __init__(
        self,
        outcomes: FollowUp,
        edges: np.ndarray,
        level: np.ndarray,
        columns: Columns,
        patient: np.ndarray | None = None,
    ) -> None:
        self.used, self.patient = columns.used, patient
        self.level, self.columns, self.n_levels = level, columns.standard, int(level.max()) + 1
        self.events = np.flatnonzero(outcomes.cause)
        self.cause = outcomes.cause[self.events] - 1
        clear, stop = outcomes.clear[self.events], outcomes.stop[self.events]
        self.survived, self.interval = overlaps(edges, outcomes.entry, outcomes.clear), overlaps(edges, clear, stop)
        # An exact time is the limit of a short interval, divided by its length.
        self.weight = self.interval.copy()
        exact = np.flatnonzero(~self.interval.any(axis=1))
        self.weight[exact, piece_of(edges, stop[exact])] = 1.0

        n_causes = level.shape[2]
        once = slice(None) if patient is None else np.unique(patient[self.events], return_index=True)[1]
        self.counts = np.bincount(self.cause[once], minlength=n_causes)
        self.start = np.zeros((n_causes, self.n_levels + self.columns.shape[1]))
        _, events, expected = self._expected(self.start - np.log(np.ptp(edges)) * self._is_level)
        events, exposure = self._by_level(events), self._by_level(expected) * np.ptp(edges)
        seen = events > 0
        self.start[:, : self.n_levels] = NEVER
        self.start[:, : self.n_levels][seen] = np.log(events[seen] / exposure[seen])
        self.free = np.hstack([seen, columns.used & (self.counts > 1)[:, None]])

    @property
    def _is_level(self) -> np.ndarray:
        return np.arange(self.n_levels + self.columns.shape[1]) < self.n_levels

    def _by_level(self, values: np.ndarray) -> np.ndarray:
        """Sums of (rows, pieces, causes): shape (causes, levels)."""
        pairs = zip(self.level.T, values.T)
        return np.array([np.bincount(level.ravel(), own.ravel(), self.n_levels) for level, own in pairs])

    def _expected(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood; and the events and cumulative hazards (rows, pieces, causes) expected given the data."""
        levels, slopes = np.hsplit(parameters, [self.n_levels])
        baseline = relative_hazard(levels)[np.arange(len(levels)), self.level]
        hazard = baseline * relative_hazard(self.columns @ slopes.T)[:, None]
        total = hazard.sum(axis=2)
        inside = total[self.events] * self.interval
        chance = hazard[self.events, :, self.cause] * self.weight * exprel(-inside) * np.exp(inside - inside.cumsum(1))
        where = chance / chance.sum(axis=1, keepdims=True)
        # The mean share of a piece that passes before an event in it. The series' next term is x^3 / 720.
        large = np.clip(inside, 1e-3, 1e100)
        share = np.where(inside < 1e-3, 0.5 - inside / 12, 1 / large - 1 / np.expm1(np.minimum(large, 500)))
        exposure, events = self.survived.copy(), np.zeros_like(hazard)
        exposure[self.events] += self.interval * (1 - where.cumsum(axis=1) + where * share)
        events[self.events, :, self.cause] = where
        value = np.log(chance.sum(axis=1)).sum() - (total * self.survived).sum()
        return value, events, hazard * exposure[..., None]

    def _filled(self, point: np.ndarray) -> np.ndarray:
        parameters = self.start.copy()
        parameters[self.free] = point
        return parameters

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values and scores at rows of free parameters. The score is the expectation of that for exact times."""
        values, scores = np.empty(len(points)), np.empty(points.shape)
        for place, point in enumerate(points):
            values[place], events, expected = self._expected(self._filled(point))
            residuals = events - expected
            scores[place] = np.hstack([self._by_level(residuals), residuals.sum(axis=1).T @ self.columns])[self.free]
        return values, scores

    def _patient_scores(self, point: np.ndarray, patient: np.ndarray) -> np.ndarray:
        """Shape (patients, free parameters)."""
        _, events, expected = self._expected(self._filled(point))
        scores = np.zeros((patient.max() + 1, *self.start.shape))
        for k, residuals in enumerate(np.moveaxis(events - expected, 2, 0)):
            np.add.at(scores[:, k], (patient[:, None], self.level[..., k]), residuals)
            np.add.at(scores[:, k, self.n_levels :], patient, residuals.sum(axis=1)[:, None] * self.columns)
        return scores[:, self.free]

    def fit(self) -> list[Regression]:
        """Each cause's levels and the columns that it uses."""
        parameters, roots = self.start, np.zeros((self.start.size, self.start.size))
        diverged = False
        if self.free.any():
            with np.errstate(all="ignore"):
                best = maximise(self, self.start[self.free], self._rough_root())
            parameters, root, free = self._filled(best.point), best.root, self.free.ravel()
            errors = np.zeros(self.start.shape)
            errors[self.free] = np.linalg.norm(root, axis=1)
            # A diverging coefficient stops where the likelihood is flat, so it is known by its error too.
            spreads = np.std(self.columns @ parameters[:, self.n_levels :].T, axis=0)
            diverged = bool(best.problem) or not max(*spreads, errors[:, self.n_levels :].max()) < LARGEST_SPREAD
            if not diverged:
                if self.patient is not None:
                    influence = self._patient_scores(best.point, self.patient) @ root @ root.T
                    root = symmetric_root(influence.T @ influence)
                roots[np.ix_(free, free)] = root
        found = []
        for k, rows in enumerate(np.split(roots, len(self.used))):
            own = np.append(np.ones(self.n_levels, dtype=bool), self.used[k])
            flag = too_few(self.counts[k]) or (DIVERGED if diverged else "")
            found.append(Regression(parameters[k, own], symmetric_root(rows[own] @ rows[own].T), flag))
        return found

    def _rough_root(self) -> np.ndarray:
        """From the information of exact times at the start, with levels and columns taken as unrelated."""
        _, _, expected = self._expected(self.start)
        blocks = [
            block_diag(np.diag(levels), (self.columns.T * rows) @ self.columns)[np.ix_(free, free)]
            for levels, rows, free in zip(self._by_level(expected), expected.sum(axis=1).T, self.free)
            if free.any()
        ]
        return inverse_root(block_diag(*blocks))[0]
