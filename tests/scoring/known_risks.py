"""Patients whose true risks are known in closed form, simulated without the library."""

import numpy as np
import pandas as pd

import dynrisk as dr
from dynrisk.cohort.follow_up import FollowUp

OTHER_RATE = 0.08
LANDMARK, HORIZON = 1, 3


def patients(n, seed, drop_out=0.1):
    """Cause 1 has the hazard 0.1 exp(x), and cause 2 a constant one. `event` and `censoring` are the latent times."""
    rng = np.random.default_rng(seed)
    rate = 0.1 * np.exp(rng.normal(size=n))
    event, censoring = rng.exponential(1 / (rate + OTHER_RATE)), rng.exponential(1 / drop_out, n)
    cause = np.where(rng.random(n) < rate / (rate + OTHER_RATE), 1, 2)
    latent = {"rate": rate, "event": event, "cause": cause, "censoring": censoring}
    seen = {"event_time": np.minimum(event, censoring), "status": cause * (event <= censoring)}
    return pd.DataFrame({"id": range(n), "time": 0, **latent, **seen})


def true_risk(table, horizon=HORIZON):
    total = table.rate + OTHER_RATE
    return table.rate / total * -np.expm1(-total * horizon)


def distorted(risk, slope):
    """Risks whose calibration slope is `slope`."""
    return -np.expm1(-np.exp((np.log(-np.log1p(-risk)) + 1) / slope - 1))


def as_table(table, risk, landmark=LANDMARK, horizon=HORIZON):
    return table[["id"]].assign(cause=1, landmark=landmark, horizon=horizon, risk=risk)


def population_scores(slope, threshold):
    """By quadrature over x, among those event-free at the landmark."""
    x = np.linspace(-7, 7, 20_001)
    table = pd.DataFrame({"rate": 0.1 * np.exp(x)})
    weight = np.exp(-(x**2) / 2 - table.rate * LANDMARK)
    weight, truth = weight / weight.sum(), true_risk(table)
    risk, incidence = distorted(truth, slope), weight @ truth
    brier, null = weight @ ((risk - truth) ** 2 + truth * (1 - truth)), incidence * (1 - incidence)
    cases, controls = weight * truth / incidence, weight * (1 - truth) / (1 - incidence)
    return pd.Series(
        {
            "auc": cases @ (controls.cumsum() - controls / 2),
            "brier": brier,
            "observed_over_expected": incidence / (weight @ risk),
            "null_brier": null,
            "ipa": 1 - brier / null,
            "calibration_slope": slope,
            "ici": weight @ np.abs(risk - truth),
            "net_benefit": weight @ ((risk >= threshold) * (truth - threshold)) / (1 - threshold),
        }
    )


def estimates(table, slope, threshold, cohort=None):
    """The same scores with their limits, and the smooth curve's verdict at a predicted risk of `threshold`."""
    risks = {"model": as_table(table, distorted(true_risk(table), slope))}
    found = dr.score(risks, cohort or dr.Cohort(table), thresholds=threshold)
    benefit = found.net_benefit.rename(columns={"net_benefit": "estimate"}).assign(metric="net_benefit")
    return pd.concat([found.metrics, benefit]).set_index("metric")[["estimate", "se", "lower", "upper"]], found


def coverage(n, cohorts, slope, threshold=0.3):
    """Over simulated cohorts: each score's truth, mean, SD, mean standard error and coverage."""
    truth, tables, curves = population_scores(slope, threshold), [], []
    for seed in range(cohorts):
        table, found = estimates(patients(n, seed), slope, threshold)
        tables.append(table.assign(covered=truth.round(9).between(table.lower, table.upper)))
        curve = found.calibration_curve
        curves.append(distorted(curve.predicted, 1 / slope).between(curve.lower, curve.upper).mean())
    by_metric = pd.concat(tables).groupby("metric", sort=False)
    result = by_metric.agg(
        mean=("estimate", "mean"), sd=("estimate", "std"), se=("se", "mean"), covered=("covered", "mean")
    )
    result.loc["curve", "covered"] = np.mean(curves)
    return result.assign(truth=truth)


def assessed(table, gap, seed=None):
    """Events are found at the next assessment: on a common grid, or with a seed on each patient's own."""
    phase = 0 if seed is None else np.random.default_rng(seed).uniform(0, gap, len(table))
    found = phase + gap * np.ceil((table.event - phase) / gap)
    last = phase + gap * np.floor((table.censoring - phase) / gap)
    event = found <= last
    stop = np.where(event, found, np.maximum(last, gap / 1000))
    clear = np.where(event, np.maximum(found - gap, 0), stop)
    return table.assign(event_time=stop, clear=clear, status=table.cause * event)


def follow_up(table):
    stop = table.event_time.to_numpy()
    return FollowUp(
        np.asarray(table.get("entry", 0 * stop)), stop, table.status.to_numpy(), np.asarray(table.get("clear", stop))
    )
