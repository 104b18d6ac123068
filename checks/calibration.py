"""Bias, standard errors and coverage of `fit`, for each kind of marker and of follow-up.

Arguments: the number of cohorts, and then the names of worlds in tests/joint/repeated.py (by default all).
"""

import sys

from joint import repeated

cohorts = int(sys.argv[1]) if sys.argv[1:] else 100
for name in sys.argv[2:] or repeated.WORLDS:
    found = repeated.performance(repeated.estimates(repeated.WORLDS[name], 300, range(cohorts)))
    print(f"{name}: {cohorts} cohorts of 300, {found.converged.min():.0%} converged, cover {found.covered.mean():.3f}")
    print(found.drop(columns="converged").round(3).to_string(), flush=True)
