"""The figure of the thesis's model probabilities beside ours."""

from dynrisk.plots.thesis import model_probabilities
from dynrisk.study.claims.weights import EXACT, NOISIEST, THESIS
from dynrisk.study.files import Summaries
from dynrisk.study.present import Drawn, nothing_to_draw


def make(data: Summaries) -> dict[str, Drawn]:
    """Every figure, by its name in the catalogue."""
    weights = data["weights"].query("example == 1")
    rows = weights[
        (weights.way == THESIS) | (weights.way.isin([EXACT, NOISIEST]) & (weights.cohort == weights.cohort.iloc[-1]))
    ]
    if NOISIEST not in set(rows.way):
        return {"weights": nothing_to_draw("The rougher ways need one Gaussian marker.")}
    leaders = rows.sort_values("weight").groupby(["way", "visit"]).model.last()
    changes = leaders.groupby("way").agg(lambda models: (models != models.shift()).sum() - 1)
    finding = (
        f"The most probable model changes {changes[THESIS]} times in the thesis, {changes[EXACT]} times when computed "
        f"exactly, and {changes[NOISIEST]} times by simple Monte Carlo."
    )
    titles = {THESIS: "In the thesis", EXACT: "Here, exactly", NOISIEST: "Here, by simple Monte Carlo"}
    return {"weights": Drawn(model_probabilities(rows.assign(way=rows.way.map(titles))), finding)}
