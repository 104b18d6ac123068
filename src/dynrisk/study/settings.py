"""What every part of the configuration shares."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,39}$")]
"""A key that becomes part of a path."""
Association = list[Literal["value", "slope", "area"]]
Range = tuple[PositiveFloat, PositiveFloat]


class Settings(BaseModel):
    """A block of config.yaml. A key that it does not know is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
