"""The first part of every fit: get near the maximum cheaply, and settle the quadrature there by measured error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.joint.structure import MOST_TIME_NODES, Structure
from dynrisk.kernels.batch import Batch
from dynrisk.markers.mixed import MixedFit
from dynrisk.numerics.optimise import inverse_root

_TIME_ERROR = 5e-5  # in the mean log-likelihood of a patient
_PROBED_PATIENTS = 2000


def floored_covariance(mixed: MixedFit, histories: Histories) -> np.ndarray:
    """The mixed model's D, which is often singular, with no variance below the least that the visits could detect."""
    _, sigma, root = mixed.trajectory.split(mixed.theta)
    z = mixed.trajectory.matrices(histories)[1]
    to_effects = inverse_root(z.T @ z / len(histories))[0]
    whitened = np.linalg.solve(to_effects, root)
    values, vectors = np.linalg.eigh(whitened @ whitened.T)
    standard_error_at_zero = sigma**2 * np.sqrt(2 / len(histories))
    floored = to_effects @ vectors * np.sqrt(np.maximum(values, standard_error_at_zero))
    return floored @ floored.T


def starting_point(structure: Structure, mixed: MixedFit, covariance: np.ndarray, cohort: Cohort) -> np.ndarray:
    """The mixed model with a floored `covariance`, and constant hazards that ignore the marker.

    A search that started at a singular D would stay there, since the score of its root vanishes by symmetry.
    """
    theta = np.zeros(len(structure.labels))
    beta, sigma, _ = mixed.trajectory.split(mixed.theta)
    theta[: len(mixed.theta)] = mixed.trajectory.join(beta, float(sigma), np.linalg.cholesky(covariance))
    for k, cause in enumerate(structure.causes, 1):
        theta[structure.slots("baseline", cause)] = np.log(np.sum(cohort.cause == k) / cohort.event_time.sum())
    return theta


def approach(
    structure: Structure,
    histories: Histories,
    cohort: Cohort,
    improve: Callable[[Batch], np.ndarray],
    tolerance: float,
    least: int,
) -> tuple[Structure, Batch]:
    """The structure with enough time nodes, and its likelihood with each patient's own Gauss-Hermite nodes.

    `improve` moves its caller's point towards the maximum of a coarse likelihood, and returns theta there.
    Time nodes are doubled until doubling changes nothing, which matters when the hazard moves fast early on.
    """
    probed = np.arange(0, len(cohort), -(-len(cohort) // _PROBED_PATIENTS))

    def coarse(structure: Structure, patients: np.ndarray) -> Batch:
        batch = structure.likelihood(histories.take(patients), cohort.event_time[patients], cohort.cause[patients])
        batch.use_nodes(np.full((len(patients), len(structure.index.random)), 3))
        return batch

    while True:
        batch = coarse(structure, np.arange(len(cohort)))
        theta = improve(batch)
        if structure.time_nodes > MOST_TIME_NODES:
            break
        finer = replace(structure, time_nodes=2 * structure.time_nodes)
        change = coarse(finer, probed).log_likelihoods(theta) - batch.log_likelihoods(theta)[probed]
        if abs(change.mean()) < _TIME_ERROR:
            break
        structure = finer
    batch.calibrate(lambda: batch.log_likelihoods(theta), tolerance, (max(least, 3), least))
    return structure, batch
