"""Checks of fit, against what the generating model implies."""

from dataclasses import replace

import numpy as np
import pytest
from joint import examples
from lifelines import AalenJohansenFitter
from scipy import stats

import dynrisk as dr


@pytest.fixture(scope="module")
def known():
    return examples.truth(causes=("death", "relapse"), association=["value", "slope"])


@pytest.fixture(scope="module")
def cohort(known):
    return examples.cohort_from(known, 3000, seed=1)


def test_fitted_paths_equal_a_brute_force_posterior_mean(small_cohort):
    known, one = examples.truth(), np.flatnonzero(small_cohort.cause == 1)[0]
    visits = small_cohort.visits.query(f"id == {small_cohort.ids[one]}")
    x, end = small_cohort.subjects.x[one], small_cohort.event_time[one]
    covariance = np.outer([0.9, 0.25], [0.9, 0.25]) * (0.25 + 0.75 * np.eye(2))
    grid = np.stack(np.meshgrid(np.linspace(-4, 4, 400), np.linspace(-1.3, 1.3, 400)), -1).reshape(-1, 2)
    start, slope = 0.5 + 0.3 * x + grid[:, 0], 0.15 + grid[:, 1]
    paths, level = start[:, None] + np.outer(slope, visits.time), -3 + 0.4 * x + 0.8 * start
    log_weight = stats.multivariate_normal(cov=covariance).logpdf(grid) + stats.norm.logpdf(visits.y, paths, 0.3).sum(1)
    log_weight += level + 0.8 * slope * end - np.exp(level) * np.expm1(0.8 * slope * end) / (0.8 * slope)
    ours = dr.marker_residuals(known, small_cohort).query(f"id == {small_cohort.ids[one]}")
    # 512 quasi-random particles give a mean to about 1% of the posterior SD of 0.2.
    np.testing.assert_allclose(ours.fitted, np.average(paths, 0, np.exp(log_weight - log_weight.max())), atol=0.005)


def test_incidence_is_aalen_johansen_and_the_truth_follows_it(known, cohort):
    table = dr.fitted_incidence(known, cohort).query("cause == 'death' and time < 5.9")
    before_end = np.where(cohort.cause > 0, cohort.event_time, cohort.event_time + 1e-9 * np.arange(len(cohort)))
    curve = AalenJohansenFitter(calculate_variance=False).fit(before_end, cohort.cause, 1).cumulative_density_
    np.testing.assert_allclose(table.observed, curve.iloc[curve.index.searchsorted(table.time) - 1, 0], atol=1e-9)
    assert ((table.fitted - table.observed).abs() < (table.upper - table.lower)).all()  # four standard errors


def test_baseline_band_holds_the_true_hazard(known, cohort):
    band = dr.baseline_hazard(known.model.fit(cohort), interval=0.999).query("cause == 'death'")
    assert ((band.lower < np.exp(-3)) & (np.exp(-3) < band.upper)).all()
    assert (band.upper / band.lower).median() < 3  # or a band could pass by being wide


def test_hazard_ratios_per_sd_ignore_units(small_cohort):
    model, in_days = (
        examples.model(association=["value", "slope"]),
        examples.cohort_in_units(small_cohort, time=365.25, scale=10, x_scale=12),
    )
    fit = model.fit(small_cohort)
    years, days = dr.hazard_ratios(fit, small_cohort), dr.hazard_ratios(model.fit(in_days), in_days)
    np.testing.assert_allclose(years.per_sd, days.per_sd, 0.01)  # fits stop within 0.003 standard errors
    np.testing.assert_allclose(
        np.log(years.per_unit), fit.summary().query("part in ('hazard', 'association')").estimate
    )
    assert years.sd[0] == pytest.approx(small_cohort.subjects.x.std())


def test_marker_sd_is_that_of_the_true_paths_at_risk():
    null = examples.truth(strength=0.0, association=["slope"])  # so those at risk are a random sample
    table = dr.hazard_ratios(null, examples.cohort_from(null, 4000, seed=2))
    assert table.sd[1] == pytest.approx(0.25, rel=0.05)  # four standard errors


def test_tests_hold_their_level():
    known, proportional, ratio = examples.truth(), [], []
    for seed in range(60):
        cohort = examples.cohort_from(known, 300, seed)
        small, large = (
            examples.model(association=a, baseline_knots=[]).fit(cohort) for a in (["value"], ["value", "area"])
        )
        proportional += dr.proportional_hazards_test(small, cohort).p.tolist()
        ratio.append(dr.likelihood_ratio_test(small, large).p)
    assert min(stats.kstest(p, "uniform").pvalue for p in (proportional, ratio)) > 0.001


def test_a_growing_association_is_found():
    growing = examples.truth(association_factor="log(1 + time)", baseline=-3.5)
    cohort = examples.cohort_from(growing, 3000, seed=1)
    table = dr.proportional_hazards_test(examples.model().fit(cohort), cohort).set_index("term")
    assert table.z["value"] > 4
    assert abs(table.z["x"]) < 3.5


def test_likelihood_ratio_refuses_what_is_not_nested(small_cohort, small_fit):
    others = (
        replace(small_fit.model, association=["slope", "area"]),
        replace(small_fit.model, baseline_knots=[1, 2.5, 4], hazard="~ 1"),
    )
    for other in others:
        with pytest.raises(dr.InputError, match="every term"):
            dr.likelihood_ratio_test(small_fit, other.fit(small_cohort))
    fewer = small_cohort.subset(np.arange(len(small_cohort)) > 3)
    with pytest.raises(dr.InputError, match="different rows"):
        dr.likelihood_ratio_test(small_fit, examples.model(association=["value", "area"]).fit(fewer))
