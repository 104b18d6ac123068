"""Fits to many cohorts from `worlds`, to measure bias, standard errors and coverage."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joint.worlds import World

import dynrisk as dr

KEYS = ["part", "marker", "cause", "term"]
FAMILIES = ("student", "binomial", "poisson", "negative_binomial", "ordinal")
WORLDS = {
    "three markers, two causes": World(
        ("gaussian",) * 3,
        {
            "death": {"x": 0.4, "value(y0)": 0.6, "value(y1)": -0.4, "value(y2)": 0.3},
            "relapse": {"x": -0.3, "value(y0)": -0.3, "value(y1)": 0.5, "value(y2)": 0.0},
        },
        {"death": 0.05, "relapse": 0.04},
    ),
    **{family: World((family,)) for family in FAMILIES},
    "three binary visits": World(("binomial",), sds=(1.5, 0.4), visits=np.array([0, 1.5, 3])),
    "detection limit": World(terms={"death": {"x": 0.4, "value(y0)": -0.8}}, limits=(0.1, np.inf)),
    "late entry": World(terms={"death": {"x": 0.4, "value(y0)": 1.2}}, latest_entry=5),
    "intervals": World(
        terms={"death": {"x": 0.4, "value(y0)": 0.7}, "relapse": {"value(y0)": -0.3}},
        baselines={"death": 0.06, "relapse": 0.04},
        check_every=2,
    ),
    "changing covariate": World(
        terms={"death": {"x": 0.4, "treated": -0.5, "value(y0)": 0.7}}, treatment_rate=0.2, shift=-0.6
    ),
}
WORLDS["binomial"] = replace(WORLDS["binomial"], sds=(1.5, 0.4))  # or binary values hardly show the slopes


def parameters(fitted):
    """All but the baseline, whose basis differs between a fit and the truth."""
    return fitted.summary().query("part != 'baseline'").fillna({"marker": "", "cause": ""}).set_index(KEYS)


def beside_truth(fitted, truth):
    return parameters(fitted).assign(true=parameters(truth).estimate, converged=fitted.converged)


def estimates(world, n, seeds, **options):
    """A row for each cohort and parameter. Fits that do not converge are marked, and kept."""
    truth, model = world.truth(), world.model()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dr.ConvergenceWarning)
        fits = (model.fit(world.cohort(*world.tables(n, seed), **options), progress=False) for seed in seeds)
        return pd.concat(beside_truth(fit, truth) for fit in fits)


def performance(rows):
    """For each parameter: the mean estimate, its bias and the mean SE in the estimates' SDs, and the coverage."""
    rows = rows.assign(covered=(rows.lower <= rows.true) & (rows.true <= rows.upper))
    groups = rows.groupby(rows.index.names, sort=False)
    mean, sd = groups[["true", "estimate", "se", "covered", "converged"]].mean(), groups.estimate.std()
    return mean.assign(bias=(mean.estimate - mean.true) / sd, se=mean.se / sd).rename(columns={"se": "se_ratio"})


def assert_calibrated(rows):
    """Each limit is 3.5 Monte Carlo SDs. Inflated errors fail by their ratio, however well they cover."""
    found = performance(rows)
    cohorts, independent = len(rows) / len(found), len(rows) / 2  # a fit's estimates are correlated
    assert found.converged.min() == 1
    assert found.bias.abs().max() < 3.5 / np.sqrt(cohorts) + 0.1  # and the small-sample bias of maximum likelihood
    assert np.abs(np.log(found.se_ratio)).max() < 3.5 / np.sqrt(2 * cohorts)
    assert abs(np.log(found.se_ratio).mean()) < 3.5 / np.sqrt(2 * independent)
    assert abs(found.covered.mean() - 0.95) < 3.5 * np.sqrt(0.95 * 0.05 / independent)
