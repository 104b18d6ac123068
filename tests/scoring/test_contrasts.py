"""Total effects, against a closed form that shares no code with the library."""

import numpy as np
import pytest
from scipy.special import exprel

import dynrisk as dr

TRUTH = dr.JointModel("y ~ time + time:drug + age", hazard="~ drug + age").with_parameters(
    marker={"Intercept": 0, "time": 0.3, "time:drug": -0.3, "age": 0.2},
    sigma=0.4,
    covariance=[[1]],
    hazard={"death": {"drug": -0.2, "age": 0.5}},
    association={"death": {"value": 0.8}},
    baseline={"death": -3},
    follow_up=6,
)
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def trial(n, seed):
    covariates = {"drug": np.arange(n) % 2, "age": lambda rng, n: rng.normal(size=n)}
    return dr.simulate(TRUTH, n, visits=range(6), covariates=covariates, seed=seed)


def true_risk(drug, time, age=NODES, weights=WEIGHTS):
    level = np.exp(-3 - 0.2 * drug + 0.66 * age[:, None] + 0.8 * NODES)
    risks = -np.expm1(-level * time * exprel(0.8 * (0.3 - 0.3 * drug) * time))
    return np.average(np.average(risks, 1, WEIGHTS), weights=weights)


def test_the_effect_runs_through_the_marker_too():
    cohort = trial(200, seed=1)
    table, age = dr.contrast(TRUTH, cohort, "drug", [1, 5], levels=[1, 0]), cohort.subjects.age.to_numpy()
    expected = np.array([[true_risk(drug, time, age, None) for drug in (1, 0)] for time in (1, 5)])
    np.testing.assert_allclose(table.risk, expected.ravel(), atol=1e-4)
    np.testing.assert_allclose(table.difference, (expected - expected[:, :1]).ravel(), atol=1e-4)


@pytest.mark.parametrize("method", ["fit", "sample"])
def test_limits_hold_the_truth_and_are_as_wide_as_a_direct_calculation(method):
    cohort = trial(300, seed=1)
    fitted = getattr(TRUTH.model, method)(cohort)
    row = dr.contrast(fitted, cohort, "drug", 5).iloc[1]
    assert abs(row.difference - (true_risk(1, 5) - true_risk(0, 5))) < row.upper - row.lower  # four standard errors
    unseen = cohort.subjects[["id", "age"]].assign(time=np.nan, y=np.nan)
    risks = [fitted.predict(unseen.assign(drug=drug), 0, 5, interval=None, draws=100).risk.mean() for drug in (0, 1)]
    assert row.difference == pytest.approx(risks[1] - risks[0], abs=0.01)
    # Two arms' Kaplan-Meier estimates give a width of 0.2. Adjusting for age and the marker gains a little on that.
    assert 0.14 < row.upper - row.lower < 0.2


def test_categories_and_bad_arguments():
    cohort = trial(100, seed=1)
    named = dr.Cohort(cohort.visits, cohort.subjects.assign(arm=["a", "b", "c", "a"] * 25), censored="censored")
    fit = dr.JointModel("y ~ time", hazard="~ arm + age").fit(named)
    assert dr.contrast(fit, named, "arm", 2).level.tolist() == ["a", "b", "c"]
    for name, time, levels, message in (
        ("sex", 2, None, "none of the model's covariates"),
        ("age", 2, None, "levels="),
        ("arm", 2, ["a", "z"], "knows only"),
        ("arm", 7, None, "times must lie"),
    ):
        with pytest.raises(dr.InputError, match=message):
            dr.contrast(fit, named, name, time, levels=levels)
