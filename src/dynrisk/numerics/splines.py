"""Spline bases, equal to those of R's `splines` package."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline


def clamped(knots: np.ndarray, degree: int = 3) -> np.ndarray:
    """The full knot vector for `knots`, which start and end with the two bounds."""
    return np.pad(np.asarray(knots, dtype=float), degree, mode="edge")


@lru_cache(maxsize=64)  # making a spline costs far more than evaluating it at a few times
def _basis(full_knots: tuple[float, ...], degree: int) -> BSpline:
    return BSpline(full_knots, np.eye(len(full_knots) - degree - 1), degree)


@lru_cache(maxsize=64)
def _natural_basis(knots: tuple[float, ...]) -> BSpline:
    full = clamped(np.array(knots))
    curvature = _basis(tuple(full), 3)(full[[0, -1]], 2)[:, 1:]
    straight_at_bounds = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    return BSpline(full, np.vstack([np.zeros(len(knots) - 1), straight_at_bounds]), 3)


def b_splines(x: np.ndarray, full_knots: np.ndarray, degree: int = 3) -> np.ndarray:
    """Every B-spline at `x`, in a new last axis."""
    return _basis(tuple(full_knots), degree)(x)


def natural_splines(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """R's `ns` without its intercept: cubic between the bounds, and linear outside them."""
    spline, inside = _natural_basis(tuple(knots)), np.clip(x, knots[0], knots[-1])
    basis = spline(inside)
    if (outside := x != inside).any():
        basis[outside] += (x - inside)[outside, None] * spline(inside[outside], 1)
    return basis
