"""Binomial regression of a censored outcome, with the complementary log-log link."""

from typing import NamedTuple

import numpy as np

from dynrisk.scoring.censoring import StratifiedWeights

_EDGE = 1e-6  # risks are kept this far from 0 and 1, where the link is infinite
_STEPS = 50
_CONVERGED = 1e-12  # Newton's decrement for the mean log-likelihood: well above rounding, far below sampling error
_RUNAWAY = 1e-9  # information this small, in an orthonormal design, means that the design separates the outcomes


def cloglog(risk: np.ndarray) -> np.ndarray:
    """log(-log(1 - risk))."""
    return np.log(-np.log1p(-np.clip(risk, _EDGE, 1 - _EDGE)))


def _hazard(linear: np.ndarray) -> np.ndarray:
    """exp, short of where it or its exponential would overflow."""
    return np.exp(np.clip(linear, -300, 6))


def probability(linear: np.ndarray) -> np.ndarray:
    """The inverse of `cloglog`."""
    return -np.expm1(-_hazard(linear))


def probability_slope(linear: np.ndarray) -> np.ndarray:
    """The derivative of `probability`."""
    return _hazard(linear) * np.exp(-_hazard(linear))


class Regression(NamedTuple):
    """Coefficients, and each patient's influence on them: shape (patients, coefficients)."""

    coefficients: np.ndarray
    influence: np.ndarray


def regress(design: np.ndarray, case: np.ndarray, censoring: StratifiedWeights) -> Regression | None:
    """Maximise the weighted likelihood by Newton's method. None if it has no maximum."""
    n, weight = len(case), censoring.weight
    known = weight > 0
    if len(np.unique(case[known])) < 2 or np.linalg.matrix_rank(design[known]) < design.shape[1]:
        return None
    to_coefficients = np.linalg.inv(np.linalg.qr(design, mode="r")) * np.sqrt(n)
    columns = design @ to_coefficients

    def log_likelihood(linear: np.ndarray) -> float:
        return weight[case] @ np.log(probability(linear[case])) - weight[~case] @ _hazard(linear[~case])

    point = columns.mean(axis=0) * cloglog(np.mean(weight * case))  # everyone at the overall incidence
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
            total = direct + [censoring.influence_of_weights(row) for row in direct]
            return Regression(
                to_coefficients @ (point + step), (to_coefficients @ np.linalg.solve(information, total)).T
            )
        reached = log_likelihood(linear)
        while log_likelihood(columns @ (point + step)) < reached:
            step /= 2
        point = point + step
    return None
