"""What every part of the configuration shares."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, PositiveFloat, Tag

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
"""A key that becomes part of a path."""
Range = tuple[PositiveFloat, PositiveFloat]
Covariance = Literal["full", "by_marker", "diagonal"]


class Settings(BaseModel):
    """A block of config.yaml. A key that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class MarkerSettings(Settings):
    """The arguments of `Marker`."""

    formula: str
    random: str | None = None
    family: str | None = None
    name: str | None = None
    levels: list[str | int | float | bool] | None = None


def _form(value: Any) -> str:
    """Which way a value is written. Only that way's faults are then reported."""
    return "(list)" if isinstance(value, list | tuple) else "(text)" if isinstance(value, str) else "(block)"


FORMS = ("(text)", "(list)", "(block)")
_Text = Annotated[str, Tag("(text)")]
_Options = Annotated[MarkerSettings, Tag("(block)")]
_Marker = Annotated[_Text | _Options, Discriminator(_form)]
Markers = Annotated[
    _Text | _Options | Annotated[list[_Marker], Field(min_length=1), Tag("(list)")], Discriminator(_form)
]
"""A formula, the options of a `Marker`, or a list of those."""
_Features = Annotated[list[Literal["value", "slope", "area", "mean", "change"]], Field(min_length=1), Tag("(list)")]
_OfOneCause = Annotated[_Text | _Features, Discriminator(_form)]
Association = Annotated[_Text | _Features | Annotated[dict[str, _OfOneCause], Tag("(block)")], Discriminator(_form)]
"""A formula, a list of features, or one of those for each cause."""
