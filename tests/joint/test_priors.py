"""The prior is the normalised density that scipy.stats gives, and by default it ignores units."""

import numpy as np
import pytest
from joint import examples, experiments
from scipy import stats
from scipy.integrate import quad

import dynrisk as dr
from dynrisk.kernels.prior import add_log_prior
from dynrisk.markers.start import floored_covariance
from dynrisk.markers.summary import reported


def derivative(function, x, step=1e-6):
    return np.array([(function(x + step * e) - function(x - step * e)) / (2 * step) for e in np.eye(len(x))]).T


class Setting:
    """A prior with two causes, and a point away from its mode."""

    def __init__(self, q, priors):
        known = examples.truth(q, experiments.TWO, association=["value", "area"])
        self.model, self.cohort = known.model, examples.cohort_from(known, 80, seed=1)
        self.target, mode = experiments.log_posterior(known.model, self.cohort, priors)
        self.structure = self.target.structure
        self.histories = self.structure.inputs.read(self.cohort)
        self.x = mode.point + mode.root @ np.random.default_rng(1).normal(size=len(mode.point))
        blocks = self.structure.trajectory.blocks
        self.variances = np.arange(blocks.shapes.start, blocks.root.stop)

    def prior(self, x):
        value, gradient = np.zeros(1), np.zeros((1, len(x)))
        add_log_prior(self.target.prior, x[None].copy(), self.target.thetas(x), value, gradient)
        return value[0], gradient[0]

    def sigma_and_d(self, x):
        _, (log_sigma,), root = self.structure.trajectory.split(self.target.thetas(x)[0])
        return np.exp(log_sigma), root @ root.T

    def log_jacobian(self, function):
        return np.linalg.slogdet(derivative(function, self.x)[:, self.variances])[1]

    def log_bends(self):
        """Second differences, normal given a Gamma(5, rate 0.5) precision; and the matrix that takes them."""
        total, rows = 0.0, np.split(self.target.prior.bends, len(self.structure.causes))
        for cause, of_cause in zip(self.structure.causes, rows):
            splines = self.structure.slots("baseline", cause)
            np.testing.assert_array_equal(of_cause[:, splines], np.diff(np.eye(len(splines)), 2, axis=0))
            bends = of_cause @ self.x
            mixed = quad(
                lambda t, b=bends: stats.norm.pdf(b, 0, t**-0.5).prod() * stats.gamma.pdf(t, 5, scale=2),
                0,
                100,
                epsabs=0,
            )
            total += np.log(mixed[0])
        return total, np.vstack(rows)

    def log_normal_part(self):
        """The library's own standardising map, judged as a change of variables."""
        terms, (value, bends) = self.target.prior, self.log_bends()
        matrix = np.vstack([terms.normal, bends])
        volume = np.linalg.slogdet(matrix[:, matrix.any(axis=0)])[1]
        return value + stats.norm.logpdf(terms.normal @ self.x, terms.normal_mean).sum() + volume


@pytest.mark.parametrize("q", [1, 2, 3])
def test_the_thesis_priors_are_normal_inverse_gamma_and_inverse_wishart(q):
    s = Setting(q, examples.THESIS_PRIORS)
    mixed = dr.MixedModel(s.model.marker, s.model.random).fit(s.cohort, reml=False)
    sigma, covariance = s.sigma_and_d(s.x)
    expected = (
        s.log_normal_part()
        + stats.invgamma.logpdf(sigma**2, 6.1, scale=0.78)
        + stats.invwishart.logpdf(covariance, 3, floored_covariance(mixed.trajectory, mixed.theta, s.histories))
        + s.log_jacobian(lambda x: reported(s.structure.trajectory, s.target.thetas(x)[0])[s.variances])
        + np.log(2 * sigma)
    )
    assert s.prior(s.x)[0] == pytest.approx(expected, abs=1e-6)  # the numerical Jacobian
    terms = s.target.prior
    columns = terms.normal.any(axis=0)
    parts = np.array([label.part for label in s.structure.labels])[columns]
    inverse = np.linalg.inv(np.vstack([terms.normal, terms.bends])[:, columns])[parts != "baseline"]
    np.testing.assert_allclose(inverse @ inverse.T, 100 * np.eye(len(inverse)), atol=1e-8)  # independent N(0, 100)
    np.testing.assert_allclose(inverse[:, : len(terms.normal)] @ terms.normal_mean, 0, atol=1e-8)


