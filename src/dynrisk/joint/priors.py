"""Priors: weak by default, and unaffected by the units of time, marker and covariates."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from scipy.special import betaln, multigammaln

from dynrisk.arguments import finite_number, finite_numbers
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.joint.baseline import level_trend_and_bends
from dynrisk.joint.structure import Structure
from dynrisk.kernels.prior import PriorTerms
from dynrisk.numerics.rules import legendre

_LOG_SIGMA_SD = 2.5
_LKJ_SHAPE = 2.0


@dataclass(frozen=True)
class Priors:
    """The priors of `JointModel.sample`. docs/methods.md gives each in full.

    Parameters
    ----------
    marker_sd, hazard_sd, association_sd
        SDs of the normal priors on beta, gamma and alpha.
    standardise
        Put those priors on centred, standardised and decorrelated columns, with the marker in its own SDs.
        If False they are independent, with mean 0, on the coefficients as they are, and so depend on units.
    baseline_sd
        SD of the normal priors on the centred log baseline hazard's level, and on its rise over follow-up.
    smoothing
        Shape and rate of the gamma prior on the precision of the baseline's second differences.
    error_variance
        Shape and rate of an inverse-gamma prior on sigma^2. By default log sigma is normal.
    wishart_df
        Degrees of freedom of an inverse-Wishart prior on D, scaled by the mixed model's estimate.
        By default the SDs are gamma and the correlations LKJ.

    Examples
    --------
    >>> thesis = Priors(10, 10, 10, standardise=False, error_variance=(6.1, 0.78), wishart_df=3)
    """

    marker_sd: float = 10.0
    hazard_sd: float = 2.5
    association_sd: float = 2.5
    standardise: bool = True
    baseline_sd: float = 5.0
    smoothing: tuple[float, float] = (5.0, 0.5)
    error_variance: tuple[float, float] | None = None
    wishart_df: float | None = None

    def __post_init__(self) -> None:
        for name in ("marker_sd", "hazard_sd", "association_sd", "baseline_sd"):
            finite_number(getattr(self, name), name, positive=True)
        if self.wishart_df is not None:
            finite_number(self.wishart_df, "wishart_df", positive=True)
        for name, pair in (("smoothing", self.smoothing), ("error_variance", self.error_variance or (1, 1))):
            if len(finite_numbers(pair, name, positive=True)) != 2:
                raise InputError(f"{name} is a shape and a rate, not {pair!r}.")


def _association_scales(
    structure: Structure, histories: Histories, cohort: Cohort, beta: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Under the mixed model, each term's line (level and rise) over time at risk, and its SD around that line.

    Taking out the line is what makes `area` indifferent to a shift of the marker.
    """
    nodes, weights, _ = legendre(4)
    times, trajectory = cohort.event_time[:, None] * nodes, structure.trajectory
    weight = (cohort.event_time[:, None] * weights).ravel() / cohort.event_time.sum()
    paths, q = structure.paths(times), len(covariance)

    def terms(beta: np.ndarray, effects: np.ndarray) -> np.ndarray:
        path = trajectory.coefficients(histories, beta, np.broadcast_to(effects, (len(histories), q)))
        return np.einsum("ntak,nk->nta", paths, path).reshape(times.size, -1)

    mean = terms(beta, np.zeros(q))
    line = np.column_stack([np.ones(times.size), times.ravel() / structure.follow_up - 0.5])
    fitted = np.linalg.solve(line.T * weight @ line, line.T * weight @ mean)
    squares = (mean - line @ fitted) ** 2 + sum(terms(0 * beta, b) ** 2 for b in np.linalg.cholesky(covariance).T)
    return fitted, np.sqrt(weight @ squares)


