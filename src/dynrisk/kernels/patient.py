"""From parameters and one patient's data to the integral's (P, r, a, c).

The marker's path is m(t) = F(t)'(mean + effect u), with a small basis F of functions of time and u ~ N(0, I).
The random effects are b = L u with D = L L', so nothing here needs D to be invertible.

theta is [beta, log sigma, L by rows, then each cause's gamma, alpha and baseline coefficients].
"""

from math import exp, log, pi
from typing import NamedTuple

from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.integral import Integral
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import Lanes, as_lanes, empty


class Index(NamedTuple):
    """Where things are in F and in theta."""

    fixed: ndarray  # the function of time in each fixed-effect column (p)
    random: ndarray  # and in each random-effect column (q)
    slots: ndarray  # each cause's [gamma, alpha, baseline] in theta, or -1 where it has none (causes, W + A + B)


class Blocks(NamedTuple):
    """Patients' data. Each array is (blocks, ..., WIDTH); the last three may be one block that all share."""

    n_visits: ndarray  # ()
    moments: ndarray  # cross-products of [F, y] over the visits (K + 1, K + 1)
    multipliers: ndarray  # each marker column's function of the covariates (p + q)
    covariates: ndarray  # of the hazards (W)
    event: ndarray  # 1 for the cause that was seen (causes)
    log_weight: ndarray  # of each time node (nodes)
    baseline: ndarray  # B-splines (nodes, B)
    paths: ndarray  # each association applied to F (nodes, A, K)


class Marker(NamedTuple):
    """One block's marker model under one theta. All hold lanes."""

    mean: ndarray  # (K)
    effect: ndarray  # (K, q)
    residual: ndarray  # F'(y - F mean) / sigma^2 (K)
    pull: ndarray  # F'F effect / sigma^2 (K, q)
    link: ndarray  # derivative of each log hazard by the path's coefficients (K, nodes x causes)


@allocator
def new_marker(data: Blocks, index: Index) -> Marker:
    """Room for one block of patients."""
    k, q, terms = data.paths.shape[3], len(index.random), data.paths.shape[1] * len(index.slots)
    return Marker(empty((k,)), empty((k, q)), empty((k,)), empty((k, q)), empty((k, terms)))


@helper
def node_block(data: Blocks, block: int) -> int:
    """Where a block's time nodes are."""
    return block if len(data.paths) > 1 else 0


@helper
def set_marker(data: Blocks, block: int, index: Index, theta: ndarray, m: Marker, it: Integral) -> tuple[Lanes, Lanes]:
    """Set P and r from the visits. Returns log p(y | u = 0), and the squared residuals there over sigma^2."""
    moments, multipliers = as_lanes(data.moments)[block], as_lanes(data.multipliers)[block]
    n_basis, p, q = len(m.mean), len(index.fixed), len(index.random)
    for k in range(n_basis):
        m.mean[k] = 0.0
        for d in range(q):
            m.effect[k, d] = 0.0
    for e in range(p):
        m.mean[index.fixed[e]] += multipliers[e] * theta[e]
    slot = p + 1
    for e in range(q):
        for d in range(e + 1):
            m.effect[index.random[e], d] += multipliers[p + e] * theta[slot]
            slot += 1
    weight = exp(-2.0 * theta[p])
    squares = (moments[n_basis, n_basis] - dot(moments[n_basis], m.mean, n_basis)) * weight
    for k in range(n_basis):
        m.residual[k] = (moments[k, n_basis] - dot(moments[k], m.mean, n_basis)) * weight
        squares -= m.residual[k] * m.mean[k]
        for d in range(q):
            m.pull[k, d] = dot(moments[k], m.effect[:, d], n_basis) * weight
    for d in range(q):
        it.linear[d] = dot(m.effect[:, d], m.residual, n_basis)
        for e in range(d + 1):
            cross = dot(m.effect[:, d], m.pull[:, e], n_basis) + (1.0 if d == e else 0.0)
            it.precision[d, e] = it.precision[e, d] = cross
    return -as_lanes(data.n_visits)[block] * (theta[p] + 0.5 * log(2 * pi)) - 0.5 * squares, squares


@helper
def set_hazards(data: Blocks, block: int, index: Index, theta: ndarray, m: Marker, it: Integral) -> None:
    """Set a and c, so that term (node x causes + cause) is that node's weight times that cause's hazard."""
    nodes = node_block(data, block)
    covariates, log_weight = as_lanes(data.covariates)[block], as_lanes(data.log_weight)[nodes]
    baseline, paths = as_lanes(data.baseline)[nodes], as_lanes(data.paths)[nodes]
    n_nodes, n_links, n_basis = paths.shape
    n_causes, n_covariates = len(index.slots), len(covariates)
    for cause in range(n_causes):
        slots = index.slots[cause]
        level = 0.0
        for w in range(n_covariates):
            if slots[w] >= 0:
                level += theta[slots[w]] * covariates[w]
        spline = theta[slots[n_covariates + n_links] :]
        for node in range(n_nodes):
            j = node * n_causes + cause
            offset = level + log_weight[node] + dot(baseline[node], spline, baseline.shape[1])
            for k in range(n_basis):
                link = 0.0
                for a in range(n_links):
                    if slots[n_covariates + a] >= 0:
                        link += theta[slots[n_covariates + a]] * paths[node, a, k]
                m.link[k, j] = link
                offset += link * m.mean[k]
            it.offset[j] = offset
            for d in range(len(index.random)):
                it.loading[d, j] = dot(m.link[:, j], m.effect[:, d], n_basis)
