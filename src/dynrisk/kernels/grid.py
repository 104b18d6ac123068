"""The nodes z of the integral, and the hazards there: a product of Gauss-Hermite rules, or scattered points."""

from math import exp
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.integral import Frame, Terms, follow_curvature, log_volume, use_axes, widen_axes
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import WIDTH, Lanes, as_lanes, empty, if_above

NODE_COUNTS = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 48, 64)
_SCATTERED_CURVATURE = 0.7


def _hermite_rules() -> ndarray:
    """[count, 0] are the nodes and [count, 1] the weights for a standard normal, padded with zeros."""
    rules = np.zeros((NODE_COUNTS[-1] + 1, 2, NODE_COUNTS[-1]))
    for count in NODE_COUNTS:
        nodes, weights = np.polynomial.hermite_e.hermegauss(count)
        rules[count, :, :count] = nodes, weights / weights.sum()
    return rules


_HERMITE = _hermite_rules()


class Grid(NamedTuple):
    """With `points` (any number, d), each lane takes as many of them as it has nodes on its first axis."""

    points: ndarray  # plain floats; none for a product
    rule: ndarray  # plain floats: each lane's nodes and weights (2, d, nodes, WIDTH)
    size: ndarray  # plain integers: the most nodes that any lane has on each axis, and the current node (2, d)
    z: ndarray  # (d)
    hazard: ndarray  # [d] is at the mode, [0] at the current node, the rest are partial products (d + 1, hazards)
    factor: ndarray  # exp(z loading) for each axis and node (nodes, d, hazards)


@allocator
def new_grid(d: int, hazards: int, points: ndarray) -> Grid:
    """Room for one block of patients."""
    most = _HERMITE.shape[2]
    rule, size = np.empty((2, d, most, WIDTH)), np.empty((2, d), np.int64)
    return Grid(points, rule, size, empty((d,)), empty((d + 1, hazards)), empty((most, d, hazards)))


@helper
def set_rule(grid: Grid, counts: ndarray) -> int:
    """Give each lane its own number of nodes on each axis, `counts` (d, WIDTH). Returns the grid's size."""
    total = 1
    for a in range(len(counts)):
        size = 0
        for lane in range(WIDTH):
            size = max(size, counts[a, lane])
            grid.rule[1, a, 0, lane] = counts[a, lane]
        for m in range(0 if len(grid.points) else size):
            for lane in range(WIDTH):
                grid.rule[0, a, m, lane] = _HERMITE[counts[a, lane], 0, m]
                grid.rule[1, a, m, lane] = _HERMITE[counts[a, lane], 1, m]
        grid.size[0, a] = size
        total *= size
    return total


@helper
def start_grid(grid: Grid, terms: Terms, frame: Frame, turn: ndarray, v: int, n: int, n_all: int) -> Lanes:
    """Lay the nodes around the mode. With the terms there, what it returns is Laplace's log I.

    On a product grid the hazards factorise by axis, so few exponentials are needed. Scattered points do not follow
    the curvature, as their error would jump wherever two axes change places. They are rotated by `turn` (d, d).
    """
    d, product = len(grid.z), len(grid.points) == 0
    if not product:
        widen_axes(terms, frame, n, _SCATTERED_CURVATURE)
    peak = log_volume(frame.axes)
    if product:
        follow_curvature(terms, frame, n, n_all)
    for b in range(len(turn)):
        for a in range(d):
            frame.vector[a] = dot(turn[a], frame.axes[:, b], d)
        for a in range(d):
            frame.axes[a, b] = frame.vector[a]
    peak += use_axes(terms, frame, n_all)
    for j in range(n_all - v):
        grid.hazard[d, j] = terms.derivatives[1, v + j]
    nodes, loading = as_lanes(grid.rule)[0], terms.loading[v:]
    for a in range(d if product else 0):
        grid.size[1, a] = grid.size[0, a] - 1
        for m in range(grid.size[0, a]):
            for j in range(n_all - v):
                grid.factor[m, a, j] = exp(nodes[a, m] * loading[j, a])
    return peak


@helper
def hazards_at(z: ndarray, terms: Terms, v: int, n_all: int, out: ndarray) -> None:
    """The hazards at any z, once the axes are set."""
    for j in range(v, n_all):
        out[j - v] = exp(terms.offset[j] + dot(terms.loading[j], z, len(z)))


@helper
def next_node(grid: Grid, terms: Terms, node: int, v: int, n_all: int) -> Lanes:
    """Move `z` and `hazard[0]` to the next node, whose number is given, and return its weight."""
    d, rule, position = len(grid.z), as_lanes(grid.rule), grid.size[1]
    if len(grid.points):
        for a in range(d):
            grid.z[a] = grid.points[node, a]
        hazards_at(grid.z, terms, v, n_all, grid.hazard[0])
        return if_above(rule[1, 0, 0], node, 1.0 / rule[1, 0, 0], 0.0)
    changed = d - 1
    for a in range(d):
        position[a] += 1
        if position[a] < grid.size[0, a]:
            changed = a
            break
        position[a] = 0
    weight = 1.0
    for a in range(d - 1, -1, -1):
        m = position[a]
        weight *= rule[1, a, m]
        if a <= changed:
            grid.z[a] = rule[0, a, m]
            out, outer, factor = grid.hazard[a], grid.hazard[a + 1], grid.factor[m, a]
            for j in range(n_all - v):
                out[j] = outer[j] * factor[j]
    return weight
