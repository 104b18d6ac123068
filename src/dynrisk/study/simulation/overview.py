"""The simulation stage's first tables: who wins each scenario, and by how much."""

import pandas as pd

from dynrisk.study.methods import NAMES, definitions
from dynrisk.study.present import Table, listed
from dynrisk.study.simulation.contests import LANDMARK_METHODS, wins
from dynrisk.study.simulation.estimators import METHODS, SLIDES_METHODS


def winners(ranking: pd.DataFrame, contests: pd.DataFrame, scenarios: pd.DataFrame) -> Table:
    """A row for each scenario."""
    ratio = ranking.pivot(index="scenario", columns="method", values="ratio").reindex(scenarios["scenario"])
    known = ratio.fillna(float("inf"))
    table = (
        scenarios.set_index("scenario")[["title", "about"]]
        .assign(
            slides_winner=known[list(SLIDES_METHODS)].idxmin(axis=1),
            winner=known.idxmin(axis=1),
            flexible_over_landmark=ratio["joint_flexible"] / ratio[LANDMARK_METHODS].min(axis=1),
        )
        .join(wins(contests, "scenario"))
    )
    shown = pd.DataFrame(
        {
            "scenario": table["title"],
            "winner of the slides' methods": table["slides_winner"].map(NAMES),
            "cells won by the joint model": table["joint"],
            "cells won by landmarking": table["landmark"],
            "winner of all methods": table["winner"].map(NAMES),
            "flexible joint's MSEP over the best landmark model's": table["flexible_over_landmark"].map(
                "{:.2f}".format
            ),
        }
    )
    lost = table[table["slides_winner"].isin(LANDMARK_METHODS)]
    won = f"{len(table) - len(lost)} of {len(table)} scenarios"
    finding = f"The joint model has a lower error than every landmark model in {won}."
    if len(lost):
        finding += (
            f" It loses in {listed(lost['title'].map('“{}”'.format))}, where a more flexible joint model has "
            f"{listed(lost['flexible_over_landmark'].map('{:.2f}'.format))} times the best landmark model's error."
        )
    terms = dict(table.dropna(subset="about")[["title", "about"]].to_numpy()) | definitions(METHODS)
    return Table(table.reset_index(), finding, shown, headline=finding, terms=terms)


def ratios(ranking: pd.DataFrame, titles: pd.Series) -> Table:
    """A row for each method, with its worst ratio last."""
    cells = ranking.assign(text=[f"{row.ratio:.2f} ({row.mc_se:.2f})" for row in ranking.itertuples()])
    shown = cells.pivot(index="method", columns="scenario", values="text").loc[list(METHODS), titles.index]
    worst = ranking.groupby("method")["ratio"].max().dropna()
    shown = shown.rename(columns=titles).assign(worst=worst.map("{:.2f}".format)).rename(index=NAMES).reset_index()
    replicates = f" These are from {ranking['replicates'].min()} replicates of each scenario."
    if "stack" not in worst or len(worst) < 2:
        return Table(ranking, f"The stack gave no risks.{replicates}", shown)
    others = worst.drop("stack")
    rival = f"{others.min():.2f} for the {NAMES[others.idxmin()].lower()} model"
    slides = worst[worst.index.isin(SLIDES_METHODS)]
    finding = (
        f"A stack of joint and landmark models has at worst {worst['stack']:.2f} times the best method's error, "
        f"against {slides.min():.2f} or more for each of them alone."
    )
    if worst["stack"] < others.min():
        finding += " That is the smallest worst case of all."
    else:
        finding += f" The smallest worst case is {rival}."
    return Table(ranking, finding + replicates, shown, headline=finding)
