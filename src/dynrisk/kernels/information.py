"""How much future marker values say about the event, from weighted particles."""

from math import exp, log

import numpy as np
from numpy import ndarray

from dynrisk.kernels.families import log_density, prepare
from dynrisk.kernels.jit import helper, kernel
from dynrisk.kernels.lanes import WIDTH, Lanes, as_lanes, empty, larger

_TINY = 1e-300


@helper
def _weighted_sums(likelihood: ndarray, joint: ndarray, start: int, stop: int, first: int, out: ndarray) -> None:
    """out[c] = likelihood . joint[c] over some particles, from row `first` on. Pairs keep the multipliers busy."""
    for c in range(first, len(out), 2):
        d, one, two = min(c + 1, len(out) - 1), 0.0, 0.0
        for k in range(start, stop):
            one += likelihood[k] * joint[c, k]
            two += likelihood[k] * joint[d, k]
        out[c], out[d] = one, two


@helper
def _add_log_density(family: int, shapes: ndarray, y: Lanes, mean: ndarray, out: ndarray) -> None:
    """For each particle, of a value y given its path `mean` and its `shapes`, which equal runs of particles share."""
    each, zero = len(out) // len(shapes), 0.0 * y
    for theta in range(len(shapes)):
        a, b, c, constant = prepare(family, shapes[theta], y, zero)
        for k in range(theta * each, (theta + 1) * each):
            out[k] += constant + log_density(family, zero + mean[k], a, b, c)[0]


@helper
def _p_log_p(mass: Lanes, total: Lanes) -> Lanes:
    """mass x log(mass / total)."""
    return mass * log(mass / (total + _TINY) + _TINY)


@helper
def _split_excess(one: Lanes, two: Lanes, alive_one: Lanes, alive_two: Lanes) -> Lanes:
    """What one class's term gains from being told in which half of the particles the truth lies."""
    return _p_log_p(one, alive_one) + _p_log_p(two, alive_two) - _p_log_p(one + two, alive_one + alive_two)


@helper
def _total(values: ndarray) -> float:
    """NumPy's sum, and below its assignment to a slice, would each take a second to compile."""
    total = 0.0
    for value in values:
        total += value
    return total


@helper
def _clear(values: ndarray) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            values[row, column] = 0.0


