"""The thesis's nested Monte Carlo scheme for EKL (its 4.3, 5.2 and A.2): slow, plain, and independent of the kernels.

Two corrections. Step 6 is log[mean(An/Ad) / mean(Bn/Bd)], and all future measurements come from one draw of
(theta, b). Random effects are drawn exactly, by rejection, where the thesis uses Metropolis-Hastings.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.joint.prediction import JointPredictor

_CELLS = 100  # before the landmark and after it; the hazard is constant within each


def is_plain(model: JointPredictor, history: Histories) -> bool:
    """Whether the scheme applies: to one Gaussian marker with exact values, constant covariates and time from 0."""
    families = [marker.family for marker in model.inputs.markers]
    return families == ["gaussian"] and not (history.censoring.any() or model.inputs.varying or model.start)


class PatientModel:
    """One patient under each of several thetas. Times are cells of a grid that has the visits among its edges."""

    def __init__(
        self, model: JointPredictor, history: Histories, thetas: np.ndarray, landmark: float, visits: np.ndarray
    ) -> None:
        structure, trajectory = model.structure, model.structure.trajectory
        edges = np.union1d(
            np.concatenate([np.linspace(0, landmark, _CELLS // 4), visits]),
            np.linspace(landmark, model.follow_up, _CELLS),
        )
        self.width = np.diff(edges)
        self.landmark = int(np.searchsorted(edges, landmark))
        self.visits = np.searchsorted(edges, visits)
        beta, shapes, self.root = trajectory.split(thetas)
        self.sigma = np.exp(shapes[:, 0])
        q, times = self.root.shape[1], np.concatenate([history.time, visits])
        x, self.z = trajectory.paths[0].matrices(replace(history, patient=np.zeros(len(times), dtype=int), time=times))
        self.fixed_part, self.seen = beta @ x.T, history.value
        # The log hazard is linear in b, so its values at b = 0 and at the unit vectors give it everywhere.
        copies, corners = history.take(np.zeros(q + 1, dtype=int)), np.eye(q + 1)[:, 1:]
        at = np.array(
            [
                structure.log_hazards(
                    t, copies, trajectory.coefficients(copies, b, corners), edges[:-1] + self.width / 2
                )
                for t, b in zip(thetas, beta)
            ]
        )
        self.offset, self.loading = at[:, 0], at[:, 1:] - at[:, :1]

    def hazards(self, draws: np.ndarray, effects: np.ndarray, cells: int | None = None) -> np.ndarray:
        """Shape (draws, cells, causes)."""
        return np.exp(
            np.minimum(
                self.offset[draws, :cells] + np.einsum("dq,dqtk->dtk", effects, self.loading[draws, :, :cells]), 300
            )
        )

    def draw_effects(
        self, draws: np.ndarray, future: np.ndarray, alive_at: int, rng: np.random.Generator
    ) -> np.ndarray:
        """b given the history, the `future` measurements and survival: normal proposals, kept with probability S."""
        y = np.concatenate([self.seen, future])
        scaled = self.z[: len(y)] @ self.root[draws] / self.sigma[draws, None, None]
        covariance = np.linalg.inv(np.eye(scaled.shape[2]) + np.swapaxes(scaled, 1, 2) @ scaled)
        residual = (y - self.fixed_part[draws, : len(y)]) / self.sigma[draws, None]
        mean, spread = covariance @ np.swapaxes(scaled, 1, 2) @ residual[..., None], np.linalg.cholesky(covariance)
        effects, left = np.empty(mean.shape[:2]), np.arange(len(draws))
        while left.size:
            effects[left] = (
                self.root[draws[left]] @ (mean[left] + spread[left] @ rng.standard_normal(mean[left].shape))
            )[..., 0]
            cumulative = self.hazards(draws[left], effects[left], alive_at).sum(axis=2) @ self.width[:alive_at]
            left = left[cumulative > rng.exponential(size=len(left))]
        return effects

    def outcomes(self, draws: np.ndarray, effects: np.ndarray, start: int) -> np.ndarray:
        """Given survival to `start`: the probability of each later (cell, cause), and last of no event."""
        hazards = self.hazards(draws, effects)[:, start:] * self.width[start:, None]
        total = hazards.sum(axis=2, keepdims=True)
        survival = np.exp(-np.pad(total.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))))
        events = survival[:, :-1] * -np.expm1(-total) * hazards / np.maximum(total, 1e-300)
        return np.hstack([events.reshape(len(draws), -1), survival[:, -1]])


def nested_gain(
    model: JointPredictor, patient: Patients, landmark: float, times: Sequence[float], outer: int, inner: int, seed: int
) -> tuple[float, float]:
    """EKL of visits at `times` and its standard error, from Q = `outer` futures with L = `inner` draws for each."""
    rng, thetas, n_causes = np.random.default_rng(seed), model.thetas(200), len(model.causes)
    subject = PatientModel(model, model.read_one(patient, landmark), thetas, landmark, np.sort(times))
    none, gains = np.zeros(0), np.zeros(outer)
    for repeat in range(outer):
        # Steps 1 to 5: one draw of (theta, b) gives the measurements and the event.
        one = rng.integers(len(thetas), size=1)
        effects = subject.draw_effects(one, none, subject.landmark, rng)
        marker = subject.fixed_part[one[0]] + subject.z @ effects[0]
        future = rng.normal(marker[len(subject.seen) :], subject.sigma[one[0]])
        probabilities = subject.outcomes(one, effects, subject.landmark)[0]
        outcome = rng.choice(len(probabilities), p=probabilities / probabilities.sum())
        held = int(np.sum(subject.visits <= subject.landmark + outcome // n_causes))
        if held:
            # Step 6: the outcome's predictive probability with the measurements that took place, and without.
            last, draws = subject.visits[held - 1], rng.integers(len(thetas), size=inner)
            outcome -= (last - subject.landmark) * n_causes
            with_them, without = (
                subject.outcomes(draws, subject.draw_effects(draws, y, last, rng), last)[:, outcome].mean()
                for y in (future[:held], none)
            )
            gains[repeat] = np.log(with_them / without)
    return float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(outer))
