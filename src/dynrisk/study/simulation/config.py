"""The configuration of the simulation study."""

from typing import Literal, Self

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


class Formulas(Settings):
    """The arguments that joint and two-stage models share."""

    marker: str
    random: str = "~ 1"
    hazard: str | dict[str, str] = "~ 1"
    association: Association | dict[str, Association] = Field(["value"], min_length=1)  # type: ignore[assignment]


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


class ScenarioSettings(Settings):
    """One scenario."""

    title: str | None = None
    generating: Generating
    fitted: Fitted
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
                scenario = Scenario.from_settings(name, protocol, self.scenarios[name].model_dump())
            except ValueError as error:
                raise ValueError(f"scenarios.{name}: {error}") from None
            if place == 0 and max(last.landmarks) + last.horizon > scenario.truth.follow_up:
                raise ValueError(f"example_patient looks past the follow_up of {name}")
        return self
