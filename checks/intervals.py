"""How often 95% intervals hold the true parameters, over simulated cohorts."""

from joint import examples, experiments

for name, known, n, cohorts, bayesian in [
    ("maximum likelihood", examples.truth(), 200, 500, False),
    ("posterior", examples.truth(1), 80, 36, True),
]:
    covered, failed = experiments.coverage(known, n, range(cohorts), bayesian)
    print(f"{name}: {cohorts} cohorts of {n}, {failed} not converged, coverage {covered.to_numpy().mean():.3f}")
    print(covered.mean().round(3).to_string(), flush=True)
