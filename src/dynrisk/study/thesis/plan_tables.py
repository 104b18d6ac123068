"""The thesis's Tables 3 to 8: model weights and plans for the example patients."""

import numpy as np
import pandas as pd

from dynrisk.selection.criteria import MOST_PARETO_K
from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number
from dynrisk.study.thesis.cohorts import AVERAGE, ILLUSTRATED_VISIT

_LIMITS = {"max_wait": "the longest wait", "min_survival": "the risk limit", "follow_up": "the end of follow-up"}


def make(data: Summaries, unit: str) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    weights, plans = data["example_models"], data["plans"]
    marks = np.where(plans.best, "*", np.where(plans.tied, "=", ""))
    plans = plans.assign(
        cell=["see now" if now else f"{_nats(ekl)}{mark}" for ekl, mark, now in zip(plans.ekl, marks, plans.see_now)]
    )
    pairs = plans[plans.n_visits == 2]
    single, later = pairs[pairs.model != AVERAGE], min(ILLUSTRATED_VISIT, plans.visit.max())
    return {
        "table_3": _weights(weights[weights.example == 1]),
        "table_4": _next_visit(plans[plans.n_visits == 1], f" {unit}".rstrip()),
        "table_5": _pairs(single[single.visit == 1]),
        "table_6": _pairs(single[single.visit == later]),
        "two_visits_averaged": _best_pairs(pairs[pairs.best]),
        "table_7": _weights(weights[weights.example == 2].drop(columns=["cvdcl", "pareto_k"])),
        "table_8": _pairs(single[~single.visit.isin([1, later])]),
    }


def _nats(gain: float) -> str:
    return number(gain, 4 if gain >= 0.01 else 5)


def _errors(rows: pd.DataFrame) -> str:
    return f"Monte Carlo errors reach {_nats(rows.ekl_se.max())}."


def _times(values: pd.Series) -> list[str]:
    return [number(float(value), 2) for value in values]


def _weights(rows: pd.DataFrame) -> Table:
    names = rows.columns.intersection(["cvdcl", "pareto_k", "weight"])
    wide = {name: rows.pivot(index="landmark", columns="model", values=name) for name in names}
    shown = pd.DataFrame({"t": _times(wide["weight"].index)})
    for name, (label, decimals) in {"cvdcl": ("cvDCL", 2), "weight": ("probability", 3)}.items():
        for model, values in wide.get(name, pd.DataFrame()).items():
            shown[f"{label} {model}"] = [number(value, decimals) for value in values]
    for model, k in wide.get("pareto_k", pd.DataFrame()).items():
        shown[f"cvDCL {model}"] += np.where(k > MOST_PARETO_K, "!", "")
    leader, weight = wide["weight"].mean().idxmax(), wide["weight"]
    finding = (
        f"{leader} is the most probable model at {(weight.idxmax(axis=1) == leader).sum()} of {len(weight)} visits, "
        f"with probability {weight[leader].min():.3f} to {weight[leader].max():.3f}."
    )
    if "cvdcl" in wide:
        finding += (
            f" cvDCL picks the most probable model at {(wide['cvdcl'].idxmax(axis=1) == weight.idxmax(axis=1)).sum()} "
            "visits."
        )
    return Table(rows, finding, shown)


def _at_limit(best: pd.DataFrame) -> str:
    counts = best.limited_by[best.limited_by != "none"].value_counts()
    limits = ", ".join(f"{count} at {_LIMITS[name]}" for name, count in counts.items())
    return f"{counts.sum()} of {len(best)} plans end at a limit of the window" + (f" ({limits})." if limits else ".")


def _side_by_side(rows: pd.DataFrame, columns: dict[str, list[str]]) -> pd.DataFrame:
    """The best single model's columns, then the average's. A patient to be seen now has one row only."""
    cells = pd.DataFrame(columns, index=rows.index).assign(
        landmark=rows.landmark, step=rows.groupby(["visit", "model"]).cumcount()
    )
    averaged = rows.model == AVERAGE
    both = (
        cells[~averaged]
        .assign(model=rows.model)
        .merge(cells[averaged], "outer", on=["landmark", "step"], suffixes=("", " (average)"))
    )
    first = both.step == 0
    both.insert(0, "model", both.pop("model").where(first))
    both.insert(0, "t", pd.Series(_times(both.landmark)).where(first))
    return both.drop(columns=["landmark", "step"])


def _next_visit(rows: pd.DataFrame, unit: str) -> Table:
    columns = {
        "visit": _times(rows["last"]),
        "gain": rows.cell.tolist(),
        "survival": [number(s, 3) for s in rows.survival],
    }
    finding = (
        f"Gains run from {_nats(rows.ekl.min())} to {_nats(rows.ekl.max())} nats. {_errors(rows)} "
        f"Each visit is planned twice, and {_at_limit(rows[rows.best])}"
    )
    plans = rows[rows.best & (rows.model == AVERAGE)]
    waits = plans["last"] - plans.landmark
    limited = f"{(plans.limited_by != 'none').sum()} of {len(plans)} plans"
    headline = (
        f"For a patient whose marker changes, the planned wait is {waits.min():.2g} to {waits.max():.2g}{unit}. "
        f"A limit on the wait or the risk, and not the information, sets {limited}."
    )
    return Table(rows.drop(columns="cell"), finding, _side_by_side(rows, columns), headline=headline)


def _best_pairs(best: pd.DataFrame) -> Table:
    columns = {"s1": _times(best["first"]), "s2": _times(best["last"]), "gain": best.cell.str.rstrip("*").tolist()}
    gap = best.groupby("visit")[["first", "last"]].agg(np.ptp).to_numpy().max()
    return Table(
        best.drop(columns="cell"),
        f"Averaging moves a planned visit by at most {gap:.2f}.",
        _side_by_side(best, columns),
    )


def _pairs(rows: pd.DataFrame) -> Table:
    """One grid for each visit; with several, each is headed by a row of its second visits' times."""
    lines, several = [], rows.visit.nunique() != 1
    for (landmark, model), plan in rows.groupby(["landmark", "model"]):
        grid = plan.pivot(index="first", columns="last", values="cell")
        lines.append([f"t = {landmark:.2f}, {model}", *(f"s2 = {time}" for time in _times(grid.columns))])
        lines += [[f"s1 = {time}", *cells] for time, cells in zip(_times(grid.index), grid.to_numpy())]
    if several:
        shown = pd.DataFrame(lines)
        shown.columns = [f"step {step}" if step else "visit" for step in shown.columns]
        finding = f"{_at_limit(rows[rows.best])} {_errors(rows)}"
    else:
        shown, best = pd.DataFrame(lines[1:], columns=lines[0]), rows[rows.best].iloc[0]
        finding = (
            f"The best pair is ({best['first']:.2f}, {best['last']:.2f}), with {_nats(best.ekl)} nats; the worst has "
            f"{_nats(rows.ekl.min())}. {_errors(rows)}"
        )
    return Table(rows.drop(columns="cell"), finding, shown)
