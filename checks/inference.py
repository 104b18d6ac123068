"""The size of the tests, and the coverage of contrasts, over simulated cohorts of 300."""

import pandas as pd
from joint import examples
from scoring.test_contrasts import TRUTH, trial, true_risk

import dynrisk as dr

COHORTS = 400


def rejections(known, seed):
    """Of true hypotheses, at the 5% level."""
    visits, subjects = examples.tables(examples.cohort_from(known, 300, seed))
    cohort = dr.Cohort(visits, subjects.assign(centre=subjects.id % 2), censored="censored", outliers="keep")
    fit = examples.model().fit(cohort, progress=False)
    found = {f"proportional {row.term}": row.p for row in dr.proportional_hazards_test(fit, cohort).itertuples()}
    for name, change in ("area", {"association": ["value", "area"]}), ("strata", {"hazard": "~ x + strata(centre)"}):
        found[f"ratio {name}"] = dr.likelihood_ratio_test(fit, examples.model(**change).fit(cohort, progress=False)).p
    return pd.Series(found) < 0.05


def contrast_covers(seed):
    """At five years."""
    cohort = trial(300, seed)
    row, risk = dr.contrast(TRUTH.model.fit(cohort, progress=False), cohort, "drug", 5).iloc[1], true_risk(1, 5)
    return {
        "difference": row.lower < risk - true_risk(0, 5) < row.upper,
        "risk": row.risk_lower < risk < row.risk_upper,
    }


HUMP = examples.truth(baseline=[-4.5, -3, -1.8, -3, -4, -3.5], baseline_knots=[1, 3])
for title, one in (
    ("Rejected, flat baseline", lambda seed: rejections(examples.truth(), seed)),
    ("Rejected, humped baseline", lambda seed: rejections(HUMP, seed)),
    ("Contrast covers", contrast_covers),
):
    print(f"{title}\n{pd.DataFrame(map(one, range(1000, 1000 + COHORTS))).mean().round(3).to_string()}\n", flush=True)
