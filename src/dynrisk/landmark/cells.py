"""The regressions of one landmark and horizon. Arrays have one row for each cause."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynrisk.kernels.product_limit import incidence
from dynrisk.landmark.baseline import Breslow, Phases
from dynrisk.landmark.cox import Steps, at_risk_sums, fit_cox
from dynrisk.landmark.incidence import wald_limits
from dynrisk.landmark.pseudo_values import fit_pseudo_values, inverse_link, pseudo_values
from dynrisk.landmark.regression import DIVERGED, NEVER, Regression, relative_hazard, symmetric_root, too_few
from dynrisk.landmark.risk_set import RiskSet
from dynrisk.prediction.predictor import Estimate


@dataclass(frozen=True)
class Cell:
    """`coefficients` are any levels, such as intercepts, and then those of the columns less `centre`.

    `draws` (causes, draws, levels + columns) are for intervals. `supported` (strata, causes) says where the learning
    data support a risk.
    """

    centre: np.ndarray
    coefficients: np.ndarray
    roots: np.ndarray
    flags: tuple[str, ...]
    draws: np.ndarray | None
    supported: np.ndarray

    @property
    def n_levels(self) -> int:
        """The number of coefficients that belong to no column."""
        return self.coefficients.shape[1] - len(self.centre)

    def risk(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        """Shape (patients, causes)."""
        raise NotImplementedError

    def standard_error(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        """Of `risk`, by the delta method, which takes the columns as known."""
        raise NotImplementedError

    def risk_draws(self, columns: np.ndarray, stratum: int, redrawn: np.ndarray) -> np.ndarray:
        """Shape (patients, causes, draws). `redrawn` is the columns less `centre` (draws, columns, patients)."""
        raise NotImplementedError

    def estimate(self, columns: np.ndarray, stratum: int, interval: float | None) -> Estimate:
        """The risk, with the delta method's limits."""
        risk = self.risk(columns, stratum)
        if interval is None:
            return Estimate.without_limits(risk)
        return wald_limits(risk, self.standard_error(columns, stratum), interval)

    def reported(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients that a summary shows, and their standard errors."""
        return self.coefficients[:, self.n_levels :], np.linalg.norm(self.roots[:, self.n_levels :], axis=-1)

    def with_draws(self, normals: np.ndarray) -> Self:
        """Turn standard normals (causes, draws, levels + columns) into draws of the coefficients."""
        return replace(self, draws=self.coefficients[:, None] + normals @ np.swapaxes(self.roots, 1, 2))

    def centred_at(self, centre: np.ndarray) -> Self:
        """The same model around another centre."""
        change = np.eye(self.coefficients.shape[1])
        change[: self.n_levels, self.n_levels :] = centre - self.centre
        roots = np.array([symmetric_root(root @ root.T) for root in change @ self.roots])
        draws = None if self.draws is None else self.draws @ change.T
        return replace(self, centre=centre, coefficients=self.coefficients @ change.T, roots=roots, draws=draws)

    def without(self, causes: np.ndarray) -> Self:
        """With no risk of the causes in a mask, and nothing that was learnt of their columns."""
        coefficients, roots = self.coefficients.copy(), self.roots.copy()
        coefficients[causes, self.n_levels :], roots[causes] = 0.0, 0.0
        draws = None if self.draws is None else np.where(causes[:, None, None], coefficients[:, None], self.draws)
        return replace(self, coefficients=coefficients, roots=roots, draws=draws, supported=self.supported & ~causes)


def competing(flags: tuple[str, ...]) -> tuple[str, ...]:
    """The flags of cause-specific hazards. Each incidence depends on every cause's."""
    if DIVERGED in flags:
        return tuple(flag or "a competing cause's coefficient diverges" for flag in flags)
    return flags


@dataclass(frozen=True)
class CoxCell(Cell):
    """Cause-specific Cox models, with one of `baselines` for each stratum."""

    baselines: tuple[Breslow | Phases, ...]

    @classmethod
    def fit(cls, data: RiskSet, horizon: float) -> "CoxCell":
        """Censor at the window's end, and fit each cause with the others as censoring."""
        cause, own = data.causes_within(horizon), data.columns
        coefficients, roots, flags = own.regress(lambda k, x: fit_cox(data.time, cause == k + 1, x, data.strata))
        centred = own.standard * own.scale
        relative = relative_hazard(centred @ coefficients.T)

        def breslow(rows: slice) -> Breslow:
            steps = Steps(data.time[rows], cause[rows], len(coefficients))
            totals = at_risk_sums(relative[rows], steps.starts)
            sums = at_risk_sums(relative[rows, :, None] * centred[rows, None], steps.starts)
            return Breslow(steps.counts / totals, steps.counts / totals**2, sums / totals[..., None])

        baselines = tuple(map(breslow, data.strata))
        return cls(own.centre, coefficients, roots, competing(flags), None, data.supported(horizon), baselines)

    def _relative(self, columns: np.ndarray) -> np.ndarray:
        return relative_hazard((columns - self.centre) @ self.coefficients.T)

    def risk(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        return self.baselines[stratum].risk(self._relative(columns))

    def standard_error(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        return self.baselines[stratum].steps.standard_error(self._relative(columns), columns - self.centre, self.roots)

    def risk_draws(self, columns: np.ndarray, stratum: int, redrawn: np.ndarray) -> np.ndarray:
        baseline = self.baselines[stratum]
        steps = baseline.steps
        assert self.draws is not None and steps.runs is not None and steps.jump_draws is not None
        relative = relative_hazard(np.swapaxes(self.draws, 0, 1) @ redrawn)
        result = incidence(relative.transpose(2, 0, 1), steps.jump_draws)
        if steps is not baseline or len(steps.runs) < len(steps.jumps):
            # The draws have other steps than the estimate. Take out the small shift that this gives.
            merged = incidence(self._relative(columns)[:, None], np.add.reduceat(steps.jumps, steps.runs)[None])
            result = np.clip(result + self.risk(columns, stratum)[:, None] - merged, 0, 1)
        return np.swapaxes(result, 1, 2)


@dataclass(frozen=True)
class PseudoValueCell(Cell):
    """One pseudo-value regression for each cause. The levels are the strata's intercepts, at `centre`."""

    @classmethod
    def fit(cls, data: RiskSet, horizon: float) -> "PseudoValueCell":
        """Regress each stratum's jackknife pseudo-values with a complementary log-log link."""
        cause, events, stratum = data.causes_within(horizon), data.events(horizon), data.stratum
        n_strata, n_causes = events.shape
        values = np.vstack([pseudo_values(data.time[rows], cause[rows], n_causes) for rows in data.strata])
        supported = data.supported(horizon)

        def fit_cause(k: int, columns: np.ndarray) -> Regression:
            found = Regression.without_covariates(n_strata + columns.shape[1], too_few(events[:, k].sum()))
            found.coefficients[:n_strata] = NEVER
            fitted = supported[:, k] if n_strata > 1 else np.ones(1, dtype=bool)
            if found.flag or not fitted.any():
                return found._replace(flag=found.flag or "no stratum has enough events")
            rows, own = fitted[stratum], np.append(fitted, np.ones(columns.shape[1], dtype=bool))
            design = np.hstack([stratum[rows, None] == np.flatnonzero(fitted), columns[rows]])
            beta, root, flag = fit_pseudo_values(values[rows, k], design, fitted.sum())
            found.coefficients[own], found.root[np.ix_(own, own)] = beta, root
            return found._replace(flag=flag)

        return cls(data.columns.centre, *data.columns.regress(fit_cause, n_strata), None, supported)

    def risk(self, columns: np.ndarray, stratum: int) -> np.ndarray:
        slopes = self.coefficients[:, self.n_levels :]
        return inverse_link(self.coefficients[:, stratum] + (columns - self.centre) @ slopes.T)

    def risk_draws(self, columns: np.ndarray, stratum: int, redrawn: np.ndarray) -> np.ndarray:
        assert self.draws is not None
        draws = np.swapaxes(self.draws, 0, 1)
        return inverse_link(draws[..., stratum, None] + draws[..., self.n_levels :] @ redrawn).T

    def reported(self) -> tuple[np.ndarray, np.ndarray]:
        at_zero = self.centred_at(np.zeros_like(self.centre))
        return at_zero.coefficients, np.linalg.norm(at_zero.roots, axis=-1)
