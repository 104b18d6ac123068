"""Convergence on 20 small cohorts whose random effects are barely identified."""

from joint import examples

import dynrisk as dr

cohorts = [examples.hard_cohort(seed) for seed in range(20)]
print("maximum likelihood:", sum(examples.HARD_MODEL.fit(cohort).converged for cohort in cohorts), "converged")
for name, priors in ("default", dr.Priors()), ("thesis", examples.THESIS_PRIORS):
    found = [examples.HARD_MODEL.sample(cohort, seed=1, priors=priors, progress=False) for cohort in cohorts]
    worst = f"R-hat {max(p.rhat.max() for p in found):.4f}, effective size {min(p.ess.min() for p in found):.0f}"
    print(f"{name} priors: {sum(p.converged for p in found)} converged; at worst {worst}", flush=True)
