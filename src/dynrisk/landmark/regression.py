"""What the Cox and pseudo-value regressions share: Newton's method, and the verdict on its result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from dynrisk.numerics.optimise import inverse_root

NO_EVENTS = "no events"
ONE_EVENT = "one event only"
DIVERGED = "a coefficient diverges"

# A linear predictor with this standard deviation sets a hazard ratio of 22,000 between two ordinary patients, one
# deviation either side of the mean. That is a few events being separated from the rest, not an estimate.
LARGEST_SPREAD = 5.0
NEVER = -150.0  # the logarithm of a hazard of 0, in finite numbers
_MOST_STEPS = 30
_SETTLED = 1e-6  # a step's largest change in a linear predictor; the next step would be near its square

Derivatives = tuple[float, np.ndarray, np.ndarray]
"""An objective's value, its gradient and its information (minus the Hessian, or a definite stand-in)."""


class Regression(NamedTuple):
    """Coefficients, a matrix with root root' as their covariance, and why they cannot be trusted, if so."""

    coefficients: np.ndarray
    root: np.ndarray
    flag: str

    @classmethod
    def without_covariates(cls, size: int, flag: str) -> "Regression":
        """The stand-in for a cause with too few events."""
        return cls(np.zeros(size), np.zeros((size, size)), flag)


def too_few(events: int) -> str:
    """The flag of a cause with so many events. Coefficients fitted to one would only describe that patient."""
    return {0: NO_EVENTS, 1: ONE_EVENT}.get(events, "")


def solve_definite(matrix: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """The solution, or None unless the matrix is positive definite."""
    _, solution, failed = dposv(matrix, right)
    return None if failed or not np.isfinite(solution).all() else solution


def newton(
    objective: Callable[[np.ndarray], Derivatives], start: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, str]:
    """The maximum, the information there and a flag. `columns` (patients, p) make the linear predictor.

    Convergence is judged by the steps. The objective of a diverging fit levels off too, but its steps do not shrink.
    """
    point, (value, gradient, information) = start, objective(start)
    for _ in range(_MOST_STEPS):
        if (step := solve_definite(information, gradient)) is None:
            break
        if np.abs(columns @ step).max() < _SETTLED:
            point = point + step
            return point, information, "" if np.std(columns @ point) < LARGEST_SPREAD else DIVERGED
        for _ in range(20):
            trial = objective(point + step)
            if trial[0] >= value - 1e-11 * abs(value):  # the slack is for rounding, next to the maximum
                break
            step = step / 2
        else:
            break
        point, (value, gradient, information) = point + step, trial
    return point, information, DIVERGED


def relative_hazard(predictor: np.ndarray) -> np.ndarray:
    """exp, held where sums and squares of it stay finite even for a diverged fit."""
    return np.exp(np.clip(predictor, NEVER, -NEVER))


def symmetric_root(covariance: np.ndarray) -> np.ndarray:
    """A root that depends on the covariance alone, and not on the coordinates in which it was found."""
    return covariance @ inverse_root(covariance)[0]
