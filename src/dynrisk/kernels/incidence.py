"""What may happen after a landmark, given the history: by quadrature, and as weighted particles.

The first `n_past` time nodes lie before the landmark. The rest come in panels of `len(integrator)` nodes, where
`integrator` maps a panel's weighted hazards to the cumulative hazard at its nodes.
"""

from math import exp, log

from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.integral import (
    align_axes,
    density_ratio,
    find_mode,
    new_integral,
    next_node,
    set_rule,
    start_grid,
    total_hazard,
)
from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import Lanes, as_lanes, empty, larger
from dynrisk.kernels.patient import Blocks, Index, new_marker, set_hazards, set_marker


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
def expected_incidence(
    data: Blocks,
    index: Index,
    thetas: ndarray,
    counts: ndarray,
    tolerance: float,
    n_past: int,
    integrator: ndarray,
    out: ndarray,
) -> None:
    """P(cause, panel | visits, no event so far, theta), into zeros `out` (blocks, draws, panels, causes, WIDTH).

    With one node on each axis this is the conditional estimator: the incidence at the random effects' mode.
    """
    q, n_causes = len(index.random), len(index.slots)
    n, n_all = n_past * n_causes, data.paths.shape[1] * n_causes
    it, m, scratch = new_integral(q, n_all), new_marker(data, index), empty((len(integrator) + n_causes,))
    for block in range(len(counts)):
        size = set_rule(it, counts[block])
        for draw in range(len(thetas) if size else 0):
            set_marker(data, block, index, thetas[draw], m, it)
            set_hazards(data, block, index, thetas[draw], m, it)
            find_mode(it, n, tolerance)
            align_axes(it, n, n_all)
            start_grid(it, n_all)
            at_mode, total, result = total_hazard(it.hazard[q], n), 0.0, as_lanes(out)[block, draw]
            for _ in range(size):
                weight = next_node(it, n_all)
                weight *= density_ratio(it, n, at_mode)
                total += weight
                _add_incidence(it.hazard[0, n:], integrator, weight, result, scratch)
            for panel in range(len(result)):
                for cause in range(n_causes):
                    result[panel, cause] /= total


@kernel
def draw_particles(
    data: Blocks,
    index: Index,
    thetas: ndarray,
    normals: ndarray,
    n_past: int,
    integrator: ndarray,
    log_weight: ndarray,
    path: ndarray,
    incidence: ndarray,
) -> None:
    """Importance samples of the random effects, one for each of `normals` (draws, each, q, WIDTH); zeros give the mode.

    log_weight (blocks, draws, each, WIDTH) has mean exp() equal to p(visits, no event by the landmark | theta).
    path (blocks, draws, each, K, WIDTH) gets the coefficients of m(t), and the zeros
    incidence (blocks, draws, each, panels, causes, WIDTH) the probabilities given those effects.
    """
    q, n_causes = len(index.random), len(index.slots)
    n, n_all = n_past * n_causes, data.paths.shape[1] * n_causes
    it, m, scratch = new_integral(q, n_all), new_marker(data, index), empty((len(integrator) + n_causes,))
    for block in range(len(path)):
        for draw in range(len(thetas)):
            peak, _ = set_marker(data, block, index, thetas[draw], m, it)
            set_hazards(data, block, index, thetas[draw], m, it)
            find_mode(it, n, 1e-6)
            # The spread given the visits alone is wider than the target's, which bounds the weights.
            for d in range(q):
                for e in range(q):
                    it.axes[d, e] = it.prior_root[d, e]
            peak += align_axes(it, n, n_all)
            at_mode = total_hazard(it.hazard[q], n)
            for each in range(normals.shape[1]):
                for d in range(q):
                    it.z[d] = as_lanes(normals)[draw, each, d]
                for j in range(n_all):
                    it.hazard[0, j] = it.hazard[q, j] * exp(dot(it.along[:, j], it.z, q))
                as_lanes(log_weight)[block, draw, each] = peak + log(density_ratio(it, n, at_mode))
                for d in range(q):
                    it.vector[d] = it.mode[d] + dot(it.axes[:, d], it.z, q)
                for k in range(len(m.mean)):
                    as_lanes(path)[block, draw, each, k] = m.mean[k] + dot(m.effect[k], it.vector, q)
                _add_incidence(it.hazard[0, n:], integrator, 1.0, as_lanes(incidence)[block, draw, each], scratch)
