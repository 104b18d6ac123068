"""Model weights and averaged risks against brute force, across seeds and across units."""

from dataclasses import replace

import numpy as np
import pytest
from joint import examples
from joint.brute_force import history_of, plain_draws
from joint.examples import patient
from scipy.special import logsumexp, softmax

import dynrisk as dr

UNITS = {"time": 365.25, "scale": 17.1, "shift": 500.0, "x_scale": 12.0, "x_shift": 60.0}


@pytest.fixture(scope="module")
def even(small_posteriors):
    """Forty draws of each model, with equal evidence so that both count."""
    evidence = small_posteriors["value"].evidence
    return dr.ModelAverage(
        {k: replace(p, draws=p.thetas(40)[None], evidence=evidence) for k, p in small_posteriors.items()}
    )


@pytest.fixture(scope="module")
def converted(small_posteriors, small_cohort):
    """The same models in other units, from another seed."""
    cohort = examples.cohort_in_units(small_cohort, **UNITS)
    return dr.ModelAverage(
        {name: p.model.sample(cohort, seed=2, progress=False) for name, p in small_posteriors.items()}
    )


def test_weights_risks_and_limits_equal_brute_force(even):
    history, draws = history_of(patient(), 2), [plain_draws(member, 40) for member in even.members]
    weights = softmax([logsumexp([plain.log_likelihood(history, 2) for plain in each]) for each in draws])
    risks = np.array([[plain.risk(history, 2, 3)[0] for plain in each] for each in draws])
    # Tails of 11%: 10% is exactly four draws of each model, where rounding alone would pick the limit.
    row = even.predict(patient(), 2, 3, 0.78).iloc[0]
    limits = np.quantile(risks.ravel(), [0.11, 0.89], weights=np.repeat(weights, 40), method="inverted_cdf")
    np.testing.assert_allclose(even.weights(patient(), 2), weights, atol=2e-4)  # the quadrature, as below
    assert [row.risk, row.lower, row.upper] == pytest.approx([weights @ risks.mean(axis=1), *limits], abs=2e-4)


def test_with_no_history_the_weights_are_the_evidence(small_posteriors):
    average = dr.ModelAverage(small_posteriors)
    np.testing.assert_allclose(average.weights(patient([1], [1]), 0), average.evidence().weight, rtol=1e-9)


def test_marker_values_and_gains_are_weighted_sums(even):
    weights = even.weights(patient(), 2)
    for value in (
        lambda m: m.predict_marker(patient(), 2, 4).value[0],
        lambda m: dr.information_gain(m, patient(), 2, 3).ekl[0],
    ):
        # The effort behind a gain may differ, and with it the Monte Carlo error of under 0.001.
        assert value(even) == pytest.approx(weights @ [value(member) for member in even.members], abs=1e-3)


def test_seeds_and_units_change_no_weight_risk_or_plan(small_posteriors, converted):
    average, other, day = dr.ModelAverage(small_posteriors), examples.in_units(patient(), **UNITS), UNITS["time"]
    # A weight moves by at most a quarter of the error in the difference of two log evidences, which is near 0.03.
    np.testing.assert_allclose(average.weights(patient(), 2), converted.weights(other, 2 * day), atol=0.03)
    ours, theirs = average.evidence(), converted.evidence()
    shifts = ours.log_evidence - theirs.log_evidence
    assert abs(shifts[0] - shifts[1]) < 3 * np.linalg.norm([*ours.se, *theirs.se])
    # Three Monte Carlo errors of a difference: the risk's SD is 0.06, and each mean has 1,000 draws.
    assert average.predict(patient(), 2, 3).risk[0] == pytest.approx(
        converted.predict(other, 2 * day, 3 * day).risk[0], abs=0.008
    )
    plan = dr.plan_visits(average, patient(), 2, min_survival=0.5, max_wait=1)
    in_days = dr.plan_visits(converted, other, 2 * day, min_survival=0.5, max_wait=day)
    assert in_days.candidates.tied[plan.candidates.best].item()


@pytest.mark.parametrize("generating", ["value", "slope", "area"])
def test_the_evidence_favours_the_generating_model_in_a_large_cohort(generating):
    cohort = examples.cohort_from(examples.truth(association=generating, strength=2), 1000, seed=1)
    posteriors = {term: examples.model(association=term).sample(cohort, 1, draws=500) for term in examples.ALPHA}
    assert dr.ModelAverage(posteriors).evidence().set_index("model").weight[generating] > 0.99


def test_models_of_other_data_are_refused(small_posteriors, converted):
    with pytest.raises(dr.InputError, match="different rows"):
        dr.ModelAverage({"ours": small_posteriors["value"], "theirs": converted.members[0]})
