"""The first part of every fit: get near the maximum cheaply, and settle the quadrature there by measured error."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.formulas.design import require_independent
from dynrisk.joint.likelihood import Likelihood
from dynrisk.joint.specification import Specification
from dynrisk.joint.structure import MOST_TIME_NODES, Structure
from dynrisk.markers.start import floored_covariance, rough_start
from dynrisk.numerics.rules import legendre

_TIME_ERROR = 5e-5  # in the mean log-likelihood of a patient
_LARGEST_TIME_ERROR = 5e-3  # that is let pass at the most nodes
_PROBED_PATIENTS = 2000


@dataclass(frozen=True)
class Problem:
    """What is fitted. `start` has each marker's rough mixed model, a floored D, and constant hazards."""

    structure: Structure
    histories: Histories
    outcomes: FollowUp
    start: np.ndarray
    fingerprint: str

    @classmethod
    def of(cls, model: Specification, cohort: Cohort) -> "Problem":
        """Refuses data that cannot identify the model."""
        (structure, histories), outcomes = model.structure_for(cohort), cohort.outcomes
        trajectory, theta = structure.trajectory, np.zeros(len(structure.labels))
        mixed, histories = rough_start(trajectory, histories, cohort.outliers)
        theta[: len(mixed)] = mixed
        root = np.linalg.cholesky(floored_covariance(trajectory, mixed, histories))
        theta[trajectory.blocks.root] = root[trajectory.free]
        events = np.bincount(outcomes.cause)[1:]
        theta[structure.spline_slots] = np.log(events / np.sum(outcomes.stop - outcomes.entry))[:, None, None]
        _require_identified(structure, histories, theta)
        return cls(structure, histories, outcomes, theta, histories.fingerprint(cohort))

    @property
    def covariance(self) -> np.ndarray:
        """D at the start."""
        root = self.structure.trajectory.split(self.start)[2]
        return root @ root.T

    def probed(self) -> np.ndarray:
        """Enough of the patients to judge a mean by."""
        return np.arange(0, len(self.histories), -(-len(self.histories) // _PROBED_PATIENTS))

    def approach(
        self, structure: Structure, improve: Callable[[Likelihood], np.ndarray], error: float, strictness: float = 1.0
    ) -> tuple[Structure, Likelihood, str]:
        """The structure with enough time nodes, its likelihood with each patient's own nodes, and any fault in those.

        `improve` moves its caller's point towards the maximum of a coarse likelihood, and returns theta there.
        Time nodes are doubled until doubling changes nothing, which matters when the hazard moves fast.
        """

        def coarse(structure: Structure, histories: Histories, outcomes: FollowUp) -> Likelihood:
            likelihood = Likelihood(structure, histories, outcomes)
            likelihood.use_rough_nodes()
            return likelihood

        probed = self.probed()
        everyone = len(probed) == len(self.histories)
        some = self.histories.take(probed), self.outcomes.take(probed)
        likelihood = coarse(structure, self.histories, self.outcomes)
        while True:
            theta = improve(likelihood)
            if fault := likelihood.runaway_selection(theta):
                raise InputError(f"The model cannot be fitted: {fault}.")
            finer = structure.with_time_nodes(2 * structure.time_nodes)
            first, checked = likelihood if everyone else coarse(structure, *some), coarse(finer, *some)
            change = abs(np.mean(checked.log_likelihoods(theta) - first.log_likelihoods(theta)))
            if not change > _TIME_ERROR or structure.time_nodes > MOST_TIME_NODES:
                break
            structure = finer
            likelihood = checked if everyone else coarse(finer, self.histories, self.outcomes)
        fault = ""
        if change > _LARGEST_TIME_ERROR:
            fault = f"the hazard moves too fast for {structure.time_nodes} time nodes. Use fewer baseline knots"
        return structure, likelihood.calibrated(theta, error, strictness), fault


def _require_identified(structure: Structure, histories: Histories, theta: np.ndarray) -> None:
    """Refuse a hazard term that free baseline hazards and the other terms could imitate exactly."""
    links, trajectory, baseline, n = structure.links, structure.trajectory, structure.baseline, len(histories)
    edges = np.array([baseline.start, *structure.corners, baseline.end])
    shares = np.append(legendre(min(links.weights.shape[1] + 1, 12))[0], 1)
    times = (edges[:-1, None] + np.diff(edges)[:, None] * shares).ravel()
    # Any values in general position would do: only the rank matters. A common seed may have drawn a covariate.
    generic, (beta, _, root) = np.random.default_rng(7_349_126_581).normal, trajectory.split(theta)
    effects = generic(size=(n, len(root))) * np.linalg.norm(root, axis=1)
    path = trajectory.coefficients(histories, beta * generic(1, 0.1, len(beta)), effects)
    columns = links.columns(histories, path, times).reshape(n * len(times), -1)
    patient, when = np.divmod(np.arange(len(columns)), len(times))
    stratum = structure.stratum(histories, patient, times[when])
    for k, cause in enumerate(structure.causes):
        group = np.unique(structure.spline_slots[k, stratum, 0] * len(times) + when, return_inverse=True)[1]
        own = columns[:, links.cause == k].T
        centred = own - np.reshape([np.bincount(group, c)[group] / np.bincount(group)[group] for c in own], own.shape)
        centred[np.linalg.norm(centred, axis=1) < 1e-9 * np.linalg.norm(own, axis=1)] = 0.0  # only rounding is left
        names = [structure.labels[slot].term for slot in structure.column_slots[links.cause == k]]
        require_independent(centred.T, names, f"the hazard of {cause}")
