"""Scores and incidence under delayed entry, start/stop rows and interval-censored events."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from scoring import known_risks as known
from scoring.test_scores import PATIENTS, REFERENCE

import dynrisk as dr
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


TRUTH = known.population_scores(1, 0.3)
LARGE = known.patients(40_000, 6)


def assert_near_the_truth(table, cohort):
    found, scores = known.estimates(table, 1, 0.3, cohort)
    assert (abs(found.estimate - TRUTH) < 3.5 * found.se).all()
    return scores.metrics.iloc[0]


def test_only_those_who_have_entered_by_the_landmark_are_scored():
    table = LARGE.assign(entry=LARGE.id % 4 / 2, time=LARGE.id % 4 / 2).query("event_time > entry")
    counts = assert_near_the_truth(table, dr.Cohort(table, entry="entry"))
    assert counts.n_at_risk == len(table.query("entry <= 1 < event_time"))


def test_a_window_on_the_grid_has_known_outcomes():
    table = known.assessed(LARGE, 1)
    cohort = dr.Cohort(table.drop(columns="clear"))
    assert (cohort.outcomes.clear < cohort.outcomes.stop).any()
    counts = assert_near_the_truth(table, cohort)
    assert (counts.n_cases, counts.note) == (len(table.query("status == 1 and 1 < event <= 4")), "")


@pytest.mark.parametrize(("gap", "seed"), [(0.5, 1), (0.45, None), (1.001, None)])
def test_events_in_narrow_intervals_around_an_end_are_spread_evenly(gap, seed):
    table = known.assessed(LARGE, gap, seed)
    with pytest.warns(dr.DataWarning, match="spread evenly"):
        assert_near_the_truth(table, dr.Cohort(table, event_after="clear"))


def test_a_window_that_wide_intervals_leave_in_doubt_is_not_scored():
    table = known.assessed(LARGE[:2000], 1).assign(y=lambda d: np.log(d.rate))
    cohort, risks = (
        dr.Cohort(table),
        [known.as_table(table, known.true_risk(table), 1, horizon) for horizon in (1.5, 3)],
    )
    with pytest.raises(dr.InputError, match=r"No window can be scored.*spans time 1 or 2\.5"):
        dr.score({"true": risks[0]}, cohort)
    with pytest.raises(dr.InputError, match="No window can be scored"):
        dr.cross_validate({"joint": dr.JointModel("y ~ 1")}, cohort, landmarks=0.5, horizons=1)
    with pytest.warns(dr.DataWarning, match="too many to tell who is a case"):
        found = dr.score({"true": pd.concat(risks)}, cohort).metrics
    assert found.estimate.isna().tolist() == (found.horizon == 1.5).tolist()


@pytest.mark.filterwarnings("ignore:.*outside the learning")
def test_cross_validation_takes_patients_with_late_entry_and_several_rows():
    table = LARGE[:500].assign(entry=lambda d: d.id % 4 / 2, y=lambda d: np.log(d.rate)).query("event_time > entry")
    visits, whole = table[["id", "y"]].assign(time=table.entry), table[["id", "entry", "event_time", "status"]]
    middle = (whole.entry + whole.event_time) / 2
    split = pd.concat([whole.assign(event_time=middle, status=0), whole.assign(entry=middle)])
    cell = {"landmarks": 1, "horizons": 3}
    found = [
        dr.cross_validate({"naive": dr.NaiveLandmark("y", **cell)}, dr.Cohort(visits, rows, entry="entry"), **cell)
        for rows in (whole, split)
    ]
    pd.testing.assert_frame_equal(found[0].metrics, found[1].metrics)
    assert set(found[1].risks["naive"].id) == set(table.query("entry <= 1 < event_time").id)