@kernel
def information_terms(
    weight: ndarray,
    mean: ndarray,
    outcome: ndarray,
    families: ndarray,
    shapes: ndarray,
    values: ndarray,
    projection: ndarray,
    patients: ndarray,
    measured: ndarray,
    first_class: ndarray,
    out: ndarray,
    crowding: ndarray,
) -> None:
    """For each job: P(T > s) * (E[p_c(y) log p_c(y)] - p_c log p_c), for each class c of outcomes after s.

    A job is one of `patients` with the visits marked in `measured` (jobs, times), of which s is the last; y holds
    their marker values. p_c(y) = P(T in c | T > s, y), and p_c is its mean over y. y and T are independent given a
    particle, so p_c(y) is a weighted mean over the particles.

    Few particles fit a y of many values, which makes p_c(y) too sharp and the gain too high. That bias doubles with
    half as many particles, so the excess of the two halves over the whole estimates it, and is taken off.

    weight (patients, particles); mean (patients, times, markers, particles) is m(t);
    outcome (patients, particles, classes) has the probabilities of the classes, in order of time.
    The Gaussian markers come first, in units of their sigma. Their values at a job's visits enter through the
    orthonormal rows of `projection` (jobs, rows, visits x those markers). For each other marker, `families` has its
    code, and the start and stop of its columns in `shapes` (thetas, all).
    values (patients, visits, times, markers, blocks, WIDTH) are draws of the first, second, ... visit at each time.
    The zeros `out` (jobs, classes) are filled from each job's `first_class`, the first after s, and
    `crowding` (jobs) gets the mean of 1 / (the effective number of particles that fit a y).
    """
    n, n_classes, blocks = weight.shape[1], outcome.shape[2], values.shape[4]
    likelihood, halves, alive = empty((n,)), empty((2, n_classes + 1)), empty((2,))
    joint, prior, sums = np.empty((n_classes + 1, n)), np.empty((2, n_classes)), np.empty((3, n_classes, WIDTH))
    n_gaussian, rank = mean.shape[2] - len(families), projection.shape[1]
    centres, summary, squares = np.empty((n, rank)), empty((rank,)), np.empty((1, WIDTH))
    places, means = np.empty(measured.shape[1], np.int64), np.empty((3, n_classes))
    for job in range(len(patients)):
        i, first = patients[job], first_class[job]
        _clear(prior)
        _clear(centres)
        for kind in range(len(sums)):
            _clear(sums[kind])
        for k in range(n):
            joint[n_classes, k] = weight[i, k]  # a last row for all outcomes, also those before s
            for c in range(first, n_classes):
                joint[c, k] = weight[i, k] * outcome[i, k, c]
                prior[int(k >= n // 2), c] += joint[c, k]

        count = 0
        for t in range(measured.shape[1]):
            places[count] = t
            count += measured[job, t]
        times = places[:count]
        for column in range(len(times) * n_gaussian):
            for r in range(rank):
                factor, path = projection[job, r, column], mean[i, times[column // n_gaussian], column % n_gaussian]
                for k in range(n):
                    centres[k, r] += factor * path[k]

        totals, y, crowded = as_lanes(sums), as_lanes(values)[i], as_lanes(squares)
        crowded[0] = 0.0
        for block in range(blocks):
            for r in range(rank):
                summary[r] = 0.0
                for column in range(len(times) * n_gaussian):
                    visit, marker = divmod(column, n_gaussian)
                    summary[r] += projection[job, r, column] * y[visit, times[visit], marker, block]
            for k in range(n):
                distance = 0.0
                for r in range(rank):
                    residual = summary[r] - centres[k, r]
                    distance += residual * residual
                likelihood[k] = -0.5 * distance
            for visit, t in enumerate(times):
                for other in range(len(families)):
                    own, marker = shapes[:, families[other, 1] : families[other, 2]], n_gaussian + other
                    _add_log_density(
                        families[other, 0], own, y[visit, t, marker, block], mean[i, t, marker], likelihood
                    )
            peak = likelihood[0]
            for k in range(n):
                peak = larger(peak, likelihood[k])
            square = 0.0
            for k in range(n):
                likelihood[k] = exp(likelihood[k] - peak)
                square += (likelihood[k] * weight[i, k]) * (likelihood[k] * weight[i, k])
            for half in range(2):
                _weighted_sums(likelihood, joint, half * (n // 2), n if half else n // 2, first, halves[half])
                alive[half] = 0.0
                for c in range(first, n_classes):
                    alive[half] += halves[half, c]
            scale = 1.0 / (halves[0, n_classes] + halves[1, n_classes] + _TINY)
            crowded[0] += square * scale * scale
            for c in range(first, n_classes):
                one, two = halves[0, c], halves[1, c]
                totals[0, c] += scale * (one + two)
                totals[1, c] += scale * _p_log_p(one + two, alive[0] + alive[1])
                totals[2, c] += scale * _split_excess(one, two, alive[0], alive[1])

        for kind in range(len(sums)):
            for c in range(n_classes):
                means[kind, c] = _total(sums[kind, c]) / (blocks * WIDTH)
        drawn_survival, alive_one, alive_two = _total(means[0]), _total(prior[0]), _total(prior[1])
        to_exact = (alive_one + alive_two) / (drawn_survival + _TINY)
        for c in range(first, n_classes):
            gain = to_exact * (means[1, c] - _p_log_p(means[0, c], drawn_survival))
            excess = to_exact * means[2, c] - _split_excess(prior[0, c], prior[1, c], alive_one, alive_two)
            out[job, c] = gain - excess
        crowding[job] = _total(squares[0]) / (blocks * WIDTH)
