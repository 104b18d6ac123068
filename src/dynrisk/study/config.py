"""The whole of config.yaml, checked before any job starts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, model_validator

from dynrisk.errors import InputError
from dynrisk.study.settings import FORMS, Name, Settings
from dynrisk.study.simulation.config import Simulation
from dynrisk.study.thesis.config import CohortSettings, Thesis, check_model
from dynrisk.study.trial.config import Trial
from dynrisk.study.workflow import model_settings


def chosen(defined: Mapping[str, Any], use: list[str] | None, key: str) -> dict[str, Any]:
    """The entries that a list picks; all of them if there is no list."""
    if unknown := [name for name in use or () if name not in defined]:
        raise ValueError(f"{key} names {unknown}, but only {list(defined)} are defined")
    return {name: defined[name] for name in (defined if use is None else use)}


class ResourceFactors(Settings):
    """What every job's request to a cluster is multiplied by."""

    memory: PositiveFloat = 1
    time: PositiveFloat = 1


class Config(Settings):
    """See config.yaml for what each key means."""

    title: str | None = None
    results: str = Field("results", pattern=r"^[^{}]+$")
    seed: int = Field(ge=0)
    stages: list[Literal["thesis", "validation", "panel", "simulation", "trial"]] = Field(min_length=1)
    replicates: int = Field(ge=2, le=100_000)
    trial_patients: int = Field(ge=20, le=100_000)
    resource_factors: ResourceFactors = ResourceFactors()
    use_cohorts: list[Name] | None = None
    cohorts: dict[Name, CohortSettings]
    thesis: Thesis
    simulation: Simulation
    trial: Trial

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        models = chosen(self.thesis.models, self.thesis.use_models, "thesis.use_models")
        for name, cohort in chosen(self.cohorts, self.use_cohorts, "use_cohorts").items():
            if absent := [path for path in (cohort.visits, cohort.subjects) if path and not Path(path).is_file()]:
                raise ValueError(f"cohorts.{name}: there is no file {absent[0]}")
            for model, association in models.items():
                try:
                    check_model(
                        model_settings(cohort.model_dump(exclude_none=True)), association, cohort.columns.events
                    )
                except InputError as error:
                    raise ValueError(f"thesis.models.{model}, on the cohort {name}: {error}") from None
        for name, truth in chosen(self.trial.truths, self.trial.use_truths, "trial.use_truths").items():
            cohort = chosen(self.cohorts, [truth.cohort], f"trial.truths.{name}.cohort")[truth.cohort]
            chosen(
                self.thesis.models,
                [*self.trial.models, *(truth.fitted.models or ()), *filter(None, [truth.model])],
                "trial",
            )
            if not (truth.model or cohort.stand_in):
                raise ValueError(f"trial.truths.{name} needs a model, as its cohort is no stand-in")
        return self


def _fault(error: Mapping[str, Any]) -> str:
    what = "unknown key" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    place = ".".join(str(part) for part in error["loc"] if part not in FORMS)
    return f"{place or 'config'}: {what}"


def checked(config: Mapping[str, Any]) -> dict[str, Any]:
    """The configuration as plain values with its defaults filled in, holding only the chosen cohorts and truths."""
    try:
        values = Config.model_validate(config).model_dump(mode="json", exclude_none=True)
    except ValidationError as error:
        faults = "".join(f"\n  {_fault(each)}" for each in error.errors())
        raise InputError(f"The configuration cannot be used:{faults}") from None
    trial, cohorts = values["trial"], chosen(values["cohorts"], values.get("use_cohorts"), "use_cohorts")
    truths = chosen(trial["truths"], trial.get("use_truths"), "trial.use_truths")
    values["cohorts"], trial["truths"] = cohorts, {name: t for name, t in truths.items() if t["cohort"] in cohorts}
    return values
