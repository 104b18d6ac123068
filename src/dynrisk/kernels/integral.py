"""The one integral behind every likelihood and prediction:

    I = E exp(r'x + sum over j < n of g_j(a_j + c_j'x)),   x ~ N(0, identity).

The first v terms are measured values, with their family's log density as g. The others are hazards, with g = -exp.
Terms from n on are outside the integrand; the caller wants their values at the nodes. It knows nothing of markers,
causes or associations. Newton's method finds the mode, and nodes x = mode + axes'z are laid around that. The axes
follow the terms' curvature: the integrand departs from a Gaussian mostly along the first, so the others need few.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from dynrisk.kernels.algebra import dot, inverse_root, rotate_to_eigenvectors, sandwich, solve
from dynrisk.kernels.families import log_density
from dynrisk.kernels.jit import allocator, helper
from dynrisk.kernels.lanes import Lanes, any_above, empty, if_above, larger


class Terms(NamedTuple):
    """The problem, with d dimensions and J terms, and their last derivatives. All but one hold lanes."""

    linear: ndarray  # r (d)
    offset: ndarray  # a (J); once the axes are set, a + c'mode
    loading: ndarray  # c (J, d); once the axes are set, axes c
    family: ndarray  # plain integers (J)
    given: ndarray  # what the family needs of each value, and 1 unless it is padding (J, 4)
    derivatives: ndarray  # g', the curvature, and g by its shape (3, J)


class Frame(NamedTuple):
    """Where the nodes lie. All hold lanes."""

    mode: ndarray  # (d)
    axes: ndarray  # one in each row (d, d)
    tilt: ndarray  # axes (r - mode) (d)
    excess: ndarray  # identity - axes axes' (d, d)
    vector: ndarray  # scratch (d)
    matrix: ndarray  # scratch (d, d)


@allocator
def new_integral(d: int, size: int) -> tuple[Terms, Frame]:
    """Room for one block of patients."""
    family = np.empty(size, np.int64)
    terms = Terms(empty((d,)), empty((size,)), empty((size, d)), family, empty((size, 4)), empty((3, size)))
    return terms, Frame(empty((d,)), empty((d, d)), empty((d,)), empty((d, d)), empty((d,)), empty((d, d)))


@helper
def evaluate_values(terms: Terms, x: ndarray, v: int) -> Lanes:
    """The sum of the measured values' terms at x. Sets their derivatives."""
    total, derivatives = 0.0, terms.derivatives
    for j in range(v):
        given, m = terms.given[j], terms.offset[j] + dot(terms.loading[j], x, len(x))
        value, slope, curvature, by_shape = log_density(terms.family[j], m, given[0], given[1], given[2])
        total += given[3] * value
        derivatives[0, j] = given[3] * slope
        derivatives[1, j] = given[3] * curvature
        derivatives[2, j] = given[3] * by_shape
    return total


@helper
def _evaluate_hazards(terms: Terms, x: ndarray, first: int, stop: int) -> Lanes:
    total = 0.0
    for j in range(first, stop):
        hazard = exp(terms.offset[j] + dot(terms.loading[j], x, len(x)))
        total -= hazard
        terms.derivatives[0, j] = -hazard
        terms.derivatives[1, j] = hazard
    return total


@helper
def _curvature(terms: Terms, n: int, share: float, out: ndarray) -> None:
    """identity + `share` of the curvature of the first n terms."""
    for a in range(len(out)):
        for b in range(a + 1):
            total = 0.0
            for j in range(n):
                total += terms.derivatives[1, j] * terms.loading[j, a] * terms.loading[j, b]
            out[a, b] = out[b, a] = share * total + (1.0 if a == b else 0.0)


