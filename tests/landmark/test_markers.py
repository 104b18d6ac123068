"""Landmark models with several markers, association formulas and other families; and their hazard ratios."""

import numpy as np
import pandas as pd
import pytest
from landmark.landmark_data import cohort_of, model_of, pbc, tables

import dynrisk as dr

VALUES = ["risk", "lower", "upper"]
CELL = {"landmarks": 3, "horizons": 3}
VISITS, SUBJECTS = tables()
COHORT = cohort_of(VISITS, SUBJECTS)
PATIENTS = VISITS.merge(SUBJECTS[["id", "X"]]).query("id < 20")


@pytest.fixture(scope="module")
def deaths():
    return dr.Cohort(pbc(), censored=[0, 1], outliers="keep")


@pytest.mark.parametrize(
    "changes",
    [
        {"marker": ["y ~ time * X"]},
        {"marker": dr.Marker("y ~ time * X", random="~ time | id"), "random": "~ 1"},
        {"association": "~ value(y) + slope(y)"},
        {"association": "~ value(y) + slope(y) + value(y):ns(time, df=2)", "hazard": "~ X + X:log1p(time)"},
        {"association": "~ value(y) + change(y, over=2)"},
    ],
    ids=["list", "Marker", "formula", "functions of time", "change of a line"],
)
def test_other_ways_to_state_one_model_give_its_risks(changes):
    plain, other = (model_of("two_stage", **CELL, **c).fit(COHORT, draws=50) for c in ({}, changes))
    np.testing.assert_allclose(*(f.predict(PATIENTS, 3, 3)[VALUES] for f in (other, plain)), atol=1e-6)


def test_independent_markers_have_the_paths_of_their_own_models(deaths):
    markers, at_risk = ["log(bili) ~ time", "albumin ~ time"], deaths.outcomes.at_risk(3)

    def paths(marker, **options):
        fit = dr.TwoStageLandmark(marker, random="~ time", **CELL, **options).fit(deaths, draws=0)
        return fit.parts[0].features.columns(fit.inputs.read(deaths, 3).take(at_risk))

    together = paths(markers, covariance="by_marker")
    np.testing.assert_allclose(
        together, np.hstack([paths(marker) for marker in markers]), atol=1e-3
    )  # where REML stops
    assert np.abs(paths(markers) - together).max() > 0.02


def test_an_interaction_is_the_path_times_the_covariate():
    fit = model_of("two_stage", association="~ value(y) + value(y):X", **CELL).fit(COHORT, draws=0)
    x, value, product = fit.parts[0].features.columns(fit.inputs.read(PATIENTS, 3)).T
    np.testing.assert_allclose(product, x * value)


@pytest.mark.parametrize("kind", [dr.TwoStageLandmark, dr.PseudoValueLandmark])
def test_a_binary_marker_joins_a_gaussian_one(kind, deaths, tmp_path):
    markers = ["log(bili) ~ time", dr.Marker("hepato ~ time", random="~ 1", family="binomial")]
    fit = kind(markers, random="~ time", hazard="~ age", **CELL).fit(deaths, draws=50)
    rows = fit.summary().query("part == 'association'")
    assert rows.marker.tolist() == ["bili", "hepato"] and rows.term.tolist() == ["value(bili)", "value(hepato)"]
    fit.save(tmp_path / "model")
    patients = deaths.subset(deaths.outcomes.at_risk(3))
    found, loaded = (each.predict(patients, 3, 3) for each in (fit, dr.load(tmp_path / "model")))
    np.testing.assert_allclose(loaded.risk, found.risk, atol=1e-3)
    assert ((found.lower < found.risk) & (found.risk < found.upper)).all()


def test_values_under_a_limit_are_censored_in_the_first_stage():
    low = VISITS.y < 0.7
    cohorts = [
        VISITS,
        VISITS.assign(y=VISITS.y.astype(str).mask(low, "<0.7")),
        VISITS.assign(y=VISITS.y.mask(low, 0.7)),
    ]
    fits = [model_of("two_stage", **CELL).fit(cohort_of(visits, SUBJECTS), draws=0) for visits in cohorts]
    whole, censored, substituted = (fit.summary().query("part == 'marker' and term == 'X'").iloc[0] for fit in fits)
    assert abs(censored.estimate - whole.estimate) < whole.se < abs(substituted.estimate - whole.estimate) / 2


def test_a_patient_who_lacks_one_last_value_is_left_out_with_a_warning():
    table = pbc().assign(albumin=lambda t: t.albumin.mask(t.id == 2))
    with pytest.warns(dr.DataWarning, match=r"leaves out 1 of .* albumin yet \(patients 2\)"):
        fit = dr.NaiveLandmark(["log(bili)", "albumin"], **CELL).fit(dr.Cohort(table, censored=[0, 1], outliers="keep"))
    assert fit.summary().term.tolist() == ["last value(bili)", "last value(albumin)"]


@pytest.mark.parametrize(
    "model",
    [
        dr.NaiveLandmark("albumin", **CELL),
        dr.TwoStageLandmark("albumin ~ time", random="~ time", **CELL),
        dr.LandmarkSupermodel("albumin", landmarks=[1, 3], horizon=3),
    ],
    ids=["naive", "two-stage", "supermodel"],
)
def test_a_value_in_another_unit_is_named_or_excluded(model):
    table = pbc()
    row = table.query("id == 2 and time <= 3").index[-1]
    wrong = table.assign(albumin=table.albumin.mask(table.index == row, 10 * table.albumin))
    with pytest.raises(dr.InputError, match=r"albumin.*patient 2,"):
        model.fit(dr.Cohort(wrong, censored=[0, 1]))
    with pytest.warns(dr.DataWarning, match="Excluded"):
        found = model.fit(dr.Cohort(wrong, censored=[0, 1], outliers="exclude")).summary()
    expected = model.fit(dr.Cohort(table.drop(row), censored=[0, 1], outliers="keep")).summary()
    np.testing.assert_allclose(found.estimate, expected.estimate, atol=1e-9)


def test_a_value_that_is_gross_only_among_the_early_ones_is_no_error():
    visits = VISITS.assign(y=VISITS.y + 9 * (VISITS.index == VISITS.query("0 < time < 1").index[0]))
    model = model_of("two_stage", landmarks=1.5, horizons=3)
    with pytest.raises(dr.InputError, match="another unit"):
        model.fit(cohort_of(visits.query("time <= 1.5"), SUBJECTS), draws=0)
    with pytest.warns(dr.DataWarning, match="are kept"):
        model.fit(cohort_of(visits, SUBJECTS), draws=0)


def test_hazard_ratios_are_per_unit_and_per_sd_among_those_at_risk(deaths):
    fit = dr.NaiveLandmark("log(bili)", hazard="~ ns(age, df=2) + sex + old", landmarks=[1, 3], horizons=3).fit(deaths)
    found = dr.hazard_ratios(fit, deaths).query("landmark == 3").set_index("term")
    estimates = fit.summary().query("landmark == 3").set_index("term")
    last = np.log(pbc().query("time <= 3 < event_time").groupby("id").bili.last())
    assert found.sd["last value"] == pytest.approx(last.std())
    assert found.per_sd_upper["last value"] == pytest.approx(np.exp(estimates.upper["last value"] * last.std()))
    assert found.per_unit["sex[T.m]"] == pytest.approx(np.exp(estimates.estimate["sex[T.m]"]))
    assert found.per_sd[["sex[T.m]", "old"]].isna().all()
    assert pd.isna(found.per_unit.get("ns(age, df=2)[1]"))
