"""Baseline hazards that the default does not assume, and how well fitted risks follow them."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from joint.worlds import World, marginal_risks

import dynrisk as dr

SHAPES = {
    "flat": lambda t: 0.06 + 0 * t,
    "early peak": lambda t: 0.03 + 1.5 * np.exp(-t / 0.03),
    "hump": lambda t: 0.02 + 0.2 * np.exp(-(((t - 1.5) / 0.8) ** 2)),
    "late rise": lambda t: 0.01 + 0.003 * t**2,
    "delayed": lambda t: 0.09 / (1 + np.exp(-8 * (t - 1))),
}
WINDOWS = ((0, 30 / 365), (0, 1.5), (1, 1), (4, 2))
MODEL = dr.JointModel("y0 ~ time", "~ time", "~ x")


def world_of(shape):
    return World(baselines={"death": SHAPES[shape]})


@cache
def new_patients(shape, landmark, horizon):
    """Forty who are at risk, and their true risks."""
    visits, subjects = world_of(shape).tables(400, seed=0)
    subjects = subjects[subjects.stop > landmark].head(40)
    visits = visits[visits.id.isin(subjects.id)]
    return visits.merge(subjects[["id", "x"]]), marginal_risks(world_of(shape), visits, subjects, landmark, horizon)[0]


def errors(shape, n, seeds, learn=lambda cohort, seed: MODEL.fit(cohort, progress=False)):
    """For each cohort and window: the true and the fitted mean risk, and the share of limits that hold the truth."""
    rows = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", (dr.ConvergenceWarning, dr.DataWarning))  # counted, and kept in the figures
        for seed in seeds:
            fitted = learn(world_of(shape).draw(n, seed), seed)
            for landmark, horizon in WINDOWS:
                patients, true = new_patients(shape, landmark, horizon)
                risks = fitted.predict(patients, landmark, horizon, draws=200)
                covered = ((risks.lower <= true) & (true <= risks.upper)).mean()
                rows.append((landmark, horizon, true.mean(), risks.risk.mean(), covered, fitted.converged))
    return pd.DataFrame(rows, columns=["landmark", "horizon", "true", "fitted", "covered", "converged"])
