"""The first part of every fit: get near the maximum cheaply, and settle the quadrature there by measured error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dynrisk.data.cohort import Cohort
from dynrisk.data.histories import Histories
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.mixed.model import MixedFit

_TIME_ERROR = 5e-5  # in the mean log-likelihood of a patient
_MOST_TIME_NODES = 100
_PROBED_PATIENTS = 2000


def starting_point(structure: Structure, mixed: MixedFit, cohort: Cohort) -> np.ndarray:
    """The mixed model, with constant hazards that ignore the marker."""
    theta = np.zeros(len(structure.labels))
    theta[: len(mixed.theta)] = mixed.theta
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

    structure = replace(structure, time_nodes=max(9, len(structure.knots) - 4))
    while True:
        batch, finer = (
            coarse(structure, np.arange(len(cohort))),
            replace(structure, time_nodes=2 * structure.time_nodes),
        )
        theta = improve(batch)
        change = coarse(finer, probed).log_likelihoods(theta) - batch.log_likelihoods(theta)[probed]
        if abs(change.mean()) < _TIME_ERROR or structure.time_nodes > _MOST_TIME_NODES:
            break
        structure = finer
    batch.calibrate(lambda: batch.log_likelihoods(theta), tolerance, (max(least, 3), least))
    return structure, batch
