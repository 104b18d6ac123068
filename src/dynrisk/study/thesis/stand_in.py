"""The synthetic stand-in for Bio-SHiFT, which is not public."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.model import JointModel
from dynrisk.joint.truth import Truth
from dynrisk.simulation.cohorts import simulate

CAUSE = "event"


def generating_model(settings: Mapping[str, Any]) -> Truth:
    """The thesis's M1, with its Table 2 and the stated assumptions."""
    sds = np.array(settings["effect_sds"])
    below = np.zeros((len(sds), len(sds)))
    below[np.tril_indices(len(sds), -1)] = settings.get("effect_correlations") or 0
    return JointModel(**settings["model"], association=["value"]).with_parameters(
        marker=settings["marker"],
        sigma=settings["sigma"],
        covariance=(below + below.T + np.eye(len(sds))) * np.outer(sds, sds),
        hazard={CAUSE: settings["hazard"]},
        association={CAUSE: {"value": settings["value"]}},
        baseline={CAUSE: settings["log_baseline"]},
        follow_up=settings["censoring"][1],
    )


def draw_covariates(settings: Mapping[str, Any], n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Age less its median, and the published share of women."""
    women = round(n * settings["women"] / settings["patients"])
    return pd.DataFrame({"age_c": rng.normal(0, settings["age_sd"], n), "female": (rng.permutation(n) < women) * 1})


def irregular_visits(design: Mapping[str, Any], n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Planned visits from time 0 with a uniform `gap`, and a uniform `censoring` time, for n patients."""
    (shortest, longest), (earliest, latest) = design["gap"], design["censoring"]
    gaps = rng.uniform(shortest, longest, (n, int(latest / shortest)))
    return np.pad(gaps.cumsum(axis=1), ((0, 0), (1, 0))), rng.uniform(earliest, latest, n)


def draw_cohort(settings: Mapping[str, Any], seed: int) -> Cohort:
    """One cohort under the study's design."""
    rng, n = np.random.default_rng(seed), settings["patients"]
    visits, censoring = irregular_visits(settings, n, rng)
    return simulate(
        generating_model(settings),
        n,
        visits=visits,
        covariates=draw_covariates(settings, n, rng),
        censoring=censoring,
        seed=rng,
    )


def constructed_patients(settings: Mapping[str, Any], marker: str) -> list[pd.DataFrame]:
    """The two example patients, who are no part of the cohort."""
    return [
        pd.DataFrame({"id": p["id"], "time": p["times"], marker: p["values"], **p["covariates"]})
        for p in settings["examples"]
    ]
