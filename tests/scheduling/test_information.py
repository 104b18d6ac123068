"""The information gain against exact sums, the thesis's nested scheme and a reference on PBC."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joint import examples, experiments, references
from joint.brute_force import Plain, history_of
from joint.examples import patient

import dynrisk as dr

KNOWN = examples.truth(causes=experiments.TWO, association=["value", "slope"])


@pytest.mark.parametrize("times", [(2.1,), (3.0,), (5.5,), (2.5, 3.5)], ids=str)
@pytest.mark.parametrize("who", [1, 4], ids=["four visits", "no visit"])
def test_the_gain_equals_an_exact_sum(who, times):
    rows = examples.patients().query("id == @who")
    found, history = dr.information_gain(KNOWN, rows, 2, [times]).iloc[0], history_of(rows, 2)
    exact = Plain(KNOWN).gain(history, 2, times, points=61)
    assert found.ekl == pytest.approx(exact, abs=0.001, rel=0.02)  # the error that is promised
    assert found.survival == pytest.approx(
        1 - Plain(KNOWN).risk(history, 2, times[-1] - 2).sum(), abs=0.002
    )  # by particles


@pytest.mark.parametrize("times", [(2.0,), (1.5, 2.5)], ids=str)
def test_the_gain_agrees_with_the_nested_scheme(small_posteriors, times):
    fast, slow, error = experiments.beside_nested(small_posteriors["value"], patient([0], [0.8]), 1, times, 2000, 100)
    assert abs(fast - slow) < 3 * error < fast / 2


def test_the_gain_agrees_with_the_reference_on_pbc(pbc_posterior):
    found = references.from_pbc_gains(pbc_posterior)
    assert found["ekl"] < 0.15 and found["risk"] < 0.15  # the reference is one calculation, under other priors


def test_the_stated_error_is_small_and_honest(small_posteriors):
    runs = [
        dr.information_gain(small_posteriors["value"], patient(), 2, [2.2, 3, (2.5, 3)], seed) for seed in range(10)
    ]
    gains, errors = (np.array([run[name] for run in runs]) for name in ("ekl", "ekl_se"))
    assert (errors < np.maximum(0.001, 0.02 * gains)).all()
    assert (gains.std(axis=0, ddof=1) < 1.8 * errors.mean(axis=0)).all()  # the 99.9% limit of an SD from ten


def test_there_is_no_gain_without_an_association():
    gains = dr.information_gain(examples.truth(causes=experiments.TWO, strength=0), patient(), 2, [3, (3, 4, 5)]).ekl
    np.testing.assert_allclose(gains, 0, atol=1e-12)  # rounding


@settings(max_examples=12)
@given(
    st.floats(-20, 20),
    st.floats(0, 5),
    st.lists(st.floats(0.001, 1), min_size=1, max_size=3, unique_by=lambda u: round(u, 4)),
)
def test_any_value_and_times_give_a_bounded_gain_and_the_predicted_survival(value, landmark, shares):
    times = np.minimum(landmark + (6 - landmark) * np.array(shares), 6)
    row = dr.information_gain(KNOWN, patient([0], [value]), landmark, [times]).iloc[0]
    risk = KNOWN.predict(patient([0], [value]), landmark, times.max() - landmark, interval=None).risk.sum()
    assert row.survival == pytest.approx(1 - risk, abs=0.003)  # by particles
    # A visit can tell no more than there is to know: which of at most 71 classes the outcome is in.
    assert (
        row.ekl
        <= np.log(71) * dr.information_gain(KNOWN, patient([0], [value]), landmark, [times.min()]).survival[0] + 1e-9
    )
    assert row.ekl_se < max(0.001, 0.02 * row.ekl)


@pytest.mark.parametrize("candidates", [[], [2], [6.1], [(3, 3)], [np.nan], [()]], ids=str)
def test_impossible_candidates_are_refused(candidates):
    with pytest.raises(dr.InputError, match=r"(?i)candidate"):
        dr.information_gain(KNOWN, patient(), 2, candidates)
