"""The thesis stage's tables of the cohort and the fits."""

import re
from collections.abc import Mapping

import pandas as pd

from dynrisk.selection.criteria import MOST_PARETO_K
from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number, with_limits
from dynrisk.study.thesis import plan_tables
from dynrisk.study.thesis.catalogue import ITEMS


def make(data: Summaries, published: Mapping[str, float]) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    return {
        "reading": _reading(data["reading"]),
        "description": _description(data["description"], published),
        "cox": _cox(data["cox"]),
        "convergence": _convergence(data["models"]),
        "table_1": _criteria(data["comparison"], data["models"]),
        "table_2": _estimates(data["estimates"], data["generating"]),
        "hazard_ratios": _hazard_ratios(data["hazard_ratios"]),
        "likelihood_ratios": _likelihood_ratios(data["likelihood_ratios"]),
        "proportionality": _proportionality(data["proportionality"]),
        "index": _index(),
        **plan_tables.make(data),
    }


def _index() -> Table:
    rows = sorted((item.number, item.title, item.paths[0]) for item in ITEMS if item.number)
    return Table(pd.DataFrame(rows, columns=["number", "title", "file"]), f"{len(rows)} items come from the thesis.")


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def _listed(names: pd.Series) -> str:
    return ", ".join(names) or "none"


def _reading(report: pd.DataFrame) -> Table:
    excluded, flagged = (report.rows[report.action == action].sum() for action in ("excluded", "flagged"))
    return Table(report, f"{excluded} rows were excluded and {flagged} flagged.")


def _description(table: pd.DataFrame, published: Mapping[str, float]) -> Table:
    value = table.set_index("quantity").value
    finding = (
        f"{value['patients']:,.0f} patients had {value['visits']:,.0f} marker values and {value['events']:,.0f} events."
    )
    return Table(table.assign(published=table.quantity.map(published)) if published else table, finding)


def _cox(table: pd.DataFrame) -> Table:
    shown = table[["cause", "term"]].assign(
        **{"hazard ratio": with_limits(table, "hazard_ratio", 2)}, p=table.p.map(_p)
    )
    marker = shown.groupby("cause", sort=False).last()
    ratios = "; ".join(f"{cause} {ratio or 'did not converge'}" for cause, ratio in marker["hazard ratio"].items())
    return Table(
        table, f"Per unit of the first marker value, among {table.patients.iloc[0]:,} patients: {ratios}.", shown
    )


def _convergence(models: pd.DataFrame) -> Table:
    shown = models[["model", "association", "draws", "diverging"]].assign(
        **{
            "R-hat": [number(v, 3) for v in models.rhat],
            "effective size": models.ess,
            "log evidence (SE)": [f"{v:.2f} ({se:.2f})" for v, se in zip(models.log_evidence, models.se)],
            "Laplace": [number(v, 2) for v in models.laplace],
        }
    )
    failed, gap = models[models.problem.notna()], (models.log_evidence - models.laplace).abs()
    state = (
        "; ".join(f"{r.model} did not converge: {r.problem}" for r in failed.itertuples())
        or f"All {len(models)} posteriors converged"
    )
    best = models.loc[models.log_evidence.idxmax()]
    return Table(
        models,
        f"{state}. {best.model} has the most evidence, with probability {best.weight:.3f}. Laplace's value is off "
        f"by {gap.min():.1f} to {gap.max():.1f} in the log.",
        shown,
        f"{state}.",
    )


