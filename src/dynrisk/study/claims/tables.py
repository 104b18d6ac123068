"""The tables that set this run against the thesis."""

import pandas as pd

from dynrisk.study.claims.weights import EXACT, THESIS
from dynrisk.study.files import Summaries
from dynrisk.study.present import Table, number


def make(data: Summaries) -> dict[str, Table]:
    """Every table, by its name in the catalogue."""
    return {"claims": _claims(data["claims"]), "swings": _swings(data["swings"])}


def _claims(claims: pd.DataFrame) -> Table:
    cells = claims.assign(cell=claims.verdict.str.capitalize() + ". " + claims.found)
    order = cells.groupby("cohort", sort=False).size().idxmax()  # the cohort that has every claim
    shown = cells[cells.cohort == order][["claim", "criterion", "where"]]
    for cohort, rows in cells.groupby("cohort", sort=False):
        shown.insert(shown.shape[1] - 1, cohort, shown.claim.map(rows.set_index("claim").cell))
    tested = claims[claims.verdict != "not run"]
    if tested.empty:
        return Table(claims, "No claim was tested, as this run does not have the thesis's five models.", shown)
    agreeing = (tested.verdict == "agrees").groupby(tested.claim)
    everywhere, nowhere = agreeing.all().sum(), (~agreeing.any()).sum()
    finding = (
        f"Of the thesis's {len(agreeing)} claims, {everywhere} hold in every cohort that tests them, "
        f"{len(agreeing) - everywhere - nowhere} in some and {nowhere} in none."
    )
    return Table(claims, finding, shown, headline=finding)


def _swings(swings: pd.DataFrame) -> Table:
    wide = swings.pivot_table("swing", ["cohort", "way"], "example", sort=False)
    shown = wide.map(number, decimals=2).set_axis(["changing patient", "stable patient"], axis=1).reset_index()
    changing = wide[1].groupby("way", sort=False).max()
    rough = changing.drop([THESIS, EXACT])
    finding = (
        f"The thesis's probabilities for the changing patient swing by {changing[THESIS]:.2f}, and the exact ones here "
        f"by at most {changing[EXACT]:.2f}. The rougher ways swing by {rough.min():.2f} to {rough.max():.2f}."
    )
    headline = (
        f"Its model probabilities swing by {changing[THESIS]:.2f} over one patient's visits. Computed exactly, "
        f"ours move by at most {changing[EXACT]:.2f}; computed roughly, by up to {rough.max():.2f}"
    )
    explains = rough.max() > changing[THESIS] / 2 > changing[EXACT]
    return Table(
        swings, finding, shown, headline=headline + (", so numerical noise can explain it." if explains else ".")
    )
