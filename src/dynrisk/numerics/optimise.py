"""Maximising a log-likelihood or log posterior, in a way that no change of unit affects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Objective = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Points (n, parameters) -> values (n) and gradients (n, parameters)."""

CONVERGED = 1e-5  # g'Vg: the estimate is then within 0.003 standard errors of the root of the score
_SMALL_CHANGE = 0.1  # in a log-likelihood
_NEAR = 0.03  # a squared distance, in standard errors, too small for the information to change on the way
_STEP = 3e-4  # for differencing the score, in standard errors


class Maximum(NamedTuple):
    """`root` root' is the inverse of the observed information. `problem` is empty if the search converged."""

    point: np.ndarray
    value: float
    root: np.ndarray
    problem: str


class _Step(NamedTuple):
    x: np.ndarray
    value: float
    height: float  # the value as the search sees it
    slope: np.ndarray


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
    """BFGS in coordinates whitened by `root`, until the gradient there is below `goal`.

    A quadrature's score is not quite the derivative of its value, which would stall a line search. So a small change
    in the value is taken from the gradients instead, by the trapezoid rule (Hager and Zhang, 2005).
    """
    from scipy.optimize import minimize

    steps: list[_Step] = []  # the last accepted, and the last tried

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        (value,), (gradient,) = objective((start + root @ x)[None])
        if not np.isfinite(value + gradient.sum()):
            return np.inf, np.zeros_like(x)
        here = _Step(x.copy(), value, 0.0, gradient @ root)
        last = steps[0] if steps else here
        rise, by_slopes = value - last.value, (last.slope + here.slope) @ (x - last.x) / 2
        here = here._replace(height=last.height + (by_slopes if abs(rise - by_slopes) < _SMALL_CHANGE else rise))
        steps[:] = last, here
        return -here.height, -here.slope

    def accept(_: np.ndarray) -> None:
        steps[0] = steps[-1]

    with np.errstate(all="ignore"):
        options = {"gtol": goal, "maxiter": 500}
        best = minimize(loss, np.zeros(root.shape[1]), jac=True, method="BFGS", callback=accept, options=options)
    return start + root @ best.x


def maximise(
    objective: Objective, start: np.ndarray, root: np.ndarray, least: np.ndarray | None = None, rounds: int = 6
) -> Maximum:
    """Climb from `start`, where root root' roughly is the covariance, until g'Vg is next to nothing.

    `least` is an information for each parameter, below which no direction may fall. It is for parameters that can
    change without changing the model, as the root of a singular matrix can.
    """
    point, problem = climb(objective, start, root, goal=1e-2), ""
    for _ in range(rounds):
        value, gradient, information = derivatives(objective, point, root)
        if not np.isfinite(information.sum() + value):
            return Maximum(point, value, root, "the likelihood is not finite near the estimate")
        correction, definite = _floored_root(information, root.T * (0.0 if least is None else least) @ root)
        root = root @ correction
        distance = np.sum((gradient @ root) ** 2)
        if distance < CONVERGED:
            return Maximum(point, value, root, "" if definite else "the information matrix is not positive definite")
        found = finish(objective, point, root)
        if definite and not found.problem:
            return found
        point, problem = found.point, f"the score is still not zero (g'Vg = {distance:.2g})"
    return Maximum(point, float(objective(point[None])[0][0]), root, problem)


def finish(objective: Objective, start: np.ndarray, root: np.ndarray, near: float = _NEAR) -> Maximum:
    """The last steps, with the information at `start`. That serves only within a squared distance of `near`."""
    point = climb(objective, start, root, goal=np.sqrt(CONVERGED / len(start)))
    (value,), (gradient,) = objective(point[None])
    arrived = np.sum((gradient @ root) ** 2) < CONVERGED and np.sum(np.linalg.solve(root, point - start) ** 2) < near
    return Maximum(point, float(value), root, "" if arrived else "the maximum is not near")


def _floored_root(information: np.ndarray, least: np.ndarray) -> tuple[np.ndarray, bool]:
    """`inverse_root`, with `least` in the place of the information in those directions where it is the larger."""
    root, definite = inverse_root(information + least)
    shares, axes = np.linalg.eigh(root.T @ least @ root)
    return root @ (axes / np.sqrt(np.maximum(shares, 1 - shares))) @ axes.T, definite
