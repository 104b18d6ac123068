"""The mixed model of the markers alone, by maximum likelihood or, where all is Gaussian, by REML."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import ConvergenceWarning, warn
from dynrisk.kernels.batch import Batch
from dynrisk.markers.marker import Stated, markers_of
from dynrisk.markers.quadrature import FIT_ERROR, calibrate, shortfall
from dynrisk.markers.start import (
    floored_covariance,
    least_information,
    rough_information,
    rough_start,
    with_finite_sizes,
)
from dynrisk.markers.summary import marker_labels, wald_summary
from dynrisk.markers.trajectory import Trajectory, check_covariance
from dynrisk.numerics.optimise import Maximum, climb, inverse_root, maximise

_STRICTNESS = 10  # the usual grid can leave a binary marker's variances 0.16 standard errors off


@dataclass(frozen=True)
class MixedFit:
    """A fitted mixed model. theta is laid out by `trajectory.blocks`, and `root` root' is its covariance."""

    trajectory: Trajectory
    theta: np.ndarray
    root: np.ndarray
    loglik: float
    problem: str

    @property
    def converged(self) -> bool:
        """Whether the maximum was found; if not, `problem` says why."""
        return not self.problem

    def summary(self, interval: float = 0.95) -> pd.DataFrame:
        """The estimates, with Wald limits. Those of a variance or a family's shape are found on the log scale.

        Parameters
        ----------
        interval
            The level of the limits.

        Returns
        -------
        DataFrame
            part, marker, cause (empty), term, estimate, se, lower, upper, p.

        Examples
        --------
        >>> MixedModel("y ~ time").fit(cohort).summary().term.tolist()
        ['Intercept', 'time', 'sigma', 'D[1, 1]']
        """
        _warn_unless_converged(self)
        return wald_summary(self.trajectory, marker_labels(self.trajectory), self.theta, self.root, interval)


@dataclass(frozen=True)
class MixedModel:
    """The markers' model on its own, with no hazard.

    Parameters
    ----------
    marker, random, covariance
        As in `JointModel`.

    Examples
    --------
    >>> model = MixedModel(["log(bili) ~ year + age", "albumin ~ year"], random="~ year")
    """

    marker: Stated
    random: str = "~ 1"
    covariance: str = "full"

    def __post_init__(self) -> None:
        markers_of(self.marker, self.random)
        check_covariance(self.covariance)

    def fit(self, cohort: Cohort, reml: bool = True) -> MixedFit:
        """Estimate the parameters.

        Parameters
        ----------
        cohort
            Only its visits and covariates are used.
        reml
            Restricted maximum likelihood. It exists only for exact Gaussian values; all else is fitted by maximum
            likelihood.

        Returns
        -------
        MixedFit
            With `.summary()`, `.loglik` and `.converged`.

        Examples
        --------
        >>> MixedModel("y ~ time + time:drug").fit(cohort).converged
        True
        """
        markers = markers_of(self.marker, self.random)
        terms = [term for marker in markers for term in marker.terms()]
        inputs, histories = Inputs.learn(cohort, [marker.reading for marker in markers], terms)
        trajectory = Trajectory.learn(markers, inputs, histories, cohort.outcomes.end, self.covariance)
        fit = fit_mixed(trajectory, histories, reml, cohort.outliers)
        _warn_unless_converged(fit)
        return fit


def _warn_unless_converged(fit: MixedFit) -> None:
    if fit.problem:
        warn(f"The mixed model did not converge: {fit.problem}.", ConvergenceWarning)


def fit_mixed(trajectory: Trajectory, histories: Histories, reml: bool, outliers: str = "keep") -> MixedFit:
    """Raises `InputError` if the values cannot identify the model; does not warn of a failure to converge."""
    theta, histories = rough_start(trajectory, histories, outliers)
    batch, covariance = trajectory.batch(histories), floored_covariance(trajectory, theta, histories)
    theta[trajectory.blocks.root] = np.linalg.cholesky(covariance)[trajectory.free]
    least = least_information(trajectory, covariance, len(theta))

    def rough_root() -> np.ndarray:
        return inverse_root(rough_information(batch.scores(theta), least))[0]

    objective = with_finite_sizes(trajectory, batch.totals)
    batch.use_nodes(batch.least_nodes((1,)))
    for _ in range(2 if batch.has_values or len(trajectory.paths) > 1 else 0):
        theta = climb(objective, theta, rough_root(), goal=0.3)
        calibrate(batch, theta, FIT_ERROR, _STRICTNESS if batch.has_values and not batch.scattered else 1)
    root = rough_root()
    if reml and not batch.has_values:
        best = _maximise_restricted(batch, theta, root @ root.T, least, trajectory.blocks.beta.stop)
    else:
        best = maximise(objective, theta, root, least)
    return MixedFit(trajectory, best.point, best.root, best.value, best.problem or shortfall(batch))


def _restricted(batch: Batch, beta: np.ndarray, beta_root: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each row of variance parameters: the log-likelihood with beta integrated out, its score, beta and its root.

    The log-likelihood is quadratic in beta, so p + 1 scores give beta's normal posterior exactly. The restricted
    score is the mean of the ordinary one under it, which 2p symmetric points give exactly.
    """
    p, n = len(beta), len(variances)

    def evaluate(betas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        each = betas.shape[1]
        values, scores = batch.totals(np.hstack([betas.reshape(-1, p), np.repeat(variances, each, axis=0)]))
        return values.reshape(n, each), scores.reshape(n, each, -1)

    scores = evaluate(np.broadcast_to(np.vstack([beta, beta + beta_root.T]), (n, p + 1, p)))[1][..., :p] @ beta_root
    information = scores[:, :1] - scores[:, 1:]
    if not np.isfinite(information).all() or (np.linalg.eigvalsh(information) <= 0).any():
        return np.full(n, np.nan), np.full(variances.shape, np.nan), beta, beta_root
    inverse = np.linalg.inv(np.linalg.cholesky(information))
    roots = inverse @ beta_root.T
    estimate = beta + (scores[:, :1] @ np.swapaxes(inverse, 1, 2)) @ roots
    values, scores = evaluate(estimate + np.sqrt(p) * np.concatenate([roots, -roots], axis=1))
    value = values.mean(axis=1) + p / 2 * (1 + np.log(2 * np.pi)) + np.linalg.slogdet(roots)[1]
    return value, scores[..., p:].mean(axis=1), estimate[:, 0], np.swapaxes(roots, 1, 2)


def _maximise_restricted(batch: Batch, start: np.ndarray, covariance: np.ndarray, least: np.ndarray, p: int) -> Maximum:
    restricted = partial(_restricted, batch, start[:p], np.linalg.cholesky(covariance[:p, :p]))

    def objective(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, score, *_ = restricted(variances)
        return value, score

    best = maximise(objective, start[p:], np.linalg.cholesky(covariance[p:, p:]), least[p:])
    _, _, beta, beta_root = restricted(best.point[None])
    root = np.zeros_like(covariance)
    root[:p, :p], root[p:, p:] = beta_root.reshape(p, p), best.root
    return best._replace(point=np.concatenate([beta.ravel(), best.point]), root=root)
