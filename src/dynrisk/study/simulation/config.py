"""The configuration of the simulation study."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.settings import Association, Name, Range, Settings


class Normal(Settings):
    """A covariate's distribution."""

    mean: float
    variance: PositiveFloat


class ProtocolSettings(Settings):
    """See `Protocol`."""

    subjects: int = Field(ge=20)
    validation_subjects: int = Field(ge=2)
    landmarks: list[NonNegativeFloat] = Field(min_length=1)
    horizons: list[PositiveFloat] = Field(min_length=1)
    draws: int = Field(ge=20, le=100_000)
    interval: float = Field(gt=0, lt=1)
    covariates: dict[str, Normal]
    censoring: Range
    gaps: list[Range] = Field(min_length=1)
    all_methods_in: tuple[PositiveInt, PositiveInt] = (5, 25)


class Formulas(Settings):
    """The arguments that joint and two-stage models share."""

    marker: str
    random: str = "~ 1"
    hazard: str | dict[str, str] = "~ 1"
    association: Association = "value"


class Parameters(Settings):
    """The arguments of `JointModel.with_parameters`."""

    follow_up: PositiveFloat
    marker: dict[str, float]
    sigma: PositiveFloat
    covariance: list[list[float]]
    hazard: dict[str, dict[str, float]] = Field({})
    association: dict[str, dict[str, float]]
    baseline: dict[str, float | list[float]]


class Generating(Formulas):
    """The joint model that a scenario's data come from."""

    baseline_knots: list[PositiveFloat] = Field([])
    association_factor: str | None = None
    parameters: Parameters


class Fitted(Formulas):
    """The models that are fitted to each replicate."""

    n_baseline_knots: NonNegativeInt = 1


class Published(Settings):
    """Mean counts to print beside the run's: at risk by landmark, and events by cause, landmark and horizon."""

    landmarks: list[NonNegativeFloat]
    horizons: list[PositiveFloat]
    at_risk: list[NonNegativeFloat]
    events: dict[str, list[list[NonNegativeFloat]]] = Field({})

    @model_validator(mode="after")
    def _one_count_each(self) -> Self:
        shape = [len(self.horizons)] * len(self.landmarks)
        if len(self.at_risk) != len(shape) or any(list(map(len, rows)) != shape for rows in self.events.values()):
            raise ValueError("at_risk needs a count for each landmark, and events a row of counts by horizon")
        return self


class SweepPoint(Settings):
    """The `parameters` that replace a scenario's own at another `value` of its sweep."""

    value: float
    parameters: dict[str, Any]


class Sweep(Settings):
    """What is varied, its `value` in the scenario itself, and other points, which run a `share` of replicates."""

    label: str
    value: float
    points: list[SweepPoint] = Field(min_length=1)
    share: float = Field(default=0.2, gt=0, le=1)


class ScenarioSettings(Settings):
    """One scenario."""

    title: str | None = None
    about: str | None = None
    generating: Generating
    fitted: Fitted
    flexible: Formulas | None = None
    sweep: Sweep | None = None
    intervals: bool = False
    illustrate: list[Literal["association", "trajectories"]] = Field([])
    published: Published | None = None


class ExamplePatient(Settings):
    """When the first scenario's example patient gets predictions, and how far ahead."""

    landmarks: list[NonNegativeFloat] = Field(min_length=1)
    horizon: PositiveFloat


class Simulation(Settings):
    """The scenarios, and what they share."""

    use_scenarios: list[Name] | None = Field(None, min_length=1)
    batch_size: PositiveInt = 25
    protocol: ProtocolSettings
    example_patient: ExamplePatient
    scenarios: dict[Name, ScenarioSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _usable(self) -> Self:
        protocol, last = self.protocol.model_dump() | {"seed": 0}, self.example_patient
        for place, name in enumerate(self.use_scenarios or self.scenarios):
            if name not in self.scenarios:
                raise ValueError(f"use_scenarios names {name!r}, but only {list(self.scenarios)} are defined")
            try:
                each = with_sweeps({name: self.scenarios[name].model_dump(exclude_none=True)})
                for settings in each.values():
                    Parameters.model_validate(settings["generating"]["parameters"])
                scenario, *_ = (Scenario.from_settings(key, protocol, settings) for key, settings in each.items())
            except ValueError as error:
                raise ValueError(f"scenarios.{name}: {error}") from None
            if place == 0 and max(last.landmarks) + last.horizon > scenario.truth.follow_up:
                raise ValueError(f"example_patient looks past the follow_up of {name}")
        return self


def with_sweeps(scenarios: Mapping[str, Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The scenarios, and after them one for each other point of a sweep, with the slides' methods alone."""
    result = dict(scenarios)
    for name, settings in scenarios.items():
        sweep, generating = settings.get("sweep", {"points": []}), settings["generating"]
        for number, point in enumerate(sweep["points"], 1):
            result[f"{name}__{number}"] = {
                "point_of": name,
                "sweep": {**sweep, "value": point["value"], "points": []},
                "generating": generating | {"parameters": generating["parameters"] | point["parameters"]},
                "fitted": settings["fitted"],
                "illustrate": [],
            }
    return result


def replicates_of(scenario: Mapping[str, Any], replicates: int) -> int:
    """A sweep's other points get only their share."""
    return max(math.ceil(scenario["sweep"]["share"] * replicates), 2) if "point_of" in scenario else replicates
