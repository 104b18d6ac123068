"""Points for integrals: Gauss-Legendre and quasi-random."""

from functools import cache

import numpy as np
from scipy.special import chdtri, ndtri

POINT_COUNTS = tuple(2**power for power in range(7, 15))
"""The sizes of rule that `balanced_points` offers."""


@cache
def legendre(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gauss-Legendre nodes and weights on (0, 1), and the matrix from weighted values to integrals up to each node."""
    x, w = np.polynomial.legendre.leggauss(n)
    nodes, powers = (x + 1) / 2, np.arange(n)
    integrals = nodes[:, None] ** (powers + 1) / (powers + 1)
    return nodes, w / 2, np.ascontiguousarray(integrals @ np.linalg.inv(nodes[:, None] ** powers) / (w / 2))


def quasi_normals(n: int, dimension: int, seed: int | np.random.Generator | None) -> np.ndarray:
    """Standard normal points from a scrambled Sobol sequence: shape (n, dimension)."""
    from scipy.stats import qmc

    uniform = qmc.Sobol(dimension, rng=seed).random_base2(int(np.ceil(np.log2(n))))[:n]
    return ndtri(uniform + 2.0**-31)  # the middle of Sobol's cell, which is never 0


@cache
def balanced_points(dimension: int) -> np.ndarray:
    """Quasi-random normal points. The first of each of `POINT_COUNTS` have exact moments up to the third.

    Their distances from 0 are spread evenly over a normal's, as no rotation would average out an error in those.
    """
    parts = []
    for half in np.split(quasi_normals(POINT_COUNTS[-1] // 2, dimension, 0), np.array(POINT_COUNTS[:-1]) // 2):
        radii = np.sqrt(chdtri(dimension, 1 - (np.arange(len(half)) + 0.5) / len(half)))
        for _ in range(3):
            lengths = np.linalg.norm(half, axis=1)
            half = half * (radii[lengths.argsort().argsort()] / lengths)[:, None]
            values, vectors = np.linalg.eigh(half.T @ half / len(half))
            half = half @ (vectors / np.sqrt(values)) @ vectors.T
        parts += [half, -half]
    return np.vstack(parts)


def rotations(n: int, dimension: int) -> np.ndarray:
    """The first n of a fixed sequence of random orthogonal matrices."""
    return np.linalg.qr(np.random.default_rng(0).standard_normal((n, dimension, dimension))).Q
