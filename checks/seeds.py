"""How far model weights and plans move over ten seeds, of the sampler and the planner alike."""

import numpy as np
from joint import examples

import dynrisk as dr

cohort, patient, weights, plans = examples.small_cohort(), examples.patient(), [], []
for seed in range(10):
    models = {term: examples.model(association=term.split("+")) for term in ("value", "value+slope")}
    average = dr.ModelAverage({term: model.sample(cohort, seed, progress=False) for term, model in models.items()})
    weights.append(average.weights(patient, 2)["value"])
    plans.append(dr.plan_visits(average, patient, 2, 2, min_survival=0.5, max_wait=1, seed=seed))
best = {plan.times for plan in plans}
tied = all(best <= set(plan.candidates.times[plan.candidates.tied]) for plan in plans)
print(f"weight {np.mean(weights):.3f}, range {np.ptp(weights):.4f}; {len(best)} distinct plans; all tied: {tied}")