def _criteria(comparison: pd.DataFrame, models: pd.DataFrame) -> Table:
    rows = comparison.assign(
        row=[c if pd.isna(t) else f"cvDCL({t:g})" for c, t in zip(comparison.criterion, comparison.time)],
        cell=[
            f"{r.value:.1f} "
            f"{'*' if r.difference == 0 else f'({r.difference_se:.1f})'}{'!' * (r.pareto_k > MOST_PARETO_K)}"
            for r in comparison.itertuples()
        ],
    )
    shown = rows.pivot_table("cell", ["row", "n_at_risk"], "model", aggfunc="first", sort=False).reset_index()
    best = (
        comparison[comparison.difference == 0]
        .groupby("criterion", sort=False)
        .model.agg(lambda m: " or ".join(m.unique()))
    )
    winners = "; ".join(f"{criterion}, {names}" for criterion, names in best.items())
    finding = f"Best by {winners}. Shortlisted by summed cvDCL: {_listed(models.model[models.shortlisted])}."
    if doubtful := (comparison.pareto_k > MOST_PARETO_K).sum():
        finding += f" In {doubtful} cells (!) some patient is too influential to be left out exactly by weighting."
    return Table(comparison, finding, shown.rename(columns={"row": "criterion", "n_at_risk": "at risk"}))


def _estimates(estimates: pd.DataFrame, generating: pd.DataFrame) -> Table:
    table = estimates[(estimates.model == estimates.model.iloc[0]) & (estimates.part != "baseline")]
    terms = [re.sub(r"^(ns|bs)\((\w+),.*?\)(\[\d+\])", r"\1(\2)\3", term) for term in table.term]
    shown = table[["part", "cause"]].assign(term=terms, **{"mean (95% HPD)": with_limits(table, "estimate", 3)})
    marker, total = table[table.part == "association"].iloc[0], table[table.part == "total effect"].head(1)
    finding = (
        f"In {marker.model}, a unit of the marker's {marker.term} adds {marker.estimate:.2f} ({marker.lower:.2f} to "
        f"{marker.upper:.2f}) to the log hazard of {marker.cause}."
    )
    finding += "".join(
        f" The total effect of {term} is {cell}{_where_others_are_zero(term, table.term)}."
        for term, cell in zip(total.term, with_limits(total, "estimate", 3))
    )
    if len(generating):
        table = table.merge(
            generating.rename(columns={"estimate": "generating"}), how="left", on=["part", "cause", "term"]
        )
        shown["generating value"] = [number(v, 3) for v in table.generating]
        finding += (
            f" {table.generating.between(table.lower, table.upper).sum()} of {table.generating.count()} intervals "
            "hold the generating value."
        )
    return Table(table, finding, shown)


def _where_others_are_zero(term: str, terms: pd.Series) -> str:
    """A main effect is only that of the patients in whom its interactions vanish."""
    partners = {part for parts in terms.str.split(":") if term in parts for part in parts} - {term}
    return f", where {' and '.join(f'{name} = 0' for name in sorted(partners))}" if partners else ""


def _hazard_ratios(table: pd.DataFrame) -> Table:
    cells = {
        name.replace("_", " ").replace("sd", "SD"): with_limits(table, name, prefix=f"{name}_")
        for name in ("per_unit", "per_sd")
    }
    shown = table[["cause", "term"]].assign(SD=table.sd, **cells)
    marker = shown[table.part == "association"].iloc[0]
    return Table(
        table,
        f"One SD of the marker's {marker.term} multiplies the hazard of {marker.cause} by {marker['per SD']}.",
        shown,
    )


def _likelihood_ratios(table: pd.DataFrame) -> Table:
    better = table[table.p < 0.05]
    finding = f"The larger model fits better at the 5% level for: {_listed(better.larger + ' over ' + better.smaller)}."
    if len(failed := table[table.problem.notna()]):
        finding += f" In {len(failed)} of the tests a fit did not converge: {failed.problem.iloc[0]}."
    return Table(table, finding, table.drop(columns="problem").assign(p=table.p.map(_p)))


def _proportionality(table: pd.DataFrame) -> Table:
    changing = table[table.p < 0.05]
    finding = (
        "Terms whose coefficient changes with time at the 5% level: "
        f"{_listed(changing.term + ' (' + changing.cause + ')')}."
    )
    return Table(table, finding, table.assign(z=[number(z, 2) for z in table.z], p=table.p.map(_p)))
