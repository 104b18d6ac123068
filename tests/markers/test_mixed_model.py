"""The linear mixed model against statsmodels and against the multivariate normal density."""

import warnings

import numpy as np
import pytest
import statsmodels.formula.api as smf
from joint import examples
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import dynrisk as dr
from dynrisk.numerics.optimise import maximise


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize("random", ["~ 1", "~ time"])
def test_it_agrees_with_statsmodels(small_cohort, random, reml):
    visits, subjects = examples.tables(small_cohort)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # statsmodels calls any variance below 0.01 a boundary
        theirs = smf.mixedlm("y ~ time * x", visits.merge(subjects), groups="id", re_formula=random).fit(
            reml=reml, gtol=1e-7
        )
    fit = dr.MixedModel("y ~ time * x", random).fit(small_cohort, reml)
    table, covariance = fit.summary(), theirs.cov_re.to_numpy()
    expected = [*theirs.fe_params, np.sqrt(theirs.scale), *covariance[np.tril_indices(len(covariance))]]
    # Our search stops within 0.003 standard errors of the maximum, which costs 5e-6 in the log-likelihood.
    assert fit.loglik == pytest.approx(theirs.llf, abs=1e-5)
    assert (np.abs(table.estimate - expected) < 0.004 * table.se).all()
    errors = theirs.bse_fe
    if reml:  # ours are then nlme's, inverse(X' inverse(V) X); statsmodels' also let the variances move
        blocks = zip(theirs.model.exog_li, theirs.model.exog_re_li)
        information = sum(
            x.T @ np.linalg.solve(z @ covariance @ z.T + theirs.scale * np.eye(len(z)), x) for x, z in blocks
        )
        errors = np.sqrt(np.diag(np.linalg.inv(information)))
    np.testing.assert_allclose(table.se[:4], errors, rtol=1e-3)  # as far as the two searches stop apart


@pytest.mark.parametrize("q", [1, 2, 3, 4])
def test_the_log_likelihood_is_the_normal_density(q):
    known = examples.truth(q)
    cohort = examples.cohort_from(known, 60, seed=q)
    fit = dr.MixedModel(known.model.marker, known.model.random).fit(cohort, reml=False)
    beta, (log_sigma,), root = fit.trajectory.split(fit.theta)
    total = 0.0
    for time, y, x in examples.one_by_one(known.inputs.read(cohort)):
        powers = np.vander(time, max(q, 2), increasing=True)
        covariance = powers[:, :q] @ root @ root.T @ powers[:, :q].T + np.exp(2 * log_sigma) * np.eye(len(y))
        total += multivariate_normal(powers @ beta[:-1] + beta[-1] * x, covariance).logpdf(y)
    assert fit.loglik == pytest.approx(total, abs=1e-8)  # rounding


def test_slopes_and_areas_of_splines_and_powers_are_right(small_cohort):
    trajectory = dr.MixedModel("y ~ ns(time, df=3) + I((1 + time) ** -1.2)").fit(small_cohort).trajectory.paths[0]
    for time in 0.0, 0.013, 2.2, 6.0:
        for k in range(len(trajectory.functions)):
            area = quad(lambda t, k=k: trajectory.of_time(t)[k], 0, time)[0]
            rise = quad(lambda t, k=k: trajectory.of_time(t, "slope")[k], 0, time)[0]
            assert trajectory.of_time(time, "area")[k] == pytest.approx(area, abs=1e-6)  # quad's error across knots
            assert trajectory.of_time(time)[k] - trajectory.of_time(0.0)[k] == pytest.approx(rise, abs=1e-6)


def test_data_that_cannot_identify_it_are_refused(small_cohort):
    visits, subjects = examples.tables(small_cohort)
    for table, message in [
        (visits.drop_duplicates("id"), "two visits"),
        (visits.assign(y=2.0), "does not vary"),
        (visits.assign(y=visits.y + 1e7), "Subtract a constant"),
    ]:
        with pytest.raises(dr.InputError, match=message):
            dr.MixedModel("y ~ 1").fit(examples.cohort_of(table, subjects))


def test_a_saddle_is_not_called_a_maximum():
    def saddle(points):
        return points**2 @ [-1.0, 1.0], points * [-2.0, 2.0]

    assert "not positive definite" in maximise(saddle, np.array([1.0, 0.0]), np.eye(2)).problem
