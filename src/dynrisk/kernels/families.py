"""Each family's log density g of one measured value, as a function of the marker's path m there.

`prepare` reduces a value and the marker's shape parameters to three numbers (a, b, c), once for each theta.
`log_density` then gives g less a constant, dg/dm, a curvature that is never negative, and dg/d(shape).

    family             shapes                       a             b             c
    GAUSSIAN           log sigma                    y             1 / sigma     censoring
    STUDENT            log sigma                    y             1 / sigma     censoring
    LOGISTIC           log gaps between the cuts    exp(-upper)   exp(lower)
    POISSON                                         y
    NEGATIVE_BINOMIAL  log size                     y             size

Censoring is -1 for a value below y, 1 for one above, and 0 for an exact one. LOGISTIC is proportional odds, with
P(Y > k) = expit(m - cut_k) and cut_0 = 0; with two levels it is the binomial.
"""

from math import exp, log, pi, sqrt

import numpy as np
from numpy import ndarray
from scipy.special import erfcx

from dynrisk.kernels.jit import helper
from dynrisk.kernels.lanes import Lanes, any_above, if_above, larger

GAUSSIAN, STUDENT, LOGISTIC, POISSON, NEGATIVE_BINOMIAL = range(5)
STUDENT_DF = 4  # the closed form of the distribution function below holds for this number alone

# (1 + 2x) erfcx(x) is smooth in y = (x - 4) / (x + 4) for all x >= 0. This polynomial has it to 1e-13.
_ERFCX = np.polynomial.chebyshev.cheb2poly(
    np.polynomial.chebyshev.chebinterpolate(lambda y: (9 + 7 * y) / (1 - y) * erfcx(4 * (1 + y) / (1 - y)), 19)
)


@helper
def _log_gamma(x: Lanes) -> tuple[Lanes, Lanes]:
    """log Gamma(x) and its derivative, by Stirling's series at x + 8, to 1e-11."""
    product, reciprocals = 1.0, 0.0
    for _ in range(8):
        product *= x
        reciprocals += 1.0 / x
        x = x + 1.0
    r, log_x = 1.0 / (x * x), log(x)
    value = (x - 0.5) * log_x - x + 0.5 * log(2 * pi) + (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r / 1680))) / x
    slope = log_x - 0.5 / x - r * (1 / 12 - r * (1 / 120 - r * (1 / 252 - r / 240)))
    return value - log(product), slope - reciprocals


@helper
def _normal_tail(r: Lanes) -> tuple[Lanes, Lanes]:
    """log Phi(r) and its derivative."""
    x = larger(r, -r) * sqrt(0.5)
    y, scaled = (x - 4.0) / (x + 4.0), 0.0
    for power in range(len(_ERFCX) - 1, -1, -1):
        scaled = scaled * y + _ERFCX[power]
    scaled /= 2.0 + 4.0 * x  # Phi(-|r|) exp(x^2)
    gauss = if_above(r, 0.0, exp(-x * x), 1.0)
    mass = if_above(r, 0.0, 1.0 - scaled * gauss, scaled)
    return log(mass) - if_above(r, 0.0, 0.0, x * x), gauss / (sqrt(2 * pi) * mass)


@helper
def _student_tail(r: Lanes) -> tuple[Lanes, Lanes]:
    """The log of Student's distribution function at r, and its derivative. It is (1 + x)^2 (2 - x) / 4."""
    spread = 4.0 + r * r
    x = r / sqrt(spread)
    rise = if_above(r, 0.0, 1.0 + x, 4.0 / (spread * (1.0 - x)))
    mass = 0.25 * rise * rise * (2.0 - x)
    return log(mass), 12.0 / (spread * spread * sqrt(spread) * mass)


@helper
def prepare(family: int, shapes: ndarray, y: Lanes, censoring: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """(a, b, c), and the part of the log density that does not depend on m."""
    zero = 0.0 * y
    if family == LOGISTIC:
        a, b, cut = if_above(y, 0.5, 0.0, 1.0), zero, 0.0
        for level in range(1, len(shapes) + 2):
            b = if_above(y, level - 0.5, exp(cut), b)
            if level <= len(shapes):
                cut += exp(shapes[level - 1])
                a = if_above(y, level + 0.5, 0.0, if_above(y, level - 0.5, exp(-cut), a))
        return a, b, zero, log(1.0 - a * b)
    if family == POISSON:
        return y, zero, zero, -_log_gamma(y + 1.0)[0]
    if family == NEGATIVE_BINOMIAL:
        size = zero + exp(shapes[0])
        return y, size, zero, _log_gamma(y + size)[0] - _log_gamma(size)[0] - _log_gamma(y + 1.0)[0] - y * shapes[0]
    peak = log(12.0) if family == STUDENT else -0.5 * log(2 * pi)
    return y, zero + exp(-shapes[0]), censoring, (1.0 - censoring * censoring) * (peak - shapes[0])


@helper
def log_density(family: int, m: Lanes, a: Lanes, b: Lanes, c: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """g, dg/dm, the curvature, and dg by log sigma, the upper cut or log size."""
    if family == LOGISTIC:
        odds = exp(m)
        above, below = a * odds, b / odds
        inverse = 1.0 / ((1.0 + above) * (1.0 + below))
        p_above, p_below = above * (1.0 + below) * inverse, below * (1.0 + above) * inverse
        return log(inverse), p_below - p_above, p_above * (1.0 - p_above) + p_below * (1.0 - p_below), p_above
    if family == POISSON:
        mean = exp(m)
        return a * m - mean, a - mean, mean, b
    if family == NEGATIVE_BINOMIAL:
        ratio = exp(m) / b
        share, log_sum = ratio / (1.0 + ratio), log(1.0 + ratio)
        slope = a - (a + b) * share
        return a * m - (a + b) * log_sum, slope, (a + b) * share * (1.0 - share), -slope - b * log_sum
    r = (a - m) * b
    if family == STUDENT:  # not log-concave, so the curvature is that of reweighted least squares
        spread = 4.0 + r * r
        value, curvature = -2.5 * log(spread), 5.0 / spread
    else:
        value, curvature = -0.5 * r * r, 0.0 * r + 1.0
    by_r, censored = -r * curvature, c * c
    if any_above(censored, 0.5):
        tail, hazard = _student_tail(-c * r) if family == STUDENT else _normal_tail(-c * r)
        value = if_above(censored, 0.5, tail, value)
        by_r = if_above(censored, 0.5, -c * hazard, by_r)
        curvature = if_above(censored, 0.5, hazard * larger(hazard - c * r * curvature, 0.25 * hazard), curvature)
    return value, -by_r * b, curvature * b * b, -by_r * r


@helper
def add_shape_score(
    family: int, shapes: ndarray, y: Lanes, given: ndarray, slope: Lanes, by_shape: Lanes, score: ndarray
) -> None:
    """Add one value's score of the shapes, from the means of its derivatives. `given` is [a, b, c, 1 if present]."""
    a, b, c, present = given[0], given[1], given[2], given[3]
    if family == LOGISTIC:
        by_upper = by_shape + present * a * b / (1.0 - a * b)
        for gap in range(len(shapes)):  # a gap moves every cut above it
            by_cuts = if_above(y, gap + 1.5, -slope, if_above(y, gap + 0.5, by_upper, 0.0))
            score[gap] += exp(shapes[gap]) * by_cuts
    elif family == NEGATIVE_BINOMIAL:
        score[0] += by_shape + present * b * (_log_gamma(y + b)[1] - _log_gamma(b)[1])
    elif family != POISSON:
        score[0] += by_shape - present * (1.0 - c * c)
