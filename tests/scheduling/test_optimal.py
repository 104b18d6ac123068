"""The optimal schedule against Bellman's equation solved exactly, for a model whose state is one number."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from joint import examples
from joint.examples import patient
from scipy.stats import norm

import dynrisk as dr
from dynrisk.scheduling.policies import Clinic
from dynrisk.simulation.trial_outcomes import losses

SLOPE, SIGMA, BASELINE = 0.4, 0.6, -4.0
KNOWN = dr.JointModel("y ~ time", "~ 1").with_parameters(
    marker={"Intercept": 0, "time": SLOPE},
    sigma=SIGMA,
    covariance=[[1]],
    association={"death": {"value": 1}},
    baseline={"death": BASELINE},
    follow_up=5,
)
DESIGN = {"duration": 4, "horizon": 1, "threshold": 0.12}
PRICES = {"visit_cost": 0.005, "false_alarm_cost": 0.1}
WAITS = (0.5, 1, 1.5, 2)
EFFECTS, MEANS, ERRORS = np.linspace(-6, 6, 121), np.linspace(-5, 5, 201), np.linspace(-5, 5, 401)


def survival(time):
    return np.exp(-np.exp(BASELINE + EFFECTS) * np.expm1(SLOPE * time) / SLOPE)


def posterior(time, n, means):
    """Of the random intercept, given n visits whose residuals have these means, and no event by `time`."""
    mass = norm.pdf(EFFECTS) * survival(time) * norm.pdf(means[:, None], EFFECTS, SIGMA / np.sqrt(n)) + 1e-300
    return mass / mass.sum(axis=1, keepdims=True)


def lasting(start, stop):
    return np.exp(-np.exp(BASELINE + EFFECTS) * (np.exp(SLOPE * stop) - np.exp(SLOPE * start)) / SLOPE)


@cache
def exact(time, n):
    """Each wait's expected loss (MEANS, WAITS), and the loss on arrival, by sums over the effect and the next value."""
    mass, by_wait = posterior(time, n, MEANS), []
    for then in (min(time + wait, 4) for wait in WAITS):
        loss = 1 - mass @ lasting(time, then)
        if then < 4:
            chance = mass * lasting(time, then) @ norm.pdf(ERRORS, EFFECTS[:, None], SIGMA) * (ERRORS[1] - ERRORS[0])
            later = np.interp((n * MEANS[:, None] + ERRORS) / (n + 1), MEANS, exact(then, n + 1)[1])
            loss += (chance * (PRICES["visit_cost"] + later)).sum(axis=1)
        by_wait.append(loss)
    alarm = 1 - mass @ lasting(time, time + 1) > DESIGN["threshold"]
    on_arrival = np.where(alarm, PRICES["false_alarm_cost"] * mass @ lasting(time, 5), np.min(by_wait, axis=0))
    return np.transpose(by_wait), on_arrival


@pytest.fixture(scope="module")
def policy():
    return dr.optimal_schedule(KNOWN, **DESIGN, **PRICES, max_wait=2, step=0.5, seed=1)


@pytest.mark.parametrize("times", [[0], [0, 1], [0, 1.5, 2], [0, 2, 3]], ids=str)
def test_losses_and_choices_are_those_of_the_exact_solution(policy, times):
    today, regrets = times[-1], []
    by_wait, on_arrival = exact(today, len(times))
    for place in range(70, 150, 4):
        found = policy.next_visit(patient(times, MEANS[place] + SLOPE * np.array(times)), today)
        if found.alarm:
            assert found.wait == 0 and found.risk > DESIGN["threshold"]
            assert found.candidates.expected_loss.item() == pytest.approx(on_arrival[place], abs=1e-3)
            continue
        truth = by_wait[place, np.searchsorted(WAITS, found.candidates.wait)]
        np.testing.assert_allclose(found.candidates.expected_loss, truth, atol=2 * PRICES["visit_cost"])
        regrets.append(truth[found.candidates.best].item() - truth.min())
    assert len(regrets) > 5 and max(regrets) < PRICES["visit_cost"] and np.mean(regrets) < PRICES["visit_cost"] / 10


def test_in_a_trial_it_has_the_exact_optimum_and_beats_simpler_rules(policy):
    trial = dr.ScheduleTrial(KNOWN, KNOWN, 20_000, **DESIGN, seed=2)
    ours = losses(trial.follow(policy), **PRICES)
    optimum = np.average(exact(0, 1)[1], weights=norm.pdf(MEANS, 0, np.hypot(1, SIGMA)))
    assert abs(ours.mean() - optimum) < 3 * ours.sem()
    for interval in 0.5, 2:
        excess = losses(trial.follow(dr.policies.fixed_interval(interval)), **PRICES) - ours
        assert excess.mean() > 2 * excess.sem()


def test_many_patients_at_their_own_landmarks_get_what_each_gets_alone(policy, tmp_path):
    rows = pd.concat(
        [patient([0, 0.9, 3.95], [level, level + 0.3, 9], id=i) for i, level in enumerate([0, 0.5, 4, 0, 0])]
    )
    rows, landmarks = rows[(rows.time < 3) | (rows.id == 0)], np.array([0.9, 1.23, 2, 3.8, 4])
    policy.save(tmp_path / "policy.dynrisk")
    loaded, histories = dr.load(tmp_path / "policy.dynrisk"), KNOWN.inputs.read(rows)
    table = loaded.next_visits(histories, landmarks)
    for i in range(4):
        alone = policy.next_visit(rows[rows.id == i], landmarks[i])
        assert (alone.wait, alone.alarm, alone.visit) == tuple(table.loc[i, ["wait", "alarm", "visit"]])
        assert alone.risk == pytest.approx(KNOWN.predict(rows[rows.id == i], landmarks[i], 1).risk[0], abs=2e-4)
    assert table.alarm.tolist() == [False, False, True, False, False]
    assert table.visit.tolist() == [True, True, True, False, False] and table.wait[3] == pytest.approx(0.2)
    assert np.isnan(table.wait[4]) and loaded(Clinic(histories, landmarks))[4] == np.inf
    with pytest.raises(dr.InputError, match="outside the schedule"):
        policy.next_visit(patient(), 4)


def test_the_figure_shows_shorter_waits_near_the_alarm(policy):
    shown = dr.plots.schedule(policy).axes[0].collections[0].get_array()
    assert (shown[0, 0], shown[-1, 0]) == (len(WAITS) - 1, 0) and shown[-1].mean() < shown[0].mean()


@pytest.mark.parametrize("baseline", [-12, 1], ids=["no one is near an alarm", "everyone has one"])
def test_extreme_risks_and_awkward_grids_give_a_schedule(baseline):
    known = examples.truth(q=3, causes=("death", "relapse"), baseline=baseline, association=["value", "slope"])
    covariates = pd.DataFrame({"x": [-1, 0, 1]})
    design = DESIGN | {"duration": 2.5, "max_wait": 1.1, "step": 0.5, "patients": 1000}
    found = dr.optimal_schedule(known, covariates, **design, **PRICES).next_visit(patient(), 0.7)
    assert found.wait == pytest.approx(0 if baseline > 0 else 1.1)


@pytest.mark.parametrize(
    "bad",
    [{"duration": 4.5}, {"threshold": 15}, {"visit_cost": -1}, {"max_wait": 0}, {"step": 0.001}, {"covariates": 3}],
    ids=str,
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        dr.optimal_schedule(KNOWN, **{**DESIGN, **PRICES, "max_wait": 2, **bad})
