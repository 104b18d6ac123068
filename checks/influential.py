"""How wrong are the PBC cells of cvDCL that are marked for a Pareto k above 0.7? Run after the thesis stage:

    PYTHONPATH=tests ./run python checks/influential.py [RESULTS_FOLDER]

Each patient who causes a mark is censored at the cell's time, and the model is fitted again.
"""

import sys
from pathlib import Path

import numpy as np
import yaml
from joint import experiments

import dynrisk as dr
from dynrisk.selection.criteria import MOST_PARETO_K, _criteria
from dynrisk.study.config import checked
from dynrisk.study.thesis.cohorts import load_study_cohort

source = checked(yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text()))["cohorts"]["pbc"]
cohort, times = load_study_cohort(source).learning, np.array(source["times"], dtype=float)
for path in sorted(Path(sys.argv[1] if len(sys.argv) > 1 else "results", "thesis/pbc/models").glob("*.dynrisk")):
    posterior = dr.load(path)
    found = _criteria(path.stem, posterior, cohort, times, 2000)
    for time in times:
        terms, pareto_k = found["cvDCL", time]
        if (marked := pareto_k > MOST_PARETO_K).any():
            patients = np.flatnonzero(cohort.event_time > time)[marked]
            refitted = [experiments.refitted_cvdcl(posterior, cohort, int(patient), time) for patient in patients]
            change = sum(refitted) - terms[marked].sum()
            print(f"{path.stem}, cvDCL({time:g}): refits for {cohort.ids[patients]} add {change:+.2f}", flush=True)
