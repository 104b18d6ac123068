"""The prior, in the sampler's coordinates x: theta with log SDs and atanh partial correlations in place of L.

In row i of L's place, the diagonal holds log SD_i and column j holds atanh of the partial correlation of effects
i and j given those before j. The density includes the Jacobian of those changes.
"""

from math import exp, log, sqrt, tanh
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dynrisk.kernels.jit import kernel


class PriorTerms(NamedTuple):
    """log prior = constant + linear'x - |normal x - normal_mean|^2 / 2 - error_rate / sigma^2 - sd_rate' SD
    + sum of power_j log(1 - rho_ij^2) - trace(wishart_root wishart_root' inverse(D)) / 2
    - sum over causes of bend_power log(bend_rate + |bends x|^2 / 2).
    """

    p: int  # log sigma is x[p], and D's coordinates follow
    constant: float
    linear: ndarray  # (parameters)
    normal: ndarray  # (rows, parameters)
    normal_mean: ndarray  # (rows)
    error_rate: float
    sd_rate: ndarray  # (q)
    power: ndarray  # (q)
    wishart_root: ndarray  # (q, q)
    bends: ndarray  # (causes, differences, parameters)
    bend_power: float
    bend_rate: float


@kernel
def to_thetas(xs: ndarray, p: int, q: int) -> ndarray:
    """Rows of x -> rows of theta."""
    thetas = xs.copy()
    for n in range(len(xs)):
        row = p + 1
        for i in range(q):
            rest = exp(xs[n, row + i])
            for j in range(i):
                rho = tanh(xs[n, row + j])
                thetas[n, row + j] = rest * rho
                rest *= sqrt(1 - rho * rho)
            thetas[n, row + i] = rest
            row += i + 1
    return thetas


@kernel
def add_log_prior(prior: PriorTerms, xs: ndarray, thetas: ndarray, values: ndarray, gradients: ndarray) -> None:
    """Turn log-likelihoods and their gradients by theta into log posteriors and their gradients by x, in place."""
    p, q, size = prior.p, len(prior.sd_rate), xs.shape[1]
    whitened, pulled = np.empty((q, q)), np.empty((q, q))
    bent = np.empty(prior.bends.shape[1])
    for n in range(len(xs)):
        x, root, gradient = xs[n], thetas[n, p + 1 :], gradients[n]
        value = prior.constant - prior.error_rate * exp(-2 * x[p])
        gradient[p] += 2 * prior.error_rate * exp(-2 * x[p])

        # The inverse Wishart's trace is |M|^2 with L M = wishart_root. Its gradient by L is inverse(L)' M M'.
        for c in range(q):
            for i in range(q):
                total = prior.wishart_root[i, c]
                for j in range(i):
                    total -= root[i * (i + 1) // 2 + j] * whitened[j, c]
                whitened[i, c] = total / root[i * (i + 3) // 2]
                value -= 0.5 * whitened[i, c] ** 2
            for i in range(q - 1, -1, -1):
                total = whitened[i, c]
                for j in range(i + 1, q):
                    total -= root[j * (j + 1) // 2 + i] * pulled[j, c]
                pulled[i, c] = total / root[i * (i + 3) // 2]
                for j in range(i + 1):
                    gradient[p + 1 + i * (i + 1) // 2 + j] += pulled[i, c] * whitened[j, c]

        for i in range(q):
            first = i * (i + 1) // 2
            row = p + 1 + first
            rest, later = root[first + i], gradient[row + i] * root[first + i]
            for j in range(i - 1, -1, -1):
                rho = tanh(x[row + j])
                left = 1 - rho * rho
                rest /= sqrt(left)
                by_entry = gradient[row + j]
                value += prior.power[j] * log(left)
                gradient[row + j] = by_entry * rest * left - rho * (later + 2 * prior.power[j])
                later += by_entry * root[first + j]
            value -= prior.sd_rate[i] * rest
            gradient[row + i] = later - prior.sd_rate[i] * rest

        for k in range(size):
            value += prior.linear[k] * x[k]
            gradient[k] += prior.linear[k]
        for r in range(len(prior.normal)):
            distance = -prior.normal_mean[r]
            for k in range(size):
                distance += prior.normal[r, k] * x[k]
            value -= 0.5 * distance * distance
            for k in range(size):
                gradient[k] -= distance * prior.normal[r, k]
        for bends in prior.bends:
            roughness = prior.bend_rate
            for r in range(len(bent)):
                bent[r] = 0.0
                for k in range(size):
                    bent[r] += bends[r, k] * x[k]
                roughness += 0.5 * bent[r] ** 2
            value -= prior.bend_power * log(roughness)
            for r in range(len(bent)):
                for k in range(size):
                    gradient[k] -= prior.bend_power / roughness * bent[r] * bends[r, k]
        values[n] += value
