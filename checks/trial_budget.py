"""Do the policies' quick plans equal those of `plan_visits`?

    ./run python checks/trial_budget.py

PBC's patients are taken at random moments, and planned both ways with one posterior.
"""

import numpy as np
from joint import references

import dynrisk as dr
from dynrisk.scheduling.policies import Clinic

PATIENTS = 60
LIMITS = {"min_survival": 0.9, "max_wait": 2}

cohort, model = references.pbc_cohort(), references.pbc_posterior("value+slope")
moment = np.random.default_rng(1).uniform(0, 6, len(cohort))
histories = model.inputs.read(cohort).until(moment).take(np.arange(PATIENTS))
clinic, tables = Clinic(histories, histories.last_visit), [rows for _, rows in cohort.patients().groupby("id")]
for rule, options in (dr.policies.most_informative, {}), (dr.policies.cost_aware, {"visit_cost": 0.005, "steps": 5}):
    same, ratios = [], []
    for rows, today, wait in zip(tables, clinic.today, rule(model, **LIMITS, **options)(clinic)):
        plan = dr.plan_visits(model, rows, today, "auto" if options else 1, **LIMITS, **options, min_wait=0)
        waits = plan.candidates.times.map(min) - today
        nearest = waits[(waits - wait).abs().idxmin()]
        same.append(plan.candidates.tied[waits == nearest].any())
        ratios.append(abs(wait / nearest - 1))
    print(f"{rule.__name__}: {sum(same)} of {PATIENTS} steps the same or tied; windows differ by {np.mean(ratios):.1%}")
