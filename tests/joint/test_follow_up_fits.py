"""Fits under delayed entry, periods, strata and intervals, against lifelines and against their own simpler forms."""

import numpy as np
import pandas as pd
import pytest
from joint import repeated, survival_peers
from joint.worlds import World

import dynrisk as dr


@pytest.mark.parametrize("name", survival_peers.CASES)
def test_with_no_association_the_hazard_agrees_with_lifelines(name):
    found = survival_peers.from_lifelines(name)
    assert found["estimates"] < 0.1 and found["errors"] < 0.02  # their baselines are steps or Weibull


def assert_same_fit(world, *cohorts):
    first, second = (world.model().fit(cohort, progress=False) for cohort in cohorts)
    assert first.loglik == pytest.approx(second.loglik, abs=1e-8)
    pd.testing.assert_frame_equal(first.summary(), second.summary(), atol=1e-8)


@pytest.mark.parametrize("name", ["late entry", "changing covariate"])
def test_splitting_a_period_changes_nothing(name):
    world = repeated.WORLDS[name]
    visits, periods = world.tables(200, seed=1)
    cut = periods.start + np.random.default_rng(1).uniform(0.1, 0.9, len(periods)) * (periods.stop - periods.start)
    halves = pd.concat([periods.assign(stop=cut, status="censored"), periods.assign(start=cut)], ignore_index=True)
    assert_same_fit(world, *(world.cohort(visits, rows.drop(columns="clear")) for rows in (periods, halves)))


def test_entry_at_zero_is_no_entry():
    world = World()
    tables = world.tables(200, seed=1)
    assert_same_fit(world, *(world.cohort(*tables, entry=entry) for entry in ("start", None)))


def test_events_recorded_at_the_next_yearly_visit_give_the_first_years_risk():
    world = World(drop_out=0, check_every=1)
    visits, subjects = world.tables(2000, seed=1)
    cohort = dr.Cohort(visits, subjects[["id", "x", "stop", "status"]], event_time="stop", censored="censored")
    observed = ((subjects.status == "death") & (subjects.stop == 1)).mean()
    fitted = world.model().fit(cohort, progress=False).predict(cohort, 0, 1, interval=None).risk.mean()
    assert abs(fitted - observed) < 2 * np.sqrt(observed * (1 - observed) / 2000)  # the fit smooths the share's noise


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
def test_incidence_by_age_follows_the_left_truncated_kaplan_meier():
    fit, _, table = survival_peers.nafld_incidence(3000)
    np.testing.assert_allclose(table.observed, table.lifelines, atol=1e-9)
    assert fit.converged and table.fitted.between(table.lower, table.upper).all()


def test_wide_intervals_leave_the_baseline_smooth():
    world = repeated.WORLDS["intervals"]
    fit = world.model().fit(world.draw(300, seed=0), progress=False)
    baseline = fit.summary().query("part == 'baseline' and cause == 'death'")
    assert fit.converged and (abs(baseline.estimate - np.log(0.06)) < 1.5).all() and baseline.se.max() < 3
