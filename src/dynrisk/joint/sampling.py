"""The joint model's posterior: find its mode, whiten by the curvature there, and sample until the diagnostics pass."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dynrisk.arguments import whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError
from dynrisk.joint.diagnostics import diagnose, least_effective_size, r_hat
from dynrisk.joint.evidence import Evidence, bridge_sampling
from dynrisk.joint.log_posterior import LogPosterior, posterior_mode
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.priors import Priors
from dynrisk.joint.search import Problem
from dynrisk.joint.specification import Specification
from dynrisk.markers.summary import reported
from dynrisk.numerics.hamiltonian import Draws, Sampler, Whitening
from dynrisk.numerics.optimise import Maximum
from dynrisk.runtime import available_cores, progress_bar

# Transitions of each chain: to leave its start, to show the posterior's shape, and to find the step for that shape.
_WARM_UP = (20, 80, 50)
_ACCEPTANCE = (0.9, 0.95, 0.97, 0.98)  # the target of each round
_CHECKED_DRAWS = 100
_FINER = 4  # the check's tolerances are this many times smaller


def _rounds(
    target: LogPosterior, mode: Maximum, streams: list[np.random.Generator], draws: int, cores: int, bar: tqdm
) -> Iterator[tuple[LogPosterior, Draws, float]]:
    """Ever longer and more careful runs, each with the density that it sampled and the error of its quadrature."""
    sampler = Sampler(target, Whitening(mode.point, mode.root), streams, cores, bar.update)
    settling, exploring, tuning = _WARM_UP
    bar.total = len(streams) * (settling + exploring)
    for length in settling, exploring:
        run = sampler.tune(length, _ACCEPTANCE[0])
        sampler.log_density = target = target.calibrated(mode.point, run.pooled)
    for attempt, acceptance in enumerate(_ACCEPTANCE):
        bar.total += len(streams) * (tuning + (draws << attempt))
        sampler.whitening = sampler.whitening.fitted_to(run)
        sampler.tune(tuning, acceptance)
        run = sampler.draw(draws << attempt)
        finer = target.calibrated(mode.point, run.pooled, _FINER)
        some = slice(0, None, run.values.size // _CHECKED_DRAWS)
        change = finer.values(run.pooled[some], cores) - run.values.ravel()[some]
        yield target, run, float(change.std())
        sampler.log_density = target = finer


def sample_joint(
    model: Specification,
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
    rng, cores = np.random.default_rng(seed), available_cores(cores)
    problem = Problem.of(model, cohort)
    # The matrices are small, and after each call BLAS's idle threads would spin on the chains' cores.
    with threadpool_limits(1, "blas"), progress_bar("Sampling", progress, unit=" draws") as bar:
        target, mode = posterior_mode(problem, priors)
        structure = target.structure
        for sampled, run, error in _rounds(target, mode, rng.spawn(chains), draws, cores, bar):
            thetas = sampled.thetas(run.pooled).reshape(run.points.shape)
            parameters = reported(structure.trajectory, thetas)
            ess, rhat = least_effective_size(parameters), r_hat(parameters)
            if not diagnose(structure, ess, rhat, run.diverging, error):
                break
        bridged = bridge_sampling(partial(sampled.values, cores=cores), run.points, run.values, rng)
    laplace = mode.value + len(mode.point) / 2 * np.log(2 * np.pi) + np.linalg.slogdet(mode.root)[1]
    evidence = Evidence(*bridged, float(laplace))
    posterior = Posterior(
        model, structure, priors, thetas, run.diverging, ess, rhat, evidence, problem.fingerprint, error
    )
    posterior.warn_unless_converged()
    return posterior
