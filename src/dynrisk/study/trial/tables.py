"""The trial stage's tables."""

import numpy as np
import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number, worded, words
from dynrisk.study.trial.catalogue import POLICIES

_TARGET = 0.25  # the saving in visits that would make a personalised schedule worth its trouble


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    outcomes = data["outcomes"]
    return {
        "savings": _savings(outcomes),
        "outcomes": _outcomes(outcomes[outcomes.setting.notna()]),
        "models": _models(data["models"]),
    }


def _models(models: pd.DataFrame) -> Table:
    shown = worded(models, "truth")[["truth", "model", "converged"]]
    best = "; ".join(f"{truth}, {model}" for truth, model in shown.groupby("truth", sort=False).model.first().items())
    fits = f"{(~models.converged).sum()} of {len(models)} posteriors did not converge."
    shown["summed cvDCL"] = [number(value, 1) for value in models.summed_cvdcl]
    shown["probability"] = [number(value, 3) for value in models.weight]
    return Table(models, f"Best by cvDCL: {best}. {fits}", shown, fits)


def _cells(rows: pd.DataFrame, keys: list[str], columns: dict[str, tuple[str, int, int]]) -> pd.DataFrame:
    """A wide table. `columns` maps each heading to its metric, a factor and the decimals."""
    shown = rows[keys].drop_duplicates()
    for heading, (metric, factor, decimals) in columns.items():
        part = shown[keys].merge(rows[rows.metric == metric], "left", on=keys)
        cells = zip(part.value * factor, part.mc_se * factor)
        shown[heading] = ["" if pd.isna(v) else f"{number(v, decimals)} ({number(se, decimals)})" for v, se in cells]
    return worded(shown, "truth").assign(policy=shown.policy.map(POLICIES))


def _savings(outcomes: pd.DataFrame) -> Table:
    rows = outcomes[outcomes.metric.str.contains("_saved")]
    columns = {
        "all visits, %": ("visits_saved", 100, 0),
        "visits up to the alarm, %": ("visits_to_alarm_saved", 100, 0),
    }
    shown = _cells(rows, ["truth", "policy"], columns)
    finding = " ".join(_verdict(truth, of_truth) for truth, of_truth in outcomes.groupby("truth", sort=False))
    return Table(rows.drop(columns="setting"), finding, shown)


def _verdict(truth: str, outcomes: pd.DataFrame) -> str:
    fixed = outcomes[outcomes.policy == "fixed"]
    size, caught = fixed.groupby("metric").value.first(), fixed[fixed.metric == "events_caught"]
    opening = f"With {words(truth)} as the truth ({size['patients']:,.0f} patients, {size['events']:.0f} events)"
    if len(caught) > 1 and np.ptp(caught.value) < 2 * caught.mc_se.max():
        return (
            f"{opening}, every fixed schedule catches {caught.value.min():.0%} to {caught.value.max():.0%} of the "
            "events. So the schedule hardly matters, and a saving rests on a few events."
        )
    parts = []
    for metric, what in ("visits_saved", "all visits"), ("visits_to_alarm_saved", "visits up to the alarm"):
        saved = outcomes[outcomes.metric == metric].dropna(subset="value").set_index("policy")
        if (personal := saved.drop("fixed", errors="ignore")).empty:
            parts.append(f"no personalised setting catches as many events, counting {what}")
            continue
        best = personal.loc[personal.value.idxmax()]
        verdict = f"{'reaches' if best.value >= _TARGET else 'misses'} the target of {_TARGET:.0%}"
        if saved.value.get("fixed", 0.0) > 0:
            verdict += f", but a sparser fixed schedule saves {saved.value.fixed:.0%} (SE {saved.mc_se.fixed:.0%})"
        parts.append(f"the best saving in {what} is {best.value:.0%} (SE {best.mc_se:.0%}), which {verdict}")
    return f"{opening}, {'; '.join(parts)}."


def _outcomes(rows: pd.DataFrame) -> Table:
    columns = {
        "visits a year": ("visits_per_year", 1, 2),
        "caught, %": ("events_caught", 100, 1),
        "gain, points": ("events_caught_vs_equal_visits", 100, 1),
        "warning": ("warning_time", 1, 2),
        "false alarms, %": ("false_alarms", 100, 1),
        "Brier x 1000": ("brier", 1000, 1),
    }
    shown = _cells(rows, ["truth", "policy", "setting"], columns)
    gains = rows[(rows.metric == "events_caught_vs_equal_visits") & (rows.policy != "fixed")]
    rates = rows[rows.metric == "visits_per_year"].pivot(index=["truth", "setting"], columns="policy", values="value")
    extra = (rates.best_model / rates.risk_limit - 1).dropna()
    finding = (
        f"Against a fixed schedule with as many visits, {(gains.value > 2 * gains.mc_se).sum()} of {len(gains)} "
        f"personalised settings catch more events and {(gains.value < -2 * gains.mc_se).sum()} fewer, beyond two "
        "standard errors; several rules may have made the same plans. The thesis's rule spends "
        f"{extra.min():.0%} to {extra.max():.0%} more visits than waiting until the risk limit."
    )
    return Table(rows, finding, shown.assign(setting=shown.setting.map("{:g}".format)))
