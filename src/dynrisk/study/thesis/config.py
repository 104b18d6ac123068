"""The configuration of the cohorts and of the thesis's analysis."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from dynrisk.cohort.causes import by_cause
from dynrisk.joint.priors import Priors
from dynrisk.study.settings import Association, Covariance, Markers, Name, Range, Settings
from dynrisk.study.thesis.cohorts import joint_model
from dynrisk.study.thesis.stand_in import generating_model
from dynrisk.study.workflow import model_settings, panel_settings, validation_settings

Status = str | int | float | bool
Quantity = Literal[
    "patients",
    "visits",
    "events",
    "median follow-up",
    "median observed time",
    "longest follow-up",
    "median visits per patient",
]
ShapeAndRate = tuple[PositiveFloat, PositiveFloat]


class Columns(Settings):
    """Options of `Cohort`. Those left out keep its defaults."""

    id: str | None = None
    time: str | None = None
    event_time: str | None = None
    status: str | None = None
    censored: Status | list[Status] | None = None
    events: dict[str, Status | list[Status]] | None = None
    entry: str | float | None = None
    event_after: str | None = None
    exact_times: bool | None = None
    baseline: list[str] | None = None
    varying: list[str] | None = None
    missing: Literal["error", "exclude"] | None = None
    covariates: list[str] | None = None
    earlier_visits: Literal["exclude", "keep"] | None = None
    same_unit: bool | None = None
    outliers: Literal["check", "exclude", "keep"] | None = None
    look_back: NonNegativeFloat | None = None
    late_visits: Literal["check", "exclude"] | None = None
    analyte: str | None = None
    value: str | None = None
    analytes: list[str] | None = None
    detection_limits: dict[str, Literal["limit", "half", "sqrt2", "missing"]] | None = None
    decimal: Literal[".", ","] | None = None


class Dates(Settings):
    """Options of `Cohort.from_dates`."""

    date: str = "date"
    inclusion: str = "inclusion"
    event_date: str | dict[str, str] = "event_date"
    last_contact: str = "last_contact"
    origin: str | None = None
    unit: Literal["hours", "days", "weeks", "months", "years"] = "years"
    date_order: Literal["day-first", "month-first"] | None = None


class PriorSettings(Settings):
    """Options of `Priors`. Those left out keep its defaults."""

    marker_sd: PositiveFloat | None = None
    hazard_sd: PositiveFloat | None = None
    association_sd: PositiveFloat | None = None
    standardise: bool | None = None
    baseline_sd: PositiveFloat | None = None
    smoothing: ShapeAndRate | None = None
    error_variance: ShapeAndRate | None = None
    wishart_df: PositiveFloat | None = None


class Example(Settings):
    """A constructed patient."""

    id: str
    covariates: dict[Literal["age_c", "female"], float] = Field(min_length=2)
    times: list[NonNegativeFloat] = Field(min_length=1)
    values: list[float]

    @model_validator(mode="after")
    def _one_value_each(self) -> Self:
        if len(self.times) != len(self.values):
            raise ValueError("times and values must be equally long")
        return self


class StandIn(Settings):
    """The model and the study design that a synthetic cohort is drawn from."""

    patients: PositiveInt
    women: PositiveInt
    age_sd: PositiveFloat
    censoring: Range
    gap: Range
    model: dict[Literal["marker", "random", "hazard"], str]
    marker: dict[str, float]
    sigma: PositiveFloat
    effect_sds: list[PositiveFloat]
    effect_correlations: list[float] | None = None
    hazard: dict[str, float]
    value: float
    log_baseline: float
    examples: tuple[Example, Example]
    seed: int = Field(ge=0)

    @model_validator(mode="after")
    def _coefficients_match_the_formulas(self) -> Self:
        q = len(self.effect_sds)
        if self.effect_correlations and len(self.effect_correlations) != q * (q - 1) // 2:
            raise ValueError("effect_correlations has one value for each pair of effects")
        generating_model(self.model_dump())
        return self


class Scored(Settings):
    """What every cross-validation has. Formulas that are left out are the cohort's."""

    note: str = ""
    landmarks: list[NonNegativeFloat] | None = Field(default=None, min_length=1)
    horizons: list[PositiveFloat] | None = Field(default=None, min_length=1)
    folds: int = Field(default=5, ge=2)
    repeats: PositiveInt = 1
    random: str | None = None
    hazard: str | dict[str, str] | None = None
    covariance: Covariance | None = None


