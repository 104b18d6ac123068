"""The score: the posterior mean of the complete-data score, carried back from the terms to the coordinates to theta.

With f the log of all that is not exactly Gaussian, integration by parts gives the moments of the effects e from those
of f's gradient by the coordinates:  E[e] = effect' E[grad f],  E[e e'] = I + effect' E[grad f e'].
"""

from math import exp
from typing import NamedTuple

from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.families import GAUSSIAN, add_shape_score
from dynrisk.kernels.integral import Frame, Terms
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import Lanes, as_lanes, empty
from dynrisk.kernels.paths import MarkerData, MarkerIndex, Paths, set_residuals
from dynrisk.kernels.patient import HazardIndex, Projection, TermData


class Gradient(NamedTuple):
    """Posterior means. In each array the last column is the mean without its factor z or e."""

    by_z: ndarray  # grad f z' (coordinates, d + 1)
    by_e: ndarray  # grad f e' (coordinates, q + 1)
    moved: ndarray  # (effect e) e', and in a last row E[e] (coordinates, q + 1)


@allocator
def new_gradient(n_coordinates: int, d: int, q: int) -> Gradient:
    """Room for one block of patients."""
    return Gradient(empty((n_coordinates, d + 1)), empty((n_coordinates, q + 1)), empty((n_coordinates, q + 1)))


@helper
def finish_means(
    terms: Terms, frame: Frame, v: int, n: int, total: Lanes, event: ndarray, sums: ndarray, moments: ndarray
) -> None:
    """Turn the sums into means, with Stein's identities as control variates, and add the event's terms.

    The gradient of the log integrand has mean 0, and times z' the mean -I. What the nodes miss of that is, to first
    order, their error in z and z z', and a term's g' follows z by its curvature. So one node on an axis gives
    Laplace's score, and the score stays close to the derivative of the quadrature itself.
    """
    d, scale, missed = len(frame.mode), 1.0 / total, frame.vector
    for b in range(d + 1):
        factor = scale * moments[d, b] if b < d else 0.0 * scale + 1.0
        for a in range(d):
            gradient = dot(terms.loading[:, a], sums[b], n) - moments[b, a] + dot(frame.excess[a], moments[b], d)
            missed[a] = frame.tilt[a] * factor + gradient * scale + (1.0 if a == b else 0.0)
        for j in range(n):
            sums[b, j] = sums[b, j] * scale - sums[d + 2, j] * dot(terms.loading[j], missed, d)
    for j in range(v):
        sums[d + 1, j] *= scale
    for cause in range(len(event)):
        sums[d, n + cause] = event[cause]
        for a in range(d):
            sums[a, n + cause] = event[cause] * (moments[d, a] * scale + missed[a])


@helper
def _add_term(basis: ndarray, first: int, size: int, sums: ndarray, j: int, by_z: ndarray) -> None:
    for k in range(size):
        for a in range(by_z.shape[1]):
            by_z[first + k, a] += basis[k] * sums[a, j]


@helper
def add_value_score(
    data: TermData,
    block: int,
    index: MarkerIndex,
    theta: ndarray,
    terms: Terms,
    sums: ndarray,
    gradient: Gradient,
    score: ndarray,
) -> None:
    """Start `by_z` with the measured values' terms, and add the score of their shapes."""
    rows, starts, by_z = as_lanes(data.values), data.value_starts[block * len(index.markers) :], gradient.by_z
    d = by_z.shape[1] - 1
    for k in range(len(by_z)):
        for a in range(d + 1):
            by_z[k, a] = 0.0
    for marker in range(len(index.markers)):
        first, stop, family = index.markers[marker, 0], index.markers[marker, 1], index.markers[marker, 2]
        slot = index.markers[marker, 3]
        shapes = theta[slot : index.markers[marker, 4]]
        for row in range(starts[marker], starts[marker + 1]):
            j = row - starts[0]
            _add_term(rows[row], first, stop - first, sums, j, by_z)
            add_shape_score(family, shapes, rows[row, -3], terms.given[j], sums[d, j], sums[d + 1, j], score[slot:])


