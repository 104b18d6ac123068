"""The likelihood against brute force, and its score against finite differences."""

import numpy as np
import pytest
from joint import examples, experiments

from dynrisk.joint.likelihood import Likelihood
from dynrisk.kernels.lanes import WIDTH


def batch_of(known, n, nodes):
    cohort = examples.cohort_from(known, n, seed=2)
    histories = known.inputs.read(cohort).until(np.where(np.arange(n), np.inf, -1))
    batch = Likelihood(known.structure, histories, cohort.outcomes).batch
    batch.use_nodes(np.tile(nodes[: batch.d], (n, 1)))
    return batch


@pytest.mark.parametrize("name", experiments.CASES)
def test_the_likelihood_equals_brute_force(name):
    assert experiments.likelihood_error(name, 8) < 4e-4  # nodes are added down to 1e-4 on each of up to four axes


@pytest.mark.parametrize("name", experiments.CASES)
def test_the_score_is_the_derivative(name):
    known = experiments.case(name)[0]
    batch = batch_of(known, 20, [32, 11, 6, 4])
    batch.mode_tolerance = 1e-14
    scores = batch.scores(known.theta)
    steps = 1e-4 / np.abs(scores).max(axis=0).clip(1)
    above, below = (batch.log_likelihoods(known.theta + sign * np.diag(steps)) for sign in (1, -1))
    # The two differ by the quadrature's error, here under 1e-5 of the largest score.
    np.testing.assert_allclose(scores * steps / 1e-4, (above - below) / 2e-4, rtol=0, atol=1e-5)


@pytest.mark.parametrize("n", [1, WIDTH - 1, WIDTH, WIDTH + 1, 3 * WIDTH + 5])
def test_totals_count_each_patient_once_and_calibration_keeps_their_order(n):
    known = examples.truth()
    batch = batch_of(known, n, [23, 11])
    before = batch.log_likelihoods(known.theta)
    batch.calibrate(lambda: batch.log_likelihoods(known.theta), 1e-7)
    (value,), (score,) = batch.totals(known.theta)
    np.testing.assert_allclose(batch.log_likelihoods(known.theta), before, atol=1e-5)  # the first rule's error
    np.testing.assert_allclose(value, batch.log_likelihoods(known.theta).sum(), rtol=1e-12)  # the order of addition
    np.testing.assert_allclose(score, batch.scores(known.theta).sum(axis=0), atol=1e-10)
