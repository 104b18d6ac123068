"""The expected Kullback-Leibler gain (EKL) of future visits, for many patients at once.

With visits s_1 < ... < s_S and s_(S+1) infinite,

    EKL = sum over q of E[1(s_q < T <= s_(q+1)) log p(T | T > s_q, y_1..y_q) / p(T | T > s_q)],

given the history. T is the time and cause of the event, in bins; all outcomes after follow-up form one class.
See Rizopoulos et al. (2016), Biostatistics 17, 149-164, and the thesis's section 5.2.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import Particles, particles
from dynrisk.joint.prediction import JointPredictor, Mixture
from dynrisk.kernels.information import information_terms
from dynrisk.numerics.rules import quasi_normals
from dynrisk.runtime import in_threads
from dynrisk.scheduling.future_values import FutureValues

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
    A set has at most `visits` visits, each of which measures `markers` (positions; by default all).
    `survival` (patients, G) is the probability of being event-free at each time. `crowding` says whether the
    particles were enough: it is the largest so far of the mean of 1 / (the number that fit a set's values).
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
        visits: int = MOST_VISITS,
        markers: Sequence[int] | None = None,
    ) -> None:
        # Bins are finest near the landmark, where the event of an ill patient falls.
        bins = landmarks[:, None] + np.outer(model.follow_up - landmarks, np.linspace(0, 1, budget.bins + 1) ** 2)
        edges = np.hstack([bins, times])
        order = np.argsort(edges, axis=1, kind="stable")
        panels_before = np.argsort(order, axis=1)[:, bins.shape[1] :]
        edges = np.take_along_axis(edges, order, axis=1)
        self.first_class = panels_before * len(model.causes)  # of those after each time
        self.n_classes = (edges.shape[1] - 1) * len(model.causes) + 1
        self.weights, self._visits = weights, visits
        self.survival: np.ndarray = np.zeros(times.shape)
        self.crowding = 0.0
        self._members: list[tuple[FutureValues, list[tuple[np.ndarray, ...]]]] = []
        for member, share in zip(model.members, weights.T):
            rng = np.random.default_rng(seed)
            drawn = draw_particles(member, histories, edges, budget, rng)
            events = drawn.incidence.reshape(*drawn.weight.shape, -1)
            outcome = np.concatenate([events, np.maximum(1 - events.sum(axis=2, keepdims=True), 0)], axis=2)
            after = _from_each_class_on((drawn.weight[:, None] @ outcome)[:, 0], self.first_class)
            self.survival += share[:, None] * after
            future = FutureValues(member, histories, drawn, times, markers)
            parts = (slice(r * budget.particles, (r + 1) * budget.particles) for r in range(budget.replicates))
            replicates = [future.arrays(p, outcome[:, p], visits, budget.measurements, rng) for p in parts]
            self._members.append((future, replicates))

    def terms(self, patients: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """For jobs of one patient and the visits marked in `measured` (jobs, G): the gain on outcomes after each time.

        Shape (jobs, G, replicates). The entry at the last visit is the whole of that visit's term; one at a later
        time is the part that a further visit then would take over.
        """
        last = measured.shape[1] - 1 - measured[:, ::-1].argmax(axis=1)
        first_class = self.first_class[patients]
        after_last = first_class[np.arange(len(last)), last]

        def later(projection: np.ndarray, arrays: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
            out, crowding = np.zeros((len(patients), self.n_classes)), np.zeros(len(patients))
            information_terms(*arrays, projection, patients, measured, after_last, out, crowding)
            return _from_each_class_on(out, first_class), crowding

        if measured.sum(axis=1).max() > self._visits:  # the kernel checks no bounds
            raise ValueError(f"Values were drawn for only {self._visits} visits.")
        by_model = [
            zip(*in_threads(partial(later, future.projection(patients, measured)), replicates))
            for future, replicates in self._members
        ]
        terms, crowding = (np.einsum("jm,mrj...->j...r", self.weights[patients], each) for each in zip(*by_model))
        self.crowding = max(self.crowding, crowding.mean(axis=1).max())
        return terms


def _from_each_class_on(by_class: np.ndarray, first_class: np.ndarray) -> np.ndarray:
    """Row by row, the sums from each of `first_class` to the last class."""
    return np.take_along_axis(by_class[:, ::-1].cumsum(axis=1)[:, ::-1], first_class, axis=1)
