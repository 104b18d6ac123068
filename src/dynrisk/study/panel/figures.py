"""The panel stage's figure."""

from matplotlib.figure import Figure
from pandas import DataFrame

from dynrisk.plots.style import GREY, panels, plain, series, shared_legend, styled, wrapped
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn

_AXES = {"brier": "Difference in Brier score. Left is better", "auc": "Difference in AUC. Right is better"}


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    brier = data["differences"].query("metric == 'brier'").dropna(subset="estimate")
    finding = (
        f"Of {len(brier)} differences in Brier score, {(brier.estimate < 0).sum()} favour the other model, "
        f"{(brier.upper < 0).sum()} of them clearly."
    )
    return {"gains": Drawn(_gains(data["differences"]), finding)}


@styled
def _gains(differences: DataFrame) -> Figure:
    models = list(differences.model.unique())
    figure, axes = panels(1, 2, 0.8 + 0.42 * len(models), sharey=True)
    for ax, (metric, text) in zip(axes[0], _AXES.items()):
        windows = differences[differences.metric == metric].groupby(["landmark", "horizon"])
        for i, ((landmark, horizon), rows) in enumerate(windows):
            places = rows.model.map(models.index) + 0.6 * ((i + 0.5) / len(windows) - 0.5)
            ax.hlines(places, rows.lower, rows.upper, color=series(i)["color"], linewidth=1)
            style = series(i, marker=True) | {"linestyle": "none"}
            ax.plot(rows.estimate, places, **style, label=f"Risk from time {landmark:g} to {landmark + horizon:g}")
        ax.axvline(0, color=GREY, linewidth=0.7, linestyle="--", zorder=0)
        ax.set(xlabel=text, yticks=range(len(models)), yticklabels=map(wrapped, models), ylim=(len(models) - 0.5, -0.5))
        ax.locator_params(axis="x", nbins=5)
    figure.suptitle(f"Each model less “{plain(differences.reference.iloc[0])}”")
    shared_legend(figure, 3)
    return figure
