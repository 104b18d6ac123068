"""Each patient's log-likelihood with the random effects integrated out, and its score."""

from math import log
from typing import NamedTuple

from numpy import ndarray

from dynrisk.kernels.algebra import dot, solve
from dynrisk.kernels.integral import (
    Integral,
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
from dynrisk.kernels.lanes import Lanes, as_lanes, empty
from dynrisk.kernels.patient import Blocks, Index, Marker, new_marker, node_block, set_hazards, set_marker


class _Expected(NamedTuple):
    """Posterior means. `excess` is each term's events less its hazard: the derivative by its log hazard."""

    u: ndarray  # E[u] (q)
    uu: ndarray  # E[u u'] (q, q)
    excess: ndarray  # E[excess] (J)
    excess_u: ndarray  # E[excess u] (q, J)
    by_mean: ndarray  # the score of the path's mean (K)
    by_effect: ndarray  # and of its effect (K, q)


@kernel
def log_likelihood(
    data: Blocks,
    index: Index,
    thetas: ndarray,
    counts: ndarray,
    tolerance: float,
    out: ndarray,
    scores: ndarray,
) -> None:
    """log p(visits, event time, cause | theta). The last time node is the event time; the others lie before it.

    thetas (draws, parameters); counts (blocks, q, WIDTH) nodes on each axis, where 0 skips a block;
    out (blocks, draws, WIDTH). The scores are added to `scores` (blocks, draws, parameters, WIDTH). Given no blocks
    it is skipped. Given fewer than the data, its first takes the sum of the surplus.
    """
    q, n_causes, n_basis = len(index.random), len(index.slots), data.paths.shape[3]
    terms = data.paths.shape[1] * n_causes
    n = terms - n_causes
    it, m = new_integral(q, terms), new_marker(data, index)
    mean = _Expected(
        empty((q,)), empty((q, q)), empty((terms,)), empty((q, terms)), empty((n_basis,)), empty((n_basis, q))
    )
    for block in range(len(counts)):
        size, event = set_rule(it, counts[block]), as_lanes(data.event)[block]
        for draw in range(len(thetas) if size else 0):
            theta = thetas[draw]
            value, squares = set_marker(data, block, index, theta, m, it)
            set_hazards(data, block, index, theta, m, it)
            for cause in range(n_causes):  # the event's own log hazard is linear in u, so it joins the Gaussian
                value += event[cause] * it.offset[n + cause]
                for d in range(q):
                    it.linear[d] += event[cause] * it.loading[d, n + cause]
            find_mode(it, n, tolerance)
            value += align_axes(it, n, n)
            total = _sum_over_nodes(it, n, size, mean, len(scores) > 0)
            as_lanes(out)[block, draw] = value + log(total)
            if len(scores):
                score = as_lanes(scores)[max(block + len(scores) - len(counts), 0), draw]
                _finish_means(it, n, total, event, mean)
                _hazard_score(data, block, index, m, mean, score)
                _marker_score(data, block, index, m, mean, squares, score)


@helper
def _sum_over_nodes(it: Integral, n: int, size: int, mean: _Expected, with_means: bool) -> Lanes:
    """The quadrature's sum, and in `excess` and `excess_u` its sums of h and of h z."""
    q = len(it.z)
    for j in range(n):
        mean.excess[j] = 0.0
        for d in range(q):
            mean.excess_u[d, j] = 0.0
    start_grid(it, n)
    at_mode, total = total_hazard(it.hazard[q], n), 0.0
    for _ in range(size):
        weight = next_node(it, n)
        weight *= density_ratio(it, n, at_mode)
        total += weight
        if with_means:
            for j in range(n):
                mean.excess[j] += weight * it.hazard[0, j]
            for d in range(q):
                moment = weight * it.z[d]
                for j in range(n):
                    mean.excess_u[d, j] += moment * it.hazard[0, j]
    return total


@helper
def _finish_means(it: Integral, n: int, total: Lanes, event: ndarray, mean: _Expected) -> None:
    """Turn the sums into means. Integration by parts gives the moments of u exactly from those of the hazards:

    P E[u] = r - sum c E[h],     P E[u u'] = I + r E[u]' - sum c E[h u]'.
    """
    q, scale = len(it.z), -1.0 / total
    for j in range(n):
        mean.excess[j] *= scale
        for d in range(q):
            it.vector[d] = mean.excess_u[d, j] * scale
        for d in range(q):
            mean.excess_u[d, j] = mean.excess[j] * it.mode[d] + dot(it.axes[:, d], it.vector, q)
    for d in range(q):
        mean.u[d] = it.linear[d] + dot(it.loading[d], mean.excess, n)
    solve(it.prior_root, mean.u)
    for e in range(q):
        for d in range(q):
            mean.uu[e, d] = (
                (1.0 if d == e else 0.0) + it.linear[d] * mean.u[e] + dot(it.loading[d], mean.excess_u[e], n)
            )
        solve(it.prior_root, mean.uu[e])
    for cause in range(len(event)):
        mean.excess[n + cause] = event[cause]
        for d in range(q):
            mean.excess_u[d, n + cause] = event[cause] * mean.u[d]


@helper
def _hazard_score(data: Blocks, block: int, index: Index, m: Marker, mean: _Expected, score: ndarray) -> None:
    nodes = node_block(data, block)
    covariates, baseline = as_lanes(data.covariates)[block], as_lanes(data.baseline)[nodes]
    paths = as_lanes(data.paths)[nodes]
    n_nodes, n_links, n_basis = paths.shape
    n_causes, n_covariates, q = len(index.slots), len(covariates), len(mean.u)
    for cause in range(n_causes):
        slots, martingale = index.slots[cause], 0.0
        spline = score[slots[n_covariates + n_links] :]
        for node in range(n_nodes):
            j = node * n_causes + cause
            excess = mean.excess[j]
            martingale += excess
            for b in range(baseline.shape[1]):
                spline[b] += excess * baseline[node, b]
            for k in range(n_basis):
                mean.by_mean[k] = excess * m.mean[k] + dot(m.effect[k], mean.excess_u[:, j], q)
            for a in range(n_links):
                if slots[n_covariates + a] >= 0:
                    score[slots[n_covariates + a]] += dot(paths[node, a], mean.by_mean, n_basis)
        for w in range(n_covariates):
            if slots[w] >= 0:
                score[slots[w]] += martingale * covariates[w]


@helper
def _marker_score(
    data: Blocks, block: int, index: Index, m: Marker, mean: _Expected, squares: Lanes, score: ndarray
) -> None:
    multipliers = as_lanes(data.multipliers)[block]
    p, q, terms = len(index.fixed), len(index.random), len(mean.excess)
    expected_squares = squares
    for k in range(len(m.mean)):
        mean.by_mean[k] = m.residual[k] - dot(m.pull[k], mean.u, q) + dot(m.link[k], mean.excess, terms)
        for d in range(q):
            from_visits = m.residual[k] * mean.u[d] - dot(m.pull[k], mean.uu[d], q)
            expected_squares -= m.effect[k, d] * (m.residual[k] * mean.u[d] + from_visits)
            mean.by_effect[k, d] = from_visits + dot(m.link[k], mean.excess_u[d], terms)
    for e in range(p):
        score[e] += multipliers[e] * mean.by_mean[index.fixed[e]]
    score[p] += expected_squares - as_lanes(data.n_visits)[block]
    slot = p + 1
    for e in range(q):
        for d in range(e + 1):
            score[slot] += multipliers[p + e] * mean.by_effect[index.random[e], d]
            slot += 1
