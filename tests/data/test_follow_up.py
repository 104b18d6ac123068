"""Delayed entry, periods, covariates that change, and events known only to lie in an interval."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import dynrisk as dr
from dynrisk.cohort.follow_up import median_follow_up
from dynrisk.cohort.inputs import Inputs, Reading

VISITS = pd.DataFrame({"id": [1, 1, 1, 2, 2], "time": [0, 1, 3, 1, 2], "y": [1.0, 2, 3, 4, 5]})
PERIODS = pd.DataFrame(
    [(1, 0, 2, 0, 0, "a"), (1, 2, 5, 1, 1, "a"), (2, 1, 4, 0, 1, "b"), (3, 0, 1, 0, 0, "a"), (3, 1, 2, 0, 0, "b")],
    columns=["id", "start", "stop", "status", "treated", "ward"],
)
SUBJECTS = pd.DataFrame({"id": [1, 2], "event_time": [5.0, 4], "status": [1, 0]})


def from_periods(periods=PERIODS, visits=VISITS, **options):
    return dr.Cohort(visits, periods, entry="start", event_time="stop", **options)


def learn(cohort, *names):
    return Inputs.learn(cohort, [Reading.of("y")], [(name,) for name in names])


def listed(histories):
    changes = histories.changes
    first = {name: list(values) for name, values in histories.covariates.items()}
    return first, list(zip(changes.patient, changes.time, *changes.covariates.values()))


def edited(row, **values):
    periods = PERIODS.astype({"start": float, "treated": float})
    periods.loc[row, list(values)] = list(values.values())
    return periods


def test_periods_give_follow_up_and_changes():
    cohort = from_periods(PERIODS[::-1])
    outcomes = cohort.outcomes
    assert [a.tolist() for a in (outcomes.entry, outcomes.stop, outcomes.cause)] == [[0, 1, 0], [5, 4, 2], [1, 0, 0]]
    inputs, histories = learn(cohort, "treated", "ward")
    expected = {"treated": [0, 1, 0], "ward": ["a", "b", "a"]}, [(0, 2, 1, "a"), (2, 1, 0, "b")]
    assert listed(histories) == listed(inputs.read(cohort.patients())) == expected
    assert listed(inputs.read(cohort, 1.5))[1] == [(2, 1, 0, "b")]
    assert listed(inputs.read(cohort.subset(np.array([False, True, True]))))[1] == [(1, 1, 0, "b")]
    assert learn(cohort, "treated")[1].changes.time.tolist() == [2]
    assert cohort.report().set_index("item").loc["periods of follow-up", "rows"] == 5


@pytest.mark.parametrize("seed", range(5))
def test_covariates_are_those_of_the_period_however_it_is_split_or_given(seed):
    rng = np.random.default_rng(seed)
    edges = np.cumsum(rng.uniform(0.1, 1, (8, 7)), axis=1)
    rows = [(i, *edges[i, k : k + 2], int(k == 5 and i % 2), rng.integers(2)) for i in range(8) for k in range(6)]
    periods = pd.DataFrame(rows, columns=PERIODS.columns[:5])
    middle = (periods["start"] + periods["stop"]) / 2
    halves = pd.concat([periods.assign(stop=middle, status=0), periods.assign(start=middle)])
    visits = periods[["id"]].assign(time=periods["start"], y=rng.normal(size=48))
    subjects = periods.groupby("id").agg({"start": "min", "stop": "max", "status": "max"}).reset_index()
    inputs, histories = learn(from_periods(periods, visits), "treated")
    found = histories.covariates_at(periods["id"].to_numpy(), periods["stop"].to_numpy(), just_before=True)
    np.testing.assert_array_equal(found["treated"], periods["treated"])
    np.testing.assert_array_equal(histories.covariates_at_visits()["treated"], periods["treated"])
    for cohort in (
        from_periods(halves, visits),
        from_periods(None, periods.assign(**visits)),
        from_periods(subjects, visits.assign(treated=periods["treated"]), varying="treated"),
    ):
        assert listed(learn(cohort, "treated")[1]) == listed(histories) == listed(inputs.read(cohort.patients()))
        np.testing.assert_array_equal(cohort.cause, subjects["status"])


@pytest.mark.parametrize(
    ("periods", "message"),
    [
        (edited(1, start=1.5), "patients 1 overlap: one stops at 2, and the next starts at 1.5"),
        (edited(1, start=2.5), "patients 1 leave a gap"),
        (edited(0, status=1), "event before the last period of patients 1"),
        (edited(2, start=4), r"must lie after the entry .* \(patients 2\)"),
        (edited(2, start=np.nan), r"must be a time from 0 on.* \(patients 2\)"),
        (edited(1, treated=np.nan), "'treated' is missing for patients 1"),
    ],
)
def test_periods_that_do_not_add_up(periods, message):
    with pytest.raises(dr.InputError, match=message):
        learn(from_periods(periods, varying="treated"), "treated")


def test_periods_without_entry_are_told_of_it():
    for tables in (VISITS, PERIODS), (PERIODS.assign(time=PERIODS["start"]),):
        with pytest.raises(dr.InputError, match="entry="):
            dr.Cohort(*tables, event_time="stop")


def test_a_covariate_that_changes_is_not_read_as_constant():
    inputs, _ = learn(dr.Cohort(VISITS, SUBJECTS.assign(treated=[0, 1])), "treated")
    with pytest.raises(dr.InputError, match="'treated' varies"):
        inputs.read(from_periods())


def test_a_value_is_carried_forward_but_never_back():
    visits = VISITS.assign(dose=[1, None, 2, None, 3])
    with pytest.raises(dr.InputError, match=r"'dose' is missing for patients 2.*value at entry"):
        learn(dr.Cohort(visits, SUBJECTS, varying="dose"), "dose")
    expected = {"dose": [1, 0]}, [(0, 3, 2), (1, 2, 3)]
    assert listed(learn(dr.Cohort(visits, SUBJECTS.assign(dose=0), varying="dose"), "dose")[1]) == expected
    earlier = pd.concat([visits, pd.DataFrame({"id": 2, "time": [-2, -1], "dose": [9, 0]})])
    with pytest.warns(dr.DataWarning, match="before time 0"):
        cohort = dr.Cohort(earlier, SUBJECTS, varying="dose")
    inputs, histories = learn(cohort, "dose")
    assert listed(histories) == listed(inputs.read(cohort.patients())) == expected


@pytest.mark.parametrize("landmark", [0, 1, 3])
def test_given_holds_from_the_landmark_on_and_leaves_its_visit_alone(landmark):
    visits = VISITS[:3].assign(ward=["a", "b", "a"], dose=[1, 1, 2])
    inputs, _ = learn(dr.Cohort(visits, SUBJECTS[:1], varying=["ward", "dose"], censored=[]), "ward", "dose")
    known = inputs.read(visits, landmark)
    supposed = inputs.suppose(known, {"ward": "B"}, landmark).until(landmark)
    later = supposed.covariates_at(np.array([0]), np.array([landmark + 0.5]))
    assert (later["ward"][0], later["dose"][0]) == ("b", 2 if landmark == 3 else 1)
    assert list(supposed.covariates_at_visits()["ward"]) == visits.query("time <= @landmark")["ward"].tolist()
    with pytest.raises(dr.InputError, match=r"given names 'age'.* ward, dose"):
        inputs.suppose(known, {"age": 1}, landmark)


def test_earlier_visits_may_be_kept_as_history():
    visits = VISITS.assign(time=VISITS["time"] - 1, weight=VISITS["y"])
    inputs, histories = learn(dr.Cohort(visits, SUBJECTS, earlier_visits="keep", baseline="weight"), "weight")
    assert histories.time.tolist() == inputs.read(visits).time.tolist() == [-1, 0, 2, 0, 1]
    assert histories.covariates["weight"].tolist() == [2, 4]


def test_an_event_flag_on_the_last_row_only():
    table = VISITS.merge(SUBJECTS)
    for flags in [0, 0, 1, 0, 0], [None, None, 1, None, 0]:
        assert dr.Cohort(table.assign(status=flags)).cause.tolist() == [1, 0]
    with pytest.raises(dr.InputError, match="'status' varies within a patient"):
        dr.Cohort(table.assign(status=[0, 1, 0, 0, 0]))


def test_intervals_as_given():
    subjects = SUBJECTS.assign(clear=[3, 1])
    assert dr.Cohort(VISITS, subjects, event_after="clear").outcomes.clear.tolist() == [3, 4]
    with pytest.raises(dr.InputError, match=r"'clear' .* '6' \(patients 1\)"):
        dr.Cohort(VISITS, subjects.assign(clear=6), event_after="clear")


def drawn(n=400, seed=1):
    rng = np.random.default_rng(seed)
    event = rng.exponential(6, n)
    return pd.DataFrame({"id": range(n), "time": 0.0, "event_time": np.minimum(event, 10), "status": 1 * (event < 10)})


@pytest.mark.parametrize("unit", [1, 365.25, 1e-3])
@pytest.mark.parametrize("grid", [np.arange(11), np.arange(41) / 4, np.array([0, 0.25, 0.5, 1, 2, 3, 5, 10])])
def test_a_coarse_grid_gives_intervals_in_any_unit(grid, unit):
    table = drawn()
    place = np.searchsorted(grid, table["event_time"])
    table["event_time"] = grid[place] * unit
    cohort = dr.Cohort(table)
    right = np.isclose(cohort.outcomes.clear / unit, grid[place - table["status"]])
    # An interval may be two steps long where the grid's time between has no tied events.
    assert right.mean() > 0.9
    assert (cohort.outcomes.clear / unit <= grid[place - table["status"]] + 1e-9).all()
    assert cohort.report().query("item.str.contains('grid')")["rows"].tolist() == [table["status"].sum()]
    assert np.array_equal(dr.Cohort(table, exact_times=True).outcomes.clear, cohort.event_time)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_cohort_on_an_even_grid(seed):
    table = drawn(40, seed)
    outcomes = dr.Cohort(table.assign(event_time=np.ceil(2 * table["event_time"]) / 2)).outcomes
    np.testing.assert_allclose(outcomes.stop - outcomes.clear, table["status"] / 2)


def test_a_grid_of_anniversaries_from_entry_beside_an_exact_cause():
    table = drawn().assign(entry=np.random.default_rng(2).uniform(2e4, 3e4, 400))
    table["status"] *= 1 + (table["id"] % 3 == 0)
    days = np.round(365.25 * np.ceil(table["event_time"]) + table["id"] % 4 / 4)
    table["event_time"] = table["entry"] + days.where(table["status"] == 1, 365.25 * table["event_time"])
    outcomes = dr.Cohort(table.assign(time=table["entry"]), entry="entry").outcomes
    np.testing.assert_allclose(outcomes.stop - outcomes.clear, 365.25 * (table["status"] == 1), atol=1.5)


@pytest.mark.parametrize("n", [15, 60, 400, 20_000])
def test_daily_times_over_years_are_exact(n):
    for seed in range(5):
        table = drawn(n, seed)
        outcomes = dr.Cohort(table.assign(event_time=np.ceil(365.25 * table["event_time"]))).outcomes
        assert np.array_equal(outcomes.clear, outcomes.stop)


def test_age_as_time_needs_entry():
    table = drawn().assign(time=np.linspace(18, 90, 400)).eval("event_time = event_time + time")
    with pytest.raises(dr.InputError, match=r"far from time 0.*entry="):
        dr.Cohort(table)
    assert not dr.Cohort(table, entry=0).outcomes.entry.any()
    assert dr.Cohort(table, entry="time").outcomes.entry.tolist() == table["time"].tolist()
    with pytest.raises(dr.InputError, match="different origins"):
        dr.Cohort(table.assign(age=table["time"], time=0.001), entry="age")


def test_median_follow_up_agrees_with_lifelines():
    table = drawn()
    leaves = np.random.default_rng(3).uniform(0, 12, 400)
    table = table.assign(
        status=table["status"] * (table["event_time"] < leaves), event_time=np.minimum(table["event_time"], leaves)
    )
    expected = KaplanMeierFitter().fit(table["event_time"], 1 - table["status"]).median_survival_time_
    assert median_follow_up(dr.Cohort(table).outcomes) == expected > 1.5 * table["event_time"].median()
