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


class Truth(Settings):
    """One world to run the trial in."""

    cohort: Name
    model: Name | None = None
    learning: Learning
    design: Design
    max_wait: PositiveFloat
    reference: PositiveFloat
    intervals: list[PositiveFloat] = Field(min_length=1)
    min_survivals: list[Probability] = Field(min_length=1)
    visit_costs: list[NonNegativeFloat] = Field(min_length=1)
    cost_min_survival: Probability


class Trial(Settings):
    """The trial stage."""

    models: list[Name] = Field(min_length=1)
    use_truths: list[Name] | None = None
    truths: dict[Name, Truth]
