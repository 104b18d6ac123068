"""Risks, marker values and their intervals against brute force."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint import examples, experiments
from joint.brute_force import Plain, history_of, plain_draws
from joint.examples import patient, patients
from scipy.special import softmax

import dynrisk as dr
from dynrisk.markers.summary import reported

QUADRATURE = 2e-4  # nodes are added down to 5e-5 on each of up to four axes
HISTORY = history_of(patient(), 2)
RICH = experiments.case("three effects, three causes")[0]


def assert_limits(row, draws, slack):
    """The limits cut off 2.5% of the oracle's draws at each end."""
    assert np.mean(draws < row.lower) == pytest.approx(0.025, abs=slack)
    assert np.mean(draws > row.upper) == pytest.approx(0.025, abs=slack)


def normal_draws(fit, n):
    thetas = np.random.default_rng(1).multivariate_normal(fit.theta, fit.root @ fit.root.T, n)
    labels = [(part, cause or "", term) for part, cause, term, _ in fit.structure.labels]
    return [Plain(fit, zip(labels, values)) for values in reported(fit.structure.trajectory, thetas)]


@pytest.mark.parametrize("landmark", [0, 2])
@pytest.mark.parametrize("name", experiments.CASES)
def test_marginal_risks_equal_brute_force(name, landmark):
    assert experiments.risk_error(*experiments.case(name), patients().query("id in (1, 4)"), landmark) < QUADRATURE


@pytest.mark.parametrize("name", experiments.CASES)
def test_conditional_risks_are_those_at_the_mode(name):
    known, plain = experiments.case(name)
    expected = plain.risks_given(plain.mode(HISTORY, 2)[None], 0.5, 2, 3)[:, 0]
    found = known.predict(patient(), 2, 3, None, estimator="conditional").risk
    np.testing.assert_allclose(found, expected, rtol=0, atol=2e-5)  # the time nodes, and the oracle's search


@pytest.mark.parametrize("value", [-60, 6, 20, 60])
@pytest.mark.parametrize("landmark", [0, 2])
def test_very_ill_and_very_well_patients(value, landmark):
    known = examples.truth(1, experiments.TWO)
    assert experiments.risk_error(known, Plain(known), patient([0], [value]), landmark, cells=600) < QUADRATURE


@pytest.mark.parametrize("landmark", [0, 0.05, 1, 4])
def test_a_heavy_early_hazard(landmark):
    known = examples.truth(2, experiments.TWO, baseline=[2.5, 0, -3, -4, -3, -3], baseline_knots=[0.2, 1])
    # The hazard falls 12-fold within a panel of four time nodes, so only three decimals are promised.
    assert experiments.risk_error(known, Plain(known), patient([5.9], [1]), landmark, 1.5) < 5e-4


def test_two_hundred_visits():
    known, times = examples.truth(), np.linspace(0, 2, 200)
    assert experiments.risk_error(known, Plain(known), patient(times, np.sin(50 * times) / 2 + times), 2) < QUADRATURE


@pytest.mark.parametrize("estimator", ["marginal", "conditional"])
def test_a_posterior_gives_the_mean_and_quantiles_over_its_draws(small_posteriors, estimator):
    posterior = small_posteriors["value"]
    risks = [
        plain.risk(HISTORY, 2, 3)
        if estimator == "marginal"
        else plain.risks_given(plain.mode(HISTORY, 2)[None], 0.5, 2, 3)
        for plain in plain_draws(posterior, 40)
    ]
    row, bare = (
        posterior.predict(patient(), 2, 3, level, estimator=estimator, draws=40).iloc[0] for level in (0.9, None)
    )
    expected = [np.mean(risks), *np.quantile(risks, [0.05, 0.95])]
    assert [row.risk, row.lower, row.upper] == pytest.approx(expected, abs=QUADRATURE)
    assert bare.risk == row.risk and np.isnan(bare.lower)


def test_a_fit_gives_the_risk_at_its_estimate_with_limits_from_its_normal_distribution(small_fit):
    row = small_fit.predict(patient(), 2, 3).iloc[0]
    assert row.risk == pytest.approx(Plain(small_fit).risk(HISTORY, 2, 3)[0], abs=QUADRATURE)
    risks = np.array([plain.risk(HISTORY, 2, 3, cells=20)[0] for plain in normal_draws(small_fit, 500)])
    assert_limits(row, risks, 0.022)  # three binomial SDs of 500 draws and of our 1,000


