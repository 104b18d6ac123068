"""Bias and coverage of the scores against known truths, with exact and interval-censored events; and of a stack."""

import warnings

import numpy as np
import pandas as pd
from scoring import known_risks as known

import dynrisk as dr

warnings.simplefilter("ignore", dr.DataWarning)
for n, slope in (300, 1), (2000, 1), (2000, 0.7):
    print(f"\n1,000 cohorts of {n}, true slope {slope}\n{known.coverage(n, 1000, slope).round(4)}", flush=True)


def with_markers(n: int, seed: int) -> pd.DataFrame:
    """x determines the risk, `noisy` is x with an error of the same SD, and `junk` is noise alone."""
    table, noise = known.patients(n, seed), np.random.default_rng([seed, 1]).normal(size=(2, n))
    return table.assign(x=np.log(table.rate), noisy=np.log(table.rate) + noise[0], junk=noise[1])


cells, new, rows = {"landmarks": known.LANDMARK, "horizons": known.HORIZON}, with_markers(200, 10**6), []
stack = dr.Stack({name: dr.NaiveLandmark(name, **cells) for name in ("x", "noisy", "junk")}, **cells)
for seed in range(200):
    fit = stack.fit(dr.Cohort(with_markers(1000, seed)))
    risks = fit.predict(new[["id", "time", "x", "noisy", "junk"]], *cells.values()).query("cause == '1'")
    covered = known.true_risk(new).between(risks.lower.to_numpy(), risks.upper.to_numpy()).mean()
    rows.append({"weight of the true model": fit.weights().weight[0], "covered": covered})
print(f"\nA stack in 200 cohorts of 1,000\n{pd.DataFrame(rows).mean().round(3)}\n", flush=True)

table, columns = known.patients(400_000, 0), {"truth": known.population_scores(1, 0.3)}
columns["exact"] = known.estimates(table, 1, 0.3)[0].estimate
for name, gap, seed in ("yearly grid", 1, None), ("grid of 0.45", 0.45, None), ("own visits 0.6 apart", 0.6, 1):
    seen = known.assessed(table, gap, seed)
    scores, found = known.estimates(seen, 1, 0.3, dr.Cohort(seen, event_after="clear"))
    columns[name] = scores.estimate
    print(f"{name}: {found.metrics.n_cases[0] + found.metrics.n_competing[0]} events; {found.metrics.note[0]}")
print(pd.DataFrame(columns).round(4).to_string())
