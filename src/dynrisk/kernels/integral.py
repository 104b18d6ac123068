"""The one integral behind every likelihood and prediction:

    I = (2 pi)^(-q/2) * integral of exp(-u'Pu/2 + r'u - sum over j < n of h_j(u)) du,   h_j(u) = exp(a_j + c_j'u).

It knows nothing of markers, causes or associations. The integrand is log-concave, so Newton's method finds its
mode, and Gauss-Hermite nodes u = mode + axes'z are laid around that. The axes follow the hazards' curvature:
the integrand departs from a Gaussian mostly along the first, so the others need only two or three nodes.
Terms j >= n are outside the integrand; the caller wants their values at the nodes.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dynrisk.kernels.algebra import dot, inverse_root, rotate_to_eigenvectors, sandwich, solve
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import WIDTH, Lanes, any_above, as_lanes, empty, if_above, larger

NODE_COUNTS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 48)


def _hermite_rules() -> ndarray:
    """[count, 0] are the nodes and [count, 1] the weights for a standard normal, padded with zeros."""
    rules = np.zeros((NODE_COUNTS[-1] + 1, 2, NODE_COUNTS[-1]))
    for count in NODE_COUNTS:
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        rules[count, :, :count] = nodes, weights / weights.sum()
    return rules


_HERMITE = _hermite_rules()


class Integral(NamedTuple):
    """The problem (P, r, a, c) and the working arrays for it, with q effects and J terms. All hold lanes."""

    precision: ndarray  # P (q, q)
    linear: ndarray  # r (q)
    offset: ndarray  # a (J)
    loading: ndarray  # c (q, J)
    prior_root: ndarray  # R'R = inverse(P)
    mode: ndarray  # (q)
    curvature: ndarray  # sum of h c c' at the mode (q, q)
    axes: ndarray  # one in each row (q, q)
    tilt: ndarray  # axes (r - P mode) (q)
    excess: ndarray  # identity - axes P axes' (q, q)
    along: ndarray  # axes c (q, J)
    hazard: ndarray  # [q] is h at the mode, [0] is h at the current node, the rest are partial products (q + 1, J)
    factor: ndarray  # exp(z along) for each axis and node (q, nodes, J)
    z: ndarray  # the current node (q)
    vector: ndarray  # scratch (q)
    matrix: ndarray  # scratch (q, q)
    terms: ndarray  # scratch (J)
    rule: ndarray  # plain floats: each lane's nodes and weights (2, q, nodes, WIDTH)
    size: ndarray  # plain integers: the most nodes that any lane has on each axis (q)
    position: ndarray  # plain integers: the current node on each axis (q)


@allocator
def new_integral(q: int, terms: int) -> Integral:
    """Room for one block of patients."""
    most = _HERMITE.shape[2]
    return Integral(
        empty((q, q)), empty((q,)), empty((terms,)), empty((q, terms)), empty((q, q)), empty((q,)),
        empty((q, q)), empty((q, q)), empty((q,)), empty((q, q)), empty((q, terms)), empty((q + 1, terms)),
        empty((q, most, terms)), empty((q,)), empty((q,)), empty((q, q)), empty((terms,)),
        np.empty((2, q, most, WIDTH)), np.empty(q, np.int64), np.empty(q, np.int64),
    )  # fmt: skip


@helper
def set_rule(it: Integral, counts: ndarray) -> int:
    """Give each lane its own number of nodes on each axis, `counts` (q, WIDTH). Returns the grid's size."""
    total = 1
    for d in range(len(counts)):
        size = 0
        for lane in range(WIDTH):
            size = max(size, counts[d, lane])
        for m in range(size):
            for lane in range(WIDTH):
                it.rule[0, d, m, lane] = _HERMITE[counts[d, lane], 0, m]
                it.rule[1, d, m, lane] = _HERMITE[counts[d, lane], 1, m]
        it.size[d] = size
        total *= size
    return total


@helper
def _hazards_at_mode(it: Integral, n: int) -> None:
    """The first n hazards at the current mode, and their curvature."""
    q = len(it.mode)
    hazard, weighted = it.hazard[q], it.terms
    for j in range(n):
        log_hazard = it.offset[j]
        for d in range(q):
            log_hazard += it.loading[d, j] * it.mode[d]
        hazard[j] = exp(log_hazard)
    for d in range(q):
        for j in range(n):
            weighted[j] = hazard[j] * it.loading[d, j]
        for e in range(d + 1):
            it.curvature[d, e] = it.curvature[e, d] = dot(weighted, it.loading[e], n)


