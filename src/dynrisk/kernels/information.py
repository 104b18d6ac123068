"""How much future marker values say about the event, from weighted particles."""

from math import exp, log

import numpy as np
from numpy import ndarray

from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import WIDTH, as_lanes, empty, larger


@helper
def _weighted_sums(likelihood: ndarray, joint: ndarray, first: int, out: ndarray) -> None:
    """out[c] = likelihood . joint[c] from class `first` on. Two at a time keep the multipliers busy."""
    for c in range(first, len(out), 2):
        d, one, two = min(c + 1, len(out) - 1), 0.0, 0.0
        for k in range(len(likelihood)):
            one += likelihood[k] * joint[c, k]
            two += likelihood[k] * joint[d, k]
        out[c], out[d] = one, two


@kernel
def information_terms(
    weight: ndarray,
    mean: ndarray,
    sigma: ndarray,
    outcome: ndarray,
    order: ndarray,
    uniforms: ndarray,
    normals: ndarray,
    patients: ndarray,
    measured: ndarray,
    first_class: ndarray,
    out: ndarray,
) -> None:
    """For each job: P(T > s) * (E[p_c(y) log p_c(y)] - p_c log p_c), for each class c of outcomes after s.

    A job is one of `patients` with the visits marked in `measured` (jobs, times), of which s is the last; y holds
    their marker values. p_c(y) = P(T in c | T > s, y), and p_c is its mean over y, so no term is negative.
    y and T are independent given a particle, so p_c(y) is a weighted mean over the particles.

    weight (patients, particles); mean (patients, times, particles) is m(t); sigma (particles);
    outcome (patients, particles, classes) has the probabilities of the classes, in order of time.
    Draws of y come from the rising `uniforms` (draws), which pick particles in their `order` (patients, particles),
    and from `normals` (blocks, visits, WIDTH), with draws = blocks x WIDTH.
    The zeros `out` (jobs, classes) are filled from each job's `first_class`, the first after s.
    """
    n, n_classes, blocks = weight.shape[1], outcome.shape[2], len(normals)
    most = normals.shape[1]
    likelihood, y, by_class = empty((n,)), empty((most,)), empty((n_classes,))
    source, sums = np.empty((blocks, most + 1, WIDTH)), np.empty((2, n_classes, WIDTH))
    centres, joint, at_risk, offset = np.empty((n, most)), np.empty((n_classes, n)), np.empty(n), np.empty(n)
    spread, log_scale = np.empty(n), np.empty(n)
    for k in range(n):
        spread[k], log_scale[k] = 0.5 / sigma[k] ** 2, log(sigma[0] / sigma[k])
    for job in range(len(patients)):
        i, first, visits = patients[job], first_class[job], 0
        for t in range(measured.shape[1]):
            if measured[job, t]:
                for k in range(n):
                    centres[k, visits] = mean[i, t, k]
                visits += 1
        survival = 0.0
        for k in range(n):
            alive = 0.0
            for c in range(first, n_classes):
                joint[c, k] = weight[i, k] * outcome[i, k, c]
                alive += joint[c, k]
            at_risk[k], offset[k] = alive, visits * log_scale[k]
            survival += alive

        place, k = 0, order[i, 0]
        reached = at_risk[k]
        for draw in range(blocks * WIDTH):
            while reached < uniforms[draw] * survival and place < n - 1:
                place += 1
                k = order[i, place]
                reached += at_risk[k]
            for v in range(visits):
                source[draw // WIDTH, v, draw % WIDTH] = centres[k, v]
            source[draw // WIDTH, most, draw % WIDTH] = sigma[k]

        totals = as_lanes(sums)
        for c in range(n_classes):
            totals[0, c] = totals[1, c] = 0.0
        for block in range(blocks):
            drawn = as_lanes(source)[block]
            for v in range(visits):
                y[v] = drawn[v] + drawn[most] * as_lanes(normals)[block, v]
            for k in range(n):
                squares = 0.0
                for v in range(visits):
                    residual = y[v] - centres[k, v]
                    squares += residual * residual
                likelihood[k] = exp(offset[k] - spread[k] * squares)
            _weighted_sums(likelihood, joint, first, by_class)
            total = 0.0
            for c in range(first, n_classes):
                total += by_class[c]
            scale = 1.0 / larger(total, 1e-300)
            for c in range(first, n_classes):
                probability = by_class[c] * scale + 1e-300
                totals[0, c] += probability
                totals[1, c] += probability * log(probability)
        for c in range(first, n_classes):
            mean_p, mean_p_log_p = 0.0, 0.0
            for lane in range(WIDTH):
                mean_p += sums[0, c, lane] / (blocks * WIDTH)
                mean_p_log_p += sums[1, c, lane] / (blocks * WIDTH)
            out[job, c] = survival * max(mean_p_log_p - mean_p * log(mean_p), 0.0)
