"""Bias and coverage of the scores against known truths, with exact and with interval-censored events."""

import warnings

import pandas as pd
from scoring import known_risks as known

import dynrisk as dr

warnings.simplefilter("ignore", dr.DataWarning)
for n, slope in (300, 1), (2000, 1), (2000, 0.7):
    print(f"\n1,000 cohorts of {n}, true slope {slope}\n{known.coverage(n, 1000, slope).round(4)}", flush=True)

table, columns = known.patients(400_000, 0), {"truth": known.population_scores(1, 0.3)}
columns["exact"] = known.estimates(table, 1, 0.3)[0].estimate
for name, gap, seed in ("yearly grid", 1, None), ("own half-years", 0.5, 1), ("grid of 0.45", 0.45, None):
    seen = known.assessed(table, gap, seed)
    scores, found = known.estimates(seen, 1, 0.3, dr.Cohort(seen, event_after="clear"))
    columns[name] = scores.estimate
    print(f"{name}: {found.metrics.n_cases[0] + found.metrics.n_competing[0]} events; {found.metrics.note[0]}")
print(pd.DataFrame(columns).round(4))
