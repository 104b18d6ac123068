"""The joint model's posterior: find its mode, whiten by the curvature there, and sample until the diagnostics pass."""

from dataclasses import dataclass

import numpy as np

from dynrisk.data.cohort import Cohort
from dynrisk.data.columns import whole_number
from dynrisk.data.histories import Histories
from dynrisk.errors import InputError
from dynrisk.joint.chains import effective_size, r_hat, run_nuts
from dynrisk.joint.evidence import Evidence, bridge_sampling
from dynrisk.joint.forecast import LIKELIHOOD_ERROR
from dynrisk.joint.model import JointModel
from dynrisk.joint.posterior import Posterior, diagnose
from dynrisk.joint.priors import Priors, prior_terms
from dynrisk.joint.search import approach, floored_covariance, starting_point
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.prior import PriorTerms, add_log_prior, to_thetas
from dynrisk.mixed.model import fit_mixed
from dynrisk.mixed.optimise import Maximum, climb, inverse_root, maximise
from dynrisk.mixed.summary import reported
from dynrisk.runtime import available_cores, progress_bar

_TUNE = 150  # enough after whitening: only the step size and a mild rescaling are left to learn
_ACCEPTANCE = (0.8, 0.9, 0.95, 0.95)  # the target of each round


@dataclass(frozen=True)
class LogPosterior:
    """The unnormalised log posterior and its gradient, at rows of the sampler's coordinates."""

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
) -> tuple[Structure, LogPosterior, Maximum]:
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
        target = LogPosterior(batch, prior)
        x[:] = climb(target, x, rough_root(target), goal=0.3)
        return target.thetas(x)

    structure, batch = approach(structure, histories, cohort, improve, LIKELIHOOD_ERROR, least=2)
    target = LogPosterior(batch, prior)
    mode = maximise(target, x, rough_root(target), rounds=1)
    batch.mode_tolerance = 1e-2  # the nodes make up for a centre 0.1 SD off the mode
    return structure, target, mode


def sample_joint(
    model: JointModel,
    structure: Structure,
    histories: Histories,
    cohort: Cohort,
    priors: Priors | None,
    seed: int | None,
    chains: int,
    draws: int,
    cores: int | None,
    progress: bool,
) -> Posterior:
    """See `JointModel.sample`."""
    if not isinstance(priors := Priors() if priors is None else priors, Priors):
        raise InputError(f"priors must be a dynrisk.Priors, not {type(priors).__name__}.")
    chains, draws = whole_number(chains, "chains", 2, 64), whole_number(draws, "draws", 100, 100_000)
    structure, target, mode = posterior_mode(structure, histories, cohort, priors)
    rng, size, centre, root = np.random.default_rng(seed), len(mode.point), mode.point, mode.root

    def whitened(z: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # NUTS rejects a step to where the density overflows
            (value,), (gradient,) = target(centre + root @ z)
            return value, gradient @ root

    with progress_bar("Sampling", progress, unit=" draws") as bar:
        for attempt, acceptance in enumerate(_ACCEPTANCE):
            run = run_nuts(
                whitened,
                size,
                chains,
                draws << attempt,
                _TUNE << attempt,
                acceptance,
                int(rng.integers(2**63)),
                available_cores(cores),
                bar,
            )
            xs = centre + run.draws @ root.T
            thetas = target.thetas(xs.reshape(-1, size)).reshape(xs.shape)
            by_parameter = np.moveaxis(reported(structure.trajectory, thetas), -1, 0)
            ess, rhat = (np.array([diagnostic(d) for d in by_parameter]) for diagnostic in (effective_size, r_hat))
            if not diagnose(structure, ess, rhat, run.diverging):
                break
            flat = run.draws.reshape(-1, size)
            centre, root = (
                centre + root @ flat.mean(axis=0),
                root @ np.linalg.cholesky(np.cov(flat.T) + 0.01 * np.eye(size)),
            )
    laplace = mode.value + size / 2 * np.log(2 * np.pi) + np.linalg.slogdet(mode.root)[1]
    with np.errstate(all="ignore"):  # a proposal where the density overflows gets no weight
        evidence = Evidence(*bridge_sampling(lambda points: target(points)[0], xs, run.values, rng), float(laplace))
    posterior = Posterior(
        model, structure, priors, thetas, run.diverging, ess, rhat, evidence, histories.fingerprint(cohort)
    )
    posterior.warn_unless_converged()
    return posterior
