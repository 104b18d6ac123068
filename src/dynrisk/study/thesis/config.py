"""The configuration of the cohorts and of the thesis's analysis."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from dynrisk.cohort.causes import by_cause
from dynrisk.joint.model import JointModel
from dynrisk.joint.priors import Priors
from dynrisk.study.settings import Association, Name, Range, Settings
from dynrisk.study.thesis.stand_in import generating_model

Status = str | int | float | bool
Quantity = Literal["patients", "visits", "events", "median follow-up", "longest follow-up", "median visits per patient"]
ShapeAndRate = tuple[PositiveFloat, PositiveFloat]


class Columns(Settings):
    """Options of `Cohort`. Those left out keep its defaults."""

    id: str | None = None
    time: str | None = None
    event_time: str | None = None
    status: str | None = None
    censored: Status | list[Status] | None = None
    events: dict[str, Status | list[Status]] | None = None
    baseline: list[str] | None = None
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
    unit: Literal["days", "weeks", "months", "years"] = "years"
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
    hazard: dict[str, float]
    value: float
    log_baseline: float
    examples: tuple[Example, Example]
    seed: int = Field(ge=0)

    @model_validator(mode="after")
    def _coefficients_match_the_formulas(self) -> Self:
        generating_model(self.model_dump())
        return self


class Validation(Settings):
    """How a cohort is cross-validated. What is left out comes from the cohort's block and its follow-up."""

    landmarks: list[NonNegativeFloat] | None = Field(default=None, min_length=1)
    horizons: list[PositiveFloat] | None = Field(default=None, min_length=1)
    note: str = ""
    columns: Columns = Columns()
    marker: str | None = None
    random: str | None = None
    hazard: str | dict[str, str] | None = None
    association: Association = Field(default=["value"], min_length=1)
    average: list[Association] = Field(default=[["value"], ["value", "slope"], ["value", "area"]])
    folds: int = Field(default=5, ge=2)


def _check_model(formulas: dict[str, Any], events: dict[str, Any] | None) -> None:
    JointModel(**formulas)
    if events:  # otherwise only the data know the causes
        by_cause(formulas["hazard"], tuple(events), "hazard")


class CohortSettings(Settings):
    """One cohort: where its data come from, and its models' formulas."""

    title: str | None = None
    note: str = ""
    builtin: Literal["pbc"] | None = None
    stand_in: StandIn | None = None
    visits: str | None = None
    subjects: str | None = None
    columns: Columns = Columns()
    dates: Dates | None = None
    unit: str | None = None
    marker: str
    random: str = "~ 1"
    hazard: str | dict[str, str] = "~ 1"
    priors: PriorSettings = PriorSettings()
    times: list[NonNegativeFloat] | None = Field(default=None, min_length=1)
    max_wait: PositiveFloat
    validation: Validation | Literal[False] = Validation()
    published: dict[Quantity, float] = Field(default={})

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if sum(source is not None for source in (self.builtin, self.stand_in, self.visits)) != 1:
            raise ValueError("give one of visits (with subjects, if there is such a file), builtin and stand_in")
        formulas: dict[str, Any] = self.model_dump(include={"marker", "random", "hazard"})
        _check_model(formulas, self.columns.events)
        if self.validation:
            changed = self.validation.model_dump(include=set(formulas), exclude_none=True)
            _check_model(formulas | changed, self.validation.columns.events or self.columns.events)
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

    models: dict[Name, Annotated[Association, Field(min_length=1)]] = Field(min_length=1)
    use_models: list[Name] | None = Field(default=None, min_length=1)
    shortlist: PositiveInt = 3
    min_survival: float = Field(default=0.8, gt=0, lt=1)
    sampler: Sampler = Sampler()
    nested: Nested = Nested()