@pytest.mark.parametrize("kind", ["truth", "fit", "posterior"])
def test_patient_limits_and_marker_values_follow_exact_draws(kind, small_fit, small_posteriors):
    fitted = {"truth": examples.truth(), "fit": small_fit, "posterior": small_posteriors["value"]}[kind]
    thetas = {"truth": lambda *_: [Plain(fitted)] * 500, "fit": normal_draws, "posterior": plain_draws}[kind](
        fitted, 500
    )
    rng, risks, markers = np.random.default_rng(1), [], []
    for plain in thetas:
        b = plain.draw_effects(HISTORY, 2, 400, rng)[:40]
        risks.append(plain.risks_given(b, 0.5, 2, 3, cells=20)[0])
        markers.append(plain.marker(b, 0.5, [4.0])[:, 0])
    marker = fitted.predict_marker(patient(), 2, 4).iloc[0]
    # Three binomial SDs of our 2,000 draws; the oracle has 20,000.
    assert_limits(fitted.predict(patient(), 2, 3, uncertainty="patient").iloc[0], np.concatenate(risks), 0.011)
    assert_limits(marker, np.concatenate(markers), 0.011)
    assert marker.value == pytest.approx(np.concatenate(markers).mean(), abs=0.015)  # four SEs of the oracle's mean


def test_survival_alone_lowers_the_expected_marker():
    known = examples.truth(strength=2)
    plain, unseen = Plain(known), patient([5.9], [1])
    b, log_mass = plain.effects(history_of(unseen, 4), 4)
    expected = softmax(log_mass) @ plain.marker(b, 0.5, [0, 5])
    # A hundredth of the marker's SD at time 5: the error of 4,096 quasi-random particles is well below that.
    np.testing.assert_allclose(known.predict_marker(unseen, 4, [0, 5]).value, expected, atol=0.015)
    assert expected[0] < 0.65 - 0.3


@given(
    st.lists(st.tuples(st.floats(0, 3), st.floats(-30, 30)), min_size=1, max_size=6, unique=True),
    st.floats(0, 3),
    st.floats(-3, 3),
)
def test_risks_rise_with_the_horizon_and_sum_to_at_most_one(visits, landmark, x):
    table = RICH.predict(patient(*zip(*visits), x), landmark, [0, 1e-9, 0.1, 1, 3], None)
    risks = table.risk.to_numpy().reshape(3, 5)
    assert (risks[:, 0] < 1e-60).all() and (np.diff(risks) >= 0).all() and risks.sum(axis=0).max() <= 1 + 1e-12


@pytest.mark.parametrize("options", [{}, {"estimator": "conditional"}, {"uncertainty": "patient"}], ids=str)
def test_other_patients_later_visits_and_row_order_change_nothing(small_cohort, small_posteriors, options):
    visits, subjects = examples.tables(small_cohort)
    table = visits.merge(subjects[["id", "x"]]).sample(frac=1, random_state=1)
    together = small_posteriors["value"].predict(table, 2, [1, 3], draws=50, **options)
    for who in 1, 17, 120:
        alone = small_posteriors["value"].predict(
            table[(table.id == who) & (table.time <= 2)], 2, [1, 3], draws=50, **options
        )
        pd.testing.assert_frame_equal(alone, together[together.id == who].reset_index(drop=True), rtol=1e-12, atol=0)


def test_one_seed_gives_one_interval(small_fit):
    first, again, other = (small_fit.predict(patient(), 2, 3, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and first.risk.equals(other.risk) and not first.lower.equals(other.lower)


def test_past_follow_up_is_nan_and_the_other_rows_stand(small_fit):
    with pytest.warns(dr.DataWarning, match="follow-up ends at 6"):
        risks = small_fit.predict(patient(), 2, [4, 4.1]).risk
    assert risks[0] == small_fit.predict(patient(), 2, 4).risk[0] and np.isnan(risks[1])


@pytest.mark.parametrize(
    "bad", [{"landmark": -1}, {"horizon": np.nan}, {"interval": 95}, {"estimator": "mean"}, {"draw": 5}], ids=str
)
def test_bad_arguments_are_refused(small_fit, bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        small_fit.predict(patient(), **{"landmark": 2, "horizon": 1, **bad})
