"""The regressions of one landmark and horizon. Arrays have one row for each cause."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynrisk.landmark.cox import Steps, at_risk_sums, fit_cox
from dynrisk.landmark.incidence import incidence, standard_error, wald_limits
from dynrisk.landmark.pseudo_values import fit_pseudo_values, inverse_link, pseudo_values
from dynrisk.landmark.regression import DIVERGED, Regression, relative_hazard
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.prediction.predictor import Estimate


@dataclass(frozen=True)
class Cell:
    """Coefficients of the columns less `centre`; `draws` (causes, draws, columns) are for intervals."""

    centre: np.ndarray
    coefficients: np.ndarray
    roots: np.ndarray
    flags: tuple[str, ...]
    draws: np.ndarray | None

    def risk(self, columns: np.ndarray) -> np.ndarray:
        """Shape (patients, causes)."""
        raise NotImplementedError

    def risk_draws(self, columns: np.ndarray, redrawn: np.ndarray) -> np.ndarray:
        """Shape (patients, causes, draws). `redrawn` is the columns less `centre` (draws, columns, patients)."""
        raise NotImplementedError

    def reported(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients of the columns as they are, and their standard errors."""
        return self.coefficients, np.linalg.norm(self.roots, axis=-1)

    def with_draws(self, normals: np.ndarray) -> Self:
        """Turn standard normals (causes, draws, columns) into draws of the coefficients."""
        return replace(self, draws=self.coefficients[:, None] + normals @ np.swapaxes(self.roots, 1, 2))


@dataclass(frozen=True)
class CoxCell(Cell):
    """Cause-specific Cox models. Of the event times only the order is kept.

    `jumps` (steps, causes) are Breslow's, with the `variances` and `means` that `standard_error` takes.
    `jump_draws` (draws, runs, causes) are perturbed jumps, summed over the runs of steps that begin at `runs`.
    """

    jumps: np.ndarray
    variances: np.ndarray
    means: np.ndarray
    runs: np.ndarray | None = None
    jump_draws: np.ndarray | None = None

    @classmethod
    def fit(cls, data: RiskSet, horizon: float) -> "CoxCell":
        """Censor at the window's end, and fit each cause with the others as censoring."""
        cause, n_causes = data.causes_within(horizon), len(data.features.used)
        coefficients, roots, flags = data.regress(lambda k, x: fit_cox(data.time, cause == k + 1, x))
        if DIVERGED in flags:  # each incidence depends on every cause's hazard
            flags = tuple(flag or "a competing cause's coefficient diverges" for flag in flags)
        steps, columns = Steps(data.time, cause, n_causes), data.standard * data.scale
        relative = relative_hazard(columns @ coefficients.T)
        totals = at_risk_sums(relative, steps.starts)
        means = at_risk_sums(relative[..., None] * columns[:, None], steps.starts) / totals[..., None]
        jumps = steps.counts / totals
        return cls(data.centre, coefficients, roots, flags, None, jumps, jumps / totals, means)

    def _relative(self, columns: np.ndarray) -> np.ndarray:
        return relative_hazard((columns - self.centre) @ self.coefficients.T)

    def risk(self, columns: np.ndarray) -> np.ndarray:
        return incidence(self._relative(columns)[:, None], self.jumps[None])[:, 0]

    def analytic(self, columns: np.ndarray, interval: float) -> Estimate:
        """The risk with the delta method's limits, which take the columns as known."""
        relative, centred = self._relative(columns), columns - self.centre
        se = standard_error(relative, centred, self.jumps, self.variances, self.means, self.roots)
        return wald_limits(self.risk(columns), se, interval)

    def risk_draws(self, columns: np.ndarray, redrawn: np.ndarray) -> np.ndarray:
        assert self.draws is not None and self.runs is not None and self.jump_draws is not None
        relative = relative_hazard(np.swapaxes(self.draws, 0, 1) @ redrawn)
        result = incidence(relative.transpose(2, 0, 1), self.jump_draws)
        if len(self.runs) < len(self.jumps):  # take out the small shift that merging steps gives the estimate
            merged = incidence(self._relative(columns)[:, None], np.add.reduceat(self.jumps, self.runs)[None])
            result = np.clip(result + self.risk(columns)[:, None] - merged, 0, 1)
        return np.swapaxes(result, 1, 2)


@dataclass(frozen=True)
class PseudoValueCell(Cell):
    """One pseudo-value regression for each cause. The first coefficient is the intercept, at `centre`."""

    @classmethod
    def fit(cls, data: RiskSet, horizon: float) -> "PseudoValueCell":
        """Regress the jackknife's pseudo-values with a complementary log-log link."""
        cause = data.causes_within(horizon)
        values = pseudo_values(data.time, cause, len(data.features.used))

        def fit_cause(k: int, columns: np.ndarray) -> Regression:
            if (cause == k + 1).any():
                return fit_pseudo_values(np.ascontiguousarray(values[:, k]), columns)
            nothing = Regression.without_events(columns.shape[1])
            nothing.coefficients[0] = -150.0  # a risk of 0, in finite numbers
            return nothing

        return cls(data.centre, *data.regress(fit_cause, intercept=True), None)

    def risk(self, columns: np.ndarray) -> np.ndarray:
        return inverse_link(self.coefficients[:, 0] + (columns - self.centre) @ self.coefficients[:, 1:].T)

    def risk_draws(self, columns: np.ndarray, redrawn: np.ndarray) -> np.ndarray:
        assert self.draws is not None
        draws = np.swapaxes(self.draws, 0, 1)
        return inverse_link(draws[..., :1] + draws[..., 1:] @ redrawn).T

    def reported(self) -> tuple[np.ndarray, np.ndarray]:
        coefficients, roots = self.coefficients.copy(), self.roots.copy()
        coefficients[:, 0] -= coefficients[:, 1:] @ self.centre
        roots[:, 0] -= self.centre @ roots[:, 1:]
        return coefficients, np.linalg.norm(roots, axis=-1)
