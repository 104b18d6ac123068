"""What may happen after a landmark, given the history: by quadrature, and as weighted particles.

The time nodes outside the integrand lie after the landmark. They come in panels of `len(integrator)` nodes, where
`integrator` maps a panel's weighted hazards to the cumulative hazard at its nodes.
"""

from math import exp

from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.grid import hazards_at, new_grid, next_node, set_rule, start_grid
from dynrisk.kernels.integral import find_mode, log_ratio, log_volume, new_integral, use_axes, widen_axes
from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import Lanes, as_lanes, empty, larger
from dynrisk.kernels.paths import MarkerData, MarkerIndex, new_paths, set_paths
from dynrisk.kernels.patient import HazardIndex, TermData, new_projection, project, set_hazards, set_values

_PARTICLE_CURVATURE = 0.5  # of the measured values; with none of the hazards', that keeps the weights even


@helper
def total_hazard(hazard: ndarray, n: int) -> Lanes:
    """The sum of the first n."""
    total = 0.0
    for j in range(n):
        total += hazard[j]
    return total


@helper
def _add_incidence(hazard: ndarray, integrator: ndarray, weight: Lanes, out: ndarray, scratch: ndarray) -> None:
    """Add to out (panels, causes) `weight` times the probability of each cause in each panel.

    A panel's total is the exact drop in survival, and quadrature only shares it among the causes. So incidences
    rise with time and sum to at most 1, however steep the hazard.
    """
    n_panels, n_causes = out.shape
    n = len(integrator)
    overall, share = scratch[:n], scratch[n:]
    survival = weight
    for panel in range(n_panels):
        here = hazard[panel * n * n_causes :]
        for node in range(n):
            overall[node] = total_hazard(here[node * n_causes :], n_causes)
        drop = survival * (1.0 - exp(-total_hazard(overall, n)))
        survival -= drop
        if n_causes == 1:
            out[panel, 0] += drop
            continue
        for cause in range(n_causes):
            share[cause] = 0.0
        for node in range(n):
            alive = exp(-larger(dot(integrator[node], overall, n), 0.0))
            for cause in range(n_causes):
                share[cause] += alive * here[node * n_causes + cause]
        drop /= total_hazard(share, n_causes) + 1e-300
        for cause in range(n_causes):
            out[panel, cause] += drop * share[cause]


@kernel
def forecast(
    markers: MarkerData,
    marker_index: MarkerIndex,
    data: TermData,
    index: HazardIndex,
    most_terms: int,
    thetas: ndarray,
    counts: ndarray,
    points: ndarray,
    tolerance: float,
    integrator: ndarray,
    normals: ndarray,
    log_weight: ndarray,
    path: ndarray,
    incidence: ndarray,
) -> None:
    """P(cause, panel | values, no event so far, theta), into the zeros (blocks, draws, each, panels, causes, WIDTH).

    With no `normals`, each is 1 and the effects are integrated out; one node on each axis puts in their mode.
    With `normals` (draws, each, q, WIDTH) the probabilities are given an importance sample of the effects for each,
    where zeros give the mode. Then path (blocks, draws, each, K, WIDTH) gets the paths' coefficients, and log_weight
    (blocks, draws, each, WIDTH) has mean exp() equal to p(values, no event by the landmark | theta).
    """
    d, q, n_causes = counts.shape[1], len(marker_index.random), len(index.baselines)
    n_coordinates = markers.moments.shape[1] + 1 + n_causes * index.n_functions
    paths, at = new_paths(n_coordinates, q), new_projection(n_coordinates, d, q, data)
    (terms, frame), grid = new_integral(d, most_terms), new_grid(d, most_terms, points)
    z, hazards, effects, scratch = grid.z, grid.hazard[0], paths.centre, empty((len(integrator) + n_causes,))
    for block in range(len(counts)):
        size = set_rule(grid, counts[block])
        for draw in range(len(thetas) if size else 0):
            theta, out = thetas[draw], as_lanes(incidence)[block, draw]
            peak = set_paths(markers, block, marker_index, theta, paths)
            project(as_lanes(markers.multipliers)[block], index, theta, paths, at)
            constant, v = set_values(data, block, marker_index, theta, paths.mean, at.spread, terms)
            n, n_all = set_hazards(data, block, index, theta, paths.mean, at, terms, v)
            at_mode = find_mode(terms, frame, v, n, tolerance)
            if not len(normals):
                start_grid(grid, terms, frame, frame.axes[:0], v, n, n_all)
                total = 0.0
                for node in range(size):
                    weight = next_node(grid, terms, node, v, n_all)
                    weight *= exp(log_ratio(terms, frame, z, hazards, v, n) - at_mode)
                    total += weight
                    _add_incidence(hazards[n - v :], integrator, weight, out[0], scratch)
                for panel in range(out.shape[1]):
                    for cause in range(n_causes):
                        out[0, panel, cause] /= total
                continue
            widen_axes(terms, frame, v, _PARTICLE_CURVATURE)
            peak += constant + log_volume(frame.axes) + use_axes(terms, frame, n_all)
            for each in range(normals.shape[1]):
                drawn = as_lanes(normals)[draw, each]
                for e in range(q):
                    effects[e] = drawn[e]
                for a in range(d):
                    z[a] = dot(at.directions[a], drawn, q)
                for a in range(d):  # within the directions that the terms see, x takes the place of z
                    move = frame.mode[a] + dot(z, frame.axes[:, a], d) - z[a]
                    for e in range(q):
                        effects[e] += move * at.directions[a, e]
                for k in range(path.shape[3]):
                    as_lanes(path)[block, draw, each, k] = paths.mean[k] + dot(paths.effect[k], effects, q)
                hazards_at(z, terms, v, n_all, hazards)
                as_lanes(log_weight)[block, draw, each] = peak + log_ratio(terms, frame, z, hazards, v, n)
                _add_incidence(hazards[n - v :], integrator, 0.0 * peak + 1.0, out[each], scratch)
