"""Calibration: observed incidence against predicted risk, in groups, as a slope and as a smooth curve."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dynrisk.numerics.rules import quasi_normals
from dynrisk.numerics.splines import natural_splines
from dynrisk.scoring.censoring import StratifiedWeights, WindowOutcomes
from dynrisk.scoring.incidence import wilson_limits
from dynrisk.scoring.metrics import UNDEFINED, Statistic, weighted_mean
from dynrisk.scoring.regression import Regression, cloglog, probability, probability_slope, regress

GROUP_COLUMNS = ["group", "n", "n_cases", "predicted", "observed", "lower", "upper"]
CURVE_COLUMNS = ["predicted", "observed", "lower", "upper"]

_CASES_IN_A_GROUP = 10
_POINTS = 100


def default_groups(case: np.ndarray, window: WindowOutcomes) -> int:
    """One group for every ten cases, or controls if they are fewer, and from 2 to 10 groups."""
    return int(np.clip(_rarer_outcome(case, window.weight) // _CASES_IN_A_GROUP, 2, 10))


def _rarer_outcome(case: np.ndarray, weight: np.ndarray) -> int:
    return int(min(case.sum(), np.count_nonzero(weight[~case])))


def _quantile_groups(risk: np.ndarray, groups: int) -> list[np.ndarray]:
    """The positions of each group's members. Equal risks share a group."""
    edges = np.quantile(risk, np.arange(1, groups) / groups, method="inverted_cdf")
    group = np.searchsorted(edges, risk, side="left")
    return [np.flatnonzero(group == g) for g in np.unique(group)]


def weights_by_risk(risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> StratifiedWeights:
    """Censoring weights within groups of risk, since the sick often leave sooner, as for a transplant.

    There are as many groups as by default, or fewer if some group would have nobody followed to the window's end.
    """
    for groups in range(default_groups(case, window), 0, -1):
        if (weights := StratifiedWeights(window, _quantile_groups(risk, groups))).observable:
            break
    return weights


def in_groups(
    risk: np.ndarray, cause: int, window: WindowOutcomes, groups: int, z: float
) -> Iterator[tuple[float, ...]]:
    """A row of `GROUP_COLUMNS` for each quantile group of risk."""
    for number, members in enumerate(_quantile_groups(risk, groups), start=1):
        own = window.among(members)
        case = own.cause == cause
        observed = observed_incidence(case, own, z) if own.observable else (np.nan,) * 3
        yield number, len(members), int(case.sum()), float(risk[members].mean()), *observed


def observed_incidence(case: np.ndarray, window: WindowOutcomes, z: float) -> tuple[float, float, float]:
    """The Aalen-Johansen estimate, with Wilson's limits at the sample size that gives its variance.

    Where it is 0 or 1 it has no variance, and that size is the number of patients whose outcome is known.
    """
    observed, known = weighted_mean(case, window), ~window.censored
    p = min(observed.estimate, 1.0)
    mixed = 0 < case.sum() < known.sum()
    lower, upper = wilson_limits(p, len(case) * p * (1 - p) / observed.influence.var() if mixed else known.sum(), z)
    return p, float(lower), float(upper)


def slope(risk: np.ndarray, case: np.ndarray, censoring: StratifiedWeights) -> Statistic:
    """b in cloglog P(case) = a + b cloglog(risk). Below 1, the risks are too extreme."""
    fit = regress(np.column_stack([np.ones(len(risk)), cloglog(risk)]), case, censoring)
    return UNDEFINED if fit is None else Statistic(float(fit.coefficients[1]), fit.influence[:, 1])


class SmoothCurve(NamedTuple):
    """cloglog P(case) as a natural cubic spline of cloglog(risk)."""

    risk: np.ndarray
    knots: np.ndarray
    fit: Regression

    @classmethod
    def of(cls, risk: np.ndarray, case: np.ndarray, censoring: StratifiedWeights) -> "SmoothCurve | None":
        """With 3 knots, 4 from 100 cases on and 5 from 300; and with fewer if the data cannot bear them."""
        most = 3 + int(np.searchsorted([100, 300], _rarer_outcome(case, censoring.weight), side="right"))
        for count in range(most, 0, -1):
            outer = 0.1 if count <= 3 else 0.05
            knots = np.unique(np.quantile(cloglog(risk), np.linspace(outer, 1 - outer, count)))
            if count == 1 and np.ptp(risk) > 0:  # a flat curve suits a constant risk alone
                break
            if (fit := regress(_design(risk, knots, count > 1), case, censoring)) is not None:
                return cls(risk, knots, fit)
        return None

    def _at(self, risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = _design(risk, self.knots, len(self.fit.coefficients) > 1)
        return design, design @ self.fit.coefficients

    def _root(self) -> np.ndarray:
        """R, with R'R the coefficients' covariance."""
        return np.asarray(np.linalg.qr(self.fit.influence / len(self.risk), mode="r"))

    def points(self, z: float) -> np.ndarray:
        """Rows of `CURVE_COLUMNS`, with pointwise limits, from the 1st to the 99th percentile of risk."""
        lowest, highest = np.quantile(self.risk, [0.01, 0.99])
        risk = np.unique(np.linspace(lowest, highest, _POINTS))
        design, linear = self._at(risk)
        margin = z * np.linalg.norm(design @ self._root().T, axis=1)
        return np.column_stack([risk, *(probability(linear + shift) for shift in (0, -margin, margin))])

    def ici(self) -> Statistic:
        """The integrated calibration index: the patients' mean of |curve - risk|."""
        design, linear = self._at(self.risk)
        gap = probability(linear) - self.risk
        gradient = (np.sign(gap) * probability_slope(linear)) @ design / len(gap)
        estimate = float(np.abs(gap).mean())
        return Statistic(estimate, np.abs(gap) - estimate + self.fit.influence @ gradient)

    def ici_by_chance(self, z: float) -> float:
        """How far noise alone can move the ICI: an upper quantile of the mean |curve - true curve|.

        Near 0 the ICI is not normal: noise makes that of perfect risks positive, and its standard error erratic.
        """
        if np.isnan(z):
            return np.nan
        design, linear = self._at(np.quantile(self.risk, (np.arange(_POINTS) + 0.5) / _POINTS))
        drawn = linear + _normals(design.shape[1]) @ self._root() @ design.T
        return float(np.quantile(np.abs(probability(drawn) - probability(linear)).mean(axis=1), ndtr(z)))


def _design(risk: np.ndarray, knots: np.ndarray, sloped: bool) -> np.ndarray:
    columns = [np.ones(len(risk))]
    if sloped:
        columns.append(natural_splines(cloglog(risk), knots) if len(knots) > 2 else cloglog(risk))
    return np.column_stack(columns)


@cache
def _normals(dimension: int) -> np.ndarray:
    return quasi_normals(512, dimension, 0)
