"""Calibration: observed incidence against predicted risk, in groups, as a slope and as a smooth curve."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dynrisk.numerics.rules import quasi_normals
from dynrisk.numerics.splines import natural_splines
from dynrisk.scoring.censoring import WindowOutcomes
from dynrisk.scoring.incidence import wilson_limits
from dynrisk.scoring.metrics import UNDEFINED, Statistic, weighted_mean

GROUP_COLUMNS = ["group", "n", "n_cases", "predicted", "observed", "lower", "upper"]
CURVE_COLUMNS = ["predicted", "observed", "lower", "upper"]

_CASES_IN_A_GROUP = 10
_EDGE = 1e-6  # risks are kept this far from 0 and 1, where the link is infinite
_POINTS = 100
_STEPS = 50
_CONVERGED = 1e-12  # Newton's decrement for the mean log-likelihood: well above rounding, far below sampling error
_RUNAWAY = 1e-9  # information this small, in an orthonormal design, means that the risks separate the outcomes


def default_groups(case: np.ndarray, window: WindowOutcomes) -> int:
    """One group for every ten cases, or controls if they are fewer, and from 2 to 10 groups."""
    return int(np.clip(_rarer_outcome(case, window) // _CASES_IN_A_GROUP, 2, 10))


def _rarer_outcome(case: np.ndarray, window: WindowOutcomes) -> int:
    return int(min(case.sum(), np.sum(~case & ~window.censored)))


def in_groups(
    risk: np.ndarray, cause: int, window: WindowOutcomes, groups: int, z: float
) -> Iterator[tuple[float, ...]]:
    """A row of `GROUP_COLUMNS` for each quantile group of risk. Equal risks share a group."""
    edges = np.quantile(risk, np.arange(1, groups) / groups, method="inverted_cdf")
    group = np.searchsorted(edges, risk, side="left")
    for number, members in enumerate((group == g for g in np.unique(group)), start=1):
        own = window.among(members)
        case = own.cause == cause
        observed = observed_incidence(case, own, z) if own.observable else (np.nan,) * 3
        yield number, int(members.sum()), int(case.sum()), float(risk[members].mean()), *observed


def observed_incidence(case: np.ndarray, window: WindowOutcomes, z: float) -> tuple[float, float, float]:
    """The Aalen-Johansen estimate, with Wilson's limits at the sample size that gives its variance.

    Where it is 0 or 1 it has no variance, and that size is the number of patients whose outcome is known.
    """
    observed, known = weighted_mean(case, window), ~window.censored
    p = min(observed.estimate, 1.0)
    mixed = 0 < case.sum() < known.sum()
    lower, upper = wilson_limits(p, len(case) * p * (1 - p) / observed.influence.var() if mixed else known.sum(), z)
    return p, float(lower), float(upper)


def _link(risk: np.ndarray) -> np.ndarray:
    return np.log(-np.log1p(-np.clip(risk, _EDGE, 1 - _EDGE)))


def _hazard(linear: np.ndarray) -> np.ndarray:
    """exp, short of where it or its exponential would overflow."""
    return np.exp(np.clip(linear, -300, 6))


def _probability(linear: np.ndarray) -> np.ndarray:
    return -np.expm1(-_hazard(linear))


class _Regression(NamedTuple):
    """Coefficients, and each patient's influence on them: shape (patients, coefficients)."""

    coefficients: np.ndarray
    influence: np.ndarray


