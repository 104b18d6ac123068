"""The array-level pieces, against lifelines, statsmodels and literal calculations."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from dynrisk.kernels.product_limit import incidence
from dynrisk.landmark.baseline import Breslow
from dynrisk.landmark.cox import Steps, fit_cox
from dynrisk.landmark.incidence import incidence_by_piece, incidence_gradient
from dynrisk.landmark.pseudo_values import fit_pseudo_values, pseudo_values
from dynrisk.landmark.regression import DIVERGED
from dynrisk.landmark.resampling import perturbation_weights

quick = settings(max_examples=60)
# Few distinct times, so that events tie with each other and with censorings.
follow_ups = st.lists(st.tuples(st.integers(1, 6), st.integers(0, 3)), min_size=1, max_size=14).map(sorted)


def sample(n=300, grid=None):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(n, 3))
    latent, censoring = rng.exponential(np.exp(-x @ [0.7, -0.4, 0])), rng.uniform(0, 2, n)
    time = np.minimum(latent, censoring)
    time = np.ceil(time / grid) * grid if grid else time
    order = np.argsort(time)
    return time[order], (latent < censoring)[order], (x - x.mean(axis=0))[order]


def aalen_johansen(time, cause, n_causes):
    alive, result = 1.0, np.zeros(n_causes)
    for t in np.unique(time):
        hazard = np.bincount(cause[time == t], minlength=n_causes + 1)[1:] / (time >= t).sum()
        result, alive = result + alive * hazard, alive * (1 - hazard.sum())
    return result


@pytest.mark.parametrize("grid", [None, 0.05, 0.5])
def test_cox_agrees_with_lifelines_ties_too(grid):
    time, event, x = sample(grid=grid)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its own deprecations
        import lifelines

        table = pd.DataFrame(x, columns=list("abc")).assign(time=time, event=event)
        options = {"precision": 1e-12, "r_precision": 1e-15}
        oracle = lifelines.CoxPHFitter().fit(table, "time", "event", fit_options=options)
    found = fit_cox(time, event, x)
    # lifelines stops within 1e-6 of the maximum, and its covariance and baseline carry that error.
    np.testing.assert_allclose(found.coefficients, oracle.params_, atol=1e-6)
    np.testing.assert_allclose(found.root @ found.root.T, oracle.variance_matrix_, atol=1e-7)
    steps = Steps(time, event.astype(int), 1)
    jumps = steps.breslow(0, np.exp(x @ found.coefficients)[:, None], np.ones((len(x), 1)))
    np.testing.assert_allclose(jumps.cumsum(), oracle.baseline_cumulative_hazard_.loc[steps.times].squeeze(), 1e-5)


def test_cox_flags_a_monotone_likelihood_even_in_a_small_group():
    time, event, x = sample()
    spared = np.isin(np.arange(len(time)), np.flatnonzero(~event)[-2:]).astype(float)
    for column in spared, -time:
        assert fit_cox(time, event, np.column_stack([x, stats.zscore(column)])).flag == DIVERGED


@quick
@given(follow_ups)
def test_pseudo_values_equal_the_literal_jackknife(rows):
    time, cause = np.array(rows).T
    n = len(time)
    without = [aalen_johansen(np.delete(time, i), np.delete(cause, i), 3) for i in range(n)]
    literal = n * aalen_johansen(time, cause, 3) - (n - 1) * np.array(without)
    np.testing.assert_allclose(pseudo_values(time, cause, 3), literal, atol=1e-12)


def test_pseudo_value_regression_agrees_with_statsmodels():
    time, event, x = sample()
    values = pseudo_values(time, event * (time <= 0.8), 1)[:, 0]
    columns = np.insert(x, 0, 1.0, axis=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns that this link is unusual for a Gaussian family
        import statsmodels.api as sm

        family = sm.families.Gaussian(sm.families.links.CLogLog(), check_link=False)
        model = sm.GEE(values, columns, groups=np.arange(len(x)), family=family)
        oracle = model.fit(start_params=np.zeros(4), ctol=1e-10)
    found = fit_pseudo_values(values, columns)
    # A hundred times statsmodels' ctol, which bounds the score and not the coefficients.
    np.testing.assert_allclose(found.coefficients, oracle.params, atol=1e-8)
    np.testing.assert_allclose(found.root @ found.root.T, oracle.cov_robust, atol=1e-8)


@quick
@given(follow_ups)
def test_without_covariates_the_incidence_is_aalen_johansen(rows):
    time, cause = np.array(rows).T
    steps, ones = Steps(time, cause, 3), np.ones((len(time), 1))
    jumps = np.hstack([steps.breslow(k, ones, ones) for k in range(3)])
    found = incidence(np.ones((1, 1, 3)), jumps[None])[0, 0]
    np.testing.assert_allclose(found, aalen_johansen(time, cause, 3), atol=1e-12)


@quick
@given(st.integers(0, 10**6), st.floats(0, 30))
def test_incidences_are_probabilities_however_large_the_hazards(seed, spread):
    rng = np.random.default_rng(seed)
    found = incidence(np.exp(spread * rng.normal(size=(20, 2, 3))), rng.random((2, 9, 3)) / 20)
    assert found.min() >= 0 and found.sum(axis=-1).max() <= 1 + 1e-12


def test_the_analytic_error_is_the_delta_method_by_differences():
    rng = np.random.default_rng(0)
    jumps, variances = rng.random((2, 6, 2)) / 15
    means, roots, columns = rng.normal(size=(6, 2, 3)), rng.normal(size=(2, 3, 3)), rng.normal(size=(1, 3))
    relative = np.array([[1.3, 0.6]])

    def risk(z):
        shift = np.einsum("jcp,cpq,cq->jc", columns - means, roots, z[12:].reshape(2, 3))
        hazards = relative * (jumps + np.sqrt(variances) * z[:12].reshape(6, 2)) * np.exp(shift)
        return np.append(1, np.cumprod(1 - hazards.sum(axis=1))[:-1]) @ hazards

    gradient = np.array([risk(step) - risk(-step) for step in 1e-6 * np.eye(18)]) / 2e-6
    found = Breslow(jumps, variances, means).standard_error(relative, columns, roots)
    np.testing.assert_allclose(found[0], np.linalg.norm(gradient, axis=0), rtol=1e-7)  # the differences' rounding


def test_the_incidence_of_piecewise_hazards_is_the_limit_of_small_steps_and_has_its_gradient():
    hazards = np.random.default_rng(0).random((4, 2)) * [[1], [0], [3], [0.01]]

    def total(hazards):
        return incidence_by_piece(hazards).sum(axis=0)

    small_steps = np.repeat(hazards / 10_000, 10_000, axis=0)
    np.testing.assert_allclose(total(hazards), incidence(np.ones((1, 1, 2)), small_steps[None])[0, 0], atol=1e-4)
    moves = np.exp(1e-6 * np.eye(8).reshape(8, 4, 2))
    differences = np.array([total(hazards * move) - total(hazards / move) for move in moves]) / 2e-6
    np.testing.assert_allclose(incidence_gradient(hazards).reshape(2, 8), differences.T, atol=1e-9)


def test_perturbation_weights_are_four_times_a_beta():
    weights = perturbation_weights(np.random.default_rng(0), (100, 500)).ravel()
    assert weights.min() > 0
    assert stats.kstest(weights / 4, stats.beta(0.5, 1.5).cdf).pvalue > 0.01
