"""How long a patient may wait: until `max_wait`, the end of follow-up, or survival falls to `min_survival`."""

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import particles
from dynrisk.joint.prediction import DRAWS, Mixture
from dynrisk.numerics.rules import quasi_normals

_SHARES = np.linspace(0, 1, 13) ** 2  # of the longest wait, at which survival is computed
_TOO_SOON = 0.02  # of the longest wait: a week in a year
_SEED = 0  # fixed, so that the candidate times do not move with the user's seed


class Window:
    """Patients' survival over the time that they might wait, from `size` particles on `draws` values of theta.

    The log cumulative hazard is nearly linear in the log wait, so it is interpolated on those scales.
    """

    def __init__(
        self,
        model: Mixture,
        histories: Histories,
        weights: np.ndarray,
        landmarks: np.ndarray,
        max_wait: float,
        draws: int = DRAWS,
        size: int = 16 * DRAWS,
    ) -> None:
        self.max_wait, self.longest = max_wait, np.minimum(max_wait, model.follow_up - landmarks)
        edges = landmarks[:, None] + np.outer(self.longest, _SHARES)
        risk = np.zeros((len(histories), len(_SHARES) - 1))
        for member, share in zip(model.members, weights.T):
            normals = quasi_normals(size, member.structure.trajectory.n_effects, _SEED)
            drawn = particles(member.structure, histories, edges, member.theta, member.thetas(draws), normals, 2)
            risk += share[:, None] * np.einsum("np,npjk->nj", drawn.weight, drawn.incidence).cumsum(axis=1)
        self._level = np.log(-np.log1p(-risk.clip(1e-300, 1 - 1e-16)))
        self._log_wait = np.log(np.outer(self.longest, _SHARES[1:]))

    @property
    def too_soon(self) -> np.ndarray:
        """If risk leaves a patient no longer than this, they are to be seen now."""
        return _TOO_SOON * self.longest

    def survival(self, waits: np.ndarray) -> np.ndarray:
        """The probability of being event-free after `waits` (patients, any number)."""
        return np.exp(-np.exp(_interpolate(np.log(waits), self._log_wait, self._level)))

    def wait(self, min_survival: float) -> tuple[np.ndarray, np.ndarray]:
        """Each patient's longest wait, and the name of the limit that sets it."""
        limit = np.full((len(self.longest), 1), np.log(max(-np.log(min_survival), 1e-300)))
        reached = self._level[:, -1] >= limit[:, 0]
        log_wait = np.minimum(_interpolate(limit, self._level, self._log_wait)[:, 0], self._log_wait[:, -1])
        names = np.where(reached, "min_survival", np.where(self.longest < self.max_wait, "follow_up", "max_wait"))
        return np.where(reached, np.exp(log_wait), self.longest), names


def _interpolate(at: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Row by row, the broken line through (x, y), continued straight past both ends."""
    after = (x[:, None] < at[..., None]).sum(axis=2).clip(1, x.shape[1] - 1)
    x0, x1, y0, y1 = (np.take_along_axis(a, after + step, axis=1) for a in (x, y) for step in (-1, 0))
    return y0 + (at - x0) / np.maximum(x1 - x0, 1e-12) * (y1 - y0)
