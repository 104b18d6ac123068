"""One round of the study's trials: models fitted to a learning cohort, then new patients under every policy."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.model import JointModel
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import JointPredictor, Mixture
from dynrisk.scheduling import policies
from dynrisk.selection.average import ModelAverage
from dynrisk.simulation import trial_detection
from dynrisk.simulation.bellman import solve
from dynrisk.simulation.transitions import PATIENTS, Transitions
from dynrisk.simulation.trial import ScheduleTrial
from dynrisk.study.trial.worlds import World

Arms = dict[tuple[str, float], pd.DataFrame]
"""A row for each patient, by policy and setting."""
Policies = dict[tuple[str, float], policies.Policy]
REFERENCE = ("reference", 0.0)

_SOLVER_PATIENTS = 4000, 6  # at least this many, and this many for each patient of the trial, up to the usual number


class Round(NamedTuple):
    """The fitted models, best first, and the arms of the trial of visits and of the trial of tests."""

    models: pd.DataFrame
    visits: Arms
    tests: Arms


def run_round(
    world: World,
    number: int,
    models: Mapping[str, JointModel],
    posteriors: Mapping[str, Posterior],
    n: int,
    settings: Mapping[str, Any],
) -> Round:
    """Each round has its own learning cohort and n patients. With `posteriors`, their average plans too."""
    cohort, rng = world.learning_cohort(settings["learning"], number), np.random.default_rng([world.seed, 3, number])
    fits = {name: model.fit(cohort) for name, model in models.items()}
    rows = [(number + 1, name, fit.aic, fit.converged) for name, fit in fits.items()]
    table = pd.DataFrame(rows, columns=["cohort", "model", "aic", "converged"])
    table = table.sort_values(["converged", "aic"], ascending=[False, True])
    best, covariates = fits[table.model.iloc[0]], world.covariates(n, rng)
    trial_seed, solver_seed = rng.integers(2**62, size=2).tolist()

    rules = _simple_policies(best, cohort, settings) | _by_information("best_model", best, settings)
    rules |= _cost_aware_policies(best, settings) | _optimal_policies(best, cohort, n, settings, solver_seed)
    if posteriors:
        rules |= _by_information("model_average", ModelAverage(posteriors), settings)
    trial = ScheduleTrial(world.truth, best, n, covariates=covariates, seed=trial_seed, **settings["design"])
    detection = settings["detection"]
    tests = trial_detection.follow_tests(
        world.truth,
        best,
        n,
        _test_rules(detection),
        duration=trial.duration,
        visits=detection["visits"],
        covariates=covariates,
        seed=trial_seed,
    )
    return Round(table, {key: trial.follow(rule) for key, rule in rules.items()}, tests)


def _simple_policies(model: JointPredictor, cohort: Cohort, settings: Mapping[str, Any]) -> Policies:
    max_wait = settings["max_wait"]
    rules = {REFERENCE: policies.fixed_interval(settings["reference"])}
    for interval in settings["intervals"]:
        rules["fixed", interval] = policies.fixed_interval(interval)
        rules["last_value", interval] = _by_thirds(model, cohort, interval, max_wait)
    for survival in settings["min_survivals"]:
        rules["risk_limit", survival] = policies.risk_limit(model, min_survival=survival, max_wait=max_wait)
    return rules


def _by_thirds(model: JointPredictor, cohort: Cohort, interval: float, max_wait: float) -> policies.Policy:
    """Wait `interval` in the middle third of the cohort's values, half that in the worst, and thrice in the best."""
    histories = model.inputs.read(cohort).of_marker(0)
    last, event = histories.last_value(), cohort.outcomes.cause > 0
    waits = np.minimum(interval * np.array([3, 1, 0.5]), max_wait)
    high_is_worse = np.nanmean(last[event]) > np.nanmean(last)
    return policies.by_last_value(np.quantile(histories.value, [1 / 3, 2 / 3]), waits if high_is_worse else waits[::-1])


def _by_information(name: str, model: Mixture, settings: Mapping[str, Any]) -> Policies:
    """With no tolerance for ties, which would only bring the rule closer to the risk limit."""
    return {
        (name, s): policies.most_informative(model, min_survival=s, max_wait=settings["max_wait"], tolerance=0)
        for s in settings["min_survivals"]
    }


def _cost_aware_policies(model: JointPredictor, settings: Mapping[str, Any]) -> Policies:
    limits = {"min_survival": settings["cost_min_survival"], "max_wait": settings["max_wait"]}
    return {("cost_aware", c): policies.cost_aware(model, visit_cost=c, **limits) for c in settings["visit_costs"]}


def _optimal_policies(
    model: JointPredictor, cohort: Cohort, n: int, settings: Mapping[str, Any], seed: int
) -> Policies:
    design = {key: settings["design"][key] for key in ("duration", "horizon", "threshold")}
    patients = min(max(_SOLVER_PATIENTS[0], _SOLVER_PATIENTS[1] * n), PATIENTS)
    transitions = Transitions(model, cohort, max_wait=settings["max_wait"], patients=patients, seed=seed, **design)
    return {("optimal", p): solve(transitions, p, settings["false_alarm_cost"]) for p in settings["prices"]}


def _test_rules(settings: Mapping[str, Any]) -> dict[tuple[str, float], trial_detection.Rule]:
    return {
        REFERENCE: trial_detection.every(settings["reference"]),
        **{("fixed", interval): trial_detection.every(interval) for interval in settings["intervals"]},
        **{("threshold", risk): trial_detection.above_risk(risk) for risk in settings["thresholds"]},
        **{("planned", price): trial_detection.planned(price) for price in settings["tests_per_delay"]},
    }
