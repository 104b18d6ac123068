"""The whole of config.yaml, checked before any job starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from dynrisk.errors import InputError
from dynrisk.study.settings import Name, Settings
from dynrisk.study.thesis.config import CohortSettings, Thesis

STAGES = ("thesis", "validation", "simulation", "trial")


def chosen(defined: Mapping[str, Any], use: list[str] | None, key: str) -> dict[str, Any]:
    """The entries that a list picks; all of them if there is no list."""
    if unknown := [name for name in use or () if name not in defined]:
        raise ValueError(f"{key} names {unknown}, but only {list(defined)} are defined")
    return {name: defined[name] for name in (defined if use is None else use)}


class Config(Settings):
    """See config.yaml for what each key means."""

    results: str = Field("results", pattern=r"^[^{}]+$")
    seed: int = Field(ge=0)
    stages: list[Literal["thesis", "validation", "simulation", "trial"]] = Field(min_length=1)
    replicates: int = Field(ge=2, le=100_000)
    use_cohorts: list[Name] | None = None
    cohorts: dict[Name, CohortSettings]
    thesis: Thesis

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        chosen(self.thesis.models, self.thesis.use_models, "thesis.use_models")
        for name, cohort in chosen(self.cohorts, self.use_cohorts, "use_cohorts").items():
            if absent := [path for path in (cohort.visits, cohort.subjects) if path and not Path(path).is_file()]:
                raise ValueError(f"cohorts.{name}: there is no file {absent[0]}")
        return self


def checked(config: Mapping[str, Any]) -> dict[str, Any]:
    """The configuration as plain values with its defaults filled in, holding only the chosen cohorts and models."""
    try:
        values = Config.model_validate(config).model_dump(mode="json", exclude_none=True)
    except ValidationError as error:
        faults = (
            f"  {'.'.join(map(str, e['loc'])) or 'config'}: {'unknown key' if e['type'] == 'extra_forbidden' else e['msg']}"
            for e in error.errors()
        )
        raise InputError("The configuration cannot be used:\n" + "\n".join(faults)) from None
    thesis = values["thesis"]
    values["cohorts"] = chosen(values["cohorts"], values.get("use_cohorts"), "use_cohorts")
    thesis["models"] = chosen(thesis["models"], thesis.get("use_models"), "thesis.use_models")
    return values
