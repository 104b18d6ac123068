"""The thesis stage's tables of the cohort and the fits."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dynrisk.plots.style import label
from dynrisk.selection.criteria import MOST_PARETO_K
from dynrisk.study.files import Summaries
from dynrisk.study.formulas import association_in_words, model_terms
from dynrisk.study.present import Table, labelled, listed, number, with_limits
from dynrisk.study.thesis import plan_tables
from dynrisk.study.thesis.catalogue import ITEMS
from dynrisk.study.thesis.cohorts import winning_model


def make(
    data: Summaries,
    published: Mapping[str, float],
    formulas: Mapping[str, Any],
    models: Mapping[str, Any],
    own: bool,
    unit: str,
) -> dict[str, Table]:
    """Every table, by its name in the catalogue. `models` maps names to associations."""
    winner, drivers = winning_model(data["models"]), {name: association_in_words(each) for name, each in models.items()}
    terms = model_terms(formulas, own) | {name: f"the hazard depends on {text}." for name, text in drivers.items()}
    return {
        "reading": _reading(data["reading"]),
        "description": _description(data["description"], published),
        "cox": _cox(data["cox"]),
        "convergence": _convergence(data["models"], drivers[winner])._replace(terms=terms),
        "table_1": _criteria(data["comparison"], data["models"]),
        "table_2": _estimates(data["estimates"], data["generating"], winner),
        "hazard_ratios": _hazard_ratios(data["hazard_ratios"], winner),
        "likelihood_ratios": _likelihood_ratios(data["likelihood_ratios"]),
        "proportionality": _proportionality(data["proportionality"]),
        "index": _index(),
        **plan_tables.make(data, unit),
    }


def _index() -> Table:
    rows = sorted((item.number, item.title, item.paths[0]) for item in ITEMS if item.number)
    return Table(pd.DataFrame(rows, columns=["number", "title", "file"]), f"{len(rows)} items come from the thesis.")


def _p(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p, 3)


def _reading(report: pd.DataFrame) -> Table:
    excluded, flagged = (report.rows[report.action == action].sum() for action in ("excluded", "flagged"))
    return Table(report, f"{excluded} rows were excluded and {flagged} flagged.")


def _description(table: pd.DataFrame, published: Mapping[str, float]) -> Table:
    value = table[table.column.isna()].set_index("quantity").value
    finding = (
        f"{value['patients']:,.0f} patients had {value['visits']:,.0f} marker values and {value['events']:,.0f} events."
    )
    table = table.assign(published=table.quantity.map(published)) if published else table
    names = [
        row.quantity if pd.isna(row.column) else f"{label(row.column)}: {row.quantity}" for row in table.itertuples()
    ]
    return Table(table, finding, table.drop(columns="column").assign(quantity=names))


def _cox(table: pd.DataFrame) -> Table:
    shown = labelled(table[["cause", "term"]], "cause", "term").assign(
        **{"hazard ratio": with_limits(table, "hazard_ratio", 2)}, p=table.p.map(_p)
    )
    marker = shown.groupby("cause", sort=False).last()
    ratios = "; ".join(f"{cause} {ratio or 'did not converge'}" for cause, ratio in marker["hazard ratio"].items())
    return Table(
        table, f"Per unit of the first marker value, among {table.patients.iloc[0]:,} patients: {ratios}.", shown
    )


def _convergence(models: pd.DataFrame, driver: str) -> Table:
    shown = models[["model"]].assign(
        association=[" + ".join(map(label, terms.split(" + "))) for terms in models.association],
        **{
            "probability": [number(v, 3) for v in models.weight],
            "log evidence (SE)": [f"{v:.2f} ({se:.2f})" for v, se in zip(models.log_evidence, models.se)],
            "Laplace": [number(v, 2) for v in models.laplace],
            "R-hat": [number(v, 3) for v in models.rhat],
            "effective size": models.ess,
            "draws (diverging)": [f"{draws} ({bad})" for draws, bad in zip(models.draws, models.diverging)],
        },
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
        f"Of {len(models)} joint models, the most probable ({best.weight:.3f}) links the hazard to {driver}.",
    )


def _criteria(comparison: pd.DataFrame, models: pd.DataFrame) -> Table:
    rows = comparison.assign(
        row=[c if pd.isna(t) else f"cvDCL({t:g})" for c, t in zip(comparison.criterion, comparison.time)],
        cell=[
            f"{r.value:.1f} "
            f"{'*' if r.difference == 0 else f'({r.difference_se:.1f})'}"
            f"{'!' if r.pareto_k > MOST_PARETO_K else ''}"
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
    finding = f"Best by {winners}. Shortlisted by summed cvDCL: {listed(models.model[models.shortlisted])}."
    if doubtful := (comparison.pareto_k > MOST_PARETO_K).sum():
        finding += f" In {doubtful} cells (!) some patient is too influential to be left out exactly by weighting."
    return Table(comparison, finding, shown.rename(columns={"row": "criterion", "n_at_risk": "at risk"}))


def _estimates(estimates: pd.DataFrame, generating: pd.DataFrame, winner: str) -> Table:
    several = estimates.marker[estimates.part == "marker"].nunique() > 1
    standard, keys = (
        estimates.model.iloc[0],
        ["part", "marker", "cause", "term"] if several else ["part", "cause", "term"],
    )
    table = estimates[estimates.model.isin([winner, standard]) & (estimates.part != "baseline")]
    table = table.assign(cause=table.cause.fillna("")).sort_values("model", key=lambda m: m != winner, kind="stable")
    cells = table.assign(cell=with_limits(table, "estimate", 3))
    shown = table[keys].drop_duplicates()
    for model, rows in cells.groupby("model", sort=False):
        role = "winning" if model == winner else "standard"
        shown = shown.merge(rows[[*keys, "cell"]].rename(columns={"cell": f"{model} ({role})"}), "left", on=keys)
    best = cells[cells.model == winner]
    links = best[(best.part == "association") & (best.cause == best.cause[best.part == "association"].iloc[0])]
    finding = (
        f"In the winning model, {winner}, a unit adds to the log hazard of {label(links.cause.iloc[0])}: "
        f"{'; '.join(f'{label(row.term)} {row.cell}' for row in links.itertuples())}."
    )
    for row in best[best.part == "total effect"].head(1).itertuples():
        where = _where_others_are_zero(row.term, best.term)
        finding += f" The total effect of {label(row.term, unit=False)} is {row.cell}{where}."
    if len(generating):
        truth = generating.assign(cause=generating.cause.fillna("")).rename(columns={"estimate": "generating"})
        table, shown = table.merge(truth, "left", on=keys), shown.merge(truth, "left", on=keys)
        shown["generating"] = [number(value, 3) for value in shown.generating]
        rows = table[table.model == standard]
        held = rows.generating.between(rows.lower, rows.upper).sum()
        finding += f" {held} of {standard}'s {rows.generating.count()} intervals hold the generating value."
    return Table(table, finding, labelled(shown, "marker", "cause", "term"))


def _where_others_are_zero(term: str, terms: pd.Series) -> str:
    """A main effect is only that of the patients in whom its interactions vanish."""
    partners = {part for parts in terms.str.split(":") if term in parts for part in parts} - {term}
    return f", where {' and '.join(f'{label(name, unit=False)} = 0' for name in sorted(partners))}" if partners else ""


def _hazard_ratios(table: pd.DataFrame, winner: str) -> Table:
    cells = {
        name.replace("_", " ").replace("sd", "SD"): with_limits(table, name, prefix=f"{name}_")
        for name in ("per_unit", "per_sd")
    }
    shown = labelled(table[["cause", "term"]], "cause", "term").assign(SD=table.sd, **cells)
    if "time" in table:  # a term that changes with time has a row for each of several
        shown["term"] += ["" if pd.isna(time) else f", at time {time:.3g}" for time in table.time]
    links = shown[(table.part == "association") & (shown.cause == shown.cause.iloc[0])]
    ratios = "; ".join(f"{term} {ratio}" for term, ratio in zip(links.term, links["per SD"]) if ratio)
    return Table(table, f"In {winner}, one SD multiplies the hazard of {shown.cause.iloc[0]} by: {ratios}.", shown)


def _likelihood_ratios(table: pd.DataFrame) -> Table:
    better = table[table.p < 0.05]
    finding = f"The larger model fits better at the 5% level for: {listed(better.larger + ' over ' + better.smaller)}."
    if len(failed := table[table.problem.notna()]):
        finding += f" In {len(failed)} of the tests a fit did not converge: {failed.problem.iloc[0]}."
    return Table(table, finding, table.drop(columns="problem").assign(p=table.p.map(_p)))


def _proportionality(table: pd.DataFrame) -> Table:
    shown = labelled(table, "cause", "term")
    changing = shown[table.p < 0.05]
    finding = (
        "Terms whose coefficient changes with time at the 5% level: "
        f"{listed(changing.term + ' (' + changing.cause + ')')}."
    )
    return Table(table, finding, shown.assign(z=[number(z, 2) for z in table.z], p=table.p.map(_p)))
