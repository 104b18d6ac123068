"""The posteriors side by side: estimates, convergence, criteria, and the shortlist."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.diagnostics import highest_density
from dynrisk.joint.posterior import Posterior
from dynrisk.selection.average import ModelAverage
from dynrisk.selection.criteria import compare, summed_cvdcl


def total_effects(posterior: Posterior) -> pd.DataFrame:
    """For each covariate in both submodels, its whole effect on the log hazard: gamma + alpha x beta."""
    draws, rows = posterior.parameters(), []
    for part, cause, term in draws.columns:
        if part == "hazard" and ("marker", "", term) in draws and ("association", cause, "value") in draws:
            total = draws[part, cause, term] + draws["association", cause, "value"] * draws["marker", "", term]
            rows.append(
                ("total effect", cause, term, total.mean(), total.std(), *highest_density(total.to_numpy(), 0.95))
            )
    return pd.DataFrame(rows, columns=["part", "cause", "term", "estimate", "se", "lower", "upper"])


def compare_models(
    posteriors: Mapping[str, Posterior], cohort: Cohort, times: Sequence[float] | None, shortlist: int
) -> dict[str, pd.DataFrame]:
    """The shortlist is the models with the highest cvDCL, summed over the times: by default six, evenly spaced."""
    start = float(f"{np.median(cohort.outcomes.entry):.3g}")  # few are at risk at the first of delayed entries
    steps = np.linspace(0, np.quantile(cohort.event_time, 0.8) - start, 6) * 0.95
    spaced = [round(start + float(f"{step:.2g}"), 6) for step in steps]
    comparison = compare(posteriors, cohort, times or spaced)
    summed = summed_cvdcl(comparison)
    models = (
        ModelAverage(posteriors)
        .evidence()
        .assign(
            association=[
                " + ".join(dict.fromkeys(row.term for row in p.structure.labels if row.part == "association"))
                for p in posteriors.values()
            ],
            draws=[p.diverging.size for p in posteriors.values()],
            rhat=[p.rhat.max() for p in posteriors.values()],
            ess=[p.ess.min() for p in posteriors.values()],
            diverging=[p.diverging.sum() for p in posteriors.values()],
            problem=[p.problem for p in posteriors.values()],
            summed_cvdcl=summed.to_numpy(),
            shortlisted=summed.rank(ascending=False, method="first").to_numpy() <= shortlist,
        )
    )
    estimates = [
        table.assign(model=name)
        for name, posterior in posteriors.items()
        for table in (posterior.summary(), total_effects(posterior))
        if len(table)
    ]
    return {"estimates": pd.concat(estimates), "models": models, "comparison": comparison}
