"""The sampler against importance sampling, and cohorts that strain it."""

from dataclasses import replace

import numpy as np
import pytest
from joint import examples, experiments
from scipy.special import softmax

import dynrisk as dr
from dynrisk.joint.likelihood import Likelihood
from dynrisk.joint.sampling import _rounds
from dynrisk.markers.summary import reported
from dynrisk.runtime import progress_bar


def test_moments_and_evidence_agree_with_importance_sampling(small_cohort, small_posteriors):
    posterior = small_posteriors["value"]
    thetas, log_weights = experiments.importance_sample(posterior.model, small_cohort, 20_000)
    weights, values, table = softmax(log_weights), reported(posterior.structure.trajectory, thetas), posterior.summary()
    mean, error = weights @ values, np.sqrt(1 / table.ess + weights @ weights)
    # Four Monte Carlo errors, as there are 21 parameters; an SD's is at most that of a mean.
    assert (np.abs(table.estimate - mean) / table.se < 4 * error).all()
    assert (np.abs(np.sqrt(weights @ (values - mean) ** 2) / table.se - 1) < 4 * error).all()
    evidence, se = experiments.log_mean_and_error(log_weights)
    assert abs(posterior.evidence.value - evidence) < 3 * np.hypot(se, posterior.evidence.se) < 0.15


def test_intervals_are_not_far_from_the_truth():
    """Two cohorts catch only gross faults. checks/intervals.py measures the coverage."""
    rows = experiments.estimates(examples.truth(1), 80, range(2), bayesian=True)
    assert rows.converged.all()
    assert (~rows.true.between(rows.lower, rows.upper)).sum() <= 3  # four misses in 14 have probability 0.004
    assert np.mean(((rows.estimate - rows.true) / rows.se) ** 2) > 0.29  # as rare as that, unless errors are inflated


@pytest.mark.parametrize("priors", [dr.Priors(), examples.THESIS_PRIORS], ids=["default", "thesis"])
def test_the_hard_small_cohort_converges(priors):
    posterior = examples.HARD_MODEL.sample(examples.hard_cohort(0), seed=1, priors=priors, progress=False)
    assert posterior.rhat.max() < 1.01 and posterior.ess.min() >= 400
    association = posterior.summary().query("term == 'value'").iloc[0]
    assert abs(association.estimate - 1.2) < 3 * association.se


def test_the_quadrature_holds_wherever_a_poorly_known_association_takes_the_chains():
    """Slopes that barely vary leave their coefficient wide, and the integrand far harder in its tails."""
    cohort = examples.hard_cohort(0)
    model = replace(examples.HARD_MODEL, association=["value", "slope"])
    at_mode, mode = experiments.log_posterior(model, cohort, examples.THESIS_PRIORS)
    with progress_bar("", False) as bar:
        sampled, run, _ = next(_rounds(at_mode, mode, np.random.default_rng(1).spawn(2), 200, 1, bar))
    points = run.pooled[::8]
    dense = Likelihood(sampled.structure, sampled.structure.inputs.read(cohort), cohort.outcomes)
    dense.batch.use_nodes(np.tile([32, 8, 6], (len(cohort), 1)))
    exact = replace(sampled, likelihood=dense).values(points, 1)
    # No posterior mean can be off by more than this many of its SDs. The rule chosen at the mode does not pass.
    assert np.std(run.values.ravel()[::8] - exact) < 0.05 < np.std(at_mode.values(points, 1) - exact)


def test_one_seed_gives_one_result_whatever_the_cores(small_cohort, small_posteriors):
    first = small_posteriors["value"]
    again = first.model.sample(
        small_cohort, seed=1, cores=2 if dr.runtime.available_cores() == 1 else 1, progress=False
    )
    np.testing.assert_array_equal(again.draws, first.draws)
    assert again.evidence == first.evidence


def test_summaries_describe_the_draws(small_posteriors):
    posterior = small_posteriors["value"]
    table, draws = posterior.summary(0.9), posterior.parameters().to_numpy()
    inside = ((draws >= table.lower.to_numpy()) & (draws <= table.upper.to_numpy())).mean(axis=0)
    np.testing.assert_allclose(inside, 0.9, atol=2e-3)  # a few draws, as a chain can repeat one
    assert (table.upper - table.lower <= np.diff(np.quantile(draws, [0.05, 0.9505], axis=0), axis=0)[0]).all()
    np.testing.assert_allclose(reported(posterior.structure.trajectory, posterior.theta), table.estimate)
    assert float(posterior.to_arviz().posterior["association"].mean()) == pytest.approx(
        table.query("term == 'value'").estimate.item()
    )


def test_bad_chains_say_why_whenever_they_are_used(small_cohort, small_posteriors):
    good = small_posteriors["value"]
    for change, why in [
        ({"rhat": good.rhat + 0.1}, "R-hat is 1.1"),
        ({"ess": good.ess / 100}, "effective size"),
        ({"diverging": ~good.diverging}, "diverged"),
        ({"quadrature_error": 0.3}, "quadrature is off by 0.3"),
    ]:
        bad = replace(good, **change)
        for use in (
            bad.summary,
            bad.to_arviz,
            lambda b=bad: dr.ModelAverage({"bad": b}).predict(examples.patient(), 2, 1),
        ):
            with pytest.warns(dr.ConvergenceWarning, match=why):
                use()
