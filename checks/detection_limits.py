"""An association of -0.8 when a third of the values lie under a limit: censoring, and the substitution rules."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joint import repeated

import dynrisk as dr

world = repeated.WORLDS["detection limit"]
model, truth = world.model(), world.truth()
model = dr.JointModel([dr.Marker("log(level) ~ time", name="y0")], "~ time", model.hazard, model.association)
limit, found, below = np.exp(world.limits[0]), {}, []
warnings.simplefilter("ignore", dr.DataWarning)  # each rule says how many values it changed
for seed in range(30):
    visits, subjects = replace(world, limits=(-np.inf, np.inf)).tables(300, seed)
    visits["level"] = [f"<{limit}" if level < limit else level for level in np.exp(visits.y0)]
    below.append((visits.y0 < world.limits[0]).mean())
    for rule in None, "limit", "half", "sqrt2", "missing":
        fit = model.fit(world.cohort(visits, subjects, detection_limits=rule and {"level": rule}), progress=False)
        found.setdefault(rule or "censored", []).append(repeated.beside_truth(fit, truth).loc[["association"]])
print(f"{np.mean(below):.1%} of the values lie under the limit")
print(pd.concat({rule: repeated.performance(pd.concat(rows)) for rule, rows in found.items()}).round(3).to_string())
