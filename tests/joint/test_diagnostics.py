"""Diagnostics of many parameters at once equal ArviZ's of each."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import logsumexp

from dynrisk.joint import diagnostics

RNG = np.random.default_rng(1)
DRAWS = np.stack([lfilter([1], [1, -r], RNG.standard_t(5, (4, 501))) for r in (-0.5, 0, 0.6, 0.98)], axis=-1)


@pytest.fixture(scope="module")
def arviz():
    diagnostics.inference_data()
    return __import__("arviz")


def test_sizes_r_hat_and_limits(arviz):
    each = np.moveaxis(DRAWS, -1, 0)
    sizes = [min(arviz.ess(one), arviz.ess(one, method="tail")) for one in each]
    np.testing.assert_allclose(diagnostics.least_effective_size(DRAWS), sizes)
    np.testing.assert_allclose(diagnostics.r_hat(DRAWS), [arviz.rhat(one) for one in each])
    limits = [arviz.hdi(one.ravel(), hdi_prob=0.9) for one in each]
    np.testing.assert_allclose(diagnostics.highest_density(DRAWS.reshape(-1, 4), 0.9).T, limits)
    assert diagnostics.effective_size(each[2]) == pytest.approx(arviz.ess(each[2]))


def test_smoothing_finds_a_known_tail(arviz):
    shapes = np.array([0.2, 0.5, 0.9])
    log_weights = -shapes[:, None] * np.log((np.arange(3600) + 0.5) / 3600)  # Pareto quantiles
    smoothed, pareto_k = diagnostics.pareto_smoothed(log_weights)
    np.testing.assert_allclose(pareto_k, shapes, atol=0.04)  # the estimate is shrunk towards 0.5 by 10 in 190
    np.testing.assert_allclose(smoothed, arviz.psislw(log_weights)[0], atol=1e-9)


def test_weights_with_no_tail_are_left_as_they_are():
    log_weights = np.stack([np.full(400, 3.0), np.minimum(RNG.normal(size=400), 0)])
    smoothed, pareto_k = diagnostics.pareto_smoothed(log_weights)
    np.testing.assert_allclose(smoothed, log_weights - logsumexp(log_weights, axis=1, keepdims=True))
    assert np.isinf(pareto_k).all()