@pytest.mark.parametrize("q", [1, 2, 3, 4])
def test_the_default_priors_are_normal_gamma_and_lkj(q):
    s = Setting(q, dr.Priors())

    def natural(x):
        sigma, covariance = s.sigma_and_d(x)
        sds = np.sqrt(np.diag(covariance))
        return np.concatenate([[np.log(sigma)], sds, (covariance / np.outer(sds, sds))[np.tril_indices(q, -1)]])

    covariance, sds = s.sigma_and_d(s.x)[1], natural(s.x)[1 : q + 1]
    correlation, df = covariance / np.outer(sds, sds), q + 3
    # The correlations of a Wishart(q + 3, I) are LKJ(2), and independent of its chi-squared diagonal.
    lkj = stats.wishart.logpdf(correlation, df, np.eye(q)) - q * stats.chi2.logpdf(1, df)
    means = s.histories.value.std() / np.sqrt(q * np.mean(np.vander(s.histories.time, q, increasing=True) ** 2, axis=0))
    expected = s.log_normal_part() + stats.gamma.logpdf(sds, 2, scale=means / 2).sum() + lkj + s.log_jacobian(natural)
    assert s.prior(s.x)[0] == pytest.approx(expected, abs=1e-6)  # the numerical Jacobian


@pytest.mark.parametrize(
    "priors", [dr.Priors(), dr.Priors(wishart_df=5, error_variance=(6.1, 0.78))], ids=["default", "wishart"]
)
@pytest.mark.parametrize("q", [1, 2, 4])
def test_gradients_are_the_derivatives(q, priors):
    s = Setting(q, priors)
    np.testing.assert_allclose(
        s.prior(s.x)[1], derivative(lambda x: s.prior(x)[0], s.x), rtol=1e-5, atol=1e-5
    )  # differencing
    batch = s.target.likelihood.batch
    batch.use_nodes(np.tile([16, 6, 4, 3][: batch.d], (len(s.cohort), 1)))
    batch.mode_tolerance = 1e-14
    numerical = derivative(lambda x: s.target(x)[0][0], s.x)
    np.testing.assert_allclose(s.target(s.x)[1][0], numerical, rtol=1e-4, atol=1e-3)  # the quadrature, over 80 patients


@pytest.mark.parametrize(
    "units", [{"time": 3.15e7}, {"scale": -1e3}, {"shift": 1e3}, {"x_scale": 0.01, "x_shift": 20}], ids=str
)
def test_units_change_neither_the_default_posterior_nor_the_evidence(small_cohort, units):
    model, evidence, risks = examples.model(association=["value", "slope", "area"]), [], []
    for change in {}, units:
        cohort, unit = examples.cohort_in_units(small_cohort, **change), change.get("time", 1)
        target, mode = experiments.log_posterior(model, cohort)
        jacobian = np.log(unit) * np.sum(cohort.cause > 0) + np.log(abs(change.get("scale", 1))) * len(cohort.rows.time)
        evidence.append(mode.value + np.linalg.slogdet(mode.root)[1] + jacobian)
        at_mode = type(examples.truth())(model, target.structure, target.thetas(mode.point)[0])
        risks.append(at_mode.predict(examples.in_units(examples.patients(), **change), 2 * unit, 3 * unit, None).risk)
    # Laplace's approximation has no Monte Carlo error. It takes its curvature up to 0.1 SD from the mode.
    assert evidence[0] == pytest.approx(evidence[1], abs=0.03)
    np.testing.assert_allclose(*risks, rtol=0, atol=3e-4)


@pytest.mark.parametrize(
    "bad",
    [{"marker_sd": 0}, {"smoothing": (1,)}, {"error_variance": (1, -1)}, {"wishart_df": 1}, {"wishart_df": np.inf}],
    ids=str,
)
def test_improper_priors_are_refused(small_cohort, bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        examples.model().sample(small_cohort, priors=dr.Priors(**bad))
