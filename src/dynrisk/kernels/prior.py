"""The prior, in the sampler's coordinates x: theta with log SDs and atanh partial correlations in place of L.

In row i of L's place, the diagonal holds log SD_i and column j holds atanh of the partial correlation of effects
i and j given those before j. The density includes the Jacobian of those changes.
"""

from math import exp, log, sqrt, tanh
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dynrisk.kernels.jit import helper, kernel


class PriorTerms(NamedTuple):
    """log prior = constant + linear'x - |normal x - normal_mean|^2 / 2 - error_rate' exp(-2x) - sd_rate' SD
    + sum of power_j log(1 - rho_ij^2) - trace(wishart_root wishart_root' inverse(D)) / 2
    - sum over causes of bend_power log(bend_rate + |bends x|^2 / 2).
    """

    rows: ndarray  # of L, as in `MarkerIndex.random`
    constant: float
    linear: ndarray  # (parameters)
    normal: ndarray  # (rows, parameters)
    normal_mean: ndarray  # (rows)
    error_rate: ndarray  # 0 but at a log sigma (parameters)
    sd_rate: ndarray  # (q)
    power: ndarray  # (q)
    wishart_root: ndarray  # (q, q)
    bends: ndarray  # (differences, parameters)
    bend_starts: ndarray  # each cause's first row of those, and the end
    bend_powers: ndarray  # (causes)
    bend_rate: float


@kernel
def to_thetas(xs: ndarray, rows: ndarray) -> ndarray:
    """Rows of x -> rows of theta."""
    thetas = xs.copy()
    for n in range(len(xs)):
        for i in range(len(rows)):
            row = rows[i, 2] - rows[i, 1]  # L[i, j] is at row + j
            rest = exp(xs[n, row + i])
            for j in range(rows[i, 1], i):
                rho = tanh(xs[n, row + j])
                thetas[n, row + j] = rest * rho
                rest *= sqrt(1 - rho * rho)
            thetas[n, row + i] = rest
    return thetas


@helper
def _wishart(prior: PriorTerms, theta: ndarray, gradient: ndarray, whitened: ndarray, pulled: ndarray) -> float:
    """The inverse Wishart's trace is |M|^2 with L M = wishart_root. Its gradient by L is inverse(L)' M M'."""
    rows, value = prior.rows, 0.0
    for c in range(len(rows)):
        for i in range(len(rows)):
            row, total = rows[i, 2] - rows[i, 1], prior.wishart_root[i, c]
            for j in range(rows[i, 1], i):
                total -= theta[row + j] * whitened[j]
            whitened[i] = pulled[i] = total / theta[row + i]
            value -= 0.5 * whitened[i] ** 2
        for i in range(len(rows) - 1, -1, -1):
            row = rows[i, 2] - rows[i, 1]
            pulled[i] /= theta[row + i]
            gradient[row + i] += pulled[i] * whitened[i]
            for j in range(rows[i, 1], i):
                gradient[row + j] += pulled[i] * whitened[j]
                pulled[j] -= theta[row + j] * pulled[i]
    return value


@helper
def _sds_and_correlations(prior: PriorTerms, x: ndarray, theta: ndarray, gradient: ndarray) -> float:
    """Their terms; and the gradient by L becomes one by x."""
    value = 0.0
    for i in range(len(prior.rows)):
        row = prior.rows[i, 2] - prior.rows[i, 1]
        rest, later = theta[row + i], gradient[row + i] * theta[row + i]
        for j in range(i - 1, prior.rows[i, 1] - 1, -1):
            rho = tanh(x[row + j])
            left = 1 - rho * rho
            rest /= sqrt(left)
            by_entry = gradient[row + j]
            value += prior.power[j] * log(left)
            gradient[row + j] = by_entry * rest * left - rho * (later + 2 * prior.power[j])
            later += by_entry * theta[row + j]
        value -= prior.sd_rate[i] * rest
        gradient[row + i] = later - prior.sd_rate[i] * rest
    return value


@helper
def _product(row: ndarray, x: ndarray) -> float:
    total = 0.0
    for k in range(len(x)):
        total += row[k] * x[k]
    return total


@helper
def _subtract(row: ndarray, factor: float, gradient: ndarray) -> None:
    for k in range(len(row)):
        gradient[k] -= factor * row[k]


@kernel
def add_log_prior(prior: PriorTerms, xs: ndarray, thetas: ndarray, values: ndarray, gradients: ndarray) -> None:
    """Turn log-likelihoods and their gradients by theta into log posteriors and their gradients by x, in place."""
    whitened, pulled, bent = np.empty(len(prior.rows)), np.empty(len(prior.rows)), np.empty(len(prior.bends))
    for n in range(len(xs)):
        x, gradient, value = xs[n], gradients[n], prior.constant
        if prior.wishart_root[0, 0] > 0:
            value += _wishart(prior, thetas[n], gradient, whitened, pulled)
        value += _sds_and_correlations(prior, x, thetas[n], gradient)
        for k in range(len(x)):
            of_error = prior.error_rate[k] * exp(-2 * x[k]) if prior.error_rate[k] else 0.0
            value += prior.linear[k] * x[k] - of_error
            gradient[k] += prior.linear[k] + 2 * of_error
        for r in range(len(prior.normal)):
            distance = _product(prior.normal[r], x) - prior.normal_mean[r]
            value -= 0.5 * distance * distance
            _subtract(prior.normal[r], distance, gradient)
        for cause in range(len(prior.bend_powers)):
            roughness = prior.bend_rate
            for r in range(prior.bend_starts[cause], prior.bend_starts[cause + 1]):
                bent[r] = _product(prior.bends[r], x)
                roughness += 0.5 * bent[r] ** 2
            value -= prior.bend_powers[cause] * log(roughness)
            for r in range(prior.bend_starts[cause], prior.bend_starts[cause + 1]):
                _subtract(prior.bends[r], prior.bend_powers[cause] / roughness * bent[r], gradient)
        values[n] += value
