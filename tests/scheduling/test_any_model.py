"""Gains, plans, schedules and trials with several markers, every family, strata, changing covariates and late entry."""

import numpy as np
import pandas as pd
import pytest
from scheduling import plain_panel
from scheduling.plain_panel import END, START, TODAY, patient, truth

import dynrisk as dr
from dynrisk.simulation.trial_outcomes import losses

COVARIATES = {"treated": lambda rng, n: rng.integers(2, size=n), "centre": lambda rng, n: rng.choice(["a", "b"], n)}


@pytest.mark.parametrize(
    ("families", "measured", "visits"),
    [
        (["student"], [0], [3]),
        (["binomial"], [0], [3, 4]),
        (["ordinal"], [0], [3]),
        (["poisson"], [0], [3]),
        (["gaussian", "negative_binomial"], [1], [3]),
        (["gaussian", "gaussian", "gaussian"], [0, 1, 2], [3, 4]),
        (["gaussian", "ordinal", "gaussian"], [0, 1, 2], [3]),
    ],
    ids=str,
)
def test_the_gain_agrees_with_nested_draws(families, measured, visits):
    names = [f"y{k}" for k in measured]
    found = dr.information_gain(truth(families), patient(len(families)), TODAY, [visits], markers=names).iloc[0]
    rng = np.random.default_rng(1)
    runs = [plain_panel.nested_gain(families, measured, visits, 300, 3000, rng)[0] for _ in range(8)]
    error = np.hypot(np.std(runs, ddof=1) / np.sqrt(len(runs)), found.ekl_se)
    assert abs(found.ekl - np.mean(runs)) < 3.5 * error < found.ekl / 3


def idle_panel(family):
    """Seven markers, of which only the first says anything of the event."""
    names = [f"y{k}" for k in range(7)]
    model = dr.JointModel(
        [dr.Marker(f"{name} ~ time", family=family) for name in names], "~ time", "~ 1", "~ value(y0)"
    )
    known = model.with_parameters(
        marker={name: {"Intercept": 0, "time": 0.15} for name in names},
        sigma=dict.fromkeys(names, 0.3),
        covariance=np.diag([0.8, 0.06] * 7),
        association={"death": {"value(y0)": 1}},
        baseline={"death": -3},
        follow_up=6,
    )
    return known, pd.DataFrame({"id": 1, "time": [0], **dict.fromkeys(names, 0.5)}), 0


def test_markers_that_say_nothing_add_nothing():
    """With 21 values, a plain mean over particles is a fifth too high."""
    candidates = [2, (1, 2, 3)]
    alone, every, idle = (
        dr.information_gain(*idle_panel("gaussian"), candidates, markers=m) for m in ("y0", None, ["y1", "y2"])
    )
    np.testing.assert_allclose(every.ekl, alone.ekl, rtol=0.03)  # twice the error that a gain may have
    assert (idle.ekl < 0.001).all()


def test_a_gain_that_too_few_particles_inflate_is_warned_of(monkeypatch):
    monkeypatch.setattr("dynrisk.scheduling.effort._MOST_WORK", 0)
    with pytest.warns(dr.ConvergenceWarning, match="too high"):
        dr.information_gain(*idle_panel("student"), [(1, 2, 3)])


def test_windows_and_tests_follow_the_plain_risk_curve():
    families = ["gaussian", "binomial"]
    _, weight, survival, edges = plain_panel.posterior(families, 10_000, np.random.default_rng(1))
    curve, known = weight @ survival, truth(families)
    plan = dr.plan_visits(known, patient(2), TODAY, min_survival=0.8, max_wait=3, markers="y1")
    assert np.interp(plan.window_end, edges, curve) == pytest.approx(0.8, abs=0.005)
    tests = dr.plan_tests(known, patient(2), TODAY, last_test=TODAY, until=END, tests_per_delay=10, steps=8)
    assert tests.expected_tests == pytest.approx(np.interp([TODAY, *tests.times[:-1]], edges, curve).sum(), rel=0.01)
    with pytest.raises(dr.InputError, match="last_test"):
        dr.plan_tests(known, patient(2), TODAY, last_test=START - 0.5, until=END, tests_per_delay=10)


@pytest.mark.parametrize(("second", "start"), [("binomial", None), ("gaussian", 2)])
def test_the_optimal_schedule_expects_the_loss_that_it_has_in_a_trial(second, start):
    known, prices = truth(["gaussian", second]), {"visit_cost": 0.01, "false_alarm_cost": 0.1}
    design = {"duration": 3, "horizon": 0.5, "threshold": 0.1, "start": start}
    policy = dr.optimal_schedule(known, COVARIATES, **design, **prices, max_wait=1.5, step=0.5, patients=4000)
    trial, clinics = dr.ScheduleTrial(known, known, 3000, **design, covariates=COVARIATES, seed=1), []
    arm = trial.follow(lambda clinic: clinics.append(clinic) or policy(clinic))
    first, loss = clinics[0], losses(arm, **prices)[arm.alarm != 0]
    assert (first.today == (start or START)).all() and (arm.end > 0).all() and set(first.histories.marker) == {0, 1}
    assert abs(policy.next_visits(first.histories, first.today).expected_loss.mean() - loss.mean()) < 3 * loss.sem()
    assert losses(arm, **prices).mean() < losses(trial.follow(dr.policies.fixed_interval(0.5)), **prices).mean()
    assert 0 <= policy.next_visit(patient(2), TODAY).wait <= 1.5


def test_a_model_may_read_some_of_the_truths_markers_and_policies_plan_with_several():
    both, one = truth(["gaussian", "gaussian"]), truth(["gaussian"])
    design = {"duration": 3, "horizon": 0.5, "threshold": 0.1, "covariates": COVARIATES}
    for model in one, both:
        trial, limits = dr.ScheduleTrial(both, model, 40, **design), {"min_survival": 0.85, "max_wait": 1}
        by_limit, by_gain = (
            trial.follow(p(model, **limits)) for p in (dr.policies.risk_limit, dr.policies.most_informative)
        )
        assert 40 < by_limit.visits.sum() <= by_gain.visits.sum()
    with pytest.raises(dr.InputError, match="no marker y1"):
        dr.ScheduleTrial(one, both, 40, **design)
