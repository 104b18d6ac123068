"""The supermodel, against R's survival package and a known truth."""

import numpy as np
import pandas as pd
import pytest
from landmark.landmark_data import cohort_of, from_r, pbc, steady, steady_risks, tables

import dynrisk as dr

PBC = {"hazard": "~ age", "landmarks": range(7), "horizon": 3}
VALUES = ["risk", "lower", "upper"]
VISITS, SUBJECTS = tables()
SUBJECTS = SUBJECTS[SUBJECTS.id.isin(VISITS.id)]
COHORT = cohort_of(VISITS, SUBJECTS)
PATIENTS = VISITS.merge(SUBJECTS[["id", "X"]]).query("id < 20")
MODEL = dr.LandmarkSupermodel("y", hazard="~ X", landmarks=[0, 1, 2, 3, 4], horizon=3)


@pytest.fixture(scope="module")
def fit():
    return MODEL.fit(COHORT)


def test_coefficients_and_clustered_errors_agree_with_coxph_on_the_stacked_rows():
    found = dr.LandmarkSupermodel("log(bili)", **PBC).fit(dr.Cohort(pbc())).summary()
    assert found.term[:6].tolist() == ["age", "last value", "last value:s", "s", "last value:s^2", "s^2"]
    np.testing.assert_allclose(found[["estimate", "se"]], from_r("supermodel"), rtol=1e-5)  # where coxph stops


def test_strata_and_a_changing_covariate_agree_with_coxph():
    model = dr.LandmarkSupermodel("log(bili)", **PBC | {"hazard": "~ edema + strata(old)"}, degree=1)
    found = model.fit(dr.Cohort(pbc(), censored=[0, 1], varying="edema")).summary()
    np.testing.assert_allclose(found[["estimate", "se"]], from_r("supermodel with strata"), rtol=1e-5)


def test_risks_are_breslows_at_the_breaks_and_close_between_them():
    fit = dr.LandmarkSupermodel("log(bili)", **PBC).fit(dr.Cohort(pbc(), censored=[0, 1]))
    landmarks, expected = np.arange(13) / 2, from_r("supermodel risk").estimate.to_numpy()
    patients = pd.DataFrame({"id": range(13), "time": 0.0, "age": 50.0, "bili": 3.0})
    found = fit.predict(patients, dict(enumerate(landmarks)), 3)
    at_breaks = np.isin(landmarks, fit.cell.edges) & np.isin(landmarks + 3, fit.cell.edges)
    assert at_breaks.sum() >= 4
    np.testing.assert_allclose(found.risk[at_breaks], expected[at_breaks], atol=1e-6)
    # Between breaks the steps are smoothed, which is a matter of a few events among some fifty.
    assert (np.abs(found.risk - expected) < 0.25 * (found.upper - found.lower)).all()


def test_limits_cover_the_truth_between_landmarks_with_competing_risks():
    model, covered = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2, 3], horizon=2), []
    patient = pd.DataFrame({"id": [1], "time": 0.0, "y": 1.0})
    for seed in range(100):
        found = model.fit(dr.Cohort(steady(400, seed))).predict(patient, 1.4, 1.5, interval=0.8)
        covered.append((found.lower < steady_risks(1.0, 1.5)) & (steady_risks(1.0, 1.5) < found.upper))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.085)  # three binomial errors


def test_a_landmark_for_each_patient_is_the_same_as_one_at_a_time(fit):
    landmarks = {0: 0.3, 1: 2.71, 2: 4.0}
    together = fit.predict(PATIENTS.query("id < 3"), landmarks, [1, 3])
    alone = pd.concat(fit.predict(PATIENTS.query("id == @i"), s, [1, 3]) for i, s in landmarks.items())
    np.testing.assert_allclose(together[VALUES], alone[VALUES], atol=1e-12)


def test_units_change_nothing(fit):
    def in_days(table):
        return table.assign(**{c: table[c] * 365.25 for c in ("time", "event_time") if c in table})

    model = dr.LandmarkSupermodel("y", hazard="~ X", landmarks=np.arange(5) * 365.25, horizon=3 * 365.25)
    other = model.fit(cohort_of(in_days(VISITS), in_days(SUBJECTS))).predict(in_days(PATIENTS), 1.7 * 365.25, 730.5)
    np.testing.assert_allclose(other[VALUES], fit.predict(PATIENTS, 1.7, 2)[VALUES], atol=1e-8)


def test_what_was_not_fitted_is_refused(fit):
    with pytest.raises(dr.InputError, match="landmarks from 0 to 4"):
        fit.predict(PATIENTS, 4.5, 1)
    with pytest.raises(dr.InputError, match="horizons up to 3"):
        fit.predict(PATIENTS, 1, 3.5)
    with pytest.warns(dr.DataWarning, match="risks at 4.5 are NaN"):
        assert fit.predict(PATIENTS.query("id < 2"), {0: 1, 1: 4.5}, 1).risk.isna().tolist() == [False] * 2 + [True] * 2
    with pytest.raises(dr.InputError, match="use NaiveLandmark"):
        dr.LandmarkSupermodel("y", landmarks=2, horizon=1)
    with pytest.raises(dr.InputError, match="Fewer than ten"):
        dr.LandmarkSupermodel("y", landmarks=[0, 12], horizon=3).fit(COHORT)


def test_a_saved_fit_predicts_the_same_from_pieces_of_ten_events(fit, tmp_path):
    fit.save(tmp_path / "model")
    loaded = dr.load(tmp_path / "model")
    np.testing.assert_allclose(*(f.predict(PATIENTS, 1.3, 2.2)[VALUES] for f in (loaded, fit)), atol=1e-9)
    cell, within = loaded.cell, SUBJECTS.query("event_time <= 7")
    assert not cell.centre.any() and not np.isin(cell.edges, SUBJECTS.event_time).any()
    for k in range(2):
        pieces = np.searchsorted(cell.edges, within.event_time[within.status == k + 1]) - 1
        assert np.bincount(cell.level[0, pieces, k]).min() >= 10


def test_cross_validation_takes_it_between_its_landmarks():
    scores = dr.cross_validate({"super": MODEL}, COHORT, folds=2, landmarks=1.5, horizons=[2, 3], cores=1)
    assert (scores.folds["status"] == "ok").all() and scores.risks["super"].risk.notna().all()


def test_hazard_ratios_follow_the_polynomial(fit):
    rows = fit.summary().query("cause == 'relapse'").set_index("term").estimate
    found = dr.hazard_ratios(fit, COHORT).query("cause == 'relapse' and term == 'last value'")
    s = found.landmark.to_numpy()
    expected = rows["last value"] + rows["last value:s"] * s + rows["last value:s^2"] * s**2
    np.testing.assert_allclose(np.log(found.per_unit), expected)
