"""Maximising a log-likelihood or log posterior, in a way that no change of unit affects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points (n, parameters) -> values (n) and gradients (n, parameters)."""

CONVERGED = 1e-5  # g'Vg: the estimate is then within 0.003 standard errors of the root of the score
_STEP = 1e-3  # for differencing the score, in standard errors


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


def observed_information(objective: Objective, point: np.ndarray, root: np.ndarray) -> np.ndarray:
    """Minus the Hessian in the coordinates x of point + root x, by central differences of the gradient."""
    above, below = np.split(objective(point + _STEP * np.vstack([root.T, -root.T]))[1] @ root, 2)
    difference = (below - above) / (2 * _STEP)
    return (difference + difference.T) / 2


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
    point = climb(objective, start, root, goal=1e-2)
    problem = ""
    for _ in range(rounds):
        information = observed_information(objective, point, root)
        (value,), (gradient,) = objective(point[None])
        if not np.isfinite(information.sum() + value):
            return Maximum(point, float(value), root, "the likelihood is not finite near the estimate")
        correction, definite = inverse_root(information)
        root = root @ correction
        step = gradient @ root
        distance = step @ step
        if distance < CONVERGED:
            return Maximum(
                point,
                float(value),
                root,
                "" if definite else "the information matrix is not positive definite",
            )
        problem = f"the score is still not zero (g'Vg = {distance:.2g})"
        if definite and distance < 1e-2:  # too near for the information to change
            point = point + root @ step
            (value,), (gradient,) = objective(point[None])
            if np.sum((gradient @ root) ** 2) < CONVERGED:
                return Maximum(point, float(value), root, "")
        else:
            point = climb(objective, point, root)
    return Maximum(point, float(objective(point[None])[0][0]), root, problem)
