"""Cumulative incidence from step hazards, and its derivatives.

At step j a patient's hazard of cause k is h[j, k] = relative[k] jumps[j, k], scaled down if the causes' total
H[j] exceeds 1. The incidence from step j on is G[j, k] = h[j, k] + (1 - H[j]) G[j + 1, k], and G[0] is wanted.
"""

import numpy as np
from numpy import ndarray

from dynrisk.kernels.algebra import dot
from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import WIDTH, Lanes, any_above, as_lanes, empty, larger, pack, unpack


def incidence(relative: ndarray, jumps: ndarray) -> ndarray:
    """G[0]. `relative` and the result are (patients, draws, causes), and `jumps` is (draws, steps, causes)."""
    blocks = pack(relative)
    out = np.zeros_like(blocks)
    _product_limit(blocks, np.array(jumps, order="C"), out)
    return np.minimum(unpack(out)[: len(relative)], 1.0)


def incidence_errors(relative: ndarray, jumps: ndarray, variances: ndarray, moves: ndarray) -> tuple[ndarray, ndarray]:
    """The two parts of the delta method, for `relative` (patients, causes) and `jumps` (steps, causes).

    The first (patients, causes) is the variance due to independent jumps with `variances`. The second (patients,
    causes, causes, M) holds each incidence's derivatives as one cause's jumps go along `moves` (steps, causes, M).
    """
    (n, n_causes), blocks = relative.shape, pack(relative)
    noise, slopes = np.zeros_like(blocks), np.zeros((len(blocks), n_causes, *moves.shape[1:], WIDTH))
    _product_limit_errors(blocks, *(np.array(a, order="C") for a in (jumps, variances, moves)), noise, slopes)
    return unpack(noise)[:n], unpack(slopes)[:n]


@helper
def _step(relative: ndarray, jumps: ndarray) -> tuple[Lanes, Lanes]:
    """The factor that keeps H within 1, and 1 - H."""
    total = dot(relative, jumps, len(jumps))
    if any_above(total, 1.0):
        return 1.0 / larger(total, 1.0), larger(1.0 - total, 0.0)
    return 0.0 * total + 1.0, 1.0 - total


@kernel
def _product_limit(relatives: ndarray, all_jumps: ndarray, out: ndarray) -> None:
    """relatives and the zeros `out` are (blocks, draws, causes, WIDTH); all_jumps is (draws, steps, causes)."""
    for draw in range(len(all_jumps)):
        jumps = all_jumps[draw]
        for block in range(len(out)):
            relative, later = as_lanes(relatives)[block, draw], as_lanes(out)[block, draw]
            for j in range(len(jumps) - 1, -1, -1):
                scale, stay = _step(relative, jumps[j])
                for k in range(len(later)):
                    later[k] = scale * relative[k] * jumps[j, k] + stay * later[k]


@kernel
def _product_limit_errors(
    relatives: ndarray, jumps: ndarray, variances: ndarray, moves: ndarray, noise: ndarray, slopes: ndarray
) -> None:
    """Into the zeros `noise` and `slopes`, from dG[0, k] / dh[j, c] = (survival up to j) (1(k = c) - G[j + 1, k])."""
    n_causes, n_moves = moves.shape[1:]
    later = empty((n_causes,))
    for block in range(len(noise)):
        relative = as_lanes(relatives)[block]
        variance = as_lanes(noise)[block]
        slope = as_lanes(slopes)[block]
        for k in range(n_causes):
            later[k] = 0.0
        for j in range(len(jumps) - 1, -1, -1):
            scale, stay = _step(relative, jumps[j])
            for k in range(n_causes):
                variance[k] *= stay * stay
                for c in range(n_causes):
                    effect = ((1.0 if k == c else 0.0) - later[k]) * relative[c] * scale
                    variance[k] += effect * effect * variances[j, c]
                    for m in range(n_moves):
                        slope[k, c, m] = effect * moves[j, c, m] + stay * slope[k, c, m]
                later[k] = scale * relative[k] * jumps[j, k] + stay * later[k]
