"""Bias and coverage of risks under the default baseline, for five shapes of hazard.

PYTHONPATH=tests ./run python checks/baselines.py fit|sample PATIENTS COHORTS
"""

import sys

from joint.hazard_shapes import MODEL, SHAPES, errors

method, patients, cohorts = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
learners = {
    "fit": lambda cohort, seed: MODEL.fit(cohort, progress=False),
    "sample": lambda cohort, seed: MODEL.sample(cohort, seed, chains=2, draws=500, progress=False),
}
for number, shape in enumerate(SHAPES, 1):
    seeds = range(1000 * number, 1000 * number + cohorts)
    windows = errors(shape, patients, seeds, learners[method]).groupby(["landmark", "horizon"])
    table = windows.mean().assign(se=windows.fitted.sem())
    print(shape, table.round(4).to_string(), sep="\n", flush=True)