@helper
def find_mode(it: Integral, n: int, tolerance: float) -> None:
    """Newton's method, until g'Vg < tolerance. Leaves in `axes` the inverse root of the curvature there."""
    q, step = len(it.mode), it.vector
    inverse_root(it.precision, it.prior_root)
    for d in range(q):
        it.mode[d] = it.linear[d]
    solve(it.prior_root, it.mode)
    for _ in range(500):
        _hazards_at_mode(it, n)
        for d in range(q):
            step[d] = it.linear[d] - dot(it.precision[d], it.mode, q) - dot(it.hazard[q], it.loading[d], n)
            for e in range(d + 1):
                it.matrix[d, e] = it.precision[d, e] + it.curvature[d, e]
        inverse_root(it.matrix, it.axes)
        decrement = solve(it.axes, step)
        if not any_above(decrement, tolerance):
            break
        length = if_above(decrement, tolerance, 1.0, 0.0)
        if any_above(decrement, 1.0):
            # Far from the mode a full step can overshoot, so no log hazard may rise by more than 2.
            rise = 2.0
            for j in range(n):
                change = 0.0
                for d in range(q):
                    change += it.loading[d, j] * step[d]
                rise = larger(rise, change)
            length = if_above(decrement, 1.0, 2.0 / rise, length)
        for d in range(q):
            it.mode[d] += length * step[d]


@helper
def align_axes(it: Integral, n: int, n_all: int) -> Lanes:
    """Rotate the triangular `axes` to the curvature of the first `n_all` terms.

    Returns log |axes| plus the log integrand at the mode: Laplace's log I, to which the nodes are a correction.
    """
    q = len(it.mode)
    if n_all > n:
        _hazards_at_mode(it, n_all)
    volume = 1.0
    for d in range(q):
        volume *= it.axes[d, d]
    sandwich(it.axes, it.curvature, it.matrix, it.vector)
    rotate_to_eigenvectors(it.matrix, it.axes)
    sandwich(it.axes, it.precision, it.matrix, it.vector)
    peak = log(volume)
    for d in range(q):
        it.vector[d] = it.linear[d] - dot(it.precision[d], it.mode, q)
        peak += 0.5 * it.mode[d] * (it.linear[d] + it.vector[d])
    for d in range(q):
        it.tilt[d] = dot(it.axes[d], it.vector, q)
        for e in range(q):
            it.excess[d, e] = (1.0 if d == e else 0.0) - it.matrix[d, e]
        for j in range(n_all):
            total = 0.0
            for e in range(q):
                total += it.axes[d, e] * it.loading[e, j]
            it.along[d, j] = total
    return peak - total_hazard(it.hazard[q], n)


@helper
def total_hazard(hazard: ndarray, n: int) -> Lanes:
    """The sum of the first n."""
    total = 0.0
    for j in range(n):
        total += hazard[j]
    return total


@helper
def density_ratio(it: Integral, n: int, hazard_at_mode: Lanes) -> Lanes:
    """The integrand over the standard normal density at the current node `z`, relative to that at the mode."""
    q = len(it.z)
    exponent = hazard_at_mode - total_hazard(it.hazard[0], n)
    for d in range(q):
        exponent += it.z[d] * (it.tilt[d] + 0.5 * dot(it.excess[d], it.z, q))
    return exp(exponent)


@helper
def start_grid(it: Integral, n_all: int) -> None:
    """Tabulate exp(z along): on a product grid the hazards factorise by axis, so few exponentials are needed."""
    nodes = as_lanes(it.rule)[0]
    for d in range(len(it.size)):
        it.position[d] = it.size[d] - 1
        for m in range(it.size[d]):
            for j in range(n_all):
                it.factor[d, m, j] = exp(nodes[d, m] * it.along[d, j])


@helper
def next_node(it: Integral, n_all: int) -> Lanes:
    """Move `z` and `hazard[0]` to the grid's next node, and return its Gauss-Hermite weight."""
    q, rule = len(it.size), as_lanes(it.rule)
    changed = q - 1
    for d in range(q):
        it.position[d] += 1
        if it.position[d] < it.size[d]:
            changed = d
            break
        it.position[d] = 0
    weight = 1.0
    for d in range(q - 1, -1, -1):
        m = it.position[d]
        weight *= rule[1, d, m]
        if d <= changed:
            it.z[d] = rule[0, d, m]
            for j in range(n_all):
                it.hazard[d, j] = it.hazard[d + 1, j] * it.factor[d, m, j]
    return weight
