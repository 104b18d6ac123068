"""Each patient's log-likelihood with the random effects integrated out, and its score."""

from math import exp, log

from numpy import ndarray

from dynrisk.kernels.grid import Grid, new_grid, next_node, set_rule, start_grid
from dynrisk.kernels.integral import Frame, Terms, find_mode, log_ratio, new_integral
from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import Lanes, as_lanes, empty
from dynrisk.kernels.paths import MarkerData, MarkerIndex, new_paths, set_paths
from dynrisk.kernels.patient import HazardIndex, TermData, new_projection, project, set_hazards, set_values
from dynrisk.kernels.score import add_hazard_score, add_path_score, add_value_score, finish_means, new_gradient


@kernel
def log_likelihood(
    markers: MarkerData,
    marker_index: MarkerIndex,
    data: TermData,
    index: HazardIndex,
    most_terms: int,
    thetas: ndarray,
    counts: ndarray,
    points: ndarray,
    tolerance: float,
    events: ndarray,
    turns: ndarray,
    shares: ndarray,
    out: ndarray,
    scores: ndarray,
) -> None:
    """log p(values, event time, cause | theta). The one time node outside the integrand is the event time.

    thetas (draws, parameters); counts (blocks, d, WIDTH) nodes on each axis, where 0 skips a block; events (blocks,
    causes, WIDTH) is 1 for the cause that was seen; turns (blocks, d or 0, d, WIDTH) rotate scattered points;
    out (blocks, draws, WIDTH). Each score, times `shares` (blocks, draws or 1, WIDTH), is added to `scores`
    (blocks, or 1 for their sum, or 0 to skip it; draws, parameters, WIDTH).
    """
    d, q = counts.shape[1], len(marker_index.random)
    n_coordinates = markers.moments.shape[1] + 1 + len(index.baselines) * index.n_functions
    paths, at = new_paths(n_coordinates, q), new_projection(n_coordinates, d, q, data)
    (terms, frame), grid = new_integral(d, most_terms), new_grid(d, most_terms, points)
    sums, moments = empty((d + 3, most_terms)), empty((d + 1, d))
    gradient, score = new_gradient(n_coordinates, d, q), empty((thetas.shape[1],))
    for block in range(len(counts)):
        size, event = set_rule(grid, counts[block]), as_lanes(events)[block]
        multipliers = as_lanes(markers.multipliers)[block]
        for draw in range(len(thetas) if size else 0):
            theta = thetas[draw]
            value = set_paths(markers, block, marker_index, theta, paths)
            project(multipliers, index, theta, paths, at)
            constant, v = set_values(data, block, marker_index, theta, paths.mean, at.spread, terms)
            n, _ = set_hazards(data, block, index, theta, paths.mean, at, terms, v)
            for cause in range(len(event)):  # the event's own log hazard is linear in x
                value += event[cause] * terms.offset[n + cause]
                for a in range(d):
                    terms.linear[a] += event[cause] * terms.loading[n + cause, a]
            at_mode = find_mode(terms, frame, v, n, tolerance)
            value += constant + at_mode + start_grid(grid, terms, frame, as_lanes(turns)[block], v, n, n)
            total = _sum_over_nodes(grid, terms, frame, v, n, size, at_mode, sums, moments, len(scores) > 0)
            as_lanes(out)[block, draw] = value + log(total)
            if len(scores):
                for slot in range(len(score)):
                    score[slot] = 0.0
                finish_means(terms, frame, v, n, total, event, sums, moments)
                add_value_score(data, block, marker_index, theta, terms, sums, gradient, score)
                add_hazard_score(data, block, index, v, at.splines, sums, gradient, score)
                add_path_score(markers, block, marker_index, index, theta, paths, at, frame, gradient, score)
                share = as_lanes(shares)[block, min(draw, shares.shape[1] - 1)]
                result = as_lanes(scores)[min(block, len(scores) - 1), draw]
                for slot in range(len(score)):
                    result[slot] += share * score[slot]


@helper
def _sum_over_nodes(
    grid: Grid,
    terms: Terms,
    frame: Frame,
    v: int,
    n: int,
    size: int,
    at_mode: Lanes,
    sums: ndarray,
    moments: ndarray,
    with_means: bool,
) -> Lanes:
    """The quadrature's sum, relative to the mode.

    The rows of `sums` get each term's weighted g' z for each axis, g', g by its shape, and its curvature at the mode.
    Those of `moments` get the weighted z z' and z.
    """
    d, z, hazards = len(grid.z), grid.z, grid.hazard[0]
    for j in range(n):
        sums[d + 2, j] = terms.derivatives[1, j]
        for a in range(d + 2):
            sums[a, j] = 0.0
    for a in range(d + 1):
        for b in range(d):
            moments[a, b] = 0.0
    total = 0.0
    for node in range(size):
        weight = next_node(grid, terms, node, v, n)
        weight *= exp(log_ratio(terms, frame, z, hazards, v, n) - at_mode)
        total += weight
        for a in range(d + 1 if with_means else 0):
            factor = weight * z[a] if a < d else weight
            of_values, of_hazards = sums[a], sums[a, v:]
            for b in range(d):
                moments[a, b] += factor * z[b]
            for j in range(v):
                of_values[j] += factor * terms.derivatives[0, j]
            for j in range(n - v):
                of_hazards[j] -= factor * hazards[j]
        for j in range(v if with_means else 0):
            sums[d + 1, j] += weight * terms.derivatives[2, j]
    return total
