"""The configuration of the trial of schedules."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from dynrisk.study.settings import Name, Range, Settings

Probability = Annotated[float, Field(gt=0, lt=1)]


class Learning(Settings):
    """The design of the simulated cohort that the trial's models are fitted to. Both ranges are uniform."""

    gap: Range
    censoring: Range


class Design(Settings):
    """What all of a truth's policies share."""

    duration: PositiveFloat
    horizon: PositiveFloat
    threshold: Probability
    min_wait: PositiveFloat
    after_alarm: PositiveFloat | None = None


class Fitted(Settings):
    """Where the fitted models differ from those of the truth's cohort, and so are wrong."""

    marker: str | None = None
    random: str | None = None
    hazard: str | None = None
    models: list[Name] | None = Field(default=None, min_length=1)


class Detection(Settings):
    """The trial of tests for a silent event. Its defaults suit time in years."""

    visits: int = Field(default=12, ge=2, le=60)
    reference: PositiveFloat = 1
    intervals: list[PositiveFloat] = Field(default=[0.5, 1, 1.5, 2, 3], min_length=1)
    thresholds: list[Probability] = Field(default=[0.02, 0.035, 0.05, 0.1, 0.15, 0.25], min_length=1)
    tests_per_delay: list[PositiveFloat] = Field(default=[2, 5, 10, 20, 50], min_length=1)


class Truth(Settings):
    """One world to run the trial in."""

    cohort: Name
    model: Name | None = None
    fitted: Fitted = Fitted()
    average: bool = True
    learning: Learning
    design: Design
    max_wait: PositiveFloat
    reference: PositiveFloat
    intervals: list[PositiveFloat] = Field(min_length=1)
    min_survivals: list[Probability] = Field(min_length=1)
    visit_costs: list[NonNegativeFloat] = Field(min_length=1)
    cost_min_survival: Probability
    prices: list[PositiveFloat] = Field(default=[0.002, 0.005, 0.01, 0.02, 0.04], min_length=1)
    false_alarm_cost: NonNegativeFloat = 0.25
    detection: Detection = Detection()


class Trial(Settings):
    """The trial stage."""

    models: list[Name] = Field(min_length=1)
    learning_cohorts: int | None = Field(default=None, ge=1, le=100)
    use_truths: list[Name] | None = None
    truths: dict[Name, Truth]
