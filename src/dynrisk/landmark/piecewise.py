"""A cell whose baseline hazards are constant in pieces: for interval-censored events, and for the supermodel."""

from dataclasses import dataclass, replace

import numpy as np

from dynrisk.landmark.cells import Cell, competing
from dynrisk.landmark.incidence import incidence_by_piece, incidence_gradient
from dynrisk.landmark.intervals import IntervalLikelihood
from dynrisk.landmark.pieces import overlaps, pieces_of
from dynrisk.landmark.regression import NEVER, relative_hazard
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.landmark.windows import within


@dataclass(frozen=True)
class PiecewiseCell(Cell):
    """The levels are log baseline hazards. `level` (strata, pieces, causes) says which holds between two `edges`.

    Risks are over all the pieces, or over the lengths (patients, pieces) in `exposure`.
    """

    edges: np.ndarray
    level: np.ndarray
    exposure: np.ndarray | None = None

    @classmethod
    def fit(cls, data: RiskSet, horizon: float) -> "PiecewiseCell":
        """Maximise the likelihood of the window's intervals."""
        landmark, stratum, supported = data.features.landmark, data.stratum, data.supported(horizon)
        outcomes = within(data.outcomes, data.time, landmark, horizon)
        edges, level = pieces_of(outcomes, stratum, supported.shape, [landmark, landmark + horizon])
        found = IntervalLikelihood(outcomes, edges, level[stratum], data.columns).fit()
        coefficients, roots, flags = data.columns.regress(lambda k, _: found[k], level.max() + 1)
        return cls(data.columns.centre, coefficients, roots, competing(flags), None, supported, edges, level).screened()

    def screened(self) -> "PiecewiseCell":
        """Without what no risk needs: the baselines of strata that give none, and the errors of lone events."""
        coefficients, roots = self.coefficients.copy(), self.roots.copy()
        for stratum, cause in np.argwhere(~self.supported):
            roots[cause, self.level[stratum, :, cause]] = 0.0
            if len(self.supported) > 1 and not self.supported[stratum].any():
                coefficients[cause, self.level[stratum, :, cause]] = NEVER
        return replace(self, coefficients=coefficients, roots=roots)

    def between(self, start: np.ndarray, stop: np.ndarray) -> "PiecewiseCell":
        """For patients who each have their own window."""
        return replace(self, exposure=overlaps(self.edges, start, stop))

    def _hazards(self, coefficients: np.ndarray, centred: np.ndarray, stratum: int) -> np.ndarray:
        """From (..., causes, levels + columns) and (..., columns, patients) to (..., patients, pieces, causes)."""
        levels = coefficients[..., np.arange(len(self.flags)), self.level[stratum]]
        predictor = np.swapaxes(coefficients[..., self.n_levels :] @ centred, -1, -2)
        exposure = np.diff(self.edges) if self.exposure is None else self.exposure
        return relative_hazard(levels[..., None, :, :] + predictor[..., None, :]) * exposure[..., None]

    def risk(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        return incidence_by_piece(self._hazards(self.coefficients, (columns - self.centre).T, stratum)).sum(axis=-2)

    def standard_error(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        centred, variance = columns - self.centre, np.zeros((len(columns), len(self.flags)))
        gradients = incidence_gradient(self._hazards(self.coefficients, centred.T, stratum))
        for gradient, root, level in zip(np.moveaxis(gradients, -1, 0), self.roots, self.level[stratum].T):
            by_columns = gradient.sum(axis=-1, keepdims=True) * (centred @ root[self.n_levels :])[:, None]
            variance += ((gradient @ root[level] + by_columns) ** 2).sum(axis=-1)
        return np.sqrt(variance)

    def risk_draws(self, columns: np.ndarray, stratum: int, redrawn: np.ndarray) -> np.ndarray:
        assert self.draws is not None
        hazards = self._hazards(np.swapaxes(self.draws, 0, 1), redrawn, stratum)
        return np.moveaxis(incidence_by_piece(hazards).sum(axis=-2), 0, -1)
