"""How often 95% intervals hold the true parameters, over cohorts that the library simulates."""

from joint import examples, experiments, repeated

for name, known, n, cohorts, bayesian in [
    ("maximum likelihood", examples.truth(), 200, 500, False),
    ("posterior", examples.truth(1), 80, 36, True),
]:
    found = repeated.performance(experiments.estimates(known, n, range(cohorts), bayesian))
    print(f"{name}: {cohorts} cohorts of {n}, coverage {found.covered.mean():.3f}")
    print(found.round(3).to_string(), flush=True)
