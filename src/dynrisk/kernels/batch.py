"""The kernels as Python sees them: patients in rows, and each patient's quadrature chosen by measured error."""

from collections.abc import Callable, Sequence

import numpy as np

from dynrisk.kernels.incidence import draw_particles, expected_incidence
from dynrisk.kernels.integral import NODE_COUNTS
from dynrisk.kernels.lanes import WIDTH, pack, unpack
from dynrisk.kernels.likelihood import log_likelihood
from dynrisk.kernels.patient import Blocks, Index
from dynrisk.numerics.rules import legendre

_MOST_NODES = 20_000  # in one patient's grid
_SUDDEN = 5  # after a change of this many tolerances, two rules may agree by accident, so a third is asked
_NEXT_COUNT = np.zeros(NODE_COUNTS[-1] + 1, dtype=np.int64)
_NEXT_COUNT[list(NODE_COUNTS[:-1])] = NODE_COUNTS[1:]


def _matrix(thetas: np.ndarray) -> np.ndarray:
    # A fresh copy, as read-only and Fortran-ordered arrays would each be compiled for again.
    return np.array(thetas, dtype=float, order="C", ndmin=2)


class Batch:
    """Patients packed for the kernels.

    `rows` are the fields of `Blocks` with one row per patient; the time nodes may be one row that all share.
    The first `n_past` nodes cover the time lived through. `per_panel` is the size of each later panel.
    """

    def __init__(self, rows: Blocks, index: Index, n_past: int, per_panel: int = 1) -> None:
        self.index, self.n_past, self.size = index, n_past, len(rows.n_visits)
        self.integrator = legendre(per_panel)[2]
        self.panels = (rows.paths.shape[1] - n_past) // per_panel
        self.blocks = Blocks(*(pack(np.asarray(field, dtype=float)) for field in rows))
        self.place = np.arange(self.size)  # each patient's lane
        self.mode_tolerance = 1e-6
        self.use_nodes(np.ones((self.size, len(index.random)), dtype=np.int64))

    def use_nodes(self, counts: np.ndarray) -> None:
        """Set each patient's Gauss-Hermite nodes on each axis, (patients, q), in the order of the lanes."""
        self.counts = pack(counts)

    def calibrate(self, result: Callable[[], np.ndarray], tolerance: float, least: Sequence[int] = (3, 2)) -> None:
        """Add nodes for each patient, axis by axis, while that changes their `result` by more than `tolerance`.

        `least` is the number to start from on the first axes; its last entry serves the rest.
        """
        lanes, axes = np.argsort(self.place), np.arange(len(self.index.random))
        counts = np.tile(np.take(least, axes, mode="clip"), (self.size, 1))

        def trial(counts: np.ndarray) -> np.ndarray:
            self.use_nodes(counts)
            return result().reshape(self.size, -1)[lanes]

        current = trial(counts)
        for axis in range(counts.shape[1]):
            unsettled, more, change = np.ones(self.size, dtype=bool), counts.copy(), np.zeros(self.size)
            while unsettled.any():
                more[:, axis] = _NEXT_COUNT[more[:, axis]]
                unsettled &= (more[:, axis] > 0) & (more.prod(axis=1) <= _MOST_NODES)
                finer = trial(more * unsettled[:, None])
                doubtful, change = change > _SUDDEN * tolerance, np.abs(finer - current).max(axis=1)
                better = unsettled & (change > tolerance)
                counts[better], current[better] = more[better], finer[better]
                unsettled &= better | doubtful
        # A block costs as much as its hardest patient, so like goes with like.
        order = np.lexsort(counts.T)
        own_nodes = len(self.blocks.paths) > 1 or self.size <= WIDTH
        moved = [pack(unpack(field)[order]) for field in self.blocks[: None if own_nodes else -3]]
        self.blocks = Blocks(*moved, *self.blocks[len(moved) :])
        self.place = np.argsort(order)[self.place]
        self.use_nodes(counts[order])

    def _zeros(self, *shape: int) -> np.ndarray:
        return np.zeros((len(self.counts), *shape, WIDTH))

    def _rows(self, blocks: np.ndarray) -> np.ndarray:
        return blocks[self.place // WIDTH, ..., self.place % WIDTH]

    def _likelihood(self, thetas: np.ndarray, score_blocks: int) -> tuple[np.ndarray, np.ndarray]:
        thetas = _matrix(thetas)
        out, scores = self._zeros(len(thetas)), np.zeros((score_blocks, *thetas.shape, WIDTH))
        log_likelihood(self.blocks, self.index, thetas, self.counts, self.mode_tolerance, out, scores)
        return out, scores

    def log_likelihoods(self, thetas: np.ndarray) -> np.ndarray:
        """Shape (patients, draws)."""
        return self._rows(self._likelihood(thetas, 0)[0])

    def scores(self, theta: np.ndarray) -> np.ndarray:
        """Shape (patients, parameters)."""
        return self._rows(self._likelihood(theta, len(self.counts))[1])[:, 0]

    def totals(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums over patients of the log-likelihood (draws) and the score (draws, parameters)."""
        out, scores = self._likelihood(thetas, 2)
        spare = (self.size - 1) % WIDTH + 1  # the last block's lanes from here on are padding
        out[-1, :, spare:] = scores[1, ..., spare:] = 0.0
        return out.sum(axis=(0, 2)), scores.sum(axis=(0, 3))

    def incidence(self, thetas: np.ndarray) -> np.ndarray:
        """The probability of each cause in each panel: shape (patients, draws, panels, causes)."""
        thetas = _matrix(thetas)
        out = self._zeros(len(thetas), self.panels, len(self.index.slots))
        expected_incidence(
            self.blocks,
            self.index,
            thetas,
            self.counts,
            self.mode_tolerance,
            self.n_past,
            self.integrator,
            out,
        )
        return self._rows(out)

    def particles(self, thetas: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
        """For `normals` (draws, each, q): log weights, paths and incidences, of shape (patients, draws, each, ...)."""
        draws, each, q = normals.shape
        # A lone patient is copied into every lane, and each lane can then draw a particle of its own.
        across = self.size == 1 and each % WIDTH == 0
        lanes = normals.reshape(draws, -1, WIDTH, q).swapaxes(2, 3) if across else normals[..., None].repeat(WIDTH, 3)
        tails = (), (self.blocks.paths.shape[3],), (self.panels, len(self.index.slots))
        outs = [self._zeros(*lanes.shape[:2], *tail) for tail in tails]
        draw_particles(self.blocks, self.index, _matrix(thetas), _matrix(lanes), self.n_past, self.integrator, *outs)
        if across:
            return tuple(np.moveaxis(out, -1, 3).reshape(1, draws, each, *tail) for out, tail in zip(outs, tails))
        return tuple(map(self._rows, outs))

    def paths_at_mode(self, thetas: np.ndarray) -> np.ndarray:
        """The coefficients of m(t) at the random effects' mode: shape (patients, draws, K)."""
        thetas = _matrix(thetas)
        return self.particles(thetas, np.zeros((len(thetas), 1, len(self.index.random))))[1][:, :, 0]
