"""The trial stage's tables."""

from collections.abc import Mapping

import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number
from dynrisk.study.trial import findings
from dynrisk.study.trial.catalogue import POLICIES, TEST_RULES

Columns = Mapping[str, tuple[str, int, int]]
"""For each heading: its metric, a factor and the decimals."""

_SAVINGS = {
    "to an alarm": ("visits_to_alarm_saved", 100, 0),
    "in all": ("visits_saved", 100, 0),
    "false alarms": ("false_alarms_added", 100, 1),
    "vs risk limit": ("visits_to_alarm_saved_vs_risk_limit", 100, 0),
    "false alarms vs it": ("false_alarms_added_vs_risk_limit", 100, 1),
}
_OUTCOMES = {
    "visits": ("visits_to_alarm", 1, 2),
    "a year": ("visits_per_year", 1, 2),
    "caught, %": ("events_caught", 100, 1),
    "false alarms, %": ("false_alarms", 100, 1),
    "warning": ("warning_time", 1, 2),
    "Brier x 1000": ("brier", 1000, 1),
}
_INFORMATION = {
    "gain: visits": ("visits_to_alarm_vs_risk_limit", 1, 2),
    "gain: caught": ("events_caught_vs_risk_limit", 100, 1),
    "average: visits": ("visits_to_alarm_vs_best_model", 1, 2),
    "average: caught": ("events_caught_vs_best_model", 100, 1),
}
_TESTS = {
    "tests": ("tests", 1, 2),
    "delay": ("delay", 1, 2),
    "difference in tests": ("tests_vs_fixed", 1, 2),
    "difference in delay": ("delay_vs_fixed", 1, 2),
}


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    named = findings.with_truths_named(data)
    outcomes, tests = named["outcomes"], named["test_outcomes"]
    arms, keys = outcomes.dropna(subset="setting").drop(columns=["lowest", "highest"]), ["truth", "policy", "setting"]
    paired = arms[arms.metric.str.endswith(("_vs_risk_limit", "_vs_best_model"))]
    arms, test_arms = arms.drop(paired.index), tests.dropna(subset="setting")
    return {
        "savings": _savings(outcomes),
        "losses": _losses(named["losses"], "optimal", POLICIES, 1000, 1),
        "information": Table(paired, findings.information(paired), _cells(paired, ["truth", "setting"], _INFORMATION)),
        "outcomes": Table(arms, findings.events_caught(arms), _cells(arms, keys, _OUTCOMES)),
        "test_losses": _losses(named["test_losses"], "planned", TEST_RULES, 1, 2),
        "test_outcomes": Table(test_arms, findings.tests_saved(tests), _cells(test_arms, keys, _TESTS)),
        "models": _models(named["models"]),
    }


def _with_errors(values: pd.Series, errors: pd.Series, decimals: int) -> list[str]:
    return ["" if pd.isna(v) else f"{number(v, decimals)} ({number(se, decimals)})" for v, se in zip(values, errors)]


def _cells(rows: pd.DataFrame, keys: list[str], columns: Columns) -> pd.DataFrame:
    """A wide table, with a row for each value of the keys."""
    shown = rows[keys].drop_duplicates()
    for heading, (metric, factor, decimals) in columns.items():
        part = shown[keys].merge(rows[rows.metric == metric], "left", on=keys)
        shown[heading] = _with_errors(part.value * factor, part.mc_se * factor, decimals)
    if "setting" in keys:
        shown["setting"] = shown.setting.map("{:g}".format)
    if "policy" in keys:
        shown["policy"] = shown.policy.map(POLICIES | TEST_RULES)
    return shown


def _savings(outcomes: pd.DataFrame) -> Table:
    rows = outcomes[outcomes.metric.str.contains("_saved|_added|in_range")].drop(columns="setting")
    shown, saved = _cells(rows, ["truth", "policy"], _SAVINGS), rows[rows.metric == "visits_to_alarm_saved"]
    ranges = zip(100 * saved.lowest, 100 * saved.highest)
    shown.insert(3, "range", ["" if pd.isna(a) else f"{number(a, 0)} to {number(b, 0)}" for a, b in ranges])
    return Table(rows, findings.goals(outcomes), shown, headline=findings.savings_headline(outcomes))


def _losses(losses: pd.DataFrame, priced: str, names: Mapping[str, str], factor: int, decimals: int) -> Table:
    own = losses[losses.policy == priced]
    shown = pd.DataFrame({"truth": own.truth, "price": own.price.map("{:g}".format)})
    shown[names[priced]] = [number(factor * loss, decimals) for loss in own.loss]
    for policy in (name for name in names if name != priced):
        rows = losses[losses.policy == policy]
        shown[names[policy]] = _with_errors(factor * rows.excess, factor * rows.excess_se, decimals)
    return Table(losses, findings.least_loss(losses, priced), shown)


def _models(models: pd.DataFrame) -> Table:
    chosen = models.drop_duplicates(["truth", "cohort"]).groupby("truth", sort=False).model.agg(", ".join)
    best = "; ".join(f"{names} for {truth}" for truth, names in chosen.items())
    fits = f"{(~models.converged).sum()} of {len(models)} fits did not converge."
    shown = models[["truth", "cohort", "model", "converged"]].assign(AIC=[number(aic, 1) for aic in models.aic])
    return Table(models, f"Chosen in each learning cohort: {best}. {fits}", shown, fits)
