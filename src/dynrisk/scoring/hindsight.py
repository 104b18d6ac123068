"""Patients' marker paths in hindsight: given all of their values, and how their follow-up ended."""

from dataclasses import replace

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import after
from dynrisk.errors import InputError
from dynrisk.joint.forecast import particles
from dynrisk.joint.prediction import JointPredictor
from dynrisk.markers.start import rough_start
from dynrisk.numerics.rules import quasi_normals
from dynrisk.runtime import groups, in_threads

_PARTICLES = (256, 4096, 65_536)
_EFFECTIVE = 64  # particles, below which a patient gets the next number: resampling's bias falls with its inverse
_PARTICLES_AT_ONCE = 2**17  # they then stay in the processor's cache
_INSTANT = 1e-7  # of follow-up: the chance of an event within it is proportional to the hazard


def read_with_outcomes(fit: JointPredictor, cohort: Cohort) -> tuple[Histories, FollowUp]:
    """The values that a fit to the cohort would use, and its follow-up with the causes numbered as in the model."""
    if not isinstance(fit, JointPredictor) or not isinstance(cohort, Cohort):
        raise InputError("Expected one fitted joint model and a Cohort.")
    outside = after(cohort.follow_up, fit.follow_up) or after(fit.start, cohort.outcomes.entry.min())
    if outside or not set(cohort.causes) <= set(fit.causes):
        raise InputError(
            f"The cohort must have the model's causes, {list(fit.causes)}, and lie within its follow-up, from "
            f"{fit.start:.6g} to {fit.follow_up:.6g}."
        )
    fit.warn_unless_converged()
    histories = fit.inputs.read(cohort)
    if cohort.outliers == "exclude":
        histories = rough_start(fit.structure.trajectory, histories, cohort.outliers).histories
    return histories, replace(cohort.outcomes, cause=cohort.cause_among(fit.causes))


def instant(fit: JointPredictor) -> float:
    """A time so short that a risk over it, divided by it, is a hazard."""
    return _INSTANT * (fit.follow_up - fit.start)


def drawn_paths(
    fit: JointPredictor, histories: Histories, outcomes: FollowUp, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` draws of each patient's path at the model's estimate: shape (patients, count, K).

    Particles given no event so far are weighted by their chance of the patient's event, and resampled systematically.
    """
    trajectory, event = fit.structure.trajectory, outcomes.cause > 0
    clear = np.where(event, np.minimum(outcomes.clear, outcomes.stop - instant(fit)), outcomes.stop)
    edges = np.column_stack([np.maximum(clear, fit.start), outcomes.stop])
    shares = (rng.random((len(histories), 1)) + np.arange(count)) / count
    paths, waiting = np.empty((len(histories), count, trajectory.n_functions)), np.arange(len(histories))

    def resample(task: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        group, normals = task
        drawn = particles(fit.structure, histories.take(group), edges[group], fit.theta, fit.theta[None], normals)
        rows = np.arange(len(group))
        chance = drawn.incidence[rows, :, 0, outcomes.cause[group] - 1] + 1e-300
        weight = drawn.weight * np.where(event[group, None], chance, 1)
        weight /= weight.sum(axis=1, keepdims=True)
        chosen = (weight.cumsum(axis=1)[:, None, :-1] < shares[group, :, None]).sum(axis=2)
        paths[group] = drawn.path[rows[:, None], chosen]
        return group[(weight**2).sum(axis=1) > 1 / _EFFECTIVE]

    for size in _PARTICLES:
        if len(waiting):
            normals = quasi_normals(size, trajectory.n_effects, rng)
            tasks = [(waiting[group], normals) for group in groups(len(waiting), _PARTICLES_AT_ONCE // size)]
            waiting = np.concatenate(in_threads(resample, tasks))
    return paths
