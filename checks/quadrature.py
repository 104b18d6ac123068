"""The largest errors in likelihoods and risks, against brute force."""

from joint import examples, experiments

for name in experiments.CASES:
    risk = max(experiments.risk_error(*experiments.case(name), examples.patients(), landmark) for landmark in (0, 2))
    print(f"{name}: log-likelihood {experiments.likelihood_error(name, 30):.1e}, risk {risk:.1e}")
