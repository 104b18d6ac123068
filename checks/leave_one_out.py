"""cvDCL's terms against real refits, for patients from the most surprising outcome to the least."""

import numpy as np
from joint import examples, experiments

from dynrisk.selection.criteria import _criteria

cohort = examples.small_cohort()
posterior = examples.model().sample(cohort, seed=1, progress=False)
terms = _criteria("value", posterior, cohort, np.array([2.0]), 4000)["cvDCL", 2.0].terms
places = np.argsort(terms)[np.linspace(0, len(terms) - 1, 15).astype(int)]
patients = np.flatnonzero(cohort.event_time > 2)[places]
errors = terms[places] - [experiments.refitted_cvdcl(posterior, cohort, int(patient), 2.0) for patient in patients]
print(f"{len(errors)} refits: mean difference {errors.mean():.4f}, largest {np.abs(errors).max():.4f}")
