"""The rules for data in docs/data.md, one by one, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynrisk as dr


def draw_tables(n=80):
    rng = np.random.default_rng(1)
    level, end = rng.normal(size=n), rng.uniform(3, 6, n)
    event = 0.1 + rng.exponential(4 * np.exp(-0.7 * level))
    subjects = pd.DataFrame(
        {
            "id": np.arange(n),
            "event_time": np.minimum(event, end),
            "status": (event < end).astype(int),
            "age": rng.uniform(40, 80, n),
            "sex": rng.choice(["f", "m"], n),
        }
    )
    visits = subjects.merge(pd.DataFrame({"time": np.arange(6.0)}), how="cross").query("time < event_time")
    visits = visits.assign(y=np.exp(level[visits["id"]] + 0.1 * visits["time"] + rng.normal(0, 0.3, len(visits))))
    return visits[["id", "time", "y"]].reset_index(drop=True), subjects


VISITS, SUBJECTS = draw_tables()
MODEL = dr.JointModel("log(y) ~ time", hazard="~ center(age) + sex", baseline_knots=[])
NEW = pd.DataFrame(
    {
        "id": ["a", "a", "a", "a", "b", "b", "c"],
        "time": [0, 1, 1, 2, 0, 3, 2.5],
        "y": [1.0, 1.5, 1.7, 2.0, 0.5, 0.6, 1.0],
        "age": [50, 50, 50, 50, 70, 70, 60],
        "sex": ["f", "f", "f", "f", "m", "m", "m"],
    }
)
quickly = settings(max_examples=12)


@pytest.fixture(scope="module")
def fit():
    return MODEL.fit(dr.Cohort(VISITS, SUBJECTS))


def predict(fit, patients=NEW):
    return fit.predict(patients, landmark=1, horizon=2, interval=None)


def plus(*rows, to=VISITS):
    return pd.concat([to, pd.DataFrame(rows, columns=to.columns)], ignore_index=True)


def changed(table, column, row, value):
    return table.assign(**{column: [value if i == row else old for i, old in enumerate(table[column])]})


def counted(cohort, item):
    return cohort.report().query("item.str.startswith(@item)")[["action", "rows"]].to_numpy().tolist()


def test_row_order_changes_no_fit(fit):
    shuffled = (table.sample(frac=1, random_state=1) for table in (VISITS, SUBJECTS))
    assert MODEL.fit(dr.Cohort(*shuffled)).loglik == fit.loglik


@quickly
@given(order=st.permutations(range(len(NEW))), ids=st.sets(st.sampled_from("abc"), min_size=1))
def test_row_order_and_the_batch_change_no_prediction(fit, order, ids):
    found = predict(fit, NEW.iloc[order].query("id in @ids"))
    # Matrix products of other shapes may round otherwise.
    np.testing.assert_allclose(found["risk"], predict(fit).query("id in @ids")["risk"], rtol=1e-12)


@quickly
@given(
    whose=st.sampled_from("abc"),
    time=st.floats(2.6, 50),
    y=st.sampled_from([1e9, -1.0, np.nan, "<0.6"]),
    age=st.sampled_from([5, np.nan, "old"]),
)
def test_nothing_after_the_landmark_changes_a_prediction(fit, whose, time, y, age):
    pd.testing.assert_frame_equal(predict(fit, plus((whose, time, y, age, "x"), to=NEW)), predict(fit))


def test_a_cohorts_later_visits_and_outcomes_change_no_prediction(fit):
    visits = VISITS.assign(y=VISITS["y"].where(VISITS["time"] <= 1, 99.0))
    other = dr.Cohort(visits, SUBJECTS.assign(status=1 - SUBJECTS["status"], event_time=9))
    alive = SUBJECTS["event_time"] > 1
    pd.testing.assert_frame_equal(predict(fit, other)[alive], predict(fit, dr.Cohort(VISITS, SUBJECTS))[alive])


@pytest.mark.parametrize(
    ("status", "options", "message"),
    [
        (SUBJECTS["status"] + 1, {}, "censored=0 matches no value of 'status', which has 1, 2"),
        (SUBJECTS["status"].map({0: "alive", 1: "dead"}), {}, "alive, dead"),
        (SUBJECTS["status"].mask(SUBJECTS["id"] == 4), {}, "'status' has no status for patients 4"),
        (SUBJECTS["status"].mask(SUBJECTS["id"] == 4, 7), {"events": {"death": 1}}, r"'7' \(patients 4\)"),
    ],
)
def test_a_status_that_is_not_accounted_for(status, options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.Cohort(VISITS, SUBJECTS.assign(status=status), **options)


def test_nobody_is_censored():
    assert dr.Cohort(VISITS, SUBJECTS.assign(status=1), censored=[]).cause.all()


def test_a_missing_marker_value_excludes_that_visit_and_is_warned_of_once(fit):
    cohort = dr.Cohort(plus((3, 0.05, np.nan)), SUBJECTS)
    with pytest.warns(dr.DataWarning, match=r"1 visits with no value of log\(y\) \(patients 3\)"):
        assert MODEL.fit(cohort).loglik == fit.loglik
    MODEL.fit(cohort)
    assert counted(cohort, "visits with no y") == [["flagged", 1]]


def test_a_patient_with_no_visit_is_kept(fit):
    cohort = dr.Cohort(VISITS, plus((80, 2.0, 1, 60.0, "m"), to=SUBJECTS))
    assert counted(cohort, "patients with no visit") == [["flagged", 1]]
    assert MODEL.fit(cohort).loglik < fit.loglik - 1  # the event's density counts
    risks = [predict(fit, patients).iloc[-1] for patients in (cohort, cohort.patients(), NEW)]
    assert [row["n_visits"] for row in risks] == [0, 0, 0]
    assert 0 < risks[0]["risk"] < 1
    np.testing.assert_allclose([row["risk"] for row in risks], risks[0]["risk"], rtol=1e-12)


@pytest.mark.parametrize(
    ("visits", "subjects", "message"),
    [
        (plus((99, 0.0, 1.0)), SUBJECTS, "'id' .* not in the subjects: 99"),
        (VISITS, pd.concat([SUBJECTS, SUBJECTS[4:5]]), "'id' .* more than once: 4"),
        (VISITS, changed(SUBJECTS, "event_time", 4, 0), r"'event_time' must be above 0.*'0' \(patients 4\)"),
    ],
)
def test_patients_that_do_not_add_up(visits, subjects, message):
    with pytest.raises(dr.InputError, match=message):
        dr.Cohort(visits, subjects)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("age", np.nan, "'age' is missing for patients b"),
        ("sex", "x", r"'sex' has 'x' \(patients b\)"),
        ("age", "<60", r"'age' .* '<60' \(patients b\)"),
        ("y", "low", r"'y' .* 'low' \(patients b\)"),
        ("y", 0, r"no finite value at y = 0.0 \(patients b\)"),
    ],
)
def test_values_that_cannot_be_used_in_a_prediction(fit, column, value, message):
    with pytest.raises(dr.InputError, match=message):
        predict(fit, changed(NEW, column, 4, value))


@pytest.mark.parametrize("age", [np.nan, "<60"])
def test_values_that_cannot_be_used_in_a_fit(age):
    with pytest.raises(dr.InputError, match=r"'age'.*patients 4"):
        MODEL.fit(dr.Cohort(VISITS, changed(SUBJECTS, "age", 4, age)))


def test_decimal_commas_in_a_frame_do_not_become_categories():
    with pytest.raises(dr.InputError, match="'age' must hold finite numbers"):
        MODEL.fit(dr.Cohort(VISITS, SUBJECTS.assign(age=[f"{age:.0f},5" for age in SUBJECTS["age"]])))


def test_terms_that_depend_on_the_data_are_frozen_or_refused(fit):
    young, old = (predict(fit, NEW[:1].assign(age=age))["risk"][0] for age in (45, 75))
    assert young != old  # centred anew, a lone patient's age would always be 0
    with pytest.raises(dr.InputError, match=r"age\.mean\(\).*not allowed"):
        dr.JointModel("y ~ time", hazard="~ I(age - age.mean())")


def test_a_covariate_that_varies_needs_the_baseline_option(fit):
    table = VISITS.merge(SUBJECTS)
    table["age"] += table["time"]
    with pytest.raises(dr.InputError, match=r"'age' varies within a patient.*baseline=\['age'\]"):
        MODEL.fit(dr.Cohort(table))
    at_baseline = MODEL.fit(dr.Cohort(table, baseline=["age"]))
    assert at_baseline.loglik == fit.loglik
    ageing = NEW.assign(age=NEW["age"] + NEW["time"])
    np.testing.assert_allclose(predict(at_baseline, ageing[:6])["risk"], predict(fit)["risk"][:2], rtol=1e-12)
    with pytest.raises(dr.InputError, match="'age' is missing for patients c"):
        predict(at_baseline, ageing)  # c's first visit is still to come


def test_duplicates_collapse_and_two_values_at_one_time_stay():
    with pytest.warns(dr.DataWarning, match=r"1 exact duplicate rows \(patients 0\)"):
        cohort = dr.Cohort(plus((0, 0.0, 9.0), tuple(VISITS.iloc[0])), SUBJECTS)
    assert len(cohort.visits) == len(VISITS) + 1
    assert counted(cohort, "exact duplicate") == [["excluded", 1]]
    assert counted(cohort, "further values") == [["flagged", 1]]


def test_a_visit_at_the_event_time_is_kept():
    cohort = dr.Cohort(plus((0, SUBJECTS["event_time"][0] + 1e-5, 1.0)), SUBJECTS)
    assert len(cohort.visits) == len(VISITS) + 1
    assert counted(cohort, "visits at the event time") == [["flagged", 1]]


def test_a_visit_after_it_is_excluded(fit):
    with pytest.warns(dr.DataWarning, match=r"1 visits after the event time \(patients 0\)"):
        cohort = dr.Cohort(plus((0, 7.0, 1.0)), SUBJECTS)
    assert counted(cohort, "visits after") == [["excluded", 1]]
    assert MODEL.fit(cohort).loglik == fit.loglik


def test_many_late_visits_suggest_mixed_units():
    in_days = VISITS.assign(time=VISITS["time"] * 365)
    with pytest.raises(dr.InputError, match="different units"):
        dr.Cohort(in_days, SUBJECTS)
    with pytest.warns(dr.DataWarning, match="after the event time"):
        assert len(dr.Cohort(in_days, SUBJECTS, late_visits="exclude").visits) == len(SUBJECTS)


@quickly
@given(order=st.permutations(range(6)))
def test_visits_before_time_zero(order):
    rows = [(0, -2, 1.0), (0, -0.5, 2.0), (0, -0.5, 3.0), (1, -0.1, 4.0), (1, 0, 5.0), (2, -1.5, 6.0)]
    visits = pd.DataFrame(rows, columns=VISITS.columns).iloc[order]
    with pytest.warns(dr.DataWarning, match="5 visits before time 0"):
        assert dr.Cohort(visits, SUBJECTS).visits.to_numpy().tolist() == [[1, 0, 5]]
    with pytest.warns(dr.DataWarning, match="3 visits before time 0"):
        cohort = dr.Cohort(visits, SUBJECTS, look_back=1)
    assert cohort.visits.to_numpy().tolist() == [[0, 0, 2.5], [1, 0, 5]]
    assert counted(cohort, "visits before time 0") == [["excluded", 3], ["flagged", 2]]


def test_a_patient_far_outside_the_learning_range(fit):
    with pytest.warns(dr.DataWarning, match="age is 600.* for patients a.*another unit"):
        predict(fit, NEW[:1].assign(age=600))


def test_a_saved_model_reads_patients_as_its_cohort_was_read(tmp_path, fit):
    def date(years):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(years * 365.25), unit="D")

    def results(table):
        dated = table.assign(date=date(table["time"]).dt.strftime("%d/%m/%Y"), inclusion="01/01/2020", test="y")
        return dated.drop(columns="time").rename(columns={"y": "value"})

    subjects = SUBJECTS.assign(inclusion="01/01/2020", end=date(SUBJECTS["event_time"]))
    options = {"analyte": "test", "detection_limits": {"y": "half"}, "date_order": "day-first"}
    cohort = dr.Cohort.from_dates(
        results(VISITS), subjects, event_date="end", last_contact="end", status="status", **options
    )
    MODEL.fit(cohort).save(tmp_path / "model.dynrisk")
    changed(results(NEW), "value", 4, "<1").to_csv(tmp_path / "new.csv", sep=";", index=False)
    found = predict(dr.load(tmp_path / "model.dynrisk"), tmp_path / "new.csv")
    np.testing.assert_allclose(found["risk"], predict(fit)["risk"], atol=1e-3)  # times were rounded to days
