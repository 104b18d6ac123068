"""Maximising a log-likelihood or log posterior, in a way that no change of unit affects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points (n, parameters) -> values (n) and gradients (n, parameters)."""

CONVERGED = 1e-5  # g'Vg: the estimate is then within 0.003 standard errors of the root of the score
_NEAR = 1e-2  # a g'Vg too small for the information to change on the way
_STEP = 3e-4  # for differencing the score, in standard errors


class Maximum(NamedTuple):
    """`root` root' is the inverse of the observed information. `problem` is empty if the search converged."""

    point: np.ndarray
    value: float
    root: np.ndarray
    problem: str


def inverse_root(information: np.ndarray) -> tuple[np.ndarray, bool]:
    """A matrix R with R R' = inverse(information), made definite if need be, and whether it was definite."""
    diagonal = np.abs(np.diag(information))
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(information * scale * scale[:, None])
    # The symmetric root, unlike the eigenvectors alone, does not jump with rounding, so neither do draws from it.
    root = (vectors / np.sqrt(np.maximum(np.abs(values), 1e-10))) @ vectors.T
    return scale[:, None] * root, bool(values[0] > 1e-10)


def derivatives(objective: Objective, point: np.ndarray, root: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The value, the gradient, and minus the Hessian in the coordinates x of point + root x, by differences."""
    values, gradients = objective(np.vstack([point, point + _STEP * root.T]))
    difference = (gradients[0] - gradients[1:]) @ root / _STEP
    return float(values[0]), gradients[0], (difference + difference.T) / 2


def climb(objective: Objective, start: np.ndarray, root: np.ndarray, goal: float = 1e-3) -> np.ndarray:
    """BFGS in coordinates whitened by `root`, until the gradient there is below `goal`."""
    from scipy.optimize import minimize

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        (value,), (gradient,) = objective((start + root @ x)[None])
        return (-value, -gradient @ root) if np.isfinite(value + gradient.sum()) else (np.inf, np.zeros_like(x))

    with np.errstate(all="ignore"):
        best = minimize(loss, np.zeros(root.shape[1]), jac=True, method="BFGS", options={"gtol": goal, "maxiter": 500})
    return start + root @ best.x


def maximise(objective: Objective, start: np.ndarray, root: np.ndarray, rounds: int = 12) -> Maximum:
    """Climb from `start`, where root root' roughly is the covariance, and finish with Newton's method on the score.

    The score differs from the derivative of the value by the quadrature error, so convergence is judged by g'Vg.
    """
    point, problem = climb(objective, start, root, goal=1e-2), ""
    for _ in range(rounds):
        value, gradient, information = derivatives(objective, point, root)
        if not np.isfinite(information.sum() + value):
            return Maximum(point, value, root, "the likelihood is not finite near the estimate")
        correction, definite = inverse_root(information)
        root = root @ correction
        distance = np.sum((gradient @ root) ** 2)
        if distance < CONVERGED:
            return Maximum(point, value, root, "" if definite else "the information matrix is not positive definite")
        problem = f"the score is still not zero (g'Vg = {distance:.2g})"
        if definite and distance < 1:
            found, value, left = newton(objective, point, value, gradient, root)
            if left < CONVERGED and distance < _NEAR:
                return Maximum(found, value, root, "")
            if left < distance / 2:
                point = found
                continue
        point = climb(objective, point, root)
    return Maximum(point, float(objective(point[None])[0][0]), root, problem)


def newton(
    objective: Objective, point: np.ndarray, value: float, gradient: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Steps with a fixed information, for as long as they shrink g'Vg. Returns the point, its value and g'Vg."""
    step = gradient @ root
    for _ in range(10):
        (new_value,), (gradient,) = objective((point + root @ step)[None])
        if not np.sum((gradient @ root) ** 2) < step @ step:
            break
        point, value, step = point + root @ step, float(new_value), gradient @ root
        if step @ step < CONVERGED:
            break
    return point, value, float(step @ step)
