"""The trial stage's tables."""

import pandas as pd

from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number
from dynrisk.study.trial.catalogue import POLICIES

_HOPE = 0.25  # the saving in visits that would make a personalised schedule worth its trouble


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    outcomes, models = data["outcomes"], data["models"]
    best = "; ".join(f"{truth}, {model}" for truth, model in models.groupby("truth", sort=False).model.first().items())
    return {
        "savings": _savings(outcomes),
        "outcomes": _outcomes(outcomes[outcomes.setting.notna()]),
        "models": Table(
            models,
            f"Best by cvDCL: {best}. {(~models.converged).sum()} of {len(models)} posteriors did not converge.",
            models[["truth", "model", "converged"]].assign(
                **{
                    "summed cvDCL": [number(v, 1) for v in models.summed_cvdcl],
                    "probability": [number(v, 3) for v in models.weight],
                }
            ),
        ),
    }


def _cells(rows: pd.DataFrame, keys: list[str], columns: dict[str, tuple[str, int, int]]) -> pd.DataFrame:
    """A wide table. `columns` maps each heading to its metric, a factor and the decimals."""
    shown = rows[keys].drop_duplicates()
    for heading, (metric, factor, decimals) in columns.items():
        part = shown[keys].merge(rows[rows.metric == metric], "left", on=keys)
        cells = zip(part.value * factor, part.mc_se * factor)
        shown[heading] = ["" if pd.isna(v) else f"{number(v, decimals)} ({number(se, decimals)})" for v, se in cells]
    return shown


def _savings(outcomes: pd.DataFrame) -> Table:
    rows = outcomes[outcomes.metric.str.contains("_saved")]
    columns = {
        "all visits, %": ("visits_saved", 100, 0),
        "visits up to the alarm, %": ("visits_to_alarm_saved", 100, 0),
    }
    shown = _cells(rows, ["truth", "policy"], columns)
    sentences = []
    for truth, of_truth in outcomes.groupby("truth", sort=False):
        size, parts = of_truth[of_truth.policy == "fixed"].groupby("metric").value.first(), []
        for metric, what in ("visits_saved", "all visits"), ("visits_to_alarm_saved", "visits up to the alarm"):
            saved = of_truth[of_truth.metric == metric].dropna(subset="value").set_index("policy")
            sparser, saved = saved.value.get("fixed", 0.0), saved.drop("fixed", errors="ignore")
            if saved.empty:
                parts.append(f"no personalised setting catches as many events, counting {what}")
                continue
            best = saved.loc[saved.value.idxmax()]
            verdict = f"{'reaches' if best.value >= _HOPE else 'misses'} the hoped-for {_HOPE:.0%}"
            rival = f", but a sparser fixed schedule saves {sparser:.0%}" if sparser > 0 else ""
            parts.append(f"the best saving in {what} is {best.value:.0%} (SE {best.mc_se:.0%}), which {verdict}{rival}")
        sentences.append(
            f"With {truth} ({size['patients']:,.0f} patients, {size['events']:.0f} events), {'; '.join(parts)}."
        )
    return Table(rows.drop(columns="setting"), " ".join(sentences), shown.assign(policy=shown.policy.map(POLICIES)))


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
        "personalised "
        f"settings catch more events and {(gains.value < -2 * gains.mc_se).sum()} fewer, beyond two standard "
        "errors. The thesis's "
        f"rule spends {extra.min():.0%} to {extra.max():.0%} more visits than waiting until the risk limit."
    )
    return Table(rows, finding, shown.assign(setting=shown.setting.map("{:g}".format)))