def _regress(design: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> _Regression | None:
    """Binomial regression with censoring weights and the complementary log-log link. None if it has no maximum."""
    n, weight = len(case), window.weight
    if _rarer_outcome(case, window) == 0 or np.linalg.matrix_rank(design[weight > 0]) < design.shape[1]:
        return None
    to_coefficients = np.linalg.inv(np.linalg.qr(design, mode="r")) * np.sqrt(n)
    columns = design @ to_coefficients

    def log_likelihood(linear: np.ndarray) -> float:
        return weight[case] @ np.log(_probability(linear[case])) - weight[~case] @ _hazard(linear[~case])

    point = columns.mean(axis=0) * _link(np.mean(weight * case))  # everyone at the overall incidence
    for _ in range(_STEPS):
        hazard = _hazard(linear := columns @ point)
        ratio = hazard / np.expm1(hazard)
        scores = weight * np.where(case, ratio, -hazard)
        curvature = weight * np.where(case, ratio * (hazard + ratio - 1), hazard)
        information, gradient = (columns.T * curvature) @ columns / n, scores @ columns / n
        if np.linalg.eigvalsh(information)[0] < _RUNAWAY:
            return None
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _CONVERGED:
            direct = columns.T * scores
            total = direct + [window.influence_of_weights(row) for row in direct]
            return _Regression(
                to_coefficients @ (point + step), (to_coefficients @ np.linalg.solve(information, total)).T
            )
        reached = log_likelihood(linear)
        while log_likelihood(columns @ (point + step)) < reached:
            step /= 2
        point = point + step
    return None


def slope(risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> Statistic:
    """b in cloglog P(case) = a + b cloglog(risk). Below 1, the risks are too extreme."""
    fit = _regress(np.column_stack([np.ones(len(risk)), _link(risk)]), case, window)
    return UNDEFINED if fit is None else Statistic(float(fit.coefficients[1]), fit.influence[:, 1])


class SmoothCurve(NamedTuple):
    """cloglog P(case) as a natural cubic spline of cloglog(risk)."""

    risk: np.ndarray
    knots: np.ndarray
    fit: _Regression

    @classmethod
    def of(cls, risk: np.ndarray, case: np.ndarray, window: WindowOutcomes) -> "SmoothCurve | None":
        """With 3 knots, 4 from 100 cases on and 5 from 300; and with fewer if the data cannot bear them."""
        most = 3 + int(np.searchsorted([100, 300], _rarer_outcome(case, window), side="right"))
        for count in range(most, 0, -1):
            outer = 0.1 if count <= 3 else 0.05
            knots = np.unique(np.quantile(_link(risk), np.linspace(outer, 1 - outer, count)))
            if count == 1 and np.ptp(risk) > 0:  # a flat curve suits a constant risk alone
                break
            if (fit := _regress(_design(risk, knots, count > 1), case, window)) is not None:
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
        return np.column_stack([risk, *(_probability(linear + shift) for shift in (0, -margin, margin))])

    def ici(self) -> Statistic:
        """The integrated calibration index: the patients' mean of |curve - risk|."""
        design, linear = self._at(self.risk)
        gap, hazard = _probability(linear) - self.risk, _hazard(linear)
        gradient = (np.sign(gap) * hazard * np.exp(-hazard)) @ design / len(gap)
        estimate = float(np.abs(gap).mean())
        return Statistic(estimate, np.abs(gap) - estimate + self.fit.influence @ gradient)

    def ici_by_chance(self, z: float) -> float:
        """How much noise alone can add to the ICI: an upper quantile of the mean |curve - true curve|.

        Noise makes the ICI of perfect risks positive, so normal limits would exclude its true value of 0.
        """
        if np.isnan(z):
            return np.nan
        design, linear = self._at(np.quantile(self.risk, (np.arange(_POINTS) + 0.5) / _POINTS))
        drawn = linear + _normals(design.shape[1]) @ self._root() @ design.T
        return float(np.quantile(np.abs(_probability(drawn) - _probability(linear)).mean(axis=1), ndtr(z)))


def _design(risk: np.ndarray, knots: np.ndarray, sloped: bool) -> np.ndarray:
    columns = [np.ones(len(risk))]
    if sloped:
        columns.append(natural_splines(_link(risk), knots) if len(knots) > 2 else _link(risk))
    return np.column_stack(columns)


@cache
def _normals(dimension: int) -> np.ndarray:
    return quasi_normals(512, dimension, 0)