def _normal_rows(
    priors: Priors, structure: Structure, histories: Histories, cohort: Cohort, beta: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A and mu, such that A x - mu is standard normal."""
    blocks, means = [], []

    def add(slots: np.ndarray, matrix: np.ndarray, mean: np.ndarray | float = 0.0) -> np.ndarray:
        blocks.append(block := np.zeros((len(matrix), len(structure.labels))))
        block[:, slots] = matrix
        means.append(np.broadcast_to(mean, len(matrix)))
        return block

    def standardiser(columns: np.ndarray) -> np.ndarray:
        return np.linalg.qr(columns / np.sqrt(len(columns))).R if priors.standardise else np.eye(columns.shape[1])

    x, y = structure.trajectory.matrices(histories)[0], histories.value
    rows = standardiser(x) / priors.marker_sd / (y.std() if priors.standardise else 1)
    flat_at_mean = np.linalg.solve(x.T @ x, x.sum(axis=0) * y.mean()) * priors.standardise
    add(structure.slots("marker"), rows, rows @ flat_at_mean)
    if priors.error_variance is None:
        add(np.array([len(beta)]), np.array([[1 / _LOG_SIGMA_SD]]), log(y.std()) / _LOG_SIGMA_SD)
    w = structure.covariates(histories)
    lines, spreads = _association_scales(structure, histories, cohort, beta, covariance)
    for k, (cause, slots) in enumerate(zip(structure.causes, structure.index.slots), 1):
        has_covariate, has_term = slots[: w.shape[1]] >= 0, slots[w.shape[1] :][: len(spreads)] >= 0
        gamma, alpha, own = structure.slots("hazard", cause), structure.slots("association", cause), w[:, has_covariate]
        add(gamma, standardiser(own - own.mean(axis=0)) / priors.hazard_sd)
        add(alpha, np.diag(spreads[has_term] ** priors.standardise) / priors.association_sd)
        crude_rate = np.sum(cohort.cause == k) / cohort.event_time.sum()
        line = add(
            structure.slots("baseline", cause),
            level_trend_and_bends(structure.knots)[:2],
            np.array([log(crude_rate), 0]) / priors.baseline_sd,
        )
        line[0, gamma], line[:, alpha] = own.mean(axis=0), lines[:, has_term]
        line /= priors.baseline_sd
    return np.vstack(blocks), np.concatenate(means)


def prior_terms(
    priors: Priors, structure: Structure, histories: Histories, cohort: Cohort, beta: np.ndarray, covariance: np.ndarray
) -> PriorTerms:
    """The normalised prior density. The smoothing precision is integrated out, which leaves a multivariate t."""
    p, q, size = len(beta), len(covariance), len(structure.labels)
    normal, normal_mean = _normal_rows(priors, structure, histories, cohort, beta, covariance)
    differences = level_trend_and_bends(structure.knots)[2:]
    bends = np.zeros((len(structure.causes), len(differences), size))
    for of_cause, cause in zip(bends, structure.causes):
        of_cause[:, structure.slots("baseline", cause)] = differences
    linear_map = np.vstack([normal, *bends])
    constant = np.linalg.slogdet(linear_map[:, linear_map.any(axis=0)])[1] - len(linear_map) / 2 * log(2 * pi)
    shape, bend_rate = map(float, priors.smoothing)
    bend_power = shape + len(differences) / 2
    constant += len(bends) * (shape * log(bend_rate) + lgamma(bend_power) - lgamma(shape))

    linear, error_rate = np.zeros(size), 0.0
    if priors.error_variance is not None:
        shape, error_rate = map(float, priors.error_variance)
        linear[p] = -2 * shape
        constant += shape * log(error_rate) - lgamma(shape) + log(2)

    column = np.arange(q)
    log_sds = p + 1 + column * (column + 3) // 2
    if (df := priors.wishart_df) is None:
        # Gamma(2) keeps an SD off zero. Its mean gives each effect an equal share of the marker's variance.
        z = structure.trajectory.matrices(histories)[1]
        sd_rate, wishart_root = 2 * np.sqrt(q * np.mean(z**2, axis=0)) / histories.value.std(), np.zeros((q, q))
        linear[log_sds], power = 2, _LKJ_SHAPE + (q - 2 - column) / 2
        constant += 2 * np.log(sd_rate).sum() - (q - 1 - column) @ betaln(0.5, power)
    elif df > q - 1:
        sd_rate, wishart_root = np.zeros(q), np.linalg.cholesky(covariance)
        linear[log_sds], power = -df, -(df + 1 + column) / 2
        constant += df * np.log(np.diag(wishart_root)).sum() + (1 - df / 2) * q * log(2) - multigammaln(df / 2, q)
    else:
        raise InputError(f"wishart_df must be above {q - 1} for {q} random effects, not {df}.")
    return PriorTerms(
        p,
        float(constant),
        linear,
        normal,
        normal_mean,
        error_rate,
        sd_rate,
        power,
        np.ascontiguousarray(wishart_root),
        bends,
        bend_power,
        bend_rate,
    )
