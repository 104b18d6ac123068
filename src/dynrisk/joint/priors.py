"""Priors: weak by default, and unaffected by the units of time, marker and covariates."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from scipy.special import betaln, multigammaln

from dynrisk.arguments import finite_number, finite_numbers
from dynrisk.errors import InputError
from dynrisk.joint.search import Problem
from dynrisk.joint.smoothing import typical_baselines
from dynrisk.kernels.prior import PriorTerms
from dynrisk.markers.mixed import fit_mixed
from dynrisk.markers.start import floored_covariance
from dynrisk.numerics.rules import legendre

_LOG_SIGMA_SD = 2.5
_SHAPE_PRIOR = (1.0, 1.5)  # the mean and SD of a log size, or of the log gap between two cuts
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
        Shape and rate of an inverse-gamma prior on each sigma^2. By default log sigma is normal.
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


def _marker_spreads(problem: Problem) -> list[float]:
    """The SD of each marker's values. On a link scale, where single values say little, it is at least 1."""
    spreads = []
    for number, path in enumerate(problem.structure.trajectory.paths):
        spread = float(path.family.rough_path(problem.histories.of_marker(number).value).std())
        spreads.append(spread if path.family.continuous else max(spread, 1.0))
    return spreads


def _hazard_columns(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The covariates' columns at four times for each patient, and each association term's SD over all time at risk.

    That SD is under the rough mixed models, and around the term's own line over time, which is what makes `area`
    indifferent to a shift of the marker.
    """
    structure, histories, outcomes = problem.structure, problem.histories, problem.outcomes
    (nodes, weights, _), length = legendre(4), (outcomes.stop - outcomes.entry)[:, None]
    times, weight = outcomes.entry[:, None] + length * nodes, (length * weights).ravel() / length.sum()
    beta, _, root = structure.trajectory.split(problem.start)
    functions = structure.links.on_grid(histories, times)

    def columns(effects: np.ndarray) -> np.ndarray:
        path = structure.trajectory.coefficients(histories, beta, effects)
        return (functions @ np.swapaxes(structure.links.coefficients(histories, path), 1, 2)).reshape(times.size, -1)

    mean = columns(np.zeros(len(root)))
    line = np.column_stack([np.ones(times.size), times.ravel() / structure.baseline.end - 0.5])
    fitted = line @ np.linalg.solve(line.T * weight @ line, line.T * weight @ mean)
    return mean, np.sqrt(weight @ ((mean - fitted) ** 2 + sum((columns(b) - mean) ** 2 for b in root.T)))


def _normal_rows(priors: Priors, problem: Problem, typical: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A and mu, such that A x - mu is standard normal."""
    structure, trajectory, identity = problem.structure, problem.structure.trajectory, np.eye(len(problem.start))
    blocks, means = [], []

    def add(rows: np.ndarray, mean: np.ndarray | float, sd: float) -> None:
        blocks.append(rows / sd)
        means.append(np.broadcast_to(mean / sd, len(rows)))

    def standardiser(columns: np.ndarray) -> np.ndarray:
        return np.linalg.qr(columns / np.sqrt(len(columns))).R if priors.standardise else np.eye(columns.shape[1])

    for number, (path, at, spread) in enumerate(zip(trajectory.paths, trajectory.spans, _marker_spreads(problem))):
        own = problem.histories.of_marker(number)
        x = path.matrices(own)[0]
        if priors.standardise:
            flat_at_mean = np.linalg.solve(x.T @ x, x.sum(axis=0) * path.family.rough_path(own.value).mean())
            add(standardiser(x) @ identity[at.beta], standardiser(x) @ flat_at_mean, priors.marker_sd * spread)
        else:
            add(identity[at.beta], 0.0, priors.marker_sd)
        if not path.family.continuous:
            add(identity[at.shapes], *_SHAPE_PRIOR)
        elif priors.error_variance is None:
            add(identity[at.shapes], log(spread), _LOG_SIGMA_SD)

    (columns, spreads), links = _hazard_columns(problem), structure.links
    for k, of_cause in enumerate(typical):
        gamma, alpha = (links.cause == k) & ~links.is_association, (links.cause == k) & links.is_association
        centred = columns[:, gamma] - columns[:, gamma].mean(axis=0)
        add(standardiser(centred) @ identity[structure.column_slots[gamma]], 0.0, priors.hazard_sd)
        scale = spreads[alpha, None] if priors.standardise else 1.0
        add(scale * identity[structure.column_slots[alpha]], 0.0, priors.association_sd)
        log_crude_rate = problem.start[structure.spline_slots[k, 0, 0]]
        for of_stratum in of_cause:
            line = structure.baseline.level_rise_and_bends()[:2] @ of_stratum
            add(line, np.array([log_crude_rate, 0]), priors.baseline_sd)
    return np.vstack(blocks), np.concatenate(means)


def _covariance_terms(priors: Priors, problem: Problem) -> tuple[float, float, np.ndarray, np.ndarray, np.ndarray]:
    """For each block of D on its own: the constant, what multiplies a log SD, `sd_rate`, `power` and `wishart_root`."""
    trajectory, histories = problem.structure.trajectory, problem.histories
    free, q = trajectory.free, trajectory.n_effects
    before, after = free.sum(axis=1) - 1, free.sum(axis=0) - 1  # the other effects in each one's block
    if (df := priors.wishart_df) is None:
        # Gamma(2) keeps an SD off zero. Its mean gives each effect an equal share of its marker's variance.
        rates = []
        for number, (path, spread) in enumerate(zip(trajectory.paths, _marker_spreads(problem))):
            z = path.matrices(histories.of_marker(number))[1]
            rates.append(2 * np.sqrt(z.shape[1] * np.mean(z**2, axis=0)) / spread)
        sd_rate, power = np.concatenate(rates), _LKJ_SHAPE + (after - 1) / 2
        return 2 * np.log(sd_rate).sum() - after @ betaln(0.5, power), 2, sd_rate, power, np.zeros((q, q))
    if df <= before.max():
        raise InputError(f"wishart_df must be above {before.max()} for {before.max() + 1} random effects, not {df}.")
    mixed = fit_mixed(trajectory, histories, reml=False)
    root = np.linalg.cholesky(floored_covariance(trajectory, mixed.theta, histories))
    constant = df * np.log(np.diag(root)).sum() + (1 - df / 2) * q * log(2)
    constant -= sum(multigammaln(df / 2, size) for size in after[before == 0] + 1)
    return constant, -df, np.zeros(q), -(df + 1 + before) / 2, np.ascontiguousarray(root)


def prior_terms(priors: Priors, problem: Problem) -> PriorTerms:
    """The normalised prior density. Each smoothing precision is integrated out, which leaves a multivariate t."""
    trajectory, size, typical = problem.structure.trajectory, len(problem.start), typical_baselines(problem)
    normal, normal_mean = _normal_rows(priors, problem, typical)
    bends = [(problem.structure.baseline.level_rise_and_bends()[2:] @ each).reshape(-1, size) for each in typical]
    linear_map = np.vstack([normal, *bends])
    constant = np.linalg.slogdet(linear_map[:, linear_map.any(axis=0)])[1] - len(linear_map) / 2 * log(2 * pi)
    shape, bend_rate = map(float, priors.smoothing)
    bend_starts = np.cumsum([0, *map(len, bends)])
    bend_powers = shape + np.diff(bend_starts) / 2
    constant += sum(shape * log(bend_rate) + lgamma(power) - lgamma(shape) for power in bend_powers)

    linear, error_rate = np.zeros((2, size))
    if priors.error_variance is not None:
        shape, rate = priors.error_variance
        log_sigmas = [at.shapes.start for path, at in zip(trajectory.paths, trajectory.spans) if path.family.continuous]
        linear[log_sigmas], error_rate[log_sigmas] = -2 * shape, rate
        constant += len(log_sigmas) * (shape * log(rate) - lgamma(shape) + log(2))

    of_d, by_log_sd, sd_rate, power, wishart_root = _covariance_terms(priors, problem)
    linear[trajectory.blocks.root][np.equal(*np.nonzero(trajectory.free))] = by_log_sd
    return PriorTerms(
        trajectory.index.random,
        float(constant + of_d),
        linear,
        normal,
        normal_mean,
        error_rate,
        sd_rate,
        power,
        wishart_root,
        np.vstack(bends),
        bend_starts,
        bend_powers,
        bend_rate,
    )
