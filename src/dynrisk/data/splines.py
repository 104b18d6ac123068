"""Spline bases, equal to those of R's `splines` package."""

import numpy as np
from scipy.interpolate import BSpline


def clamped(knots: np.ndarray, degree: int = 3) -> np.ndarray:
    """The full knot vector for `knots`, which start and end with the two bounds."""
    return np.pad(np.asarray(knots, dtype=float), degree, mode="edge")


def b_splines(x: np.ndarray, full_knots: np.ndarray, degree: int = 3, derivative: int = 0) -> np.ndarray:
    """Every B-spline at `x`, in a new last axis."""
    return BSpline(full_knots, np.eye(len(full_knots) - degree - 1), degree)(x, derivative)


def natural_splines(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """R's `ns` without its intercept: cubic between the bounds, and linear outside them."""
    full = clamped(knots)
    curvature = b_splines(full[[0, -1]], full, derivative=2)[:, 1:]
    straight_at_bounds = np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]
    spline = BSpline(full, np.vstack([np.zeros(len(knots) - 1), straight_at_bounds]), 3)
    inside = np.clip(x, knots[0], knots[-1])
    basis = spline(inside)
    outside = x != inside
    basis[outside] += (x - inside)[outside, None] * spline(inside[outside], 1)
    return basis
