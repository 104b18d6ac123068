"""The kernels as Python sees them: patients in rows, and each patient's quadrature chosen by measured error."""

from collections.abc import Callable, Sequence

import numpy as np

from dynrisk.kernels.grid import NODE_COUNTS
from dynrisk.kernels.incidence import forecast
from dynrisk.kernels.lanes import WIDTH, pack
from dynrisk.kernels.likelihood import log_likelihood
from dynrisk.kernels.packing import Nodes, Values, packed
from dynrisk.kernels.paths import MarkerData, MarkerIndex, gaussian_paths
from dynrisk.kernels.patient import HazardIndex
from dynrisk.numerics.rules import POINT_COUNTS, balanced_points, legendre, rotations

_MOST_NODES = 20_000  # in one patient's product grid
_MOST_PRODUCT_AXES = 4  # where measured values need nodes; hazards alone leave all but a few axes Gaussian
_SUDDEN = 5  # after a change of this many tolerances, two rules may agree by accident, so a third is asked
_NO_HAZARD = HazardIndex(np.zeros((0, 4), int), np.zeros(0), np.zeros(0, int), np.zeros((0, 0), int), 0, 0)


def _matrix(thetas: np.ndarray) -> np.ndarray:
    # A fresh copy, as read-only and Fortran-ordered arrays would each be compiled for again.
    return np.array(thetas, dtype=float, order="C", ndmin=2)


