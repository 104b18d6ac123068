"""Calibrate the stand-in for Bio-SHiFT to what the thesis says of its patient 23. It prints values for config.yaml.

The unknowns are D, the constant baseline hazard and the patient's ten values. The patient's survival must be near
the thesis's, he must be a possible member of the cohort, and the cohort must have 70 events. Within that, paths vary
as little as they can. No schedule enters. Those risks are computed here, by plain Monte Carlo. The thesis describes a
fitted model, so a last step shifts the patient's values to suit M1 as fitted to the cohort that config.yaml draws.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.optimize import least_squares
from scipy.stats import chi2, norm, qmc

import dynrisk as dr
from dynrisk.numerics.splines import natural_splines
from dynrisk.study.thesis.stand_in import draw_cohort

SETTINGS = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
SETTINGS = SETTINGS["cohorts"]["bioshift_synthetic"]["stand_in"]
PATIENT = SETTINGS["examples"][0]
VISITS, (FIRST, END) = np.array(PATIENT["times"]), SETTINGS["censoring"]
# Visit, until when, survival, and the error allowed in the log of its cumulative hazard. First the text's two values,
# which are M1's. Then the last row of each visit in Table 4, which is M5's and so counts for less.
TARGETS = [(5, 2.5, 0.9, 0.1), (9, 2.5, 0.5, 0.1)] + [
    (visit, until, survival, 0.25)
    for visit, (until, survival) in enumerate(
        zip(
            [1.0, 1.18, 1.41, 1.58, 1.79, 2.14, 2.42, 2.61, 2.34, 2.43],
            [0.79, 0.85, 0.94, 0.94, 0.95, 0.95, 0.90, 0.81, 0.81, 0.81],
        )
    )
]
# The thesis picked him from 263 for his unusual path, so he may be as far out as the furthest of so many.
FURTHEST = chi2.isf(1 / SETTINGS["patients"], 3)
EDGES = np.linspace(0, END, 271)
NORMALS = norm.ppf(qmc.Sobol(5, seed=1).random(2048))
BETA = np.array(list(SETTINGS["marker"].values()))


def basis(times):
    return np.column_stack([np.ones_like(times), natural_splines(times, np.array([0, 1, END]))])


def covariates(age, female):
    return np.stack([age, female, age * female], axis=-1)


def cumulative_hazards(effects, w, log_baseline):
    marker = (BETA[:3] + effects) @ basis((EDGES[1:] + EDGES[:-1]) / 2).T + (w @ BETA[3:])[..., None]
    log_hazard = log_baseline + (w @ list(SETTINGS["hazard"].values()))[..., None] + SETTINGS["value"] * marker
    return np.pad(np.exp(log_hazard).cumsum(axis=1) * EDGES[1], ((0, 0), (1, 0)))


def expected_events(root, log_baseline):
    female = 1.0 * (norm.cdf(NORMALS[:, 4]) < SETTINGS["women"] / SETTINGS["patients"])
    w = covariates(SETTINGS["age_sd"] * NORMALS[:, 3], female)
    survival = np.exp(-cumulative_hazards(NORMALS[:, :3] @ root.T, w, log_baseline)).mean(axis=0)
    return SETTINGS["patients"] * (1 - survival[EDGES >= FIRST].mean())


def follow(values, root, log_baseline):
    """The patient's survival at each target, and his standardised errors and effects given all ten values."""
    w, found = covariates(*map(np.float64, PATIENT["covariates"].values())), []
    z, residual = (
        basis(VISITS) / SETTINGS["sigma"],
        (values - basis(VISITS) @ BETA[:3] - w @ BETA[3:]) / SETTINGS["sigma"],
    )
    for visit, until, *_ in TARGETS:
        covariance = np.linalg.inv(z[: visit + 1].T @ z[: visit + 1] + np.linalg.inv(root @ root.T))
        mean = covariance @ z[: visit + 1].T @ residual[: visit + 1]
        effects = mean + NORMALS[:512, :3] @ np.linalg.cholesky(covariance).T
        survival = np.exp(-cumulative_hazards(effects, w, log_baseline)).mean(axis=0)
        found.append(np.divide(*np.interp([until, VISITS[visit]], EDGES, survival)))
    return np.array(found), residual - z @ mean, np.linalg.solve(root, mean)


def unpack(x):
    """The intercept's SD stays: it is what the width of Table 2's interval for the intercept implies."""
    correlations = np.eye(3)
    correlations[np.tril_indices(3, -1)] = x[13:]
    sds = np.array([SETTINGS["effect_sds"][0], *np.exp(x[11:13])])
    return x[:10], correlations * (sds / np.linalg.norm(correlations, axis=1))[:, None], x[10]


def off_target(survival):
    wanted, allowed = np.array(TARGETS)[:, 2:].T
    return np.log(np.log(survival) / np.log(wanted)) / allowed


def fitted_survival(fit, values):
    patient = pd.DataFrame({"id": 23, "time": VISITS, "log_ntprobnp": values, **PATIENT["covariates"]})
    return 1 - np.array([fit.predict(patient, VISITS[v], end - VISITS[v], None).risk.item() for v, end, *_ in TARGETS])


def misfit(x):
    values, root, log_baseline = unpack(x)
    survival, errors, effects = follow(values, root, log_baseline)
    exact = [np.log(expected_events(root, log_baseline) / 70), np.log(effects @ effects / FURTHEST)]
    change = np.linalg.norm((basis(VISITS) - basis(VISITS[:1])) @ root, axis=1)  # the SD of the change since time 0
    return np.concatenate([off_target(survival), errors, 100 * np.array(exact), change, 2 * x[13:]])


start = [6.5, 6, 5.5, 5, 5, 5, 6, 7, 8, 9, -6, 0.5, 0.5, 0, 0, 0]
values, root, log_baseline = unpack(least_squares(misfit, start).x)
sds = np.linalg.norm(root, axis=1)
correlations = (root @ root.T / np.outer(sds, sds))[np.tril_indices(3, -1)]
print(f"effect_sds: {sds.round(2).tolist()}\neffect_correlations: {correlations.round(2).tolist()}")
print(f"log_baseline: {log_baseline:.2f}")
m1 = dr.JointModel(**SETTINGS["model"]).fit(draw_cohort(SETTINGS, SETTINGS["seed"]))
shift = least_squares(lambda x: off_target(fitted_survival(m1, values + x)), [0.1], diff_step=0.1, ftol=1e-3).x
values = (values + shift).round(1)
print(f"values: {values.tolist()}")
for (visit, until, wanted, _), found in zip(TARGETS, fitted_survival(m1, values)):
    print(f"From {VISITS[visit]:.2f} to {until:.2f}: the thesis has {wanted:.2f}, and the fitted M1 {found:.2f}")