@helper
def find_mode(terms: Terms, frame: Frame, v: int, n: int, tolerance: float) -> Lanes:
    """Newton's method, until g'Vg < tolerance. Returns the sum of the terms there, and leaves their derivatives.

    `axes` is left as the inverse root of the curvature, which is in `matrix`.
    """
    d, mode, step, last_step = len(frame.mode), frame.mode, frame.vector, frame.tilt
    for a in range(d):
        mode[a] = last_step[a] = terms.linear[a]
    total, best = 0.0, -np.inf
    for _ in range(500):
        total = evaluate_values(terms, mode, v) + _evaluate_hazards(terms, mode, v, n)
        value = total + dot(terms.linear, mode, d) - 0.5 * dot(mode, mode, d)
        for a in range(d):
            step[a] = terms.linear[a] - mode[a] + dot(terms.derivatives[0], terms.loading[:, a], n)
        _curvature(terms, n, 1.0, frame.matrix)
        inverse_root(frame.matrix, frame.axes)
        decrement = solve(frame.axes, step)
        fall = best - value - 1e-9 * (1.0 + larger(value, -value))  # above 0 if the last step overshot
        if not (any_above(decrement, tolerance) or any_above(fall, 0.0)):
            break
        length = if_above(decrement, tolerance, 1.0, 0.0)
        if any_above(decrement, 1.0):
            # Coming back from too high a hazard is slow, so no log hazard may rise by more than 2.
            rise = 2.0
            for j in range(v, n):
                rise = larger(rise, dot(terms.loading[j], step, d))
            length = if_above(decrement, 1.0, 2.0 / rise, length)
        best = if_above(fall, 0.0, best, value)
        for a in range(d):
            last_step[a] = if_above(fall, 0.0, 0.5 * last_step[a], length * step[a])
            mode[a] += if_above(fall, 0.0, -last_step[a], last_step[a])
    return total


@helper
def widen_axes(terms: Terms, frame: Frame, n: int, share: float) -> None:
    """Axes from only a `share` of the curvature of the first n terms. Points that are drawn must reach the tails."""
    _curvature(terms, n, share, frame.matrix)
    inverse_root(frame.matrix, frame.axes)


@helper
def log_volume(axes: ndarray) -> Lanes:
    """Of triangular axes."""
    volume = 1.0
    for a in range(len(axes)):
        volume *= axes[a, a]
    return log(volume)


@helper
def follow_curvature(terms: Terms, frame: Frame, n: int, n_all: int) -> None:
    """After `find_mode`, rotate the axes to the curvature of the first `n_all` terms."""
    if n_all > n:
        _evaluate_hazards(terms, frame.mode, n, n_all)
        _curvature(terms, n_all, 1.0, frame.matrix)
    for a in range(len(frame.mode)):
        frame.matrix[a, a] -= 1.0
    sandwich(frame.axes, frame.matrix, frame.excess, frame.vector)
    rotate_to_eigenvectors(frame.excess, frame.axes)


@helper
def use_axes(terms: Terms, frame: Frame, n_all: int) -> Lanes:
    """Express the first `n_all` terms in z. Returns r'mode - mode'mode / 2."""
    d, axes, mode = len(frame.mode), frame.axes, frame.mode
    for a in range(d):
        frame.tilt[a] = dot(axes[a], terms.linear, d) - dot(axes[a], mode, d)
        for b in range(d):
            frame.excess[a, b] = (1.0 if a == b else 0.0) - dot(axes[a], axes[b], d)
    for j in range(n_all):
        loading = terms.loading[j]
        terms.offset[j] += dot(loading, mode, d)
        for a in range(d):
            frame.vector[a] = dot(axes[a], loading, d)
        for a in range(d):
            loading[a] = frame.vector[a]
    return dot(terms.linear, mode, d) - 0.5 * dot(mode, mode, d)


@helper
def log_ratio(terms: Terms, frame: Frame, z: ndarray, hazards: ndarray, v: int, n: int) -> Lanes:
    """The log of the integrand over the standard normal density at z, less what `use_axes` returned."""
    total = evaluate_values(terms, z, v) if v else 0.0
    for j in range(n - v):
        total -= hazards[j]
    for a in range(len(z)):
        total += z[a] * (frame.tilt[a] + 0.5 * dot(frame.excess[a], z, len(z)))
    return total
