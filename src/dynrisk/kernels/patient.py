"""From the coordinates of `paths` to the integral's terms.

The hazards, and the values that are not exactly Gaussian, see the effects e only through a few `active` coordinates.
Their rows of `effect` span d directions, however many markers there are, and x is e's projection onto those.
In every other direction e stays exactly Gaussian.
"""

from math import sqrt
from typing import NamedTuple

from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.families import prepare
from dynrisk.kernels.integral import Terms
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import Lanes, as_lanes, empty, if_above
from dynrisk.kernels.paths import MarkerIndex, Paths


class HazardIndex(NamedTuple):
    """A link adds weight x theta x multiplier x (a path's coordinate, or the constant) to a hazard's coordinate."""

    links: ndarray  # the hazard's coordinate, the slot in theta, the multiplier, the source coordinate (links, 4)
    link_weights: ndarray  # (links)
    active: ndarray  # the coordinates that are random and that some term sees
    baselines: ndarray  # where each baseline starts in theta (causes, strata)
    n_splines: int
    n_functions: int


class TermData(NamedTuple):
    """The rows of one block follow those of the last, each padded to its longest patient."""

    values: ndarray  # F(t), y, censoring, and 1 unless it is padding (rows, W + 3, WIDTH)
    value_starts: ndarray  # for each block and marker in turn, and the end
    nodes: ndarray  # time nodes: log weight, the R functions, and B-splines for each stratum visited (rows, ., WIDTH)
    node_spans: ndarray  # each block's first row, first row outside the integrand, and end (blocks, 3)
    strata: ndarray  # 1 for each stratum that a patient visits, in turn (blocks, visited, strata, WIDTH)


class Projection(NamedTuple):
    """x = directions e, and the coordinates are mean + spread x wherever a term sees them."""

    directions: ndarray  # orthonormal, or 0 (d, q)
    spread: ndarray  # (coordinates, d)
    splines: ndarray  # scratch for one cause's baseline


@allocator
def new_projection(n_coordinates: int, d: int, q: int, data: TermData) -> Projection:
    """Room for one block of patients."""
    return Projection(empty((d, q)), empty((n_coordinates, d)), empty((data.nodes.shape[1],)))


@helper
def project(multipliers: ndarray, index: HazardIndex, theta: ndarray, paths: Paths, out: Projection) -> None:
    """Set the hazards' coordinates, and find the directions by Gram and Schmidt's method."""
    mean, effect, directions, spread = paths.mean, paths.effect, out.directions, out.spread
    (d, q), constant = directions.shape, len(mean) - len(index.baselines) * index.n_functions - 1
    mean[constant] = 1.0
    for link in range(len(index.links)):
        target, source = index.links[link, 0], index.links[link, 3]
        factor = index.link_weights[link] * theta[index.links[link, 1]] * multipliers[index.links[link, 2]]
        mean[target] += factor * mean[source]
        for e in range(q if source < constant else 0):
            effect[target, e] += factor * effect[source, e]
    for k in range(len(mean)):
        for a in range(d):
            spread[k, a] = effect[k, a] if d == q else 0.0
    for a in range(d):
        k, direction = index.active[a], directions[a]
        for e in range(q):
            direction[e] = (1.0 if e == a else 0.0) if d == q else effect[k, e]
        if d == q:  # there is nothing to gain
            continue
        whole = dot(direction, direction, q)
        for b in range(a):
            spread[k, b] = dot(direction, directions[b], q)
            for e in range(q):
                direction[e] -= spread[k, b] * directions[b, e]
        left = dot(direction, direction, q)
        scale = if_above(left, 1e-14 * whole + 1e-200, 1.0 / sqrt(left), 0.0)  # below that, only rounding is left
        spread[k, a] = left * scale
        for e in range(q):
            direction[e] *= scale


@helper
def _set_term(terms: Terms, j: int, basis: ndarray, first: int, size: int, mean: ndarray, spread: ndarray) -> None:
    terms.offset[j] = dot(basis, mean[first:], size)
    for a in range(spread.shape[1]):
        terms.loading[j, a] = dot(basis, spread[first:, a], size)


@helper
def set_values(
    data: TermData, block: int, index: MarkerIndex, theta: ndarray, mean: ndarray, spread: ndarray, terms: Terms
) -> tuple[Lanes, int]:
    """The first terms, with r = 0. Returns the part of their log density that ignores the effects, and their number."""
    rows, starts = as_lanes(data.values), data.value_starts[block * len(index.markers) :]
    constant = 0.0
    for a in range(len(terms.linear)):
        terms.linear[a] = 0.0
    for marker in range(len(index.markers)):
        first, stop, family = index.markers[marker, 0], index.markers[marker, 1], index.markers[marker, 2]
        shapes = theta[index.markers[marker, 3] : index.markers[marker, 4]]
        for row in range(starts[marker], starts[marker + 1]):
            j = row - starts[0]
            _set_term(terms, j, rows[row], first, stop - first, mean, spread)
            a, b, c, rest = prepare(family, shapes, rows[row, -3], rows[row, -2])
            terms.family[j] = family
            terms.given[j, 0], terms.given[j, 1], terms.given[j, 2], terms.given[j, 3] = a, b, c, rows[row, -1]
            constant += rows[row, -1] * rest
    return constant, starts[len(index.markers)] - starts[0]


@helper
def set_hazards(
    data: TermData, block: int, index: HazardIndex, theta: ndarray, mean: ndarray, at: Projection, terms: Terms, v: int
) -> tuple[int, int]:
    """Term v + node x causes + cause is that node's weight times that cause's hazard. Returns n and the terms' end."""
    first, outside, stop = data.node_spans[block, 0], data.node_spans[block, 1], data.node_spans[block, 2]
    nodes, strata = as_lanes(data.nodes)[first:stop], as_lanes(data.strata)[block]
    n_causes, n_splines, size = len(index.baselines), index.n_splines, index.n_functions
    for cause in range(n_causes):
        for visited in range(len(strata)):
            for b in range(n_splines):
                total = 0.0
                for stratum in range(strata.shape[1]):
                    total += strata[visited, stratum] * theta[index.baselines[cause, stratum] + b]
                at.splines[visited * n_splines + b] = total
        for node in range(len(nodes)):
            j, row = v + node * n_causes + cause, nodes[node]
            _set_term(terms, j, row[1:], len(mean) - (n_causes - cause) * size, size, mean, at.spread)
            terms.offset[j] += row[0] + dot(row[1 + size :], at.splines, len(strata) * n_splines)
    return v + (outside - first) * n_causes, v + len(nodes) * n_causes
