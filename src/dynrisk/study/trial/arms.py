"""The study's trial: each policy's sweep of settings under one truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.posterior import Posterior
from dynrisk.scheduling import policies
from dynrisk.selection.average import ModelAverage
from dynrisk.selection.criteria import compare, summed_cvdcl
from dynrisk.simulation.trial import ScheduleTrial
from dynrisk.simulation.trial_outcomes import compare_arms, visits_saved
from dynrisk.study.trial.worlds import World

_SAVINGS = {"visits_saved": "visits_per_year", "visits_to_alarm_saved": "visits_to_alarm_per_year"}


def choose_model(posteriors: Mapping[str, Posterior], cohort: Cohort, duration: float) -> pd.DataFrame:
    """model, summed_cvdcl, converged and evidence, best first by cvDCL at four times through the trial."""
    summed = summed_cvdcl(compare(posteriors, cohort, np.arange(4) * duration / 4))
    models = (
        ModelAverage(posteriors)
        .evidence()
        .assign(
            summed_cvdcl=summed.to_numpy(),
            converged=[p.converged for p in posteriors.values()],
        )
    )
    return models.sort_values("summed_cvdcl", ascending=False)


def _sweeps(
    posteriors: Mapping[str, Posterior], best: Posterior, settings: Mapping[str, Any]
) -> dict[str, dict[float, policies.Policy]]:
    limit, survivals = {"max_wait": settings["max_wait"]}, settings["min_survivals"]
    average, floor = ModelAverage(posteriors), settings["cost_min_survival"]
    return {
        "fixed": {interval: policies.fixed_interval(interval) for interval in settings["intervals"]},
        "risk_limit": {s: policies.risk_limit(best, min_survival=s, **limit) for s in survivals},
        "best_model": {s: policies.most_informative(best, min_survival=s, **limit) for s in survivals},
        "model_average": {s: policies.most_informative(average, min_survival=s, **limit) for s in survivals},
        "cost_aware": {
            c: policies.cost_aware(best, visit_cost=c, min_survival=floor, **limit) for c in settings["visit_costs"]
        },
    }


def run_trial(
    name: str, world: World, posteriors: Mapping[str, Posterior], n: int, settings: Mapping[str, Any]
) -> dict[str, pd.DataFrame]:
    """The outcomes and the fitted models. A whole sweep's rows have no setting."""
    models = choose_model(posteriors, world.learning_cohort(settings["learning"]), settings["design"]["duration"])
    best, covariates = posteriors[models.model.iloc[0]], world.covariates(n, np.random.default_rng([world.seed, 3]))
    trial = ScheduleTrial(world.truth, best, n, covariates=covariates, seed=world.seed, **settings["design"])
    fixed = trial.follow(policies.fixed_interval(settings["reference"]))
    rows: list[tuple[Any, ...]] = [
        ("fixed", np.nan, "patients", n, 0),
        ("fixed", np.nan, "events", fixed.event.sum(), fixed.event.std() * np.sqrt(n)),
        ("fixed", np.nan, "reference_interval", settings["reference"], 0),
    ]
    for policy, sweep in _sweeps(posteriors, best, settings).items():
        arms = {setting: trial.follow(rule) for setting, rule in sweep.items()}
        for setting, arm in arms.items():
            equal = arm if policy == "fixed" else trial.with_equal_visits(arm)
            rows += [(policy, setting, *row) for row in compare_arms(arm, fixed, equal).itertuples(index=False)]
        for metric, visits in _SAVINGS.items():
            saving, se, crossed = visits_saved(list(arms.values()), fixed, visits, world.seed)
            rows += [
                (policy, np.nan, metric, saving, se),
                (policy, np.nan, f"{metric}_resamples_in_range", crossed, np.nan),
            ]
    outcomes = pd.DataFrame(
        [(name, *row) for row in rows], columns=["truth", "policy", "setting", "metric", "value", "mc_se"]
    )
    return {"outcomes": outcomes, "models": models.assign(truth=name)}
