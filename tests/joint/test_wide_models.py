"""Several markers, every family and every kind of follow-up, against brute force and finite differences."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from joint.worlds import World, distribution, patients

from dynrisk.joint.likelihood import Likelihood
from dynrisk.markers.quadrature import FIT_ERROR

TWO = {"death": 0.06, "relapse": 0.04}
BOTH = {"death": {"x": 0.4, "value(y0)": 0.7}, "relapse": {"value(y0)": -0.3, "slope(y0)": 1.5}}
PAIR = {"death": {"value(y0)": 0.6, "value(y1)": -0.4}}
WORLDS = {
    **{family: World((family,)) for family in ("student", "binomial", "poisson", "negative_binomial", "ordinal")},
    "detection limits": World(limits=(0.1, 1.6)),
    "student with limits": World(("student",), limits=(0.1, 1.6)),
    "three markers, every term": World(
        ("gaussian",) * 3,
        {
            "death": {"x:log1p(time)": 0.3, "value(y0)": 0.5, "value(y0):log1p(time)": 0.2, "value(y1):x": -0.3},
            "relapse": {"x:I(time > 2)": 0.5, "slope(y0)": 1, "mean(y1)": 0.3, "change(y2, over=1.5)": -0.8},
        },
        TWO,
    ),
    "three markers, one direction each": World(("gaussian",) * 3, {"death": PAIR["death"] | {"value(y2)": 0.3}}),
    "gaussian and binomial": World(("gaussian", "binomial"), PAIR),
    "scattered points": World(("gaussian", "binomial", "poisson", "ordinal"), PAIR),
    "delayed entry": World(terms=BOTH, baselines=TWO, latest_entry=5),
    "intervals": World(terms=BOTH, baselines=TWO, check_every=2),
    "treatment": World(
        terms={"death": {"treated": -0.5, "value(y0)": 0.5, "area(y0)": 0.1, "value(y0):treated": 0.3}},
        treatment_rate=0.4,
        shift=-0.6,
    ),
    "changing strata": World(treatment_rate=0.4, stratum_ratio=2.5),
    "all follow-up at once": World(
        ("poisson",), BOTH, TWO, treatment_rate=0.2, shift=0.3, latest_entry=3, check_every=1
    ),
}


def allowed(world, exact, with_values, scattered):
    """The tolerance for the kind of quadrature that the world needs."""
    if set(world.families) == {"gaussian"} and np.isinf(world.limits).all():
        return exact
    return with_values if len(world.families) < 3 else scattered


@cache
def setting(name):
    world = WORLDS[name]
    tables = world.tables(12, seed=1)
    truth, cohort = world.truth(), world.cohort(*tables, same_unit=True)
    histories = truth.inputs.read(cohort)
    likelihood = Likelihood(truth.structure.with_time_nodes(24), histories, cohort.outcomes)
    return truth, cohort, likelihood, patients(world, *tables)


@pytest.mark.parametrize("name", WORLDS)
def test_the_likelihood_equals_brute_force(name):
    truth, cohort, likelihood, people = setting(name)
    chosen = [*np.flatnonzero(cohort.cause > 0)[:2], np.flatnonzero(cohort.cause == 0)[0]]
    ours = likelihood.calibrated(truth.theta, FIT_ERROR, strictness=10).log_likelihoods(truth.theta)[chosen, 0]
    # Ten times the change at which nodes stop being added, or for scattered points three times it.
    tolerance = allowed(WORLDS[name], 1e-4, 3e-4, 6e-3)
    np.testing.assert_allclose(ours, [people[i].log_likelihood() for i in chosen], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", WORLDS)
def test_the_score_is_the_derivative(name):
    truth, _, likelihood, _ = setting(name)
    likelihood = likelihood.calibrated(truth.theta, FIT_ERROR)
    batch = likelihood.batch
    batch.use_nodes(
        batch.least_nodes((1,)) * [[128, *[1] * 7]]
        if batch.scattered
        else batch.least_nodes((64, 48) if batch.d == 2 and batch.has_values else (32, 16, 6, 4, 3))
    )
    batch.mode_tolerance = 1e-12
    scores = likelihood.scores(truth.theta)
    steps = 1e-4 / np.abs(scores).max(axis=0).clip(1)
    above, below = (likelihood.log_likelihoods(truth.theta + sign * np.diag(steps)) for sign in (1, -1))
    # The two differ by the quadrature's error, here as a share of the largest score: for scattered points,
    # three times that of plain Monte Carlo.
    tolerance = allowed(WORLDS[name], 1e-5, 1e-4, 3 / np.sqrt(16384))
    np.testing.assert_allclose(scores * steps / 1e-4, (above - below) / 2e-4, rtol=0, atol=tolerance)
    (value,), (total,) = likelihood.totals(truth.theta)
    assert value == pytest.approx(likelihood.log_likelihoods(truth.theta).sum(), rel=1e-12)
    np.testing.assert_allclose(total, scores.sum(axis=0), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in WORLDS if name not in ("intervals", "all follow-up at once")])
def test_risks_and_expected_markers_equal_brute_force(name):
    (truth, cohort, _, people), world = setting(name), WORLDS[name]
    chosen = np.flatnonzero(cohort.outcomes.at_risk(2.5) & [not 2.5 < p.treated_at < np.inf for p in people])[-1]
    patient, alone = people[chosen], cohort.subset(np.arange(len(cohort)) == chosen)
    effects, weights = patient.given_history(2.5)
    risks = truth.predict(alone, 2.5, 2, interval=None).risk
    # Nodes stop being added at 5e-5 on each axis, at 1e-4 with measured values, and at 5e-4 if scattered.
    tolerance = allowed(world, 2e-4, 4e-4, 1.5e-3)
    np.testing.assert_allclose(risks, patient.incidence(effects, 2.5, 4.5) @ weights, rtol=0, atol=tolerance)
    for k, (family, found) in enumerate(zip(world.families, truth.predict_marker(alone, 2.5, 4).value)):
        if family != "ordinal":
            means = distribution(family, patient.people(effects).value(k, 4.0)[:, 0]).mean()
            spread = np.sqrt((means - means @ weights) ** 2 @ weights)
            assert found == pytest.approx(means @ weights, abs=0.03 * spread)  # twice plain Monte Carlo's error


def test_given_changes_the_future_and_not_the_past():
    (truth, cohort, _, people) = setting("treatment")
    chosen = np.flatnonzero(cohort.outcomes.at_risk(1.0) & [p.treated_at > 1 for p in people])[0]
    patient = patients(WORLDS["treatment"], *WORLDS["treatment"].tables(12, seed=1))[chosen]
    patient.treated_at = 1.0
    effects, weights = patient.given_history(1.0)
    found = truth.predict(cohort.subset(np.arange(12) == chosen), 1.0, 3, None, given={"treated": 1}).risk
    np.testing.assert_allclose(found, patient.incidence(effects, 1, 4) @ weights, rtol=0, atol=2e-4)


def test_twelve_markers_need_only_two_axes():
    world = World(("gaussian",) * 12, {"death": {f"value(y{k})": 0.1 for k in range(12)}})
    cohort, truth = world.draw(30, seed=1), world.truth()
    assert Likelihood(truth.structure, truth.inputs.read(cohort), cohort.outcomes).batch.d == 2


@pytest.mark.parametrize("covariance", ["by_marker", "diagonal"])
def test_a_restricted_covariance_is_the_full_one_with_zeros(covariance):
    world = replace(WORLDS["three markers, one direction each"], correlation=0.0)
    cohort, model = world.draw(200, seed=1), world.model(covariance=covariance, baseline_knots=[])
    fit = model.fit(cohort)
    table, full = fit.summary().set_index(["part", "marker", "term"]).estimate, world.truth()
    assert (
        fit.converged
        and sum(term.startswith("D[") for *_, term in table.index) == {"by_marker": 9, "diagonal": 6}[covariance]
    )
    beta, shapes, root = fit.structure.trajectory.split(fit.theta)
    theta = np.append(
        full.structure.trajectory.join(beta, shapes, root), fit.theta[fit.structure.trajectory.blocks.hazards]
    )
    likelihood = Likelihood(
        full.structure.with_time_nodes(fit.structure.time_nodes), full.inputs.read(cohort), cohort.outcomes
    )
    assert likelihood.calibrated(theta, FIT_ERROR).log_likelihoods(theta).sum() == pytest.approx(fit.loglik, abs=2e-3)
