"""All markers' paths together: where each part lies in theta, and the arrays that the kernels need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import InputError
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.packing import Values
from dynrisk.kernels.paths import MarkerData, MarkerIndex
from dynrisk.markers.marker import Marker
from dynrisk.markers.path import Path

COVARIANCES = ("full", "by_marker", "diagonal")
MOST_RANDOM_EFFECTS = 40


class Blocks(NamedTuple):
    """Where the parts of theta lie: every marker's beta, their families' shapes, the root L of D, and the hazards."""

    beta: slice
    shapes: slice
    root: slice
    hazards: slice


class Spans(NamedTuple):
    """Where one marker lies: in theta, among the random effects, and among the paths' coefficients."""

    beta: slice
    shapes: slice
    effects: slice
    functions: slice


def check_covariance(covariance: str) -> None:
    """Refuse an unknown form of D."""
    if covariance not in COVARIANCES:
        raise InputError(f"covariance is one of {', '.join(COVARIANCES)}; not {covariance!r:.80}.")


@dataclass(frozen=True)
class Trajectory:
    """The markers' designs. Their random effects are b = L u, with u standard normal and L lower triangular."""

    paths: tuple[Path, ...]
    covariance: str = "full"

    def __post_init__(self) -> None:
        check_covariance(self.covariance)
        if self.n_effects > MOST_RANDOM_EFFECTS:
            raise InputError(f"A model has at most {MOST_RANDOM_EFFECTS} random effects, not {self.n_effects}.")

    @classmethod
    def learn(
        cls, markers: Sequence[Marker], inputs: Inputs, histories: Histories, span: float, covariance: str = "full"
    ) -> "Trajectory":
        """Expand each marker's formulas on its own values. `span` is the longest time."""
        paths = (Path.learn(marker, number, inputs, histories, span) for number, marker in enumerate(markers))
        return cls(tuple(paths), covariance)

    @property
    def names(self) -> list[str]:
        """The markers' names."""
        return [path.name for path in self.paths]

    @property
    def n_effects(self) -> int:
        """q, over all markers."""
        return sum(len(path.random.names) for path in self.paths)

    @cached_property
    def spans(self) -> list[Spans]:
        """Each marker's."""
        sizes = [
            (len(p.fixed.names), len(p.family.shape_names(p.levels)), len(p.random.names), len(p.functions))
            for p in self.paths
        ]
        stops = np.cumsum(sizes, axis=0)
        stops[:, 1] += stops[-1, 0]
        return [Spans(*map(slice, start.tolist(), stop.tolist())) for start, stop in zip(stops - sizes, stops)]

    @cached_property
    def free(self) -> np.ndarray:
        """Which entries of L are in theta, which holds them by rows."""
        marker = np.concatenate([np.full(len(path.random.names), k) for k, path in enumerate(self.paths)])
        group = {"full": 0 * marker, "by_marker": marker, "diagonal": np.arange(len(marker))}[self.covariance]
        return np.tril(group[:, None] == group)

    @cached_property
    def blocks(self) -> Blocks:
        """Of theta."""
        beta, shapes = self.spans[-1].beta.stop, self.spans[-1].shapes.stop
        root = shapes + int(self.free.sum())
        return Blocks(slice(0, beta), slice(beta, shapes), slice(shapes, root), slice(root, None))

    def split(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """beta, the shapes and L, for one theta or a stack of them."""
        root = np.zeros((*thetas.shape[:-1], *self.free.shape))
        root[..., self.free] = thetas[..., self.blocks.root]
        return thetas[..., self.blocks.beta], thetas[..., self.blocks.shapes], root

    def by_marker(self, shapes: np.ndarray) -> list[np.ndarray]:
        """Each marker's part of the shapes, along their last axis."""
        return np.split(shapes, [at.shapes.start - self.blocks.shapes.start for at in self.spans[1:]], axis=-1)

    def join(self, beta: np.ndarray, shapes: np.ndarray, root: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        return np.concatenate([beta, shapes, root[self.free]])

    @cached_property
    def index(self) -> MarkerIndex:
        """Where the kernels find each part."""
        pairs = list(zip(self.paths, self.spans))
        columns = [np.split(at.functions.start + path.function_of, [len(path.fixed.names)]) for path, at in pairs]
        fixed, random = map(np.concatenate, zip(*columns))
        lengths = self.free.sum(axis=1)
        rows = np.column_stack([random, self.free.argmax(axis=1), self.blocks.root.start + lengths.cumsum() - lengths])
        markers = [
            (s.functions.start, s.functions.stop, p.family.code, s.shapes.start, s.shapes.stop) for p, s in pairs
        ]
        return MarkerIndex(fixed, rows, np.array(markers))

    @property
    def n_functions(self) -> int:
        """K, the number of the paths' coefficients."""
        return self.spans[-1].functions.stop

    def multipliers(self, histories: Histories) -> np.ndarray:
        """All fixed and then all random columns' functions of the constant covariates: shape (patients, p + q)."""
        each = [np.split(path.multipliers(histories), [len(path.fixed.names)], axis=1) for path in self.paths]
        return np.hstack([part for parts in zip(*each) for part in parts])

    def coefficients(self, histories: Histories, beta: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The paths' coefficients (patients, K), given the random effects: (patients, q), or (q) for everyone."""
        n, index = len(histories), self.index
        weights = np.hstack([np.broadcast_to(beta, (n, len(beta))), np.broadcast_to(effects, (n, self.n_effects))])
        functions = np.eye(self.n_functions)[np.concatenate([index.fixed, index.random[:, 0]])]
        return (self.multipliers(histories) * weights) @ functions

    def at(self, histories: Histories, coefficients: np.ndarray, times: np.ndarray, kind: str = "value") -> np.ndarray:
        """Each marker's path m, or its slope: shape (markers, patients, times, draws).

        `coefficients` is (patients, draws, K). `times` is one list for everyone, or a row for each patient.
        """
        if any(path.varying for path in self.paths):
            times = np.broadcast_to(times, (len(histories), np.shape(times)[-1]))
        whose, by_draw = (histories, np.arange(len(histories))[:, None]), np.swapaxes(coefficients, 1, 2)
        bases = (path.basis(np.asarray(times, dtype=float), kind, whose=whose) for path in self.paths)
        return np.array([basis @ by_draw[:, at.functions] for basis, at in zip(bases, self.spans)])

    def rows(self, histories: Histories) -> tuple[MarkerData, MarkerIndex, Values]:
        """The kernels' data. Exact Gaussian values reduce to their cross-products, and each other one is a term."""
        n, width = len(histories), max(len(path.functions) for path in self.paths)
        moments, totals = np.zeros((n, self.n_functions, width + 1)), np.zeros((n, len(self.paths), 2))
        is_term = (histories.censoring != 0) | np.array([p.family_name != "gaussian" for p in self.paths])[
            histories.marker
        ]
        group = (histories.patient * len(self.paths) + histories.marker)[is_term]
        terms = np.zeros((len(group), width + 3))
        for number, (path, at) in enumerate(zip(self.paths, self.spans)):
            mine = histories.marker == number
            own, exact = histories.rows(mine), ~is_term[mine]
            basis = path.at_values(own)
            terms[mine[is_term], : basis.shape[1]] = basis[~exact]
            patient, y, columns = own.patient[exact], own.value[exact], basis[exact].T
            totals[:, number, 0], totals[:, number, 1] = np.bincount(patient, None, n), np.bincount(patient, y * y, n)
            of_marker = moments[:, at.functions]
            for i, column in enumerate(columns):
                of_marker[:, i, -1] = np.bincount(patient, column * y, n)
                for j in range(i + 1):
                    of_marker[:, i, j] = of_marker[:, j, i] = np.bincount(patient, column * columns[j], n)
        terms[:, -3], terms[:, -2], terms[:, -1] = histories.value[is_term], histories.censoring[is_term], 1.0
        counts = np.bincount(group, minlength=n * len(self.paths)).reshape(n, -1)
        values = Values(counts, terms[np.argsort(group, kind="stable")])
        return MarkerData(moments, totals, self.multipliers(histories)), self.index, values

    def batch(self, histories: Histories) -> Batch:
        """The kernels for the mixed model alone. With exact Gaussian values it needs no quadrature."""
        return Batch(*self.rows(histories))