@helper
def add_hazard_score(
    data: TermData,
    block: int,
    index: HazardIndex,
    v: int,
    by_spline: ndarray,
    sums: ndarray,
    gradient: Gradient,
    score: ndarray,
) -> None:
    """Add the hazards' terms to `by_z`, and the score of the baselines. `by_spline` is scratch."""
    nodes = as_lanes(data.nodes)[data.node_spans[block, 0] : data.node_spans[block, 2]]
    strata, by_z = as_lanes(data.strata)[block], gradient.by_z
    n_causes, n_splines, size = len(index.baselines), index.n_splines, index.n_functions
    for cause in range(n_causes):
        for b in range(len(strata) * n_splines):
            by_spline[b] = 0.0
        for node in range(len(nodes)):
            j = v + node * n_causes + cause
            _add_term(nodes[node, 1:], len(by_z) - (n_causes - cause) * size, size, sums, j, by_z)
            slope, splines = sums[by_z.shape[1] - 1, j], nodes[node, 1 + size :]
            for b in range(len(strata) * n_splines):
                by_spline[b] += slope * splines[b]
        for visited in range(len(strata)):
            for stratum in range(strata.shape[1]):
                own = score[index.baselines[cause, stratum] :]
                for b in range(n_splines):
                    own[b] += strata[visited, stratum] * by_spline[visited * n_splines + b]


@helper
def _set_moments(n_paths: int, active: ndarray, effect: ndarray, at: Projection, frame: Frame, out: Gradient) -> None:
    """From z back to e: set `by_e` and `moved`."""
    by_z, by_e, moved = out.by_z, out.by_e, out.moved
    d, q = at.directions.shape
    for k in range(len(by_e)):
        by_e[k, q], moved[k, q] = by_z[k, d], 0.0
        for e in range(q):
            by_e[k, e], moved[k, e] = 0.0, effect[k, e] if k < n_paths else 0.0
    for seen in active:
        for a in range(d):
            by_x = by_z[seen, d] * frame.mode[a] + dot(by_z[seen], frame.axes[:, a], d)
            for e in range(q):
                by_e[seen, e] += by_x * at.directions[a, e]
        for e in range(q):
            moved[-1, e] += effect[seen, e] * by_z[seen, d]
        for k in range(n_paths):
            covariance = dot(effect[k], effect[seen], q)
            for e in range(q + 1):
                moved[k, e] += covariance * by_e[seen, e]


@helper
def add_path_score(
    data: MarkerData,
    block: int,
    index: MarkerIndex,
    hazards: HazardIndex,
    theta: ndarray,
    paths: Paths,
    at: Projection,
    frame: Frame,
    gradient: Gradient,
    score: ndarray,
) -> None:
    """Carry `by_z` back through the links, add the Gaussian values' part, and so reach beta, sigma and L."""
    moments, totals = as_lanes(data.moments)[block], as_lanes(data.totals)[block]
    multipliers = as_lanes(data.multipliers)[block]
    mean, effect, by_e, moved = paths.mean, paths.effect, gradient.by_e, gradient.moved
    p, q = len(index.fixed), len(index.random)
    _set_moments(len(moments), hazards.active, effect, at, frame, gradient)
    for link in range(len(hazards.links)):
        target, slot, source = hazards.links[link, 0], hazards.links[link, 1], hazards.links[link, 3]
        factor = hazards.link_weights[link] * multipliers[hazards.links[link, 2]]
        score[slot] += factor * by_e[target, q] * mean[source]
        if source < len(moments):
            score[slot] += factor * dot(by_e[target], effect[source], q)
            for e in range(q + 1):
                by_e[source, e] += factor * theta[slot] * by_e[target, e]

    for marker in range(len(index.markers)):
        if index.markers[marker, 2] != GAUSSIAN:
            continue
        first, stop, slot = index.markers[marker, 0], index.markers[marker, 1], index.markers[marker, 3]
        weight = exp(-2.0 * theta[slot])
        squares = set_residuals(moments, totals[marker, 1], first, stop, weight, paths)
        for k in range(first, stop):
            residual = paths.residual[k]
            squares -= 2.0 * residual * moved[k, q]
            by_e[k, q] += residual - dot(moments[k], moved[first:, q], stop - first) * weight
            for e in range(q):
                explained = dot(moments[k], moved[first:, e], stop - first) * weight
                by_e[k, e] += residual * moved[-1, e] - explained
                squares += explained * effect[k, e]
        score[slot] += squares - totals[marker, 0]

    for e in range(p):
        score[e] += multipliers[e] * by_e[index.fixed[e], q]
    by_u = paths.precision[q]
    for e in range(q):
        k, first, slot = index.random[e, 0], index.random[e, 1], index.random[e, 2]
        for d in range(first, q):
            by_u[d] = multipliers[p + e] * (by_e[k, q] * paths.centre[d] + by_e[k, d])
        for d in range(first, e + 1):
            score[slot + d - first] += dot(by_u[d:], paths.root[d:, d], q - d)
