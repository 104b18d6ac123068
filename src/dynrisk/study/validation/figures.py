"""The validation stage's figures."""

from dataclasses import fields, replace

import pandas as pd

from dynrisk import plots
from dynrisk.scoring.scores import Scores
from dynrisk.study.files import Summaries
from dynrisk.study.methods import NAMES
from dynrisk.study.present import Drawn, nothing_to_draw
from dynrisk.study.validation.tables import named

_CALIBRATED = [NAMES[model] for model in ("joint", "naive", "two_stage", "stack")]  # four panels fit across a page


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    cause, horizon = data["metrics"].cause.iloc[0], data["metrics"].horizon.max()
    tables = {field.name: named(data[field.name][data[field.name].horizon == horizon]) for field in fields(Scores)}
    scores = Scores(**tables)
    metrics, groups, benefits = scores.metrics, scores.calibration, scores.net_benefit
    brier = metrics[metrics.metric == "brier"].dropna(subset="estimate")
    wins = brier.loc[brier.groupby(["cause", "landmark"]).estimate.idxmin()].model.value_counts()
    return {
        "scores_by_landmark": Drawn(
            plots.scores(metrics, ("auc", "ipa")),
            f"Cells with the highest IPA: {', '.join(f'{model.lower()} {count}' for model, count in wins.items())}.",
        ),
        "calibration": _calibration(scores, groups[(groups.cause == cause) & groups.model.isin(_CALIBRATED)]),
        "decision_curves": _decisions(benefits[benefits.cause == cause]),
    }


def _calibration(scores: Scores, groups: pd.DataFrame) -> Drawn:
    if (groups := groups.dropna(subset="observed")).empty:
        return nothing_to_draw("No window was scored.")
    inside = groups.predicted.between(groups.lower, groups.upper).groupby(groups.model, sort=False)
    counts = ", ".join(f"{model.lower()} {held.sum()} of {len(held)}" for model, held in inside)
    return Drawn(
        plots.calibration(replace(scores, calibration=groups)),
        f"Groups whose limits hold the predicted risk: {counts}.",
    )


def _decisions(benefits: pd.DataFrame) -> Drawn:
    if (benefits := benefits.dropna(subset="net_benefit")).empty:
        return nothing_to_draw("No window was scored.")
    joint = benefits[benefits.model == NAMES["joint"]]
    useful = (joint.net_benefit > joint.treat_all.clip(lower=0)).sum()
    finding = f"The joint model beats both treating all and treating none at {useful} of {len(joint)} points."
    return Drawn(plots.decision_curve(benefits), finding)
