"""A joint model's terms once they are fixed: what theta means, and the arrays that the kernels need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynrisk.arguments import whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.formulas.design import Design, require_independent
from dynrisk.formulas.expressions import Memory, evaluate
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.patient import Index
from dynrisk.markers.summary import Label, marker_labels
from dynrisk.markers.trajectory import ASSOCIATIONS, Trajectory
from dynrisk.numerics.rules import legendre
from dynrisk.numerics.splines import b_splines

MOST_TIME_NODES = 100  # past this they are doubled no more
_HISTORY_NODES = 8  # over the time before a landmark, which only tilts the random effects
_SMOOTH = 12  # a hazard that needs more time nodes than this needs them all before a landmark too


@dataclass(frozen=True)
class Structure:
    """log hazard of a cause = B(t)'baseline + w'gamma + factor(t) * sum of alpha * (value, slope or area of m).

    `hazards` and `associations` have one entry for each cause. `knots` is the baseline's full knot vector.
    `time_nodes` is the number of Gauss-Legendre nodes over a patient's follow-up.
    """

    inputs: Inputs
    trajectory: Trajectory
    causes: tuple[str, ...]
    hazards: tuple[Design, ...]
    associations: tuple[tuple[str, ...], ...]
    knots: np.ndarray
    factor: str | None
    factor_memory: Memory
    time_nodes: int

    def __post_init__(self) -> None:
        whole_number(self.time_nodes, "time_nodes", 1, 2 * MOST_TIME_NODES)

    @property
    def follow_up(self) -> float:
        """The time at which the baseline hazard ends."""
        return self.trajectory.span

    @cached_property
    def covariate_names(self) -> list[str]:
        """The columns of w, over all causes."""
        return list(dict.fromkeys(name for design in self.hazards for name in design.names))

    @cached_property
    def terms(self) -> list[str]:
        """The association terms that any cause has."""
        return [term for term in ASSOCIATIONS if any(term in chosen for chosen in self.associations)]

    @cached_property
    def _columns(self) -> list[tuple[str, str]]:
        splines = [("baseline", f"spline {i + 1}") for i in range(len(self.knots) - 4)]
        return [
            *(("hazard", n) for n in self.covariate_names),
            *(("association", t) for t in self.terms),
            *splines,
        ]

    @cached_property
    def labels(self) -> list[Label]:
        """The part, cause and term of each entry of theta."""
        labels = marker_labels(self.trajectory)
        for cause, design, chosen in zip(self.causes, self.hazards, self.associations):
            has = {"hazard": design.names, "association": chosen}
            labels += [(part, cause, term) for part, term in self._columns if term in has.get(part, [term])]
        return labels

    @cached_property
    def index(self) -> Index:
        """Where the kernels find each coefficient."""
        place = {label: i for i, label in enumerate(self.labels)}
        slots = [[place.get((part, cause, term), -1) for part, term in self._columns] for cause in self.causes]
        return self.trajectory.index._replace(slots=np.array(slots))

    def slots(self, part: str, cause: str | None = None) -> np.ndarray:
        """The positions in theta of one part's coefficients."""
        return np.array([i for i, label in enumerate(self.labels) if label[:2] == (part, cause)], dtype=int)

    def covariates(self, histories: Histories) -> np.ndarray:
        """w: shape (patients, columns)."""
        result = np.empty((len(histories), len(self.covariate_names)))
        for design in self.hazards:
            columns = [self.covariate_names.index(name) for name in design.names]
            result[:, columns] = design.covariate_columns(histories.covariates, histories.ids)
        return result

    def paths(self, times: np.ndarray) -> np.ndarray:
        """Each association term applied to the marker's functions of time: shape (*times, terms, K)."""
        result = np.empty((*times.shape, len(self.terms), len(self.trajectory.functions)))
        for a, term in enumerate(self.terms):
            result[..., a, :] = self.trajectory.basis(times, term)
        if self.factor is not None:
            result *= self.factor_at(times)[..., None, None]
        return result

    def factor_at(self, times: np.ndarray) -> np.ndarray:
        """What multiplies every association term at each time."""
        if self.factor is None:
            return np.ones(times.shape)
        return evaluate(self.factor, {self.trajectory.time: times.ravel()}, self.factor_memory).reshape(times.shape)

    def coefficients(self, thetas: np.ndarray) -> list[np.ndarray]:
        """gamma, alpha and the baseline's coefficients, each (..., causes, columns), with 0 where a cause has none."""
        dense = np.where(self.index.slots >= 0, thetas[..., self.index.slots], 0.0)
        return np.split(dense, np.cumsum([len(self.covariate_names), len(self.terms)]), axis=-1)

    def log_hazards(self, theta: np.ndarray, histories: Histories, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For known path coefficients (patients, K), at shared times: shape (patients, times, causes)."""
        gamma, alpha, baseline = self.coefficients(theta)
        by_path = np.tensordot(path, np.einsum("tak,ca->ktc", self.paths(times), alpha), 1)
        return by_path + b_splines(times, self.knots) @ baseline.T + (self.covariates(histories) @ gamma.T)[:, None]

    def _batch(
        self,
        histories: Histories,
        past: np.ndarray,
        n_past: int,
        later: np.ndarray,
        weights: np.ndarray,
        event: np.ndarray,
        per_panel: int,
    ) -> Batch:
        nodes, unit_weights, _ = legendre(n_past)
        times = np.hstack([past[:, None] * nodes, later])
        with np.errstate(divide="ignore"):
            log_weight = np.log(np.hstack([past[:, None] * unit_weights, weights]))
        rows = self.trajectory.rows(histories)._replace(
            covariates=self.covariates(histories),
            event=event,
            log_weight=log_weight,
            baseline=b_splines(times, self.knots),
            paths=self.paths(times),
        )
        return Batch(rows, self.index, n_past, per_panel)

    def likelihood(self, histories: Histories, time: float | np.ndarray, cause: int | np.ndarray = 0) -> Batch:
        """For p(visits, follow-up to `time`, `cause` | theta), where cause 0 means still event-free."""
        end = np.atleast_1d(np.asarray(time, dtype=float))
        event = np.broadcast_to(cause, len(histories))[:, None] == np.arange(1, len(self.causes) + 1)
        return self._batch(histories, end, self.time_nodes, end[:, None], np.ones((len(end), 1)), event, 1)

    def forecast(self, histories: Histories, edges: np.ndarray, per_panel: int) -> Batch:
        """For the panels between `edges`, which start at the landmark: one row of them, or one for each patient."""
        edges = np.atleast_2d(edges)
        nodes, weights, _ = legendre(per_panel)
        widths = np.diff(edges)[..., None]
        later = (edges[:, :-1, None] + widths * nodes).reshape(len(edges), -1)
        no_event = np.zeros((len(histories), len(self.causes)))
        return self._batch(
            histories,
            edges[:, 0],
            _HISTORY_NODES if self.time_nodes <= _SMOOTH else self.time_nodes,
            later,
            (widths * weights).reshape(later.shape),
            no_event,
            per_panel,
        )

    def require_identified(self, histories: Histories) -> None:
        """Refuse a hazard term that a free baseline hazard and the other terms could imitate exactly."""
        times = self.follow_up * legendre(4)[0]
        # Any values in general position would do: only the rank matters.
        generic = np.random.default_rng(0).normal
        beta = generic(size=len(self.trajectory.fixed.names))
        effects = generic(size=(len(histories), len(self.index.random)))
        sizes = np.concatenate([np.abs(m).max(axis=0) for m in self.trajectory.matrices(histories)])
        path = self.trajectory.coefficients(histories, beta / sizes[: len(beta)], effects / sizes[len(beta) :])
        terms = np.tensordot(path, self.paths(times), (1, 2)).reshape(len(histories) * len(times), -1)
        columns = np.hstack([np.repeat(self.covariates(histories), len(times), axis=0), terms])
        names = np.array([*self.covariate_names, *self.terms], dtype=object)
        baseline = np.tile(np.eye(len(times)), (len(histories), 1))
        for cause, slots in zip(self.causes, self.index.slots):
            used = slots[: len(names)] >= 0
            require_independent(
                np.hstack([baseline, columns[:, used]]),
                [*["baseline"] * len(times), *names[used]],
                f"the hazard of {cause}",
            )
