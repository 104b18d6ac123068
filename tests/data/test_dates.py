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
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y 23:59", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d%b%Y", "%B %d, %Y"],
)
def test_spellings(format):
    assert_expected(cohort(VISITS.assign(date=pd.to_datetime(VISITS["date"]).dt.strftime(format))))


def test_timestamps_count_as_their_local_day():
    late = (pd.to_datetime(VISITS["date"]) + pd.Timedelta(hours=23)).dt.tz_localize("America/New_York")
    assert_expected(cohort(VISITS.assign(date=late)))
    assert_expected(cohort(VISITS.assign(date=late.dt.date)))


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
    assert landmark == 60 / 365.25
    assert inputs.read(new, landmark).time.tolist() == [0, landmark]
    assert calendar.dates("a", [landmark, 1, np.nan]).tolist() == [
        pd.Timestamp("2024-03-01"),
        pd.Timestamp("2024-12-31"),
        pd.NaT,
    ]
    assert inputs.calendar(learning).times("2020-02-03").tolist() == [19 / 365.25, 0, 14 / 365.25]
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
