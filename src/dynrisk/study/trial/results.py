"""One truth's summaries. Patients are pooled over the learning cohorts, and the range over those is given beside."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.joint.model import JointModel
from dynrisk.joint.posterior import Posterior
from dynrisk.simulation.trial_detection import detection_ratios
from dynrisk.simulation.trial_outcomes import Ratios, at_equal_events, compare_arms, losses, visit_ratios
from dynrisk.study.trial.arms import REFERENCE, Arms, run_round
from dynrisk.study.trial.worlds import World

_LARGE = 1800  # patients. A smaller trial is a quick look, and has one learning cohort fewer


def run_trial(
    world: World,
    models: Mapping[str, JointModel],
    posteriors: Mapping[str, Posterior],
    n: int,
    learning_cohorts: int | None,
    settings: Mapping[str, Any],
) -> dict[str, pd.DataFrame]:
    """The stage's summaries. `posteriors` are of the first learning cohort, and each cohort has n new patients."""
    count = learning_cohorts or (3 if n >= _LARGE else 2)
    rounds = [run_round(world, i, models, posteriors if i == 0 else {}, n, settings) for i in range(count)]
    visits, tests, detection = [r.visits for r in rounds], [r.tests for r in rounds], settings["detection"]
    events = _pooled(visits)[REFERENCE].event
    design = {"patients": len(events), "events": events.sum(), "learning_cohorts": count}
    outcomes = [
        _facts(design | {"reference_interval": settings["reference"]}),
        _outcomes(_pooled(visits), visit_ratios),
        _paired(_pooled(visits), "best_model", "risk_limit"),
        _paired(visits[0], "model_average", "best_model"),
        _with_range(visits, lambda arms: _savings(arms, world.seed), "value"),
    ]

    def visit_losses(arms: Arms) -> pd.DataFrame:
        return _losses(arms, "optimal", lambda arm, price: losses(arm, price, settings["false_alarm_cost"]))

    def test_losses(arms: Arms) -> pd.DataFrame:
        return _losses(arms, "planned", lambda arm, price: arm.tests + price * arm.delay)

    return {
        "outcomes": pd.concat([table for table in outcomes if len(table)], ignore_index=True),
        "losses": _with_range(visits, visit_losses, "excess"),
        "test_outcomes": pd.concat(
            [_facts({"reference_interval": detection["reference"]}), _outcomes(_pooled(tests), detection_ratios)]
        ),
        "test_losses": _with_range(tests, test_losses, "excess"),
        "models": pd.concat([r.models for r in rounds]),
    }


def _pooled(rounds: Sequence[Arms]) -> Arms:
    """The arms that every round has."""
    keys = [key for key in rounds[0] if all(key in arms for arms in rounds)]
    return {key: pd.concat([arms[key] for arms in rounds], ignore_index=True) for key in keys}


def _sweeps(arms: Arms) -> dict[str, dict[float, pd.DataFrame]]:
    """Each policy's arms by setting. The model average has only one learning cohort, so it is not ranked."""
    sweeps: dict[str, dict[float, pd.DataFrame]] = {}
    for (policy, setting), arm in arms.items():
        if policy not in ("reference", "model_average"):
            sweeps.setdefault(policy, {})[setting] = arm
    return sweeps


def _with_range(rounds: Sequence[Arms], summary: Callable[[Arms], pd.DataFrame], column: str) -> pd.DataFrame:
    each = pd.concat([summary(arms)[column] for arms in rounds], axis=1)
    return summary(_pooled(rounds)).assign(lowest=each.min(axis=1), highest=each.max(axis=1))


def _facts(values: Mapping[str, float]) -> pd.DataFrame:
    rows = [("fixed", np.nan, metric, value, 0.0) for metric, value in values.items()]
    return pd.DataFrame(rows, columns=["policy", "setting", "metric", "value", "mc_se"])


def _outcomes(arms: Arms, ratios: Callable[[pd.DataFrame], Ratios]) -> pd.DataFrame:
    return pd.concat(
        compare_arms(arm, {"fixed": arms[REFERENCE]}, ratios).assign(policy=policy, setting=setting)
        for policy, sweep in _sweeps(arms).items()
        for setting, arm in sweep.items()
    )


def _paired(arms: Arms, policy: str, other: str) -> pd.DataFrame:
    """The differences between two policies at each setting that they share."""
    tables = []
    for setting in (setting for name, setting in arms if name == policy):
        table = compare_arms(arms[policy, setting], {other: arms[other, setting]})
        tables.append(table[table.metric.str.contains("_vs_")].assign(policy=policy, setting=setting))
    return pd.concat(tables) if tables else pd.DataFrame()


def _savings(arms: Arms, seed: int) -> pd.DataFrame:
    """Each policy where it catches as many events as the reference, against that and against the risk limit there."""
    sweeps = {policy: list(sweep.values()) for policy, sweep in _sweeps(arms).items()}
    read, rows = at_equal_events(sweeps, arms[REFERENCE], seed), []
    for policy in sweeps:
        ours, reference, limit = read[policy], read["reference"], read["risk_limit"]
        resampled = {
            "visits_to_alarm_saved": 1 - ours.visits_to_alarm / reference.visits_to_alarm,
            "visits_saved": 1 - ours.visits_per_year / reference.visits_per_year,
            "false_alarms_added": ours.false_alarms - reference.false_alarms,
            "visits_to_alarm_saved_vs_risk_limit": 1 - ours.visits_to_alarm / limit.visits_to_alarm,
            "false_alarms_added_vs_risk_limit": ours.false_alarms - limit.false_alarms,
        }
        rows += [(policy, metric, values[0], values[1:].std()) for metric, values in resampled.items()]
        rows.append((policy, "resamples_in_range", ours.visits_to_alarm[1:].notna().mean(), np.nan))
    return pd.DataFrame(rows, columns=["policy", "metric", "value", "mc_se"])


def _losses(arms: Arms, priced: str, loss: Callable[[pd.DataFrame, float], pd.Series]) -> pd.DataFrame:
    """At each price: the loss of the policy made for it, and of every other at its best setting in hindsight."""
    sweeps, rows = _sweeps(arms), []
    for price, made_for_it in sweeps[priced].items():
        own = loss(made_for_it, price)
        for policy, sweep in sweeps.items():
            by_setting = pd.DataFrame({setting: loss(arm, price) for setting, arm in sweep.items()})
            setting = price if policy == priced else by_setting.mean().idxmin()
            theirs = by_setting[setting]
            rows.append((price, policy, setting, theirs.mean(), (theirs - own).mean(), (theirs - own).sem()))
    return pd.DataFrame(rows, columns=["price", "policy", "setting", "loss", "excess", "excess_se"])
