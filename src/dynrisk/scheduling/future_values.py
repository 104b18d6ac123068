"""The marker values that future visits may bring, as the information kernel takes them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import Particles
from dynrisk.joint.prediction import JointPredictor
from dynrisk.kernels.lanes import WIDTH
from dynrisk.numerics.rules import quasi_normals

_HAZARD_TIMES = 16
_NEGLIGIBLE = 1e-5  # of the largest variance among the directions that matter


class FutureValues:
    """The values of `markers` (positions; None for all) at `times` (patients, G), for one model's particles.

    Gaussian errors are taken at the estimate of sigma, whose uncertainty enters a gain only at second order.
    """

    def __init__(
        self,
        model: JointPredictor,
        histories: Histories,
        drawn: Particles,
        times: np.ndarray,
        markers: Sequence[int] | None,
    ) -> None:
        self._drawn, self._trajectory = drawn, model.structure.trajectory
        paths, spans = self._trajectory.paths, self._trajectory.spans
        chosen = range(len(paths)) if markers is None else markers
        self._gaussian = [marker for marker in chosen if paths[marker].family_name == "gaussian"]
        self._others = [marker for marker in chosen if marker not in self._gaussian]
        units = np.exp([*(model.theta[spans[m].shapes.start] for m in self._gaussian), *np.zeros(len(self._others))])
        size = self._trajectory.n_functions
        basis = self._trajectory.at(histories, np.broadcast_to(np.eye(size), (len(histories), size, size)), times)
        self._basis = np.moveaxis(basis[self._gaussian + self._others], 0, 2) / units[:, None]
        if len(self._gaussian) > 1:
            centred = drawn.path - drawn.weight[:, None] @ drawn.path
            self._covariance = np.swapaxes(centred, 1, 2) @ (drawn.weight[..., None] * centred)
            self._relevant = self._relevant_directions(model, histories)

    def arrays(
        self, part: slice, outcome: np.ndarray, visits: int, size: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The kernel's arrays for a `part` of the particles, with `size` draws of the values of each visit."""
        trajectory, n_markers = self._trajectory, self._basis.shape[2]
        weight, shapes = self._drawn.weight[:, part], self._drawn.shapes[part]
        weight = weight / weight.sum(axis=1, keepdims=True)
        means = self._basis @ np.swapaxes(self._drawn.path[:, None, part], 2, 3)
        noise = quasi_normals(size, 1 + visits * n_markers, rng)

        # Sorting the particles, by the one marker or else by prognosis, lets quasi-random numbers pick them evenly.
        order = np.argsort(means[:, means.shape[1] // 2, 0] if n_markers == 1 else outcome[..., -1], axis=1)
        reached, shares = np.take_along_axis(weight, order, axis=1).cumsum(axis=1), ndtr(noise[:, 0])
        picked = np.array([ranked[np.searchsorted(mass[:-1], shares)] for ranked, mass in zip(order, reached)])
        paths = np.take_along_axis(means, picked[:, None, None], axis=3)[:, None]
        errors = noise[:, 1:].T.reshape(visits, 1, n_markers, size)
        values = paths + errors
        for k, marker in enumerate(self._others, len(self._gaussian)):
            own = trajectory.by_marker(shapes)[marker][picked][:, None, None]
            values[..., k, :] = trajectory.paths[marker].family.draw(paths[..., k, :], own, errors[..., k, :])

        families = trajectory.index.markers[self._others, 2:] - np.array([0, 1, 1]) * trajectory.blocks.shapes.start
        same_theta = np.gcd.reduce([len(shapes), *(1 + np.flatnonzero(np.diff(shapes, axis=0).any(axis=1)))])
        arrays = weight, means, outcome, families, shapes[::same_theta], values.reshape(*values.shape[:-1], -1, WIDTH)
        return tuple(np.array(array, order="C") for array in arrays)

    def projection(self, patients: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """Orthonormal combinations of each job's Gaussian values that say all that they say of the event.

        Given the few directions of the path that matter, those values are Gaussian with a linear mean. So their
        regression on those directions is a sufficient statistic. The rest would only leave few particles that fit.
        Shape (jobs, combinations, visits x Gaussian markers).
        """
        visits, n_gaussian = measured.sum(axis=1).max(), len(self._gaussian)
        size = visits * n_gaussian
        if n_gaussian <= 1:
            return np.tile(np.eye(size), (len(patients), 1, 1))
        times = np.argsort(~measured, axis=1, kind="stable")[:, :visits]
        made = np.take_along_axis(measured, times, axis=1)[..., None, None]
        design = (made * self._basis[patients[:, None], times, :n_gaussian]).reshape(len(patients), size, -1)
        with_path = design @ self._covariance[patients]
        variance = with_path @ np.swapaxes(design, 1, 2) + np.eye(size)
        axes, lengths, _ = np.linalg.svd(np.linalg.solve(variance, with_path @ self._relevant[patients]), False)
        return np.array(np.swapaxes(axes * (lengths > 1e-9 * lengths[:, :1])[:, None], 1, 2), order="C")

    def _relevant_directions(self, model: JointPredictor, histories: Histories) -> np.ndarray:
        """Those in the path's coefficients that move a hazard or a marker of another family: (patients, K, any)."""
        size, n = self._trajectory.n_functions, len(histories)
        times = model.start + (model.follow_up - model.start) * (np.arange(_HAZARD_TIMES) + 0.5) / _HAZARD_TIMES
        at_zero, *at_units = (
            model.structure.log_hazards(model.theta, histories, np.tile(path, (n, 1)), times).reshape(n, -1)
            for path in np.eye(size + 1, size, -1)
        )
        others = np.swapaxes(self._basis[:, :, len(self._gaussian) :].reshape(n, -1, size), 1, 2)
        loadings = np.concatenate([np.stack(at_units, axis=1) - at_zero[:, None], others], axis=2)
        variances, axes = np.linalg.eigh(np.swapaxes(loadings, 1, 2) @ self._covariance @ loadings)
        rank = max((variances > _NEGLIGIBLE * variances[:, -1:]).sum(axis=1).max(), 1)
        return loadings @ axes[..., -rank:]
