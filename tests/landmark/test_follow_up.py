"""Landmark models under delayed entry, changing covariates, strata and interval censoring."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from landmark.landmark_data import cohort_of, from_r, model_of, pbc, steady, steady_risks, tables

import dynrisk as dr

VALUES = ["risk", "lower", "upper"]
VISITS, SUBJECTS = tables()
PATIENTS = VISITS.merge(SUBJECTS[["id", "X"]]).query("id < 20")
KINDS = ["naive", "two_stage", "pseudo_value"]
EVENTS = {"relapse": 1, "death": 2}
PROBES = pd.DataFrame({"id": [0, 1, 2], "time": 0.0, "y": [-1.0, 0.0, 1.5]})


def on_grid(table):
    """Events as they would be recorded at yearly visits. Follow-up otherwise ends at the last of those."""
    seen = np.ceil(table.event_time) <= table.end
    table = table.assign(event_time=np.where(seen, np.ceil(table.event_time), np.floor(table.end)))
    return table.assign(status=table.status * seen).query("event_time > 0")


@pytest.mark.parametrize("kind", KINDS)
def test_late_entrants_count_only_from_the_landmark_after_their_entry(kind):
    subjects = SUBJECTS.assign(entry=np.where(SUBJECTS.id % 3 == 0, 0.8 * SUBJECTS.event_time, 0))
    model = model_of(kind, landmarks=3, horizons=3)
    late = model.fit(dr.Cohort(VISITS, subjects, events=EVENTS, entry="entry"), draws=0)
    entered = subjects.query("entry <= 3")
    plain = model.fit(cohort_of(VISITS[VISITS.id.isin(entered.id)], entered.drop(columns="entry")), draws=0)
    assert late.cells().n_at_risk[0] == len(entered.query("event_time > 3")) < (SUBJECTS.event_time > 3).sum()
    np.testing.assert_allclose(*(f.predict(PATIENTS, 3, 3, interval=None).risk for f in (late, plain)), atol=1e-9)


def test_the_supermodel_is_unbiased_under_late_entry():
    table = steady(20_000, seed=1)
    table = table.assign(entry=np.random.default_rng(2).uniform(-1, 3, len(table)).clip(0)).query("entry < event_time")
    fit = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2, 3], horizon=2).fit(dr.Cohort(table, entry="entry"))
    found = fit.predict(PROBES, 0.6, 2, interval=0.999)
    assert pd.Series(steady_risks(PROBES.y, 2).ravel()).between(found.lower, found.upper).all()


def test_strata_two_markers_and_a_changing_covariate_agree_with_coxph():
    model = dr.NaiveLandmark(["log(bili)", "albumin"], hazard="~ edema + strata(old)", landmarks=2, horizons=4)
    fit = model.fit(dr.Cohort(pbc(), censored=[0, 1], varying="edema", outliers="keep"))
    np.testing.assert_allclose(fit.summary()[["estimate", "se"]], from_r("strata"), rtol=1e-5)  # where coxph stops
    patients = pd.DataFrame({"id": [0, 1], "old": [0, 1], "time": 0.0, "edema": 0.0, "bili": 3.0, "albumin": 3.5})
    np.testing.assert_allclose(fit.predict(patients, 2, 4).risk, from_r("strata risk").estimate, atol=1e-6)
    supposed, recorded = fit.predict(patients, 2, 4, given={"edema": 1}), fit.predict(patients.assign(edema=1.0), 2, 4)
    np.testing.assert_allclose(supposed.risk, recorded.risk)


@pytest.mark.parametrize("kind", KINDS)
def test_two_copies_of_a_cohort_as_strata_give_its_risks_also_when_saved(kind, tmp_path):
    visits, subjects = (pd.concat([t.assign(site="a"), t.assign(site="b", id=t.id + 1000)]) for t in (VISITS, SUBJECTS))
    cells = {"landmarks": 3, "horizons": 3}
    plain = model_of(kind, **cells).fit(cohort_of(VISITS, SUBJECTS)).predict(PATIENTS, 3, 3)
    fit = model_of(kind, hazard="~ X + strata(site)", **cells).fit(cohort_of(visits, subjects))
    fit.save(tmp_path / "model")
    patients = PATIENTS.assign(site=np.where(PATIENTS.id % 2, "a", "b"))
    found, loaded = (each.predict(patients, 3, 3) for each in (fit, dr.load(tmp_path / "model")))
    np.testing.assert_allclose(found.risk, plain.risk, atol=1e-3)  # REML differs a little with twice the patients
    np.testing.assert_allclose(loaded.risk, found.risk, atol=1e-3)
    # Twice the patients tell of the coefficients, and as many as before of each baseline.
    assert ((found.upper - found.lower) / (plain.upper - plain.lower)).between(0.55, 1.15).all()


@pytest.mark.parametrize("kind", [*KINDS, "supermodel"])
def test_a_stratum_of_a_few_gives_no_risk_and_the_others_stand(kind, tmp_path):
    site = np.select([SUBJECTS.id < 6, SUBJECTS.id.isin(SUBJECTS.query("event_time < 1").id)], ["few", "gone"], "many")
    cohort, hazard = cohort_of(VISITS, SUBJECTS.assign(site=site)), "~ X + strata(site)"
    model = dr.LandmarkSupermodel("y", hazard=hazard, landmarks=[1, 2, 3], horizon=3)
    (model if kind == "supermodel" else model_of(kind, hazard=hazard)).fit(cohort).save(tmp_path / "model")
    patients = pd.DataFrame({"id": [0, 1, 2], "time": 0.0, "y": 1.0, "X": 0.0, "site": ["few", "gone", "many"]})
    with pytest.warns(dr.ConvergenceWarning, match="patients 0, 1. Their stratum"):
        found = dr.load(tmp_path / "model").predict(patients, 1, 3)
    assert found[VALUES].notna().all(axis=1).tolist() == [False] * 4 + [True] * 2


def test_causes_must_share_their_strata():
    with pytest.raises(dr.InputError, match="same strata"):
        model_of("naive", hazard={"relapse": "~ strata(site)", "death": "~ X"})


def test_on_a_grid_the_fit_is_the_complementary_log_log_model_of_person_years():
    table = on_grid(steady(1500, seed=1, rates=(0.4, 0)))
    fit = dr.NaiveLandmark("y", landmarks=1, horizons=3).fit(dr.Cohort(table))
    years = table.merge(pd.DataFrame({"year": [2, 3, 4]}), how="cross").query("year <= event_time")
    design = pd.get_dummies(years.year, dtype=float).assign(y=years.y)
    model = sm.GLM(
        years.status * (years.year == years.event_time), design, sm.families.Binomial(sm.families.links.CLogLog())
    )
    oracle = model.fit(method="newton")
    # The search stops within 0.003 standard errors.
    np.testing.assert_allclose(
        fit.summary()[["estimate", "se"]].iloc[0], [oracle.params["y"], oracle.bse["y"]], atol=2e-4
    )
    hazards = np.exp(oracle.params.iloc[:3]).sum() * np.exp(oracle.params["y"] * PROBES.y)
    np.testing.assert_allclose(fit.predict(PROBES, 1, 3).risk, -np.expm1(-hazards), atol=2e-4)


@pytest.mark.parametrize("recorded", ["on a grid", "at irregular visits"])
@pytest.mark.parametrize("kind", ["naive", "supermodel"])
def test_heavy_ties_and_competing_causes_give_the_true_risks(kind, recorded):
    table = steady(6000, seed=2, rates=(0.35, 0.15))
    if recorded == "on a grid":
        cohort = dr.Cohort(on_grid(table))
    else:  # the first cause is found at the next visit, and the second is exact
        offset = np.random.default_rng(3).random(len(table))
        found = np.ceil(table.event_time - offset) + offset
        first = table.status == 1
        clear, stop = (found - 1).clip(lower=0).where(first), found.where(first, table.event_time)
        cohort = dr.Cohort(table.assign(clear=clear, event_time=stop), event_after="clear")
    model = dr.NaiveLandmark("y", landmarks=1, horizons=3)
    if kind == "supermodel":
        model = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2], horizon=3)
    found = model.fit(cohort).predict(PROBES, 1, 3, interval=0.999)
    assert pd.Series(steady_risks(PROBES.y, 3, (0.35, 0.15)).ravel()).between(found.lower, found.upper).all()


@pytest.mark.parametrize("kind", KINDS)
def test_yearly_records_give_nearly_the_risks_and_limits_of_exact_times(kind, tmp_path):
    subjects = SUBJECTS.assign(event_time=SUBJECTS.event_time.where(SUBJECTS.status > 0, np.ceil(SUBJECTS.event_time)))
    model, yearly = model_of(kind, landmarks=1, horizons=3), subjects.assign(event_time=np.ceil(subjects.event_time))
    exact = model.fit(dr.Cohort(VISITS, subjects, events=EVENTS, exact_times=True)).predict(PATIENTS, 1, 3)
    model.fit(cohort_of(VISITS, yearly)).save(tmp_path / "model")
    found = dr.load(tmp_path / "model").predict(PATIENTS, 1, 3)
    assert ((found[VALUES] - exact[VALUES]).abs().max(axis=1) < 0.25 * (exact.upper - exact.lower)).all()


def test_one_event_is_one_however_many_windows_hold_it():
    table = on_grid(steady(400, seed=1, rates=(0.15, 0)))
    table.loc[table.query("status == 1 and event_time == 2").index[0], "status"] = 2
    fit = dr.LandmarkSupermodel("y", landmarks=[0, 1, 2], horizon=2).fit(dr.Cohort(table))
    assert fit.cells().flag[:2].tolist() == ["", "one event only"]


def test_a_short_window_off_the_grid_is_refused():
    cohort = dr.Cohort(on_grid(steady(500, seed=1)))
    with pytest.raises(dr.InputError, match="inside long intervals"):
        dr.NaiveLandmark("y", landmarks=1, horizons=0.5).fit(cohort)
    flags = dr.NaiveLandmark("y", landmarks=1, horizons=[0.5, 1]).fit(cohort).cells().flag
    assert flags.str.contains("inside long intervals").tolist() == [True, True, False, False]
    with pytest.raises(dr.InputError, match="at least two steps"):
        dr.LandmarkSupermodel("y", landmarks=[0, 1, 2], horizon=1).fit(cohort)
