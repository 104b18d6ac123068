"""A scenario of the simulation study: a model that generates the data, and the models that are fitted to them."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.errors import InputError
from dynrisk.formulas.expressions import variables
from dynrisk.formulas.terms import both_sides
from dynrisk.joint.model import JointModel
from dynrisk.joint.truth import Truth
from dynrisk.landmark.model import NaiveLandmark, PseudoValueLandmark, TwoStageLandmark
from dynrisk.simulation.cohorts import Population

VALIDATION = 0
"""The validation set's place among the random streams. Replicates count from 1."""


@dataclass(frozen=True)
class Protocol:
    """What all scenarios share.

    Each of `covariates` is normal, with a `mean` and a `variance`. `censoring` is uniform between two times. Visits
    start at 0, and each of `gaps` is uniform between two lengths; the last of them repeats. With
    `all_methods_in` of (5, 25), the costly methods run in the first 5 of every 25 replicates.
    """

    subjects: int
    validation_subjects: int
    landmarks: Sequence[float]
    horizons: Sequence[float]
    covariates: Mapping[str, Mapping[str, float]]
    censoring: Sequence[float]
    gaps: Sequence[Sequence[float]]
    draws: int
    interval: float
    seed: int
    all_methods_in: Sequence[int] = (5, 25)

    def __post_init__(self) -> None:
        for name in "landmarks", "horizons":
            if not (np.diff(getattr(self, name)) > 0).all():
                raise InputError(f"{name} must rise, but are {getattr(self, name)}.")
        if not all(0 < low <= high for low, high in [*self.gaps, self.censoring]):
            raise InputError("censoring and each of gaps are [shortest, longest], with both above 0.")

    def gap_limits(self) -> np.ndarray:
        """The shortest and longest of enough gaps to outlast censoring: shape (2, gaps)."""
        repeats = int(max(self.censoring[1], *self.landmarks) / self.gaps[-1][0])
        return np.transpose([*self.gaps, *[self.gaps[-1]] * repeats])

    def visits(self, rng: np.random.Generator, n: int) -> np.ndarray:
        """Each subject's planned visits."""
        low, high = self.gap_limits()
        return np.pad(rng.uniform(low, high, (n, len(low))).cumsum(axis=1), ((0, 0), (1, 0)))


def _flexible(fitted: Mapping[str, Any]) -> dict[str, Any]:
    """A spline of time for each subject and covariate, whose value and slope act with coefficients that change."""
    outcome, terms = both_sides(fitted["marker"])
    covariates = dict.fromkeys(factor for term in terms for factor in term if "time" not in variables(factor))
    spline, name = "ns(time, df=3)", Reading.of(outcome).name
    links = [f"{link}({name}){factor}" for link in ("value", "slope") for factor in ("", ":log1p(time)")]
    return {
        "marker": f"{outcome} ~ {' + '.join([spline, *(f'{covariate} * {spline}' for covariate in covariates)])}",
        "random": f"~ {spline}",
        "hazard": fitted.get("hazard", "~ 1"),
        "association": f"~ {' + '.join(links)}",
    }


