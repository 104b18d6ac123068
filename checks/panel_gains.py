"""Information gains for every family and for several markers, against nested draws at a large budget."""

import numpy as np
from scheduling import plain_panel

import dynrisk as dr

RUNS = 24
CASES = [([family], [3]) for family in ("student", "binomial", "ordinal", "poisson", "negative_binomial")]
CASES += [(["gaussian"] * 3, [3, 4]), (["gaussian", "ordinal", "gaussian"], [3])]

rng = np.random.default_rng(2)
for families, visits in CASES:
    model, patient = plain_panel.truth(families), plain_panel.patient(len(families))
    found = dr.information_gain(model, patient, plain_panel.TODAY, [visits]).iloc[0]
    runs = [plain_panel.nested_gain(families, range(len(families)), visits, 1000, 5000, rng)[0] for _ in range(RUNS)]
    nested = f"{np.mean(runs):.4f} ({np.std(runs, ddof=1) / RUNS**0.5:.4f})"
    print(f"{', '.join(families)} at {visits}: {found.ekl:.4f} ({found.ekl_se:.4f}), nested {nested}", flush=True)
