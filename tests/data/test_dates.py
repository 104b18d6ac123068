"""Cohorts and new patients with calendar dates."""

import numpy as np
import pandas as pd
import pytest

import dynrisk as dr
from dynrisk.cohort.inputs import Inputs, Reading

VISITS = pd.DataFrame(
    {"id": [1, 1, 2, 3], "date": ["2020-01-15", "2020-03-01", "2020-02-13", "2020-01-20"], "y": [1, 2, 3, 4]}
)
SUBJECTS = pd.DataFrame(
    {
        "id": [1, 2, 3],
        "inclusion": ["2020-01-15", "2020-02-03", "2020-01-20"],
        "died": ["2021-01-15", None, "2020-03-20"],
        "grafted": [None, None, "2020-02-19"],
        "last_contact": ["2020-12-31", "2020-03-04", None],
    }
)
CAUSES = {"death": "died", "transplant": "grafted"}


def cohort(visits=VISITS, subjects=SUBJECTS, **options):
    return dr.Cohort.from_dates(visits, subjects, **{"event_date": CAUSES, "unit": "days", **options})


def assert_expected(found):
    assert found.visits["time"].tolist() == [0, 46, 10, 0]  # 2020 is a leap year
    assert found.event_time.tolist() == [366, 30, 30]
    assert found.causes == ("death", "transplant")
    assert found.cause.tolist() == [1, 0, 2]


def test_the_first_event_ends_follow_up():
    assert_expected(found := cohort())
    assert found.report().set_index("item").loc["events after the last contact", "examples"] == "1"
    assert cohort(unit="years").event_time[0] == 366 / 365.25


def test_column_names_as_people_type_them():
    assert_expected(cohort(subjects=SUBJECTS.rename(columns={"last_contact": "Last Contact"})))


def test_one_long_table():
    assert_expected(cohort(VISITS.merge(SUBJECTS), None))


@pytest.mark.parametrize("event_date", ["ended", "end"])
def test_causes_from_a_status_column(event_date):
    end = ["2021-01-15", "2020-03-04", "2020-02-19"]
    subjects = SUBJECTS.assign(end=end, ended=[end[0], None, end[2]], how=["death", "alive", "transplant"])
    assert_expected(
        cohort(subjects=subjects, event_date=event_date, last_contact="end", status="how", censored="alive")
    )


@pytest.mark.parametrize(
    "format",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y 00:00", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d%b%Y", "%B %d, %Y"],
)
def test_spellings(format):
    assert_expected(cohort(VISITS.assign(date=pd.to_datetime(VISITS["date"]).dt.strftime(format))))


@pytest.mark.parametrize(
    "format", [None, "%d.%m.%Y %H:%M", "%d%b%Y:%H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S.%f%z"]
)
def test_dates_keep_their_local_time_of_day(format):
    late = (pd.to_datetime(VISITS["date"]) + pd.Timedelta(hours=18)).dt.tz_localize("America/New_York")
    found = cohort(VISITS.assign(date=late.dt.strftime(format) if format else late), unit="hours")
    np.testing.assert_allclose(found.visits["time"], 24 * np.array([0, 46, 10, 0]) + 18)
    assert_expected(cohort(VISITS.assign(date=late.dt.date)))


def test_a_day_with_no_time_holds_all_that_happened_on_it():
    visits = pd.DataFrame({"id": 1, "date": ["2020-01-15", "2020-01-17 21:00"], "y": [1, 2]})
    subjects = SUBJECTS[:2].assign(inclusion="2020-01-15 12:00", died=["2020-01-17", "2020-01-15"])
    found = cohort(visits, subjects)
    assert found.visits["time"].tolist() == [0, 1.5]
    assert found.event_time.tolist() == [1.5, 0.5]


def test_time_from_birth_enters_at_inclusion():
    found = cohort(
        subjects=SUBJECTS.assign(born="2020-01-01", clear=["2020-12-31", None, None]),
        origin="born",
        event_after="clear",
    )
    assert found.visits["time"].tolist() == [14, 60, 43, 19]
    assert found.outcomes.entry.tolist() == [14, 33, 19]
    assert found.outcomes.stop.tolist() == [380, 63, 49]
    assert found.outcomes.clear.tolist() == [365, 63, 49]
    inputs, histories = Inputs.learn(found, [Reading.of("y")], [])
    new = VISITS.assign(born="2020-01-01")
    np.testing.assert_array_equal(inputs.read(new).time, histories.time)
    np.testing.assert_array_equal(inputs.examine(found.patients()).entry, found.outcomes.entry)


