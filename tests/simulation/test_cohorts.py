"""Simulated cohorts follow the model that they are drawn from."""

import numpy as np
import pytest
from joint import examples, experiments
from joint.brute_force import Plain

import dynrisk as dr
from dynrisk.simulation.cohorts import Population

N = 20_000
NO_VISITS = (np.zeros(0), np.zeros(0), 0.5)
EARLY = examples.truth(2, experiments.TWO, baseline=[2.5, 0, -3, -4, -3, -3], baseline_knots=[0.2, 1])


@pytest.mark.parametrize("name", ["three effects, three causes", "association factor", "heavy early hazard"])
def test_events_follow_the_cumulative_incidence(name):
    known, plain = experiments.case(name) if name in experiments.CASES else (EARLY, Plain(EARLY))
    population = Population.draw(known, N, {"x": 0.5}, seed=1)
    for time in 0.05, 1, 6:
        seen = np.bincount(population.cause * (population.event_time <= time), minlength=len(known.causes) + 1)[1:] / N
        expected = plain.risk(NO_VISITS, 0, time)
        assert (np.abs(seen - expected) < 4 * np.sqrt(expected * (1 - expected) / N)).all()  # 21 binomial shares


def test_markers_have_the_models_mean_and_covariance():
    known = examples.truth(baseline=-800)
    cohort = dr.simulate(known, N, visits=[0, 2, 5], covariates={"x": 0.5}, seed=1)
    y, z = cohort.rows.table.y.to_numpy().reshape(N, 3), np.vander([0, 2, 5], 2, increasing=True)
    covariance = z @ Plain(known).covariance @ z.T + 0.09 * np.eye(3)
    sds = np.sqrt(np.diag(covariance))
    # Four standard errors of a mean, and of a covariance.
    assert (np.abs(y.mean(axis=0) - z @ [0.65, 0.15]) < 4 * sds / np.sqrt(N)).all()
    assert (np.abs(np.cov(y.T) - covariance) < 4 * np.outer(sds, sds) * np.sqrt(2 / N)).all()


def test_visits_and_events_stop_at_censoring():
    cohort = dr.simulate(examples.truth(), 300, visits=examples.VISITS, covariates={"x": 0}, censoring=2.0, seed=1)
    assert (cohort.event_time[cohort.cause == 0] == 2).all() and (cohort.event_time[cohort.cause == 1] < 2).all()
    np.testing.assert_array_equal(np.bincount(cohort.rows.patient), np.ceil(cohort.event_time / 0.75))


def test_one_seed_gives_one_cohort():
    first, again, other = (examples.tables(examples.cohort_from(examples.truth(), 30, seed)) for seed in (1, 1, 2))
    assert all(a.equals(b) and not a.equals(c) for a, b, c in zip(first, again, other))


@pytest.mark.parametrize("bad", [{"visits": [[0], [1]]}, {"covariates": {}}, {"censoring": [1, 2]}], ids=str)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        dr.simulate(examples.truth(), 5, **{"visits": [0], "covariates": {"x": 0}, **bad})
