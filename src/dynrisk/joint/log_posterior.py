"""The density that is sampled, and its mode."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import LIKELIHOOD_ERROR, calibrate_likelihood, with_extremes
from dynrisk.joint.priors import Priors, prior_terms
from dynrisk.joint.search import approach, floored_covariance, starting_point
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.prior import PriorTerms, add_log_prior, to_thetas
from dynrisk.markers.mixed import fit_mixed
from dynrisk.numerics.optimise import Maximum, climb, inverse_root, maximise
from dynrisk.runtime import groups, in_threads

_POINTS_AT_ONCE = 50


@dataclass(frozen=True)
class LogPosterior:
    """The unnormalised log posterior and its gradient, at rows of the sampler's coordinates."""

    structure: Structure
    batch: Batch
    prior: PriorTerms

    def thetas(self, xs: np.ndarray) -> np.ndarray:
        """The same points as theta."""
        return to_thetas(np.array(xs, order="C", ndmin=2), self.prior.p, len(self.prior.sd_rate))

    def __call__(self, xs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        thetas = self.thetas(xs)
        values, gradients = self.batch.totals(thetas)
        add_log_prior(self.prior, np.array(xs, order="C", ndmin=2), thetas, values, gradients)
        return values, gradients

    def values(self, xs: np.ndarray, cores: int) -> np.ndarray:
        """The log posterior alone, at many points, for half the cost. It is NaN or -inf where it overflows."""

        def of(rows: np.ndarray) -> np.ndarray:
            thetas = self.thetas(xs[rows])
            with np.errstate(all="ignore"):
                values = self.batch.log_likelihoods(thetas).sum(axis=0)
            add_log_prior(self.prior, xs[rows], thetas, values, np.zeros_like(thetas))
            return values

        return np.concatenate(in_threads(of, groups(len(xs), _POINTS_AT_ONCE), cores))

    def calibrated(self, centre: np.ndarray, points: np.ndarray, strictness: float = 1.0) -> "LogPosterior":
        """The same density, with a quadrature that also serves wherever the chains went."""
        batch = copy(self.batch)
        calibrate_likelihood(batch, with_extremes(self.structure, self.thetas(centre), self.thetas(points)), strictness)
        return replace(self, batch=batch)


def _coordinates(covariance: np.ndarray) -> np.ndarray:
    """D as log SDs and atanh partial correlations."""
    root = np.linalg.cholesky(covariance)
    rest = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
    return np.array(
        [
            np.log(rest[i, 0]) if i == j else np.arctanh(root[i, j] / rest[i, j])
            for i, j in zip(*np.tril_indices(len(root)))
        ]
    )


def posterior_mode(
    structure: Structure, histories: Histories, cohort: Cohort, priors: Priors
) -> tuple[LogPosterior, Maximum]:
    """The log posterior, with its quadrature chosen near the mode, and Laplace's approximation."""
    mixed = fit_mixed(structure.trajectory, histories, reml=False)
    beta, covariance = structure.trajectory.split(mixed.theta)[0], floored_covariance(mixed, histories)
    prior = prior_terms(priors, structure, histories, cohort, beta, covariance)
    x, of_d = starting_point(structure, mixed, covariance, cohort), slice(len(beta) + 1, len(mixed.theta))
    x[of_d] = _coordinates(covariance)
    bends = np.vstack(list(prior.bends))

    def rough_root(target: LogPosterior) -> np.ndarray:
        scores = target.batch.scores(target.thetas(x))
        scores[:, of_d] = 0
        information = scores.T @ scores + prior.normal.T @ prior.normal
        information[of_d, of_d] = np.eye(of_d.stop - of_d.start) * len(histories) / 4
        return inverse_root(information + prior.bend_power / prior.bend_rate * bends.T @ bends)[0]

    def improve(batch: Batch) -> np.ndarray:
        target = LogPosterior(structure, batch, prior)
        x[:] = climb(target, x, rough_root(target), goal=0.3)
        return target.thetas(x)

    structure, batch = approach(structure, histories, cohort, improve, LIKELIHOOD_ERROR, least=2)
    target = LogPosterior(structure, batch, prior)
    mode = maximise(target, x, rough_root(target), rounds=1)
    batch.mode_tolerance = 1e-2  # the nodes make up for a centre 0.1 SD off the mode
    return target, mode
