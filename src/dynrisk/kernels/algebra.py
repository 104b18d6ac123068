"""Algebra on small matrices of lanes."""

from math import sqrt

from numpy import ndarray

from dynrisk.kernels.jit import helper
from dynrisk.kernels.lanes import Lanes, if_above, larger


@helper
def dot(a: ndarray, b: ndarray, n: int) -> Lanes:
    """The inner product of the first `n` entries."""
    total = 0.0
    for j in range(n):
        total += a[j] * b[j]
    return total


@helper
def inverse_root(matrix: ndarray, root: ndarray) -> None:
    """Set `root` to the lower-triangular R with R'R = inverse(matrix). Reads the lower triangle only."""
    q = len(matrix)
    for i in range(q):
        for j in range(i):
            root[i, j] = (matrix[i, j] - dot(root[i], root[j], j)) * root[j, j]
            root[j, i] = 0.0
        # The floor only acts where an absurd hazard has cancelled every digit of the pivot.
        root[i, i] = 1.0 / sqrt(larger(matrix[i, i] - dot(root[i], root[i], i), 1e-14 * matrix[i, i]))
    for i in range(q):
        for j in range(i):
            total = 0.0
            for k in range(j, i):
                total += root[i, k] * root[k, j]
            root[i, j] = -total * root[i, i]


@helper
def solve(root: ndarray, x: ndarray) -> Lanes:
    """Replace x by R'R x, and return x'R'R x."""
    q = len(x)
    for i in range(q - 1, -1, -1):
        x[i] = dot(root[i], x, i + 1)
    quadratic_form = dot(x, x, q)
    for i in range(q):
        total = 0.0
        for k in range(i, q):
            total += root[k, i] * x[k]
        x[i] = total
    return quadratic_form


@helper
def sandwich(outer: ndarray, middle: ndarray, out: ndarray, scratch: ndarray) -> None:
    """out = outer middle outer', for a symmetric `middle`."""
    q = len(outer)
    for i in range(q):
        for j in range(q):
            scratch[j] = dot(middle[j], outer[i], q)
        for j in range(i + 1):
            out[i, j] = out[j, i] = dot(outer[j], scratch, q)


@helper
def rotate_to_eigenvectors(matrix: ndarray, axes: ndarray) -> None:
    """Apply to the rows of `axes` the rotation that nearly diagonalises `matrix`, largest eigenvalue first.

    Two Jacobi sweeps are enough: any rotation is valid, and a good one only saves nodes.
    """
    q = len(matrix)
    for _ in range(min(q - 1, 2)):
        for i in range(q):
            for j in range(i + 1, q):
                gap, coupling = matrix[i, i] - matrix[j, j] + 1e-100, 2.0 * matrix[i, j]
                radius = sqrt(gap * gap + coupling * coupling)
                cos = if_above(gap, 0.0, radius + gap, coupling)
                sin = if_above(gap, 0.0, coupling, radius - gap)
                norm = 1.0 / sqrt(cos * cos + sin * sin)
                cos, sin = cos * norm, sin * norm
                for k in range(q):
                    a, b = axes[i, k], axes[j, k]
                    axes[i, k], axes[j, k] = cos * a + sin * b, cos * b - sin * a
                    a, b = matrix[i, k], matrix[j, k]
                    matrix[i, k], matrix[j, k] = cos * a + sin * b, cos * b - sin * a
                for k in range(q):
                    a, b = matrix[k, i], matrix[k, j]
                    matrix[k, i], matrix[k, j] = cos * a + sin * b, cos * b - sin * a