class LandmarkModels(Settings):
    """Where the landmark models need simpler formulas than the joint model."""

    marker: Markers | None = None
    random: str | None = None
    hazard: str | dict[str, str] | None = None
    association: Association | None = None


class Validation(Scored):
    """With no `association` or `average`, those are what the comparison of models favours."""

    columns: Columns = Columns()
    marker: Markers | None = None
    association: Association | None = None
    average: list[Association] | None = None
    landmark_models: LandmarkModels = LandmarkModels()
    stack: bool = True
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default=[0.05, 0.1, 0.2, 0.3, 0.4], min_length=1)


class Panel(Scored):
    """Joint models that differ in their markers. The first is the reference."""

    models: dict[str, Markers] = Field(min_length=2)
    association: Association = "value"


def check_model(formulas: Mapping[str, Any], association: Any, events: Mapping[str, Any] | None) -> None:
    """Refuse formulas that no data could fit."""
    joint_model(formulas, association)
    if events:  # otherwise only the data know the causes
        by_cause(formulas["hazard"], tuple(events), "hazard")
        by_cause(association, tuple(events), "association")


class CohortSettings(Settings):
    """One cohort: where its data come from, and its models' formulas."""

    title: str | None = None
    note: str = ""
    sources: list[str] = Field(default=[])
    labels: dict[str, str] = Field(default={})
    builtin: Literal["pbc"] | None = None
    stand_in: StandIn | None = None
    visits: str | None = None
    subjects: str | None = None
    columns: Columns = Columns()
    dates: Dates | None = None
    unit: str | None = None
    marker: Markers
    random: str = "~ 1"
    hazard: str | dict[str, str] = "~ 1"
    covariance: Covariance | None = None
    baseline_knots: list[PositiveFloat] | None = None
    priors: PriorSettings = PriorSettings()
    times: list[NonNegativeFloat] | None = Field(default=None, min_length=1)
    max_wait: PositiveFloat
    validation: Validation | Literal[False] = Validation()
    panel: Panel | None = None
    published: dict[Quantity, float] = Field(default={})

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if sum(source is not None for source in (self.builtin, self.stand_in, self.visits)) != 1:
            raise ValueError("give one of visits (with subjects, if there is such a file), builtin and stand_in")
        block, events = self.model_dump(exclude_none=True), self.columns.events
        check_model(model_settings(block), "value", events)
        if self.validation:
            settings, causes = validation_settings(block), self.validation.columns.events or events
            for association in [settings.get("association", "value"), *settings.get("average", [])]:
                check_model(settings["formulas"], association, causes)
            check_model(settings["landmark_formulas"], settings["landmark_formulas"]["association"], causes)
        for markers in block["panel"]["models"].values() if self.panel else ():
            check_model(panel_settings(block)["formulas"] | {"marker": markers}, block["panel"]["association"], events)
        Priors(**self.priors.model_dump(exclude_none=True))
        return self


class Sampler(Settings):
    """The sampler's first round; it runs on until the diagnostics pass."""

    chains: int = Field(default=4, ge=2, le=64)
    draws: int = Field(default=1000, ge=100, le=100_000)


class Nested(Settings):
    """The small budget at which the thesis's nested scheme is shown."""

    runs: PositiveInt = 5
    outer: int = Field(default=50, ge=2)
    inner: PositiveInt = 50


class Thesis(Settings):
    """The analysis that every cohort gets."""

    models: dict[Name, Association] = Field(min_length=1)
    use_models: list[Name] | None = Field(default=None, min_length=1)
    shortlist: PositiveInt = 3
    min_survival: float = Field(default=0.8, gt=0, lt=1)
    sampler: Sampler = Sampler()
    nested: Nested = Nested()
