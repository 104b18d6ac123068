"""Scores and incidence under delayed entry, start/stop rows and interval-censored events."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from scoring import known_risks as known
from scoring.test_scores import PATIENTS, REFERENCE

from dynrisk.scoring.incidence import aalen_johansen


@pytest.mark.parametrize("step", [0, 0.5])
def test_incidence_with_delayed_entry_equals_r(step):
    late = PATIENTS.assign(entry=PATIENTS.id % 5 * step, event_time=PATIENTS.tied).query("tied > entry")
    expected = pd.read_csv(REFERENCE / "incidence.csv").query("step == @step")
    value, _, upper = (x.ravel() for x in aalen_johansen(known.follow_up(late), expected.time.unique(), 2))
    np.testing.assert_allclose(value, expected.value, rtol=1e-10)
    # Wilson's limit u solves (u - p)^2 = z^2 u (1 - u) / size, and the size is p (1 - p) / se^2.
    se = (upper - value) / norm.ppf(0.975) * np.sqrt(value * (1 - value) / (upper * (1 - upper)))
    # R's variance is the infinitesimal jackknife's, which under delayed entry equals ours only in large samples.
    np.testing.assert_allclose(se, expected.se, rtol=0.05 if step else 1e-8)


def test_incidence_with_delayed_entry_covers_the_truth():
    times, covered = [1, 3, 6], []
    truth = [known.true_risk(known.patients(400_000, 0), time).mean() for time in times]
    for seed in range(1, 401):
        table = known.patients(500, seed).assign(entry=lambda d: d.id % 4).query("event_time > entry")
        _, lower, upper = aalen_johansen(known.follow_up(table), times, 2)
        covered.append((lower[0] < truth) & (truth < upper[0]))
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 400))


def test_incidence_is_known_on_a_grid_and_within_follow_up_only():
    table = known.patients(100_000, 1).assign(censoring=lambda d: d.censoring.clip(upper=10))
    found = aalen_johansen(known.follow_up(known.assessed(table, 1)), [0.5, 1, 3, 3.5, 11], 2).value[0]
    truth = [np.nan, *(known.true_risk(table, time).mean() for time in (1, 3, 3.5)), np.nan]
    np.testing.assert_allclose(found, truth, atol=0.005)  # three standard errors
