"""A joint model's terms once they are fixed, and what each entry of theta means."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynrisk.arguments import whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.formulas.strata import Strata
from dynrisk.joint.baseline import Baseline
from dynrisk.joint.links import Hazard, Links
from dynrisk.kernels.patient import HazardIndex
from dynrisk.markers.summary import Label, marker_labels
from dynrisk.markers.trajectory import Trajectory

MOST_TIME_NODES = 100  # past this they are doubled no more


@dataclass(frozen=True)
class Structure:
    """log hazard of a cause = B(t)'baseline of the stratum + gamma'(covariate columns) + alpha'(association columns).

    After the markers' parameters, theta has each cause's gamma, alpha and baselines. `time_nodes` is the number of
    Gauss-Legendre nodes over a patient's follow-up. The counts are the learning cohort's, where they were recorded.
    """

    inputs: Inputs
    trajectory: Trajectory
    causes: tuple[str, ...]
    hazards: tuple[Hazard, ...]
    baseline: Baseline
    strata: Strata
    time_nodes: int
    n_patients: int | None = None
    n_events: dict[str, int] | None = None

    def __post_init__(self) -> None:
        whole_number(self.time_nodes, "time_nodes", 1, 2 * MOST_TIME_NODES)

    def with_time_nodes(self, count: int) -> "Structure":
        """The same with another number of time nodes, and without working anything out again."""
        result = object.__new__(Structure)
        vars(result).update(vars(self), time_nodes=count)
        return result

    @cached_property
    def labels(self) -> list[Label]:
        """Of each entry of theta."""
        labels, markers = marker_labels(self.trajectory), self.trajectory.names
        for cause, hazard in zip(self.causes, self.hazards, strict=True):
            labels += [Label("hazard", cause, name) for name in hazard.covariates.names]
            terms = zip(hazard.association.design.names, hazard.association.features, strict=True)
            labels += [Label("association", cause, name, markers[feature.marker]) for name, feature in terms]
            for stratum in dict.fromkeys(self.strata.names(hazard.strata)):
                labels += [Label("baseline", cause, _spline(i, stratum)) for i in range(self.baseline.size)]
        return labels

    def slots(self, part: str, cause: str | None = None) -> np.ndarray:
        """The positions in theta of one part's coefficients."""
        return np.array([i for i, label in enumerate(self.labels) if label[:2] == (part, cause)], dtype=int)

    @cached_property
    def column_slots(self) -> np.ndarray:
        """The positions in theta of the coefficients of `links.columns`."""
        return np.flatnonzero([label.part in ("hazard", "association") for label in self.labels])

    @cached_property
    def spline_slots(self) -> np.ndarray:
        """The positions in theta of the baselines' coefficients: shape (causes, strata, splines)."""
        starts = [
            [self.labels.index(Label("baseline", cause, _spline(0, name))) for name in self.strata.names(hazard.strata)]
            for cause, hazard in zip(self.causes, self.hazards)
        ]
        return np.array(starts)[..., None] + np.arange(self.baseline.size)

    @cached_property
    def corners(self) -> np.ndarray:
        """The times at which a term such as I(year > 2) jumps, or a change stops reaching back to time 0."""
        designs = [d for h in self.hazards for d in (h.covariates, h.association.design)]
        designs += [d for path in self.trajectory.paths for d in (path.fixed, path.random)]
        factors = " ".join({f for design in designs for product in design.of_time for f, _ in product})
        time, number = rf"`?{re.escape(self.inputs.layout.time)}`?", r"(\d*\.?\d+(?:[eE][-+]?\d+)?)"
        compared = re.findall(rf"\({time}\s*[<>]=?\s*{number}\)|\({number}\s*[<>]=?\s*{time}\)", factors)
        windows = [feature.over for hazard in self.hazards for feature in hazard.association.features]
        times = np.unique([*(float(a or b) for a, b in compared), *windows])
        return times[(times > self.baseline.start) & (times < self.baseline.end)]

    @cached_property
    def links(self) -> Links:
        """The hazards' columns."""
        edges = np.array([self.baseline.start, *self.corners, self.baseline.end])
        shares = np.union1d(np.geomspace(1e-4, 0.99, 64), np.linspace(0.004, 1, 128))
        return Links(self.trajectory, self.hazards, (edges[:-1, None] + np.diff(edges)[:, None] * shares).ravel())

    @cached_property
    def index(self) -> HazardIndex:
        """Where the kernels find each coefficient."""
        weights, trajectory = self.links.weights, self.trajectory
        column, function, source = np.nonzero(weights)
        target = trajectory.n_functions + 1 + self.links.cause[column] * weights.shape[1] + function
        multiplier = trajectory.blocks.beta.stop + trajectory.n_effects + column
        return HazardIndex(
            links=np.column_stack([target, self.column_slots[column], multiplier, source]),
            link_weights=weights[column, function, source],
            active=np.unique(target[np.isin(source, trajectory.index.random[:, 0])]),
            baselines=np.array(self.spline_slots[..., 0], order="C"),
            n_splines=self.baseline.size,
            n_functions=weights.shape[1],
        )

    def stratum(self, histories: Histories, patient: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Of patients (positions), just before times."""
        if not self.strata.factors:
            return np.zeros(len(patient), dtype=int)
        return self.strata.of(histories.covariates_at(patient, times, just_before=True), histories.ids[patient])

    def log_hazards(self, theta: np.ndarray, histories: Histories, path: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For known coefficients of the paths (patients, K): shape (patients, times, causes).

        `times` is one list for everyone, or a row for each patient.
        """
        links, shape = self.links, (len(histories), times.shape[-1])
        by_cause = theta[self.column_slots, None] * (links.cause[:, None] == np.arange(len(self.causes)))
        result = links.on_grid(histories, times) @ (np.swapaxes(links.coefficients(histories, path), 1, 2) @ by_cause)
        baselines = np.tensordot(self.baseline.splines(times), theta[self.spline_slots].T, 1)
        if not self.strata.factors:
            return result + baselines[..., 0, :]
        stratum = self.stratum(histories, np.indices(shape)[0].ravel(), np.broadcast_to(times, shape).ravel())
        everyone = np.broadcast_to(baselines, (*shape, *baselines.shape[-2:]))
        return result + np.take_along_axis(everyone, stratum.reshape(*shape, 1, 1), axis=2)[:, :, 0]


def _spline(number: int, stratum: str) -> str:
    return f"spline {number + 1}" + (f" ({stratum})" if stratum else "")
