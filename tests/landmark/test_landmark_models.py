"""The three landmark models as a user meets them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from landmark.landmark_data import cohort_of, model_of, tables

import dynrisk as dr
from dynrisk.landmark import resampling
from dynrisk.landmark.risk_set import RiskSet

VALUES = ["risk", "lower", "upper"]
VISITS, SUBJECTS = tables()
COHORT = cohort_of(VISITS, SUBJECTS)
PATIENTS = VISITS.merge(SUBJECTS[["id", "X"]]).query("id < 20")


@pytest.fixture(scope="module", params=["naive", "two_stage", "pseudo_value"])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def fit(kind):
    return model_of(kind).fit(COHORT)


def risks(fit, patients=PATIENTS, unit=1):
    return fit.predict(patients, 3 * unit, [1.5 * unit, 3 * unit])[VALUES].to_numpy()


def test_limits_enclose_the_risk(fit):
    risk, lower, upper = risks(fit).T
    assert ((lower >= 0) & (lower < risk) & (risk < upper) & (upper <= 1)).all()


def test_units_and_row_order_change_nothing(kind, fit):
    def convert(table):
        changes = {"time": (365, 0), "event_time": (365, 0), "y": (1000, 50), "X": (0.01, 3)}
        return table.assign(**{c: table[c] * a + b for c, (a, b) in changes.items() if c in table}).iloc[::-1]

    model = model_of(kind, landmarks=[365, 1095], horizons=[547.5, 1095])
    other = risks(model.fit(cohort_of(convert(VISITS), convert(SUBJECTS))), convert(PATIENTS), 365)
    np.testing.assert_allclose(other[:, 0], risks(fit)[:, 0], atol=1e-5)  # where REML stops
    # A shifted covariate turns the same normals into other draws, so limits agree to Monte Carlo error.
    assert (np.abs(other - risks(fit)).max(axis=1) < 0.25 * np.ptp(other, axis=1)).all()


def test_other_patients_and_other_cells_change_nothing(kind, fit):
    alone = model_of(kind, landmarks=3, horizons=3).fit(COHORT).predict(PATIENTS.query("id == 7"), 3, 3)
    together = fit.predict(PATIENTS, 3, 3).query("id == 7")
    np.testing.assert_allclose(alone[VALUES], together[VALUES], atol=1e-12)


def test_only_those_at_risk_and_their_past_are_learnt_from():
    spline = "ns(time, df=2)"
    model = model_of("two_stage", marker=f"y ~ {spline} + X", hazard="~ ns(X, df=2)", landmarks=3)
    gone = SUBJECTS["event_time"] <= 3
    hidden = (VISITS["time"] > 3) | VISITS["id"].isin(SUBJECTS["id"][gone])
    visits, subjects = VISITS.assign(y=VISITS["y"] + 9 * hidden), SUBJECTS.assign(X=SUBJECTS["X"] * (1 + gone))
    np.testing.assert_array_equal(risks(model.fit(cohort_of(visits, subjects))), risks(model.fit(COHORT)))


def test_a_visit_at_the_landmark_counts(fit):
    def with_visit_at(time):
        return risks(fit, pd.DataFrame({"id": 1, "X": 0.0, "time": [0, time], "y": [1.0, 3.0]}))

    np.testing.assert_allclose(with_visit_at(3.0), with_visit_at(3 - 1e-9), atol=1e-7)
    assert with_visit_at(3.0)[0, 0] > with_visit_at(3.001)[0, 0] + 0.01


def test_a_patient_with_no_visit(kind, fit):
    found = risks(fit, pd.DataFrame({"id": [1, 2], "X": 0.0, "time": [4.0, 0.0], "y": 1.0}))
    assert np.isfinite(found[4:]).all()
    assert np.isnan(found[:4]).all() if kind == "naive" else np.isfinite(found[:4]).all()


def test_learning_patients_with_no_visit_are_counted():
    cohort = cohort_of(VISITS.query("id >= 30"), SUBJECTS)
    at_risk = SUBJECTS.query("event_time > 1")
    with pytest.warns(dr.DataWarning, match="naive model leaves out"):
        naive = model_of("naive").fit(cohort).cells().iloc[0]
    assert (naive["n_at_risk"], naive["n_used"]) == (len(at_risk), (at_risk["id"] >= 30).sum())
    kept = model_of("two_stage").fit(cohort, draws=0).cells().iloc[0]
    assert (kept["n_used"], kept["events"]) == (len(at_risk), len(at_risk.query("status == 1 and event_time <= 2.5")))


@pytest.mark.parametrize(("landmark", "horizon"), [(2, 3), (3, 2), (3, 50)])
def test_a_cell_that_was_not_fitted_is_refused(fit, landmark, horizon):
    with pytest.raises(dr.InputError, match="was fitted for"):
        fit.predict(PATIENTS, landmark, horizon)


def test_a_cause_with_no_events_is_flagged_and_the_rest_stand(kind):
    early = (SUBJECTS["status"] == 2) & SUBJECTS["event_time"].between(3, 4.5)
    subjects = SUBJECTS.assign(event_time=SUBJECTS["event_time"] + 1.5 * early)
    fit = model_of(kind).fit(cohort_of(VISITS, subjects))
    assert fit.cells().query("flag != ''").to_numpy()[:, [0, 1, 2, -1]].tolist() == [[3, 1.5, "death", "no events"]]
    with pytest.warns(dr.ConvergenceWarning, match="death within 1.5"):
        table = fit.predict(PATIENTS, 3, [1.5, 3])
    assert table["risk"].isna().equals((table["cause"] == "death") & (table["horizon"] == 1.5))
    assert fit.summary().query("flag != ''")["estimate"].isna().all()


def test_a_diverged_cell_gives_nan_but_keeps_its_raw_risk(kind):
    telling = (SUBJECTS["status"] == 1) & SUBJECTS["event_time"].between(3, 4.5)
    cohort = cohort_of(VISITS, SUBJECTS.assign(Z=telling.astype(float)))
    fit = model_of(kind, hazard={"relapse": "~ Z", "death": "~ X"}, landmarks=3, horizons=1.5).fit(cohort)
    assert "diverges" in fit.cells()["flag"][0]
    with pytest.warns(dr.ConvergenceWarning, match="diverges"):
        assert fit.predict(cohort, 3, 1.5).query("cause == 'relapse'")["risk"].isna().all()
    seen = fit.inputs.read(cohort).take(cohort.event_time > 3)
    assert np.isfinite(fit.unchecked_risks(seen, 3, np.array([1.5])).value).all()


def test_landmarks_that_cannot_be_fitted_leave_the_others():
    fit = model_of("two_stage", landmarks=[0, 3, 10, 40]).fit(COHORT)
    flags = fit.cells().groupby("landmark")["flag"].last()
    assert "cannot be identified" in flags[0] and not flags[3] and "outlasts follow-up" in flags[10]
    with pytest.warns(dr.ConvergenceWarning):
        assert fit.predict(PATIENTS, 0, 3)["risk"].isna().all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"random": "~ 1"}, "'slope' cannot be identified"),
        ({"association": []}, "at least one association"),
        ({"hazard": {"relapse": "~ X"}}, "the causes are"),
        ({"horizons": [0]}, "horizons must be"),
        ({"landmarks": [40]}, "Nobody is at risk"),
    ],
)
def test_bad_models_are_refused(changes, message):
    with pytest.raises(dr.InputError, match=message):
        model_of("two_stage", **changes).fit(COHORT)


def test_no_draws_means_no_interval():
    fit = model_of("two_stage").fit(COHORT, draws=0)
    assert fit.predict(PATIENTS, 1, 3, interval=None)["risk"].notna().all()
    with pytest.raises(dr.InputError, match="draws=0"):
        fit.predict(PATIENTS, 1, 3)


def test_merging_steps_hardly_moves_the_limits(monkeypatch):
    exact = risks(model_of("two_stage").fit(COHORT))
    monkeypatch.setattr(resampling, "MOST_RUNS", 24)  # a twentieth of the real number
    merged = risks(model_of("two_stage").fit(COHORT))
    assert (merged != exact).any()
    # The error is of the order of cumulative hazard^2 / (2 x runs), and these hazards are at most about 1.
    np.testing.assert_allclose(merged, exact, atol=1 / 48)


@pytest.mark.parametrize("kind", ["two_stage", "pseudo_value"])
def test_coefficients_follow_a_draw_of_the_mixed_model_as_a_refit_would(kind):
    model = model_of(kind, landmarks=1, horizons=3)
    (data,) = model.first_stage(COHORT).data
    mixed, cell = data.features.mixed, model._regression(data, 3, False)
    theta = np.append(mixed.theta[:-1], 1.4 * mixed.theta[-1])  # twice the variance of the slopes
    features = replace(data.features, mixed=replace(mixed, theta=theta))
    refit = model._regression(RiskSet.of(features, data.histories, data.outcomes, data.time), 3, False)
    redrawn = data.features.redraw(data.histories)(theta[None]) - data.columns.centre[:, None]
    moved = resampling.transfers(data, redrawn)[0, 0, -1, -cell.coefficients.shape[1] :] @ cell.coefficients[0]
    # It is a first-order step, so it must close most of the gap, not all.
    assert abs(moved - refit.coefficients[0, -1]) < 0.2 * abs(cell.coefficients[0, -1] - refit.coefficients[0, -1])


def test_the_summary_gives_the_pseudo_value_risk_by_hand():
    fit = model_of("pseudo_value", marker="y ~ 1", random="~ 1", association="value").fit(COHORT, draws=0)
    rows = fit.summary().query("landmark == 1")
    mean, sigma, variance = rows["estimate"][rows["horizon"].isna()]
    value = mean + variance / (variance + sigma**2) * (2.0 - mean)
    predictor = rows.query("horizon == 3 and cause == 'relapse'")["estimate"] @ np.array([1, 0.5, value])
    found = fit.predict(pd.DataFrame({"id": [1], "X": 0.5, "time": 0.0, "y": 2.0}), 1, 3, interval=None)
    assert found["risk"][0] == pytest.approx(1 - np.exp(-np.exp(predictor)))


def test_naive_limits_cover_a_known_risk():
    rng, n, covered = np.random.default_rng(0), 300, []
    model = dr.NaiveLandmark("y", landmarks=0, horizons=1)
    for _ in range(150):
        y = rng.normal(size=n)
        latent = rng.exponential(size=(2, n)) / [0.4 * np.exp(0.5 * y), np.full(n, 0.3)]
        table = pd.DataFrame({"id": range(n), "time": 0.0, "y": y, "event_time": latent.min(axis=0) + 0.002})
        fit = model.fit(dr.Cohort(table.assign(status=latent.argmin(axis=0) + 1), censored=[]))
        found = fit.predict(pd.DataFrame({"id": [1], "time": 0.0, "y": 1.0}), 0, 1, interval=0.8)
        hazards = np.array([0.4 * np.exp(0.5), 0.3])
        true = hazards / hazards.sum() * -np.expm1(-0.998 * hazards.sum())
        covered.append((found["lower"] < true) & (true < found["upper"]))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.07)  # three binomial errors


def test_cross_validation_takes_a_landmark_model():
    scores = dr.cross_validate({"naive": model_of("naive")}, COHORT, folds=2, landmarks=1, horizons=3, cores=1)
    assert (scores.folds["status"] == "ok").all()
