"""The sampler alone, on densities whose distributions are known exactly."""

import numpy as np
import pytest
from scipy import stats

from dynrisk.joint.diagnostics import effective_size
from dynrisk.numerics.hamiltonian import Sampler, Whitening

MIXING = np.tril(np.ones((3, 3))) * [1, 5, 0.2]


def skewed(shape):
    """x = MIXING u, with each u the logarithm of a gamma variable: one tail is heavy and the other very light."""

    def log_density(xs):
        u = np.linalg.solve(MIXING, xs.T).T
        return (shape * u - np.exp(u)).sum(axis=1), np.linalg.solve(MIXING.T, (shape - np.exp(u)).T).T

    return log_density, lambda xs: stats.loggamma(shape).cdf(np.linalg.solve(MIXING, xs.T).T)


def banana():
    """x[0] is standard normal, and the others are normal around half its square."""

    def log_density(xs):
        rest = xs[:, 1:] - xs[:, :1] ** 2 / 2
        value = -(xs[:, 0] ** 2 + (rest**2).sum(axis=1)) / 2
        return value, np.column_stack([xs[:, 0] * (rest.sum(axis=1) - 1), -rest])

    return log_density, lambda xs: stats.norm.cdf(np.column_stack([xs[:, 0], xs[:, 1:] - xs[:, :1] ** 2 / 2]))


def sampled(log_density, root, draws):
    sampler = Sampler(log_density, Whitening(np.zeros(len(root)), root), np.random.default_rng(1).spawn(4), cores=1)
    sampler.whitening = sampler.whitening.fitted_to(sampler.tune(100, 0.9))
    sampler.tune(50, 0.9)
    return sampler, sampler.draw(draws)


@pytest.mark.parametrize(
    ("density", "root"),
    [(skewed(1.0), MIXING), (skewed(8.0), MIXING), (banana(), np.eye(3))],
    ids=["skewed", "mild", "banana"],
)
def test_every_quantile_is_right(density, root):
    log_density, to_uniform = density
    points = sampled(log_density, root, 2500)[1].points
    uniform = to_uniform(np.vstack(points)).reshape(points.shape)
    for share in 0.025, 0.25, 0.5, 0.75, 0.975:
        for below in np.moveaxis(uniform < share, -1, 0).astype(float):
            error = np.sqrt(share * (1 - share) / effective_size(below))
            assert abs(below.mean() - share) < 4 * error < 0.04  # four errors, as there are 45 such checks


def test_a_normal_density_is_learnt_and_then_costs_one_gradient_a_draw():
    root, calls = np.diag(np.geomspace(0.5, 2, 10)) @ stats.ortho_group.rvs(10, random_state=1), []
    precision = np.linalg.inv(root @ root.T)

    def log_density(xs):
        calls.append(len(xs))
        return -np.sum(xs @ precision * xs, axis=1) / 2, -xs @ precision

    sampler = sampled(log_density, np.eye(10), 1)[0]
    # The first whitening keeps a weight of 10 in 400 draws.
    np.testing.assert_allclose(np.linalg.svd(np.linalg.solve(root, sampler.whitening.root))[1], 1, atol=0.05)
    sampler.whitening, sampler.step = Whitening(np.zeros(10), root), np.pi
    calls.clear()
    assert sampler.draw(100).acceptance.min() > 1 - 1e-9  # the circle is followed exactly
    assert len(calls) == 4 * 101


def test_a_move_to_where_the_density_fails_is_rejected_and_counted():
    def log_density(xs):
        return np.where(xs[:, 0] < 1, -np.sum(xs**2, axis=1) / 2, np.nan), -xs

    sampler = Sampler(log_density, Whitening(np.zeros(2), np.eye(2)), np.random.default_rng(1).spawn(4), cores=1)
    run = sampler.draw(200)
    assert run.points[..., 0].max() < 1 and run.diverging.any() and not run.acceptance[run.diverging].any()


def test_a_wrong_stand_in_still_gives_the_exact_density():
    def standard_normal(points):
        return -(points**2).sum(axis=1) / 2, -points

    streams = np.random.default_rng(1).spawn(4)
    sampler = Sampler(standard_normal, Whitening(np.zeros(2), np.eye(2)), streams, cores=1)
    run = sampler.draw_guided(2000, lambda points: standard_normal((points - 0.4) / 0.8)[0])
    np.testing.assert_allclose(run.values.ravel(), standard_normal((run.pooled - 0.4) / 0.8)[0], atol=1e-12)
    # Four Monte Carlo errors of about 3,000 effective draws.
    np.testing.assert_allclose([run.pooled.mean(axis=0), run.pooled.std(axis=0)], [[0.4] * 2, [0.8] * 2], atol=0.06)
