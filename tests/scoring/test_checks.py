"""Checks of fit, against what the generating model implies."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from joint import examples
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from scipy import stats

import dynrisk as dr
from dynrisk.scoring.hindsight import drawn_paths, read_with_outcomes


@pytest.fixture(scope="module")
def known():
    return examples.truth(causes=("death", "relapse"), association=["value", "slope"])


@pytest.fixture(scope="module")
def cohort(known):
    return examples.cohort_from(known, 3000, seed=1)


def test_drawn_paths_follow_the_brute_force_posterior(small_cohort):
    known, one = examples.truth(), np.flatnonzero(small_cohort.cause == 1)[0]
    visits = small_cohort.visits.query(f"id == {small_cohort.ids[one]}")
    x, end = small_cohort.subjects.x[one], small_cohort.event_time[one]
    covariance = np.outer([0.9, 0.25], [0.9, 0.25]) * (0.25 + 0.75 * np.eye(2))
    grid = np.stack(np.meshgrid(np.linspace(-4, 4, 400), np.linspace(-1.3, 1.3, 400)), -1).reshape(-1, 2)
    start, slope = 0.5 + 0.3 * x + grid[:, 0], 0.15 + grid[:, 1]
    paths, level = start[:, None] + np.outer(slope, visits.time), -3 + 0.4 * x + 0.8 * start
    log_weight = stats.multivariate_normal(cov=covariance).logpdf(grid) + stats.norm.logpdf(visits.y, paths, 0.3).sum(1)
    log_weight += level + 0.8 * slope * end - np.exp(level) * np.expm1(0.8 * slope * end) / (0.8 * slope)
    patient = read_with_outcomes(known, small_cohort.subset(np.arange(len(small_cohort)) == one))
    ours, weight = (
        drawn_paths(known, *patient, 2000, np.random.default_rng(1))[0],
        np.exp(log_weight - log_weight.max()),
    )
    expected = np.column_stack([start, slope])
    sds = np.sqrt(np.diag(np.cov(expected.T, aweights=weight)))
    # Under a third of the Monte Carlo error of 256 independent particles' mean.
    assert (np.abs(ours.mean(axis=0) - np.average(expected, 0, weight)) < 0.02 * sds).all()
    np.testing.assert_allclose(ours.std(axis=0), sds, rtol=0.05)


def assert_flat(residuals):
    """Within four standard errors of independent standard normal values."""
    z = residuals.standardised
    assert stats.kstest(z, "norm").pvalue > 1e-4 and abs(z.std() - 1) < 4 / np.sqrt(2 * len(z))
    for name in "fitted", "time":
        tenths = z.groupby(np.ceil(10 * residuals[name].rank(pct=True)))
        assert (tenths.mean().abs() < 4 / np.sqrt(tenths.size())).all()
        assert abs(z.corr(residuals[name])) < 4 / np.sqrt(len(z))


def test_residuals_are_flat_under_informative_drop_out():
    noisy = examples.truth(strength=2.5, sigma=1.0)
    cohort = examples.cohort_from(noisy, 5000, seed=1, visits=[0, 1.5, 3, 4.5])
    residuals = dr.marker_residuals(noisy, cohort)
    assert_flat(residuals)
    ended = residuals.id.isin(cohort.ids[cohort.cause > 0]) & ~residuals.id.duplicated(keep="last")
    assert abs(residuals.standardised[ended].mean()) < 4 / np.sqrt(ended.sum())


def test_residuals_are_flat_for_every_family_and_follow_up():
    families = {"a": "gaussian", "b": "student", "c": "ordinal", "d": "negative_binomial"}
    markers = [dr.Marker(f"{y} ~ time", family=f, levels=range(3) if y == "c" else None) for y, f in families.items()]
    known = dr.JointModel(markers).with_parameters(
        marker={y: {"Intercept": 0, "time": 0.1} for y in families},
        covariance=0.4 + 0.6 * np.eye(4),
        sigma=0.7,
        size=3,
        cuts=[1],
        association={"death": {f"value({y})": 0.5 for y in families}},
        baseline={"death": -3},
        follow_up=8,
    )
    options = {"entry": lambda rng, n: rng.uniform(0, 3, n), "detection_limits": {"a": (-0.3, 2), "b": (0, None)}}
    cohort = dr.simulate(known, 1500, visits=[0, 1, 3], seen_at_visits=True, seed=1, **options)
    residuals = dr.marker_residuals(known, cohort)
    assert (
        list(residuals.marker.unique()) == list(families) and residuals.residual[residuals.censoring != 0].isna().all()
    )
    for _, rows in residuals.groupby("marker"):
        assert_flat(rows)
    assert [ax.get_xlabel() for ax in dr.plots.residuals(residuals).axes[::3]] == [f"Fitted {y}" for y in families]


def test_residuals_show_a_missing_curve():
    cohort = examples.cohort_from(examples.truth(3), 1500, seed=1)
    residuals = dr.marker_residuals(examples.model(1).fit(cohort), cohort)
    first = residuals.standardised[residuals.time == 0]
    assert first.mean() < -4 / np.sqrt(len(first))


def test_incidence_is_aalen_johansen_and_the_truth_follows_it(known, cohort):
    table = dr.fitted_incidence(known, cohort).query("cause == 'death' and time < 5.9")
    before_end = np.where(cohort.cause > 0, cohort.event_time, cohort.event_time + 1e-9 * np.arange(len(cohort)))
    curve = AalenJohansenFitter(calculate_variance=False).fit(before_end, cohort.cause, 1).cumulative_density_
    np.testing.assert_allclose(table.observed, curve.iloc[curve.index.searchsorted(table.time) - 1, 0], atol=1e-9)
    assert ((table.fitted - table.observed).abs() < (table.upper - table.lower)).all()  # four standard errors


def test_incidence_does_not_depend_on_rounding_the_times(known, cohort):
    visits, subjects = examples.tables(cohort)
    subjects["event_time"] = np.ceil(subjects.event_time * 10).clip(upper=48) / 10
    tables = [
        dr.fitted_incidence(known, dr.Cohort(visits.query("time < 4.8"), rows, censored="censored", exact_times=True))
        for rows in (subjects, subjects.astype({"event_time": np.float32}))
    ]
    np.testing.assert_allclose(*(table[["n_at_risk", "observed"]] for table in tables))


def registry(level=0.0):
    """Age as the time scale, with strata and a covariate that changes."""
    return dr.JointModel("y ~ treated", hazard="~ treated + strata(sex, levels=['f', 'm'])").with_parameters(
        marker={"Intercept": 0, "treated": -0.5},
        sigma=0.5,
        covariance=[[1]],
        hazard={"death": {"treated": -0.7}},
        association={"death": {"value": 1}},
        baseline={"death": {"f": level - 3.5, "m": level + np.linspace(-4, -2, 4)}},
        varying=["treated"],
        start=40,
        follow_up=70,
    )


def registry_cohort(n, **options):
    covariates = {"treated": 0, "sex": np.resize(["f", "m"], n)}
    changes = {"treated": (lambda rng, n: rng.exponential(8, n), 1)}
    return dr.simulate(registry(), n, covariates=covariates, changes=changes, seed=1, **options)


def test_incidence_is_the_left_truncated_kaplan_meier_in_each_stratum():
    cohort = registry_cohort(4000, visits=[0, 2], entry=lambda rng, n: rng.uniform(35, 65, n).clip(40), censoring=10)
    table, outcomes = dr.fitted_incidence(registry(), cohort), cohort.outcomes
    for sex, rows in table.groupby("stratum"):
        own = outcomes.take((cohort.subjects.sex == sex).to_numpy())
        curve = KaplanMeierFitter().fit(own.stop, own.cause, entry=own.entry)
        np.testing.assert_allclose(rows.observed, 1 - curve.predict(rows.time.to_numpy()), atol=1e-9)
    assert ((table.fitted - table.observed).abs() < table.upper - table.lower).all()  # four standard errors
    wrong = dr.fitted_incidence(registry(level=-0.7), cohort).query("time > 50")
    assert (wrong.fitted < wrong.lower).all()
    assert len(dr.plots.incidence(table).axes[0].containers) == 2


def test_incidence_of_silent_events_is_given_at_the_visits():
    table = dr.fitted_incidence(registry(), registry_cohort(3000, visits=range(0, 30, 6), seen_at_visits=True))
    assert set(table.time) == {46, 52, 58, 64, 70}
    assert ((table.fitted - table.observed).abs() < table.upper - table.lower).all()


def test_baseline_is_that_of_a_typical_patient_in_each_stratum(small_cohort, small_fit, tmp_path):
    table = dr.baseline_hazard(registry(), at={"treated": 1, "y": 2}).set_index("stratum").hazard
    np.testing.assert_allclose(
        np.log([*table["f"].iloc[[0, -1]], *table["m"].iloc[[0, -1]]]) - 1.3, [-3.5, -3.5, -4, -2]
    )
    small_fit.save(tmp_path / "fit")
    typical = dr.baseline_hazard(dr.load(tmp_path / "fit"))
    assert typical.attrs["at"]["x"] == pytest.approx(small_cohort.subjects.x.mean())
    shifted = examples.model().fit(examples.cohort_in_units(small_cohort, shift=20, x_shift=60))
    np.testing.assert_allclose(dr.baseline_hazard(shifted).hazard, typical.hazard, rtol=0.01)
    assert dr.plots.baseline_hazard(typical).axes[0].get_ylim()[0] < typical.hazard.min()


def test_an_old_file_has_a_typical_patient_too():
    fit = dr.load(Path(__file__).parents[1] / "saved" / "format_2" / "fit.dynrisk")
    typical, at_zero = dr.baseline_hazard(fit), dr.baseline_hazard(fit, at={"x": 0, "y": 0})
    at, estimates = typical.attrs["at"], fit.summary().query("part in ('hazard', 'association')").set_index("term")
    assert at["x"] == np.mean(fit.inputs.ranges["x"])
    np.testing.assert_allclose(
        np.log(typical.hazard / at_zero.hazard), estimates.estimate[["x", "value"]] @ [at["x"], at["y"]]
    )


def test_baseline_band_holds_the_true_hazard(known, cohort):
    band = dr.baseline_hazard(known.model.fit(cohort), interval=0.999, at={"x": 0, "y": 0}).query("cause == 'death'")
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


def test_ratios_of_splines_dummies_and_terms_that_change_with_time(small_cohort):
    visits, subjects = examples.tables(small_cohort)
    cohort = examples.cohort_of(visits, subjects.assign(drug=1 + subjects.id % 2))
    fit = examples.model(hazard="~ ns(x, df=2) + drug + log1p(time):drug").fit(cohort)
    table = dr.hazard_ratios(fit, cohort, times=[1, 4])
    assert table.term.tolist() == ["ns(x, df=2)[1]", "ns(x, df=2)[2]", "drug", "drug", "value"]
    assert table.per_unit.isna().tolist() == [True] * 2 + [False] * 3 and table.per_sd.notna().tolist() == [0] * 4 + [1]
    summary, weights = fit.summary(), np.column_stack([[1, 1], np.log1p([1, 4])])
    own = summary.term.str.contains("drug").to_numpy()
    centre, se = (
        weights @ summary.estimate[own],
        np.sqrt(np.diag(weights @ fit.vcov().to_numpy()[own][:, own] @ weights.T)),
    )
    found = np.log(table.loc[2:3, ["per_unit", "per_unit_lower", "per_unit_upper"]].to_numpy())
    np.testing.assert_allclose((found - centre[:, None]) / se[:, None], [[0, -1.96, 1.96]] * 2, atol=1e-4)


def test_tests_hold_their_level():
    known, proportional, ratio = examples.truth(), [], []
    for seed in range(60):
        cohort = examples.cohort_from(known, 300, seed)
        small, large = (examples.model(association=a).fit(cohort) for a in (["value"], ["value", "area"]))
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


def test_likelihood_ratio_knows_terms_by_what_they_are(small_cohort, small_fit):
    visits, subjects = examples.tables(small_cohort)
    cohort = examples.cohort_of(visits, subjects.assign(centre=subjects.id % 2))
    test = dr.likelihood_ratio_test(small_fit, examples.model(association="~ value(y) + value(y):time").fit(cohort))
    assert test.df == pytest.approx(1, abs=0.2) and test.df >= 1
    assert dr.likelihood_ratio_test(small_fit, examples.model(hazard="~ x + strata(centre)").fit(cohort)).df >= 2
    assert dr.likelihood_ratio_test(examples.model(covariance="diagonal").fit(cohort), small_fit).df >= 1
    robust = examples.model(marker=dr.Marker("y ~ time + x", family="student"), hazard="~ x + centre").fit(cohort)
    with pytest.raises(dr.InputError, match="same families"):
        dr.likelihood_ratio_test(small_fit, robust)


def test_proportional_hazards_on_the_scale_of_age():
    cohort = registry_cohort(2000, visits=[0, 2, 5], entry=lambda rng, n: rng.uniform(35, 60, n).clip(40))
    assert (dr.proportional_hazards_test(registry().model.fit(cohort), cohort).z.abs() < 3.5).all()
    unstratified = dr.JointModel("y ~ treated", hazard="~ treated + sex").fit(cohort)
    assert dr.proportional_hazards_test(unstratified, cohort).set_index("term").z["sex[T.m]"] > 4
