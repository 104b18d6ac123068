"""The largest errors in likelihoods and risks, against brute force."""

from joint import examples, experiments
from joint.brute_force import Plain

for name in experiments.CASES:
    risk = max(experiments.risk_error(*experiments.case(name), examples.patients(), landmark) for landmark in (0, 2))
    print(f"{name}: log-likelihood {experiments.likelihood_error(name, 30):.1e}, risk {risk:.1e}")

for baseline, strength, values in (-3, 3, [1, 2, 3, 4]), (2, 2, [0.8, 1.3, 1.2, 1.7]), (4, 2, [0.8, 1.3, 1.2, 1.7]):
    known = examples.truth(causes=experiments.TWO, association=["value", "slope"], baseline=baseline, strength=strength)
    patient = examples.patient(values=values)
    risk = max(experiments.risk_error(known, Plain(known), patient, landmark, cells=2000) for landmark in (0, 2))
    print(f"extreme hazard, log baseline {baseline} and {strength} times the associations: risk {risk:.1e}")
