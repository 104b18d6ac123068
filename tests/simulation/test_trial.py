"""The trial of schedules."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joint import examples

import dynrisk as dr
from dynrisk.cohort.histories import Histories
from dynrisk.scheduling.policies import Clinic
from dynrisk.simulation.trial_outcomes import at_equal_events, compare_arms

LIMITS = {"min_survival": 0.9, "max_wait": 1.5}


def trial(known, model=None, n=60, seed=1, threshold=0.1, **options):
    covariates = {"x": lambda rng, n: rng.normal(size=n)}
    return dr.ScheduleTrial(
        known,
        model or known,
        n,
        duration=4,
        horizon=0.5,
        threshold=threshold,
        covariates=covariates,
        seed=seed,
        **options,
    )


def spy(policy, seen):
    def watched(clinic):
        seen.append(clinic)
        return policy(clinic)

    return watched


def test_a_policy_is_given_the_past_only():
    seen = []
    trial(examples.truth()).follow(spy(lambda clinic: 0.4 + (clinic.last_value < 1), seen))
    for visit, clinic in enumerate(seen, 1):
        assert set(vars(clinic)) == {"histories", "today"}
        assert type(clinic.histories) is Histories and not len(clinic.histories.changes.time)
        assert list(clinic.histories.covariates) == ["x"]
        np.testing.assert_array_equal(clinic.histories.last_visit, clinic.today)
        assert (clinic.histories.n_visits == visit).all()


@pytest.mark.parametrize("make", [dr.policies.risk_limit, dr.policies.most_informative])
def test_another_future_and_other_true_effects_change_no_decision(make):
    """The second world has the same first measurements, but other slopes, and nobody in it has an event."""
    known, worlds = examples.truth(), []
    for changed in False, True:
        experiment, seen = trial(known), []
        if changed:
            hidden = experiment._population
            experiment._population = replace(hidden, path=hidden.path * [1, -3], event_time=hidden.event_time + 99)
            experiment._end = np.full(60, 4.0)
        experiment.follow(spy(make(known, **LIMITS), seen))
        worlds.append(pd.Series(seen[1].today, seen[1].histories.ids))
    shared = worlds[0].index.intersection(worlds[1].index)  # those who come again, and have no alarm then
    assert len(shared) > 25
    np.testing.assert_array_equal(worlds[0][shared], worlds[1][shared])


def test_policies_share_patients_and_a_fixed_schedule_has_its_visits():
    experiment = trial(examples.truth())
    half, adaptive = (
        experiment.follow(lambda clinic: 0.5),
        experiment.follow(dr.policies.risk_limit(experiment.model, **LIMITS)),
    )
    pd.testing.assert_frame_equal(half[["end", "event", "checks"]], adaptive[["end", "event", "checks"]])
    np.testing.assert_array_equal(half.visits, np.fmin(np.ceil(half.end / 0.5), half.alarm / 0.5 + 1))


@pytest.mark.parametrize("wait", [0.3, 0.7, 1.1, 1.9])
def test_the_comparator_spends_as_many_visits(wait):
    experiment = trial(examples.truth())
    arm = experiment.follow(lambda clinic: np.where(clinic.last_value > 1, wait / 2, wait))
    matched = experiment.with_equal_visits(arm)
    assert abs(matched.visits.sum() - arm.visits.sum()) <= 1  # an alarm can change a patient's count by more than one
    pd.testing.assert_frame_equal(matched[["end", "event"]], arm[["end", "event"]])
    assert np.ptp(matched.visits[~matched.event & matched.alarm.isna()]) <= 1


def test_late_alarms_are_judged_like_early_ones():
    experiment = trial(examples.truth(), n=3000)
    arm, event_time = experiment.follow(dr.policies.fixed_interval(0.25)), experiment._population.event_time
    np.testing.assert_array_equal(arm.false_alarm, arm.alarm.notna() & (event_time > 4.5))
    assert {0, 3.75} <= set(arm.alarm[arm.false_alarm]) and (arm.alarm.notna() & ~arm.event & ~arm.false_alarm).any()


@pytest.mark.parametrize("after_alarm", [None, 1.0])
def test_one_rule_holds_after_an_alarm_whatever_the_policy(after_alarm):
    seen = []
    arm = trial(examples.truth(), after_alarm=after_alarm).follow(spy(lambda clinic: 0.3, seen))
    later = (np.ceil(arm.end - arm.alarm.round(9)) - 1).fillna(0) if after_alarm else 0
    np.testing.assert_array_equal(arm.visits - arm.visits_to_alarm, later)
    assert arm.alarm.count() > 5
    assert not any((arm.alarm[clinic.histories.ids - 1] <= clinic.today).any() for clinic in seen)


def test_a_rule_on_the_last_value_goes_by_its_bands():
    known = examples.truth()
    clinic = Clinic(known.inputs.read(examples.patients().query("id < 4")), np.full(3, 2.0))
    assert dr.policies.by_last_value([0, 1.7], [3, 2, 1])(clinic).tolist() == [1, 3, 2]
    with pytest.raises(dr.InputError, match="cutoffs"):
        dr.policies.by_last_value([1, 0], [3, 2, 1])


def test_a_trial_with_no_seed_is_new_each_time():
    first, second = (trial(examples.truth(), seed=None).follow(lambda clinic: 2.0) for _ in range(2))
    assert not first.end.equals(second.end)


def test_alarms_are_those_of_predict():
    known, seen = examples.truth(), []
    trial(known, threshold=0.999).follow(spy(lambda clinic: 1.0, seen))
    expected = pd.Series(np.nan, range(1, 61))
    for time, clinic in reversed(list(enumerate(seen))):
        h = clinic.histories
        table = pd.DataFrame({"id": h.ids[h.patient], "time": h.time, "y": h.value, "x": h.covariates["x"][h.patient]})
        risks = known.predict(table, time, 0.5, interval=None)
        expected[risks.id[risks.risk > 0.1]] = time
    arm = trial(known).follow(lambda clinic: 1.0)
    np.testing.assert_array_equal(arm.alarm, expected)
    assert 5 < arm.alarm.count() < 55


@pytest.mark.parametrize("cost", [None, 0.01])
def test_quick_plans_gain_as_much_as_those_of_plan_visits(cost):
    known, patients = examples.truth(), examples.patients().query("id < 4")
    clinic = Clinic(known.inputs.read(patients, 2.0), np.full(3, 2.0))
    policy = (
        dr.policies.cost_aware(known, visit_cost=cost, **LIMITS)
        if cost
        else dr.policies.most_informative(known, **LIMITS)
    )
    options = {"n_visits": "auto", "visit_cost": cost, "steps": 5} if cost else {}
    for wait, (_, rows) in zip(policy(clinic), patients.groupby("id")):
        full = dr.plan_visits(known, rows, 2, **LIMITS, **options).candidates
        same_start = np.isclose(full.times.map(min) - 2, wait, 0.02)  # the window's end is from 256 particles
        assert (
            full.net[full.best].item() - full.net[same_start].max() < 0.001
        )  # the Monte Carlo error that a gain may have


def test_with_no_association_reacting_to_the_marker_gains_nothing():
    null = examples.truth(strength=0.0, baseline=-2.0, hazard="~ 1")
    model = null.model.fit(examples.cohort_from(null, 300, seed=1))
    base_risk = model.predict(examples.patient(), 2, 0.5, interval=None).risk[0]
    policies = {
        "risk limit": dr.policies.risk_limit(model, **LIMITS),
        "thesis": dr.policies.most_informative(model, **LIMITS),
        "by marker": lambda clinic: np.where(clinic.last_value > 1, 0.3, 1.0),
    }
    table = (
        trial(null, model, 1500, threshold=1.1 * base_risk)
        .compare(policies, 0.5)
        .pivot(index="policy", columns="metric")
    )
    value, se = table.value, table.mc_se
    assert (value.brier_vs_equal_visits > -3 * se.brier_vs_equal_visits).all()
    # A schedule can raise more alarms by chance, but they then fall on everyone alike.
    separation = value.events_caught_vs_equal_visits - value.false_alarms_vs_equal_visits
    assert (separation <= 3 * np.hypot(se.events_caught_vs_equal_visits, se.false_alarms_vs_equal_visits)).all()
    assert value.events_caught.between(0.02, 0.98).all()


def test_monte_carlo_errors_match_the_spread_between_trials():
    tables = []
    for seed in range(30):
        experiment = trial(examples.truth(), n=200, seed=seed)
        often, seldom = (experiment.follow(dr.policies.fixed_interval(wait)) for wait in (0.5, 2))
        tables.append(compare_arms(often, {"fixed": seldom}))
    runs = pd.concat(tables).groupby("metric")
    # An SD from 30 trials has a relative error of 13%; this is 3.5 of those.
    np.testing.assert_allclose(runs.value.std() / runs.mc_se.mean(), 1, atol=0.45)


def test_savings_interpolate_and_never_extrapolate():
    def arm(visits, caught):
        alarm = np.where(np.arange(100) < caught, 0.5, np.nan)
        return pd.DataFrame(
            {
                "end": 1.0,
                "event": True,
                "visits": visits,
                "alarm": alarm,
                "false_alarm": False,
                "event_free": False,
                "visits_to_alarm": visits,
                "squares": 0,
                "checks": 1,
            }
        )

    sweeps = {"across": [arm(4, 60), arm(2, 40)], "above": [arm(4, 60), arm(3, 55)], "below": [arm(4, 45), arm(2, 40)]}
    read = {name: table.visits_to_alarm[0] for name, table in at_equal_events(sweeps, arm(4, 50), 1).items()}
    assert read == pytest.approx({"reference": 4, "across": 3, "above": 3, "below": np.nan}, nan_ok=True)


def test_a_faulty_policy_is_refused():
    with pytest.raises(dr.InputError, match="policy"):
        trial(examples.truth()).follow(lambda clinic: np.nan)
