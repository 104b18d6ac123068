"""The validation stage's figures."""

from dynrisk import plots
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn, worded


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    metrics, curves = worded(data["metrics"], "model"), worded(data["calibration"], "model").dropna(subset="observed")
    longest = metrics[metrics.horizon == metrics.horizon.max()]
    brier = longest[longest.metric == "brier"].dropna(subset="estimate")
    wins = brier.loc[brier.groupby(["cause", "landmark"]).estimate.idxmin()].model.value_counts()
    inside = curves.predicted.between(curves.lower, curves.upper).groupby(curves.model, sort=False).mean()
    return {
        "scores_by_landmark": Drawn(
            plots.scores(longest),
            f"Cells with the lowest Brier score: {', '.join(f'{model} {count}' for model, count in wins.items())}.",
        ),
        "calibration": Drawn(
            plots.calibration(curves),
            "Groups whose limits hold the predicted risk: "
            f"{', '.join(f'{model} {share:.0%}' for model, share in inside.items())}.",
        ),
    }
