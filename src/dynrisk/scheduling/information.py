"""The expected Kullback-Leibler gain (EKL) of future visits, for many patients at once.

With visits s_1 < ... < s_S and s_(S+1) infinite,

    EKL = sum over q of E[1(s_q < T <= s_(q+1)) log p(T | T > s_q, y_1..y_q) / p(T | T > s_q)],

given the history. T is the time and cause of the event, in bins; all outcomes after follow-up form one class.
See Rizopoulos et al. (2016), Biostatistics 17, 149-164, and the thesis's section 5.2.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import Particles, particles
from dynrisk.joint.prediction import JointPredictor, Mixture
from dynrisk.kernels.information import information_terms
from dynrisk.kernels.lanes import pack
from dynrisk.numerics.rules import quasi_normals
from dynrisk.runtime import in_threads

MOST_VISITS = 12
_NODES_IN_BIN = 2


class Budget(NamedTuple):
    """The Monte Carlo effort: independent `replicates`, each with these numbers of draws (powers of 2)."""

    replicates: int = 8
    thetas: int = 64
    particles: int = 1024
    measurements: int = 256
    bins: int = 32


def draw_particles(
    model: JointPredictor, histories: Histories, edges: np.ndarray, budget: Budget, rng: np.random.Generator
) -> Particles:
    """All replicates' particles, one after another. Each replicate has its own thetas, from all through the chains."""
    thetas = model.thetas(budget.replicates * budget.thetas)
    if (each := len(thetas) // budget.replicates) > 0:
        each = 1 << (each.bit_length() - 1)
        dealt = model.thetas(each * budget.replicates).reshape(each, budget.replicates, -1)
        thetas = np.swapaxes(dealt, 0, 1).reshape(-1, thetas.shape[1])
    q = model.structure.trajectory.n_effects
    normals = np.vstack([quasi_normals(budget.particles, q, rng) for _ in range(budget.replicates)])
    return particles(model.structure, histories, edges, model.theta, thetas, normals, _NODES_IN_BIN)


class Gains:
    """Particles for a group of patients, shared by every set of visits drawn from each patient's `times`.

    `landmarks` is (patients) and `times` (patients, G), rising. `weights` (patients, models) average the models' gains.
    `survival` (patients, G) is the probability of being event-free at each time.
    """

    def __init__(
        self,
        model: Mixture,
        histories: Histories,
        weights: np.ndarray,
        landmarks: np.ndarray,
        times: np.ndarray,
        budget: Budget,
        seed: int,
    ) -> None:
        # Bins are finest near the landmark, where the event of an ill patient falls.
        bins = landmarks[:, None] + np.outer(model.follow_up - landmarks, np.linspace(0, 1, budget.bins + 1) ** 2)
        edges = np.hstack([bins, times])
        order = np.argsort(edges, axis=1, kind="stable")
        panels_before = np.argsort(order, axis=1)[:, bins.shape[1] :]
        edges = np.take_along_axis(edges, order, axis=1)
        self.first_class = panels_before * len(model.causes)  # of those after each time
        self.n_classes = (edges.shape[1] - 1) * len(model.causes) + 1
        self.weights = weights
        self.survival: np.ndarray = np.zeros(times.shape)
        self._replicates: list[list[tuple[np.ndarray, ...]]] = []
        for member, share in zip(model.members, weights.T):
            if [path.family_name for path in member.structure.trajectory.paths] != ["gaussian"]:
                raise NotImplementedError("Information gain for several markers or other families.")
            rng = np.random.default_rng(seed)
            drawn = draw_particles(member, histories, edges, budget, rng)
            means = member.structure.trajectory.at(histories, drawn.path, times)[0]
            events = drawn.incidence.reshape(*drawn.weight.shape, -1)
            outcome = np.concatenate([events, np.maximum(1 - events.sum(axis=2, keepdims=True), 0)], axis=2)
            after = _from_each_class_on((drawn.weight[:, None] @ outcome)[:, 0], self.first_class)
            self.survival += share[:, None] * after
            parts = (slice(r * budget.particles, (r + 1) * budget.particles) for r in range(budget.replicates))
            self._replicates.append(
                [
                    _replicate(
                        drawn.weight[:, p], means[..., p], np.exp(drawn.shapes[p, 0]), outcome[:, p], budget, rng
                    )
                    for p in parts
                ]
            )

    def terms(self, patients: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """For jobs of one patient and the visits marked in `measured` (jobs, G): the gain on outcomes after each time.

        Shape (jobs, G, replicates). The entry at the last visit is the whole of that visit's term; one at a later
        time is the part that a further visit then would take over.
        """
        last = measured.shape[1] - 1 - measured[:, ::-1].argmax(axis=1)
        first_class = self.first_class[patients]
        after_last = first_class[np.arange(len(last)), last]

        def later(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
            out = np.zeros((len(patients), self.n_classes))
            information_terms(*arrays, patients, measured, after_last, out)
            return _from_each_class_on(out, first_class)

        by_model = [np.stack(in_threads(later, replicates), axis=-1) for replicates in self._replicates]
        return np.einsum("jm,mjgr->jgr", self.weights[patients], np.array(by_model))


def _from_each_class_on(by_class: np.ndarray, first_class: np.ndarray) -> np.ndarray:
    """Row by row, the sums from each of `first_class` to the last class."""
    return np.take_along_axis(by_class[:, ::-1].cumsum(axis=1)[:, ::-1], first_class, axis=1)


def _replicate(
    weight: np.ndarray,
    means: np.ndarray,
    sigma: np.ndarray,
    outcome: np.ndarray,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """The kernel's arrays. Sorting the particles by their marker lets quasi-random numbers pick them evenly."""
    points = quasi_normals(budget.measurements, 1 + MOST_VISITS, rng)
    points = points[np.argsort(points[:, 0])]
    order = np.argsort(means[:, means.shape[1] // 2], axis=1)
    weight = weight / weight.sum(axis=1, keepdims=True)
    arrays = weight, means, sigma, outcome, order, ndtr(points[:, 0]), pack(points[:, 1:])
    return tuple(map(np.ascontiguousarray, arrays))
