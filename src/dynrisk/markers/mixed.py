"""The linear mixed model y(t) = x(t)'beta + z(t)'b + error, b ~ N(0, D), by ML or REML."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.errors import ConvergenceWarning, InputError, warn
from dynrisk.formulas.design import both_sides, right_side
from dynrisk.kernels.batch import Batch
from dynrisk.markers.summary import marker_labels, wald_summary
from dynrisk.markers.trajectory import Trajectory
from dynrisk.numerics.optimise import Maximum, climb, inverse_root, maximise

_LARGEST_LEVEL = 2e5  # in residual SDs: the visits' cross-products then keep about five digits of the residuals


@dataclass(frozen=True)
class MixedFit:
    """A fitted mixed model. theta is [beta, log sigma, L by rows], and `root` root' is its covariance."""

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
        """part, cause, term, estimate, se, lower, upper, p."""
        _warn_unless_converged(self)
        return wald_summary(self.trajectory, marker_labels(self.trajectory), self.theta, self.root, interval)


@dataclass(frozen=True)
class MixedModel:
    """The marker's model on its own, as in `MixedModel("log(bili) ~ year + age", random="~ year")`."""

    marker: str
    random: str = "~ 1"

    def fit(self, cohort: Cohort, reml: bool = True) -> MixedFit:
        """Restricted maximum likelihood, or with `reml=False` maximum likelihood."""
        (marker, fixed), random = both_sides(self.marker), right_side(self.random)
        _, histories = Inputs.learn(cohort, [Reading.of(marker)], fixed + random)
        fit = fit_mixed(
            Trajectory.learn(fixed, random, histories, cohort.layout.time, cohort.follow_up), histories, reml
        )
        _warn_unless_converged(fit)
        return fit


def _warn_unless_converged(fit: MixedFit) -> None:
    if fit.problem:
        warn(f"The mixed model did not converge: {fit.problem}.", ConvergenceWarning)


def fit_mixed(trajectory: Trajectory, histories: Histories, reml: bool) -> MixedFit:
    """Fit the model to the visits. Raises `InputError` if they cannot identify it; does not warn."""
    x, z = trajectory.checked_matrices(histories)
    batch, p = trajectory.batch(histories), x.shape[1]
    start, root = _start(trajectory, x, z, histories)
    # That whitening knows the units but not how the variance divides, so it is renewed on the way.
    start = climb(batch.totals, start, root, goal=1.0)
    scores = batch.scores(start) @ root
    root = root @ inverse_root(scores.T @ scores + 1e-3 * np.eye(len(start)))[0]
    best = _maximise_restricted(batch, start, root @ root.T, p) if reml else maximise(batch.totals, start, root)
    return MixedFit(trajectory, best.point, best.root, best.value, best.problem)


def _start(trajectory: Trajectory, x: np.ndarray, z: np.ndarray, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
    """Least squares, with the residual variance split between error and effects; and rough standard errors."""
    y, n = histories.value, len(histories)
    x_root, z_root = inverse_root(x.T @ x / len(y))[0], inverse_root(z.T @ z / len(y))[0]
    beta = x_root @ x_root.T @ x.T @ y / len(y)
    spread = np.std(y - x @ beta)
    if not spread > 1e-12 * np.abs(y).max():
        raise InputError("The marker does not vary around its fixed effects, so there is nothing to model.")
    if np.abs(y).max() > _LARGEST_LEVEL * spread:
        raise InputError(
            f"The marker reaches {np.abs(y).max():.6g} but varies by only {spread:.2g} around its fixed effects, "
            "so rounding would spoil the fit. Subtract a constant from it."
        )
    effects = np.linalg.cholesky(z_root @ z_root.T) * spread / np.sqrt(z.shape[1])
    start = trajectory.join(beta, spread / 2, effects)
    sizes = np.linalg.norm(effects, axis=1)[np.tril_indices(len(effects))[0]]
    root = np.diag(np.concatenate([np.zeros_like(beta), [np.sqrt(n / len(y))], sizes]))
    root[: len(beta), : len(beta)] = x_root * spread
    return start, root / np.sqrt(n)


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


def _maximise_restricted(batch: Batch, start: np.ndarray, covariance: np.ndarray, p: int) -> Maximum:
    restricted = partial(_restricted, batch, start[:p], np.linalg.cholesky(covariance[:p, :p]))

    def objective(variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, score, *_ = restricted(variances)
        return value, score

    best = maximise(objective, start[p:], np.linalg.cholesky(covariance[p:, p:]))
    _, _, beta, beta_root = restricted(best.point[None])
    root = np.zeros_like(covariance)
    root[:p, :p], root[p:, p:] = beta_root.reshape(p, p), best.root
    return best._replace(point=np.concatenate([beta.ravel(), best.point]), root=root)
