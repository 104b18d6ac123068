"""The markers' paths under one theta, given the values that are exactly Gaussian.

Marker k's path is F_k(t)'w_k, with a small basis F_k. The coefficients of all markers together are w = mean + effect u
with u ~ N(0, I): the random effects are b = L u with D = L L', so nothing here needs D to be invertible.
After the K coefficients comes a constant 1, and then for each cause the coefficients of its log hazard on the hazards'
R functions of time. Those are linear in u too. All of these are the "coordinates".
"""

from math import exp, log, pi
from typing import NamedTuple

from numpy import ndarray

from dynrisk.kernels.algebra import dot, inverse_root
from dynrisk.kernels.families import GAUSSIAN
from dynrisk.kernels.jit import allocator, helper, kernel
from dynrisk.kernels.lanes import Lanes, as_lanes, empty


class MarkerIndex(NamedTuple):
    """Where the markers' parts are among the coordinates and in theta, which starts with beta."""

    fixed: ndarray  # the coordinate of each fixed effect (p)
    random: ndarray  # for each row of L: its coordinate, its first column, and where it starts in theta (q, 3)
    markers: ndarray  # start and stop among the coordinates, family, start and stop of the shapes in theta (M, 5)


class MarkerData(NamedTuple):
    """Each array is (blocks, ..., WIDTH). W is the size of the largest basis."""

    moments: ndarray  # over the exact Gaussian values: each function times its marker's functions, and y (K, W + 1)
    totals: ndarray  # their number and sum of squares (M, 2)
    multipliers: ndarray  # each column's function of the constant covariates: fixed, random, then the hazards'


class Paths(NamedTuple):
    """Given the Gaussian values, u = root'(centre + e) and the coordinates are mean + effect e, with e ~ N(0, I)."""

    mean: ndarray  # (coordinates)
    effect: ndarray  # (coordinates, q)
    root: ndarray  # lower triangular (q, q)
    centre: ndarray  # (q)
    residual: ndarray  # F'(y - F mean) / sigma^2 (K)
    precision: ndarray  # scratch (q + 1, q)


@allocator
def new_paths(n_coordinates: int, q: int) -> Paths:
    """Room for one block of patients."""
    mean, residual = empty((n_coordinates,)), empty((n_coordinates,))
    return Paths(mean, empty((n_coordinates, q)), empty((q, q)), empty((q,)), residual, empty((q + 1, q)))


@helper
def set_residuals(moments: ndarray, squares: Lanes, first: int, stop: int, weight: float, paths: Paths) -> Lanes:
    """One marker's `residual`, with `weight` 1 / sigma^2. Returns its weighted sum of squared residuals."""
    mean, total = paths.mean[first:stop], squares * weight
    for k in range(first, stop):
        paths.residual[k] = (moments[k, -1] - dot(moments[k], mean, stop - first)) * weight
        total -= paths.mean[k] * (moments[k, -1] * weight + paths.residual[k])
    return total


@helper
def set_paths(data: MarkerData, block: int, index: MarkerIndex, theta: ndarray, paths: Paths) -> Lanes:
    """Set the paths' coordinates, and the others to 0. Returns the log density of the exact Gaussian values."""
    moments, totals = as_lanes(data.moments)[block], as_lanes(data.totals)[block]
    multipliers = as_lanes(data.multipliers)[block]
    mean, effect, centre, root = paths.mean, paths.effect, paths.centre, paths.root
    p, q = len(index.fixed), len(index.random)
    precision, weighted = paths.precision[:q], paths.precision[q]
    for k in range(len(mean)):
        mean[k] = 0.0
        for d in range(q):
            effect[k, d] = 0.0
    for e in range(p):
        mean[index.fixed[e]] += multipliers[e] * theta[e]
    for e in range(q):
        k, first, slot = index.random[e, 0], index.random[e, 1], index.random[e, 2]
        for d in range(first, e + 1):
            effect[k, d] += multipliers[p + e] * theta[slot + d - first]
        centre[e] = 0.0
        for d in range(e + 1):
            precision[e, d] = 1.0 if d == e else 0.0

    value, reach = 0.0, 0  # L is triangular, so a marker feels only its own effects and those before them
    for marker in range(len(index.markers)):
        first, stop = index.markers[marker, 0], index.markers[marker, 1]
        while reach < q and index.random[reach, 0] < stop:
            reach += 1
        if index.markers[marker, 2] != GAUSSIAN:
            continue
        log_sigma = theta[index.markers[marker, 3]]
        weight = exp(-2.0 * log_sigma)
        value -= 0.5 * set_residuals(moments, totals[marker, 1], first, stop, weight, paths)
        value -= totals[marker, 0] * (log_sigma + 0.5 * log(2 * pi))
        for k in range(first, stop):
            for d in range(reach):
                weighted[d] = dot(moments[k], effect[first:, d], stop - first) * weight
                own = effect[k, d]
                centre[d] += own * paths.residual[k]
                for e in range(d + 1):
                    precision[d, e] += own * weighted[e]

    inverse_root(precision, root)
    volume = 1.0
    for d in range(q - 1, -1, -1):
        volume *= root[d, d]
        centre[d] = dot(root[d], centre, d + 1)
    for k in range(len(moments)):
        for d in range(q - 1, -1, -1):
            effect[k, d] = dot(root[d], effect[k], d + 1)
        mean[k] += dot(effect[k], centre, q)
    return value + 0.5 * dot(centre, centre, q) + log(volume)


@kernel
def gaussian_paths(data: MarkerData, index: MarkerIndex, thetas: ndarray, means: ndarray, effects: ndarray) -> None:
    """Into means (blocks, draws, K, WIDTH) and effects (blocks, draws, K, q or 0, WIDTH)."""
    paths = new_paths(data.moments.shape[1], len(index.random))
    for block in range(len(means)):
        for draw in range(len(thetas)):
            set_paths(data, block, index, thetas[draw], paths)
            for k in range(len(paths.mean)):
                as_lanes(means)[block, draw, k] = paths.mean[k]
                for d in range(effects.shape[3]):
                    as_lanes(effects)[block, draw, k, d] = paths.effect[k, d]