class Batch:
    """Patients packed for the kernels. Every argument and result has a row for each patient, in the order given.

    `events` (patients, causes) is for likelihoods. `per_panel` is the size of each panel of nodes after a landmark.
    `nodes` (patients, d) is the quadrature, and `error` what `calibrate` could not bring within its tolerance.
    """

    def __init__(
        self,
        markers: MarkerData,
        marker_index: MarkerIndex,
        values: Values,
        nodes: Nodes | None = None,
        index: HazardIndex = _NO_HAZARD,
        events: np.ndarray | None = None,
        per_panel: int = 1,
    ) -> None:
        self.size, n_causes = len(markers.totals), len(index.baselines)
        self._rows = markers, values, nodes or Nodes.none(self.size)
        self._events = np.zeros((self.size, n_causes)) if events is None else events.astype(float)
        random = np.unique(marker_index.random[:, 0])
        seen = values.counts.sum(axis=0)[np.searchsorted(marker_index.markers[:, 1], random, side="right")] > 0
        self._indices = marker_index, index._replace(active=np.concatenate([random[seen], index.active]))
        self.d = min(len(self._indices[1].active), len(marker_index.random))
        self.has_values = bool(seen.any())
        self.scattered = self.has_values and self.d > _MOST_PRODUCT_AXES
        # With the same scattered points for everyone, the patients' errors would add up rather than cancel.
        self._turns = rotations(self.size, self.d) if self.scattered else np.zeros((self.size, 0, self.d))
        self._integrator = legendre(per_panel)[2]
        self.panels = self._rows[2].outside.shape[1] // per_panel
        self.mode_tolerance = 1e-6
        self.error = np.zeros(self.size)
        self.nodes = np.ones((self.size, self.d), dtype=np.int64)
        self.arrange()

    def arrange(self) -> None:
        """Pack the patients. A block costs as much as its hardest patient, so like goes with like."""
        _, values, time_nodes = self._rows
        terms = values.counts.sum(axis=1) + time_nodes.counts
        self._order = np.lexsort([terms, *self.nodes.T, np.log2(terms + 1).round()])
        self._block, self._lane = np.divmod(np.argsort(self._order), WIDTH)
        self._markers, self._terms = packed(*self._rows, self._order)
        self._for_likelihood = pack(self._events[self._order]), pack(self._turns[self._order])
        most_values = np.diff(self._terms.value_starts[:: values.counts.shape[1]]).max()
        self._most_terms = int(most_values + np.ptp(self._terms.node_spans, axis=1).max() * self._events.shape[1])
        self._everyone = self._in_lanes(np.ones((self.size, 1)))
        self.use_nodes(self.nodes)

    def use_nodes(self, nodes: np.ndarray) -> None:
        """Set each patient's Gauss-Hermite nodes on each axis, or if `scattered` their points on the first."""
        self.nodes, self._counts = nodes, pack(nodes[self._order])

    def least_nodes(self, least: Sequence[int]) -> np.ndarray:
        """A rule with `least` on the first axes, whose last entry serves the rest. Measured values need more."""
        if self.scattered:
            return np.tile([POINT_COUNTS[0], *[1] * (self.d - 1)], (self.size, 1))
        counts = np.take(least, np.arange(self.d), mode="clip")
        if self.has_values:
            counts = np.maximum(counts, np.take((4, 3, 2), np.arange(self.d), mode="clip"))
        return np.tile(counts, (self.size, 1))

    def calibrate(self, result: Callable[[], np.ndarray], tolerance: float, least: Sequence[int] = (3, 2, 1)) -> None:
        """From `least`, add nodes for each patient, axis by axis, while that changes their `result` by `tolerance`."""
        ladder = np.array([*(POINT_COUNTS if self.scattered else NODE_COUNTS), 0])
        counts, self.error = self.least_nodes(least), np.zeros(self.size)

        def trial(counts: np.ndarray) -> np.ndarray:
            self.use_nodes(counts)
            return result().reshape(self.size, -1)

        current = trial(counts)
        for axis in range(1 if self.scattered else self.d):
            unsettled, more, change = np.ones(self.size, dtype=bool), counts.copy(), np.zeros(self.size)
            while unsettled.any():
                more[:, axis] = ladder[np.searchsorted(ladder[:-1], more[:, axis], side="right")]
                capped = unsettled & ((more[:, axis] == 0) | (more.prod(axis=1) > _MOST_NODES))
                self.error[capped] += change[capped]
                unsettled &= ~capped
                finer = trial(more * unsettled[:, None])
                doubtful, change = change > _SUDDEN * tolerance, np.abs(finer - current).max(axis=1)
                better = unsettled & (change > tolerance)
                counts[better], current[better] = more[better], finer[better]
                unsettled &= better | doubtful
        self.nodes = counts
        self.arrange()

    def _zeros(self, *shape: int) -> np.ndarray:
        return np.zeros((len(self._counts), *shape, WIDTH))

    def _in_rows(self, blocks: np.ndarray) -> np.ndarray:
        return blocks[self._block, ..., self._lane]

    def _in_lanes(self, rows: np.ndarray) -> np.ndarray:
        """The lanes left over get 0."""
        blocks = np.zeros((-(-self.size // WIDTH), rows.shape[1], WIDTH))
        blocks[self._block, :, self._lane] = rows
        return blocks

    def _arguments(self, thetas: np.ndarray) -> tuple:
        data = self._markers, self._indices[0], self._terms, self._indices[1], self._most_terms
        points = balanced_points(self.d) if self.scattered else np.zeros((0, self.d))
        return *data, thetas, self._counts, points, self.mode_tolerance

    def _likelihood(self, thetas: np.ndarray, shares: np.ndarray, score_blocks: int) -> tuple[np.ndarray, np.ndarray]:
        thetas = _matrix(thetas)
        out, scores = self._zeros(len(thetas)), np.zeros((score_blocks, *thetas.shape, WIDTH))
        log_likelihood(*self._arguments(thetas), *self._for_likelihood, shares, out, scores)
        return out, scores

    def log_likelihoods(self, thetas: np.ndarray) -> np.ndarray:
        """Shape (patients, draws)."""
        return self._in_rows(self._likelihood(thetas, self._everyone, 0)[0])

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """Shape (patients, parameters)."""
        return self._in_rows(self._likelihood(theta, self._everyone, len(self._counts))[1])[:, 0]

    def totals(self, thetas: np.ndarray, shares: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The sums of the log-likelihood (draws) and the score (draws, parameters), weighted by any `shares`.

        Those are (patients, draws or 1).
        """
        weights = self._everyone if shares is None else self._in_lanes(shares)
        out, scores = self._likelihood(thetas, weights, 1)
        return (out * weights).sum(axis=(0, 2)), scores[0].sum(axis=2)

    def _forecast(self, thetas: np.ndarray, normals: np.ndarray) -> list[np.ndarray]:
        thetas, each = _matrix(thetas), max(normals.shape[1], 1)
        tails = (), (self._markers.moments.shape[1],), (self.panels, self._events.shape[1])
        outs = [self._zeros(len(thetas), each, *tail) for tail in tails]
        forecast(*self._arguments(thetas), self._integrator, _matrix(normals), *outs)
        return outs

    def incidence(self, thetas: np.ndarray) -> np.ndarray:
        """The probability of each cause in each panel: shape (patients, draws, panels, causes)."""
        return self._in_rows(self._forecast(thetas, np.zeros((0, 0, 0, WIDTH)))[2])[:, :, 0]

    def particles(self, thetas: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
        """For `normals` (draws, each, q): log weights, paths and incidences, of shape (patients, draws, each, ...)."""
        draws, each, q = normals.shape
        if self.size > 1 or each % WIDTH:
            return tuple(map(self._in_rows, self._forecast(thetas, normals[..., None].repeat(WIDTH, 3))))
        # A lone patient is copied into every lane, and each lane can then draw a particle of its own.
        self._terms.values[...] = self._terms.values[..., :1]
        outs = self._forecast(thetas, normals.reshape(draws, -1, WIDTH, q).swapaxes(2, 3))
        return tuple(np.moveaxis(out, -1, 3).reshape(1, draws, each, *out.shape[3:-1]) for out in outs)

    def paths_at_mode(self, thetas: np.ndarray) -> np.ndarray:
        """The paths' coefficients at the random effects' mode: shape (patients, draws, K)."""
        thetas = _matrix(thetas)
        if not self.d:  # with the patients last in memory, as resampling wants them
            means = self._gaussian_paths(thetas, 0)[0].transpose(1, 2, 0, 3)
            return means.reshape(*means.shape[:2], -1).take(self._block * WIDTH + self._lane, axis=2).transpose(2, 0, 1)
        return self.particles(thetas, np.zeros((len(thetas), 1, len(self._indices[0].random))))[1][:, :, 0]

    def _gaussian_paths(self, thetas: np.ndarray, n_effects: int) -> tuple[np.ndarray, np.ndarray]:
        shape = len(thetas), self._markers.moments.shape[1]
        means, effects = self._zeros(*shape), self._zeros(*shape, n_effects)
        gaussian_paths(self._markers, self._indices[0], thetas, means, effects)
        return means, effects

    def gaussian_paths(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Given only the exact Gaussian values: the paths' mean (patients, K), and a root of their covariance."""
        means, effects = self._gaussian_paths(_matrix(theta), len(self._indices[0].random))
        return self._in_rows(means)[:, 0], self._in_rows(effects)[:, 0]
