"""The marker's design: m(t) = F(t)' coefficients, where F holds the formulas' few functions of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design, Product, Term, multiply, require_independent
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.patient import Blocks, Index
from dynrisk.numerics.rules import legendre

ASSOCIATIONS = ("value", "slope", "area")
MOST_RANDOM_EFFECTS = 8

_SLOPE_STEP = 1e-6  # of the time span: truncation and rounding errors are both near 1e-10
_AREA_PANELS = 512


def association_terms(association: str | Sequence[str]) -> tuple[str, ...]:
    """The chosen terms among value, slope and area, in that order."""
    chosen = [association] if isinstance(association, str) else association
    if not isinstance(chosen, list | tuple) or any(term not in ASSOCIATIONS for term in chosen):
        raise InputError(f"association lists any of {', '.join(ASSOCIATIONS)}, not {association!r}.")
    return tuple(term for term in ASSOCIATIONS if term in chosen)


@dataclass(frozen=True)
class Trajectory:
    """The fixed and random designs, frozen at the fit. `span` is the longest time, and sets numerical steps."""

    time: str
    fixed: Design
    random: Design
    span: float

    @classmethod
    def learn(
        cls, fixed: Sequence[Term], random: Sequence[Term], histories: Histories, time: str, span: float
    ) -> "Trajectory":
        """Expand both formulas on the visits."""
        data = {name: values[histories.patient] for name, values in histories.covariates.items()}
        ids = histories.ids[histories.patient]
        designs = [Design.learn(terms, {**data, time: histories.time}, time, ids) for terms in (fixed, random)]
        if not designs[0].names or not 1 <= len(designs[1].names) <= MOST_RANDOM_EFFECTS:
            raise InputError(
                f"The marker needs at least one fixed effect and from 1 to {MOST_RANDOM_EFFECTS} random effects; "
                f"the formulas give {len(designs[0].names)} and {len(designs[1].names)}."
            )
        return cls(time, designs[0], designs[1], span)

    @cached_property
    def functions(self) -> tuple[Product, ...]:
        """The distinct functions of time."""
        return tuple(dict.fromkeys(self.fixed.of_time + self.random.of_time))

    @cached_property
    def index(self) -> Index:
        """Each column's function of time, for a model with no hazard."""
        fixed, random = (np.array([self.functions.index(f) for f in d.of_time]) for d in (self.fixed, self.random))
        return Index(fixed, random, np.zeros((0, 0), dtype=np.int64))

    def basis(self, times: np.ndarray | float, term: str = "value") -> np.ndarray:
        """F, its derivative ("slope") or its integral from 0 ("area"), in a new last axis."""
        times = np.asarray(times, dtype=float)
        if term == "slope":
            after, before = times + _SLOPE_STEP * self.span, np.maximum(times - _SLOPE_STEP * self.span, 0)
            return (self.basis(after) - self.basis(before)) / (after - before)[..., None]
        if term == "area":
            width = self.span / _AREA_PANELS
            whole = (times / width).astype(int)
            edges = np.arange(whole.max(initial=0) + 1) * width
            pieces = self._integral(edges, edges + width)
            return (pieces.cumsum(axis=0) - pieces)[whole] + self._integral(edges[whole], times)
        memory = {**self.fixed.memory, **self.random.memory}
        values = multiply(self.functions, {self.time: times.ravel()}, memory, times.size)
        return values.reshape(*times.shape, len(self.functions))

    def _integral(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        width = stop - start
        return sum(w * self.basis(start + x * width) for x, w in zip(*legendre(2)[:2])) * width[..., None]

    def multipliers(self, histories: Histories) -> np.ndarray:
        """Each fixed and then each random column's function of the covariates: shape (patients, p + q)."""
        return np.hstack([d.covariate_columns(histories.covariates, histories.ids) for d in (self.fixed, self.random)])

    def matrices(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """X and Z at the visits."""
        columns = np.concatenate(self.index[:2])
        both = self.basis(histories.time)[:, columns] * self.multipliers(histories)[histories.patient]
        return both[:, : len(self.fixed.names)], both[:, len(self.fixed.names) :]

    def checked_matrices(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """X and Z, if the visits can identify the mixed model."""
        x, z = self.matrices(histories)
        require_independent(x, self.fixed.names, "the marker's fixed effects")
        require_independent(z, self.random.names, "the marker's random effects")
        if histories.n_visits.max() < 2:
            raise InputError("No patient has two visits, so measurement error cannot be told from the random effects.")
        return x, z

    def coefficients(self, histories: Histories, beta: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """The coefficients of m(t) given each patient's random effects (patients, q): shape (patients, K)."""
        weights = np.hstack([np.broadcast_to(beta, (len(histories), len(beta))), effects])
        return (self.multipliers(histories) * weights) @ np.eye(len(self.functions))[np.concatenate(self.index[:2])]

    def rows(self, histories: Histories) -> Blocks:
        """The kernels' data for the marker alone: the visits reduce to their cross-products."""
        n, k = len(histories), len(self.functions)
        columns = [*self.basis(histories.time).T, histories.value]
        moments = np.empty((n, k + 1, k + 1))
        for i, j in zip(*np.tril_indices(k + 1)):
            moments[:, i, j] = moments[:, j, i] = np.bincount(histories.patient, columns[i] * columns[j], n)
        none = np.zeros((n, 0))
        nodes = np.zeros((1, 0)), np.zeros((1, 0, 0)), np.zeros((1, 0, 0, k))
        return Blocks(histories.n_visits, moments, self.multipliers(histories), none, none, *nodes)

    def batch(self, histories: Histories) -> Batch:
        """The kernels for the mixed model alone. Its integrand is Gaussian, so one node is exact."""
        return Batch(self.rows(histories), self.index, n_past=0)

    @property
    def n_parameters(self) -> int:
        """The length of [beta, log sigma, L by rows], with which every theta starts."""
        q = len(self.random.names)
        return len(self.fixed.names) + 1 + q * (q + 1) // 2

    def split(self, thetas: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """beta, sigma and the root L of D = L L', for one theta or a stack of them."""
        p, q = len(self.fixed.names), len(self.random.names)
        root = np.zeros((*thetas.shape[:-1], q, q))
        root[(..., *np.tril_indices(q))] = thetas[..., p + 1 : self.n_parameters]
        return thetas[..., :p], np.exp(thetas[..., p]), root

    @staticmethod
    def join(beta: np.ndarray, sigma: float, root: np.ndarray) -> np.ndarray:
        """The inverse of `split`."""
        return np.concatenate([beta, [np.log(sigma)], root[np.tril_indices(len(root))]])