@pytest.mark.parametrize("one_table", [False, True])
def test_periods_between_dates(one_table):
    periods = pd.DataFrame(
        [
            (1, "2020-01-01", "2020-01-11", "2020-01-31", 0),
            (1, "2020-01-11", "2020-01-31", "2020-01-31", 1),
            (2, "2020-01-01", "2020-01-21", None, 0),
        ],
        columns=["id", "from", "to", "died", "treated"],
    ).assign(inclusion="2020-01-01")
    visits = periods[["id"]].assign(date=periods["from"], y=[1, 2, 3])
    tables = (periods.assign(**visits), None) if one_table else (visits, periods)
    found = cohort(*tables, entry="from", last_contact="to", event_date="died")
    assert (found.event_time.tolist(), found.cause.tolist()) == ([30, 20], [1, 0])
    inputs, histories = Inputs.learn(found, [Reading.of("y")], [("treated",)])
    for changes in (
        histories.changes,
        inputs.read(found.patients()).changes,
        inputs.read(periods.assign(**visits)).changes,
    ):
        assert (changes.time.tolist(), changes.covariates["treated"].tolist()) == ([10], [1])


def test_new_patients_dates_show_their_events():
    inputs, _ = Inputs.learn(learning := cohort(), [Reading.of("y")], [])
    for patients in learning, learning.patients(), VISITS.merge(SUBJECTS):
        assert inputs.examine(patients).event_time.tolist() == [366, np.inf, 30]


def test_doubtful_order_needs_the_setting():
    visits = pd.DataFrame({"id": [1], "date": ["03/04/2020"], "y": [1]})
    with pytest.raises(dr.InputError, match=r"'date' has '03/04/2020' \(patients 1\).*date_order="):
        cohort(visits)
    assert cohort(visits, date_order="day-first").visits["time"].tolist() == [79]
    assert cohort(visits, date_order="month-first").visits["time"].tolist() == [49]


@pytest.mark.parametrize("date", ["2020-02-30", "15/01/20", 43845, "9999-12-31", "soon", "01/16/2020"])
def test_what_is_no_date(date):
    with pytest.raises(dr.InputError, match=f"'date' has '{date}'"):
        cohort(VISITS.assign(date=["15/01/2020", "16/01/2020", "13/02/2020", date]))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"inclusion": ["2020-01-15", None, "2020-01-20"]}, {}, "'inclusion' has no date for patients 2"),
        ({"last_contact": None}, {}, "neither an event date .* patients 2"),
        ({"last_contact": "2020-02-03"}, {}, "above 0.* patients 2"),
        ({"how": [1, 1, 0]}, {"status": "how", "event_date": "died"}, "disagree.* patients 2, 3"),
        ({}, {"unit": "year"}, "unit is one of"),
        ({}, {"date_order": "dmy"}, "date_order is"),
        ({}, {"censored": 1}, "Give status="),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(dr.InputError, match=message):
        cohort(subjects=SUBJECTS.assign(**change), **options)


def test_new_patients_come_with_dates_and_get_dates_back():
    inputs, _ = Inputs.learn(learning := cohort(unit="years"), [Reading.of("y")], [])
    new = pd.DataFrame(
        {
            "id": "a",
            "inclusion": "2024-01-01",
            "date": ["2024-01-01", "2024-03-01 16:30", "2024-03-02"],
            "y": 2,
        }
    )
    calendar = inputs.calendar(new)
    landmark = calendar.times("2024-03-01")["a"]
    assert landmark == pytest.approx(61 / 365.25, rel=1e-6)
    np.testing.assert_allclose(inputs.read(new, landmark).time * 365.25, [0, 60 + 16.5 / 24])
    assert inputs.read(new, "2024-03-01 08:00").time.tolist() == [0]
    assert calendar.dates("a", [landmark, 1, np.nan]).tolist() == [
        pd.Timestamp("2024-03-01"),
        pd.Timestamp("2024-12-31"),
        pd.NaT,
    ]
    assert inputs.calendar(learning).times("2020-02-03").tolist() == pytest.approx(
        np.array([20, 1, 15]) / 365.25, rel=1e-4
    )
    np.testing.assert_array_equal(inputs.read(learning.patients()).time, np.array([0, 46, 10, 0]) / 365.25)
    with pytest.raises(dr.InputError, match="inclusion of patients a"):
        calendar.times("2023-12-31")
    with pytest.raises(dr.InputError, match="in days, the model's in years"):
        inputs.read(cohort())


def test_new_patients_may_need_their_own_order():
    inputs, _ = Inputs.learn(cohort(), [Reading.of("y")], [])
    new = pd.DataFrame({"id": [9], "inclusion": "01/01/2024", "date": "01/02/2024", "y": 2})
    with pytest.raises(dr.InputError, match="date_order="):
        inputs.read(new)
    assert inputs.read(inputs.table(new, date_order="day-first")).time.tolist() == [31]
