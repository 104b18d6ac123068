"""The joint model's posterior: find its mode, whiten by the curvature there, and sample until the diagnostics pass."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dynrisk.arguments import whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.joint.diagnostics import diagnose, least_effective_size, r_hat
from dynrisk.joint.evidence import Evidence, bridge_sampling
from dynrisk.joint.log_posterior import LogPosterior, posterior_mode
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.priors import Priors
from dynrisk.joint.search import Problem
from dynrisk.joint.specification import Specification
from dynrisk.markers.summary import reported
from dynrisk.numerics.hamiltonian import Draws, Sampler, Whitening
from dynrisk.numerics.optimise import Maximum, Objective
from dynrisk.runtime import available_cores, progress_bar

# Transitions of each chain: to leave its start, to show the posterior's shape, and to find the step for that shape.
_WARM_UP = (20, 80, 50)
_ACCEPTANCE = (0.9, 0.95, 0.97, 0.98)  # the target of each round
_PILOT = 30
_CLOSE = 0.4  # what a stand-in may miss in a move; four in five are then accepted
_SLOW_STEP = 0.08  # some 25 gradients a draw, where 3 are usual
_SLOW = 0.04  # effective draws for each draw, where 0.5 is usual
_HOPELESS = 0.005  # effective draws for each draw of a second run, at which the longest could not reach enough
_CHECKED_DRAWS = 100
_FINER = 4  # the check's tolerances are this many times smaller


_Round = tuple[LogPosterior, Draws, float]
"""The density that was sampled, the run, and the error of that density's quadrature."""


def _checked(target: LogPosterior, mode: Maximum, run: Draws, cores: int) -> tuple[LogPosterior, float]:
    """The density with a finer quadrature, and the SD over the draws of what that changes."""
    finer = target.calibrated(mode.point, run.pooled, _FINER)
    some = slice(0, None, run.values.size // _CHECKED_DRAWS)
    return finer, float(np.std(finer.values(run.pooled[some], cores) - run.values.ravel()[some]))


def _shortcut(
    target: LogPosterior, mode: Maximum, streams: list[np.random.Generator], draws: int, cores: int, bar: tqdm
) -> Iterator[_Round]:
    """One run that a stand-in guides, if a few points show that one is close enough to the posterior."""
    pilot = mode.point + streams[0].standard_normal((_PILOT, len(mode.point))) @ mode.root.T
    with np.errstate(all="ignore"):
        gradients = target(pilot)[1]

        def miss(stand_in: Objective) -> float:
            """What its gradients miss of the change in the log density between two draws, in the root mean square."""
            errors = stand_in(pilot)[1] - gradients
            return float(np.std(np.sum((errors + np.roll(errors, 1, 0)) * (pilot - np.roll(pilot, 1, 0)), axis=1)) / 2)

        if (stand_in := next((each for each in target.stand_ins(mode) if miss(each) < _CLOSE), None)) is None:
            return
    by_quadrature = isinstance(stand_in, LogPosterior)  # the quadratic one is too quick to share out
    sampler = Sampler(
        stand_in, Whitening(mode.point, mode.root), streams, cores if by_quadrature else 1, noisy=by_quadrature
    )
    settling, exploring, tuning = _WARM_UP
    sampler.tune(settling, _ACCEPTANCE[0])
    run = sampler.tune(exploring, _ACCEPTANCE[0])
    sampler.whitening, exact = sampler.whitening.fitted_to(run), target.calibrated(mode.point, run.pooled)
    sampler.tune(tuning, _ACCEPTANCE[0])
    sampler.advanced, bar.total = bar.update, len(streams) * (settling + draws)
    run = sampler.draw_guided(settling + draws, partial(exact.values, cores=cores))
    run = Draws(*(field[:, settling:] for field in run))
    yield exact, run, _checked(exact, mode, run, cores)[1]


def _rounds(
    target: LogPosterior, mode: Maximum, streams: list[np.random.Generator], draws: int, cores: int, bar: tqdm
) -> Iterator[_Round]:
    """Ever longer and more careful runs of Hamiltonian Monte Carlo."""
    sampler = Sampler(
        target, Whitening(mode.point, mode.root), streams, cores, bar.update, target.likelihood.batch.has_values
    )
    settling, exploring, tuning = _WARM_UP
    bar.total = bar.n + len(streams) * (settling + exploring)
    for length in settling, exploring:
        run = sampler.tune(length, _ACCEPTANCE[0])
        sampler.log_density = target = target.calibrated(mode.point, run.pooled)
    warned = False
    for attempt, acceptance in enumerate(_ACCEPTANCE):
        bar.total += len(streams) * (tuning + (draws << attempt))
        sampler.whitening = sampler.whitening.fitted_to(run)
        sampler.tune(tuning, acceptance)
        if not warned and (sampler.step < _SLOW_STEP or (attempt and _mixed_slowly(run))):
            _warn_of_shape(target, mode, run)
            warned = True
        run = sampler.draw(draws << attempt)
        finer, error = _checked(target, mode, run, cores)
        yield target, run, error
        sampler.log_density = target = finer


def _mixed_slowly(run: Draws) -> bool:
    return bool(least_effective_size(run.points).min() < _SLOW * run.values.size)


def _warn_of_shape(target: LogPosterior, mode: Maximum, run: Draws) -> None:
    """Name the terms that stray furthest from Laplace's approximation."""
    labels = target.structure.labels
    strays = np.sqrt(np.mean((run.pooled - mode.point) ** 2, axis=0)) / np.linalg.norm(mode.root, axis=1)
    worst = first_few((" ".join(filter(None, labels[i][1:])) for i in np.argsort(-strays)[:3]), 3)
    warn(
        f"Sampling will be slow: the posterior is far from normal, most of all in {worst}. "
        "The data probably say little about a random effect or an association term. Consider dropping it.",
        ConvergenceWarning,
    )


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
        rounds = (way(target, mode, rng.spawn(chains), draws, cores, bar) for way in (_shortcut, _rounds))
        for sampled, run, error in chain.from_iterable(rounds):
            thetas = sampled.thetas(run.pooled).reshape(run.points.shape)
            parameters = reported(structure.trajectory, thetas)
            ess, rhat = least_effective_size(parameters), r_hat(parameters)
            hopeless = run.values.shape[1] > draws and ess.min() < _HOPELESS * run.values.size
            if hopeless or not diagnose(structure, ess, rhat, run.diverging, error):
                break
        estimate = bridge_sampling(partial(sampled.values, cores=cores), run.points, run.values, rng)
    laplace = mode.value + len(mode.point) / 2 * np.log(2 * np.pi) + np.linalg.slogdet(mode.root)[1]
    evidence = Evidence(*estimate, float(laplace))
    posterior = Posterior(
        model, structure, priors, thetas, run.diverging, ess, rhat, evidence, problem.fingerprint, error
    )
    posterior.warn_unless_converged()
    return posterior
