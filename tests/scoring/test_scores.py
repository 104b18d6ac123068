"""Scores against R's riskRegression (see reference/make.R), and against their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynrisk as dr
from dynrisk.scoring.metrics import auc

REFERENCE = Path(__file__).parent / "reference"
PATIENTS = pd.read_csv(REFERENCE / "patients.csv")


def cohort(times="tied", patients=PATIENTS, **options):
    return dr.Cohort(patients.assign(time=0), event_time=times, **options)


def risks(model, causes=(1,), landmarks=(1,), horizon=3):
    table = PATIENTS[["id"]].assign(horizon=horizon, risk=PATIENTS[model])
    return pd.concat([table.assign(cause=k, landmark=s) for k in causes for s in landmarks], ignore_index=True)


def aalen_johansen(patients, end):
    survival, incidence = 1.0, 0.0
    for time in np.unique(patients["tied"][patients["tied"] <= end]):
        at_risk, now = (patients["tied"] >= time).sum(), patients["status"][patients["tied"] == time]
        incidence += survival * (now == 1).sum() / at_risk
        survival *= 1 - (now > 0).sum() / at_risk
    return incidence


@pytest.mark.parametrize("times", ["exact", "tied"])
def test_auc_brier_and_their_differences_equal_r(times):
    found = dr.score({model: risks(model, (1, 2), (0, 1)) for model in ("good", "poor")}, cohort(times))
    for table, file, keys, values in [
        (found.metrics, "scores.csv", ["model"], ["estimate", "se"]),
        (found.differences, "differences.csv", [], ["estimate", "se", "p"]),
    ]:
        expected = pd.read_csv(REFERENCE / file, dtype={"cause": str, "landmark": float}).query("times == @times")
        keys = [*keys, "cause", "landmark", "metric"]
        rows = table.set_index(keys).loc[expected.set_index(keys).index]
        np.testing.assert_allclose(rows[values], expected[values], rtol=1e-10)  # R wrote 15 digits


def test_auc_counts_weighted_pairs():
    rng = np.random.default_rng(1)
    risk, cases, controls = rng.integers(0, 8, 50), rng.random(50), rng.random(50)
    wins = (np.sign(risk[:, None] - risk) + 1) / 2
    assert auc(risk, cases, controls) == pytest.approx(cases @ wins @ controls / cases.sum() / controls.sum())
    assert np.isnan(auc(risk, 0 * cases, controls))


def test_observed_risks_are_aalen_johansen_estimates():
    found = dr.score({"good": risks("good")}, cohort(), groups=3)
    at_risk = PATIENTS.query("tied > 1")
    ratio = found.metrics.set_index("metric").loc["observed_over_expected"]
    assert ratio["estimate"] == pytest.approx(aalen_johansen(at_risk, 4) / at_risk["good"].mean())
    outcomes = at_risk.query("tied < 4 or (tied == 4 and status > 0)")["status"].value_counts()
    assert ratio[["n_censored", "n_cases", "n_competing"]].tolist() == outcomes.sort_index().tolist()
    groups = np.split(at_risk.sort_values("good").index.to_numpy(), found.calibration["n"].cumsum()[:-1])
    for group, point in zip(groups, found.calibration.itertuples(), strict=True):
        assert point.predicted == pytest.approx(at_risk["good"][group].mean())
        assert point.lower < point.observed == pytest.approx(aalen_johansen(at_risk.loc[group], 4))


def test_without_censoring_the_calibration_limits_are_wilsons():
    from scipy.stats import binomtest

    uncensored = dr.Cohort(PATIENTS.assign(time=0).replace({"status": {0: 2}}), event_time="tied", censored=[])
    curve = dr.score({"good": risks("good")}, uncensored, groups=20).calibration
    assert (curve["n_cases"] == 0).any()
    expected = [binomtest(r.n_cases, r.n).proportion_ci(method="wilson") for r in curve.itertuples()]
    np.testing.assert_allclose(curve[["lower", "upper"]], expected, atol=1e-12)


def test_the_ratios_standard_error_is_the_jackknifes():
    at_risk = PATIENTS.query("tied > 1").assign(tied=lambda d: d["exact"])
    time, status, risk = (at_risk[name].to_numpy() for name in ("exact", "status", "good"))
    order = np.argsort(time)
    ratios = []
    for left_out in range(n := len(time)):
        kept = order[order != left_out]
        hazard = (time[kept] <= 4) / np.arange(n - 1, 0, -1)
        before = np.cumprod([1, *(1 - hazard * (status[kept] > 0))[:-1]])
        ratios.append((before * hazard * (status[kept] == 1)).sum() / risk[kept].mean())
    found = dr.score({"good": risks("good")}, cohort("exact")).metrics.iloc[2]
    assert found["se"] == pytest.approx(np.std(ratios) * np.sqrt(n - 1), rel=2 / n)  # equal to first order


@pytest.mark.parametrize("how", ["nan", "absent"])
def test_patients_without_a_risk_leave_every_models_score_and_are_counted(how):
    gone = PATIENTS["id"].isin(PATIENTS.query("tied > 1")["id"][:7])
    poor = risks("poor")[~gone] if how == "absent" else risks("poor").assign(risk=PATIENTS["poor"].mask(gone))
    with pytest.warns(dr.DataWarning, match=r"7 of \d+ at risk have no risk from poor"):
        found = dr.score({"good": risks("good"), "poor": poor}, cohort()).metrics
    rest = dr.score({m: risks(m)[~gone] for m in ("good", "poor")}, cohort(patients=PATIENTS[~gone])).metrics
    pd.testing.assert_series_equal(found["estimate"], rest["estimate"])
    assert found["n_missing"].tolist() == [0] * 7 + [7] * 7
    assert (found["n_at_risk"] - found["n_scored"] == 7).all()


def test_one_models_failed_cell_leaves_the_others():
    alone = dr.score({"good": risks("good")}, cohort()).metrics
    with pytest.warns(dr.DataWarning, match=r"poor at 1 \+ 3"):
        found = dr.score({"good": risks("good"), "poor": risks("poor").assign(risk=np.nan)}, cohort())
    pd.testing.assert_frame_equal(found.metrics[:7], alone)
    assert found.metrics[7:][["n_scored", "note"]].to_numpy().tolist() == [[0, "no risks"]] * 7
    assert found.metrics["estimate"][7:].isna().all()
    assert found.differences["estimate"].isna().all()


@pytest.mark.parametrize(
    ("landmark", "horizon", "note"),
    [(99, 1, "nobody is at risk"), (1, 99, "nobody is followed to the horizon"), (1, 0.1, "no cases")],
)
def test_cells_that_cannot_be_scored_say_why(landmark, horizon, note):
    patients = PATIENTS.assign(status=PATIENTS["status"].where(PATIENTS["tied"] < 8, 0))
    with pytest.warns(dr.DataWarning, match=note):
        found = dr.score({"good": risks("good", [1], [landmark], horizon)}, cohort(patients=patients, exact_times=True))
    assert np.isnan(found.metrics["estimate"][0])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (risks("good").assign(id=PATIENTS["id"] + 1), "not in the cohort: 201"),
        (risks("good", causes=["death"]), "one of the cohort's, 1, 2, not 'death'"),
        (risks("good", landmarks=(1, 1)), "several risks"),
        (risks("good").assign(risk=35), "from 0 to 1, not '35'"),
        (risks("good").drop(columns="horizon"), "No column 'horizon'"),
        (risks("good").assign(landmark=PATIENTS["id"] / 100), "landmarks that patients share"),
        (risks("good").assign(repeat=0), "repeat of 'model' must be a whole number"),
        (risks("good")[:0], "no rows"),
    ],
)
def test_refusals(table, message):
    with pytest.raises(dr.InputError, match=message):
        dr.score({"model": table}, cohort())


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize("unit", [1, 7, 30.4375, 365.25, 1 / 24])
def test_a_ward_followed_to_day_28_is_scored_alike_in_any_unit(unit, precision):
    rng = np.random.default_rng(3)
    risk, day = rng.random(600), np.ceil(rng.exponential(40, 600))
    ward = pd.DataFrame({"id": range(600), "time": 0, "status": 1 * (day <= 28)})
    ward["event_time"] = (np.minimum(day, 28) / unit).astype(precision)
    for landmark, horizon in [(2, 7), (3, 11), (7, 21), (9, 19), (13, 15)]:
        table = ward[["id"]].assign(cause=1, landmark=landmark / unit, horizon=horizon / unit, risk=risk)
        brier = dr.score({"any": table}, dr.Cohort(ward)).metrics.set_index("metric").loc["brier"]
        case = (day <= landmark + horizon)[day > landmark]
        assert (brier.n_at_risk, brier.n_cases, brier.n_censored) == (len(case), case.sum(), 0)
        assert brier.estimate == pytest.approx(np.mean((case - risk[day > landmark]) ** 2))