@dataclass(frozen=True)
class Scenario:
    """`fitted` holds marker, random, hazard and association, which the joint and two-stage models share.

    The fitted joint model has `n_baseline_knots` interior knots, at quantiles of each replicate's follow-up times.
    `flexible` holds the formulas of a richer joint model, and is None where only the slides' methods are run.
    """

    name: str
    protocol: Protocol
    truth: Truth
    fitted: Mapping[str, Any]
    n_baseline_knots: int
    intervals: bool
    flexible: Mapping[str, Any] | None

    @classmethod
    def from_settings(cls, name: str, protocol: Mapping[str, Any], settings: Mapping[str, Any]) -> "Scenario":
        """Build it from plain values: `generating` (a joint model and its `parameters`), `fitted`, `intervals`."""
        generating, fitted = dict(settings["generating"]), dict(settings["fitted"])
        parameters, knots = generating.pop("parameters"), fitted.pop("n_baseline_knots", 1)
        truth = JointModel(**generating).with_parameters(**parameters)
        shared = Protocol(**{field.name: protocol[field.name] for field in fields(Protocol) if field.name in protocol})
        flexible = None if "point_of" in settings else settings.get("flexible") or _flexible(fitted)
        return cls(name, shared, truth, fitted, knots, settings.get("intervals", False), flexible)

    def __post_init__(self) -> None:
        """Refuse now what would make every replicate fail."""
        model, known = JointModel(**self.fitted), self.truth.inputs
        marker = model.markers[0].reading.expression
        if marker != known.marker:
            raise InputError(f"{self.name} generates the marker {known.marker!r}, but fits {marker!r}.")
        if extra := set(Inputs.numeric(known.layout, [Reading.of(marker)], model.terms()).levels) - set(known.levels):
            raise InputError(f"{self.name} fits {sorted(extra)}: add them to its generating model, with 0 if idle.")
        if missing := set(known.levels) - set(self.protocol.covariates):
            raise InputError(f"{self.name} uses {sorted(missing)}, which are not among the covariates.")
        if self.protocol.landmarks[-1] + self.protocol.horizons[-1] > self.truth.follow_up:
            raise InputError(f"The last window of {self.name} ends after its follow_up, {self.truth.follow_up:g}.")
        self.landmark_models()

    def stream(self, replicate: int, purpose: int = 0) -> np.random.Generator:
        """Random numbers that depend on the seed, the scenario's name and the replicate's number, and no more."""
        return np.random.default_rng([self.protocol.seed, zlib.crc32(self.name.encode()), replicate, purpose])

    def population(self, n: int, rng: np.random.Generator) -> Population:
        """Subjects with their covariates, paths and event times."""
        covariates = {
            name: rng.normal(normal["mean"], np.sqrt(normal["variance"]), n)
            for name, normal in sorted(self.protocol.covariates.items())
        }
        return Population.draw(self.truth, n, covariates, rng)

    def learning_cohort(self, replicate: int) -> Cohort:
        """One replicate's data."""
        rng, n, (first, last) = self.stream(replicate), self.protocol.subjects, self.protocol.censoring
        return self.population(n, rng).observe(self.protocol.visits, rng.uniform(first, last, n), rng)

    def validation_cohort(self) -> Cohort:
        """The subjects for whom every replicate predicts. None is censored before the end of follow-up.

        Their random numbers do not depend on the scenario, so scenarios with one truth have the same subjects.
        """
        rng = np.random.default_rng([self.protocol.seed, VALIDATION])
        return self.population(self.protocol.validation_subjects, rng).observe(self.protocol.visits, None, rng)

    def joint_model(self, cohort: Cohort) -> JointModel:
        """The joint model to fit to a replicate."""
        return JointModel(**self.fitted, baseline_knots=self._knots(cohort))

    def flexible_model(self, cohort: Cohort) -> JointModel:
        """The richer joint model, on the same baseline knots."""
        return JointModel(**(self.flexible or {}), baseline_knots=self._knots(cohort))

    def _knots(self, cohort: Cohort) -> list[float]:
        return np.quantile(cohort.event_time, np.linspace(0, 1, self.n_baseline_knots + 2)[1:-1]).tolist()

    def runs_all_methods(self, replicate: int) -> bool:
        """Whether the flexible model and the stack are fitted to this replicate."""
        first, of_every = self.protocol.all_methods_in
        return self.flexible is not None and (replicate - 1) % of_every < first

    def landmark_models(self) -> tuple[NaiveLandmark, TwoStageLandmark, PseudoValueLandmark]:
        """The landmark models to fit to every replicate."""
        cells: dict[str, Any] = {"landmarks": self.protocol.landmarks, "horizons": self.protocol.horizons}
        return (
            NaiveLandmark(self.truth.inputs.marker, hazard=self.fitted.get("hazard", "~ 1"), **cells),
            TwoStageLandmark(**self.fitted, **cells),
            PseudoValueLandmark(**self.fitted, **cells),
        )
