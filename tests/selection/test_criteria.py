"""cvDCL against real refits, and DIC, WAIC and LPML against their definitions."""

import warnings

import numpy as np
import pytest
from joint import examples, experiments
from scipy.special import logsumexp

import dynrisk as dr
from dynrisk.joint.diagnostics import inference_data
from dynrisk.joint.likelihood import Likelihood
from dynrisk.selection.criteria import _criteria


@pytest.fixture(scope="module")
def table(small_posteriors, small_cohort):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", dr.ConvergenceWarning)
        found = dr.compare(small_posteriors, small_cohort, times=[0, 2], draws=4000)
    assert len(caught) == (found.pareto_k > 0.7).any()  # one patient of so few can weigh too much, and then it says so
    return found


def test_cvdcl_agrees_with_real_refits(small_posteriors, small_cohort, table):
    posterior = small_posteriors["value"]
    terms = _criteria("value", posterior, small_cohort, np.array([2.0]), 4000)["cvDCL", 2.0].terms
    assert table.query("model == 'value' and time == 2").value.item() == pytest.approx(terms.sum())
    at_risk = np.flatnonzero(small_cohort.event_time > 2)
    for place in np.argsort(terms)[[0, len(terms) // 4]]:  # the most surprising outcome, and a usual one
        refitted = experiments.refitted_cvdcl(posterior, small_cohort, int(at_risk[place]), 2.0)
        assert terms[place] == pytest.approx(refitted, abs=0.04)  # three Monte Carlo errors of the two means


def test_dic_waic_and_lpml_follow_their_definitions(small_posteriors, small_cohort, table):
    posterior = small_posteriors["value"]
    batch = Likelihood(posterior.structure, posterior.inputs.read(small_cohort), small_cohort.outcomes).batch
    batch.use_nodes(np.tile([8, 4], (len(small_cohort), 1)))
    each, at_mean = batch.log_likelihoods(posterior.thetas(4000)), batch.log_likelihoods(posterior.theta).sum()
    found = table.query("model == 'value'").set_index("criterion").value
    effective = 2 * (at_mean - each.sum(axis=0).mean())
    data = inference_data(log_likelihood={"y": each.T[None]})
    from arviz import waic as arviz_waic

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*posterior variance")  # ArviZ's advice on WAIC, not on the arithmetic
        waic = arviz_waic(data, scale="deviance").elpd_waic
    quadrature = 2 * 2e-4 * len(small_cohort)  # 1e-4 on each axis for each patient, doubled in a deviance
    assert found["DIC"] == pytest.approx(-2 * at_mean + 2 * effective, abs=quadrature)
    assert found["WAIC"] == pytest.approx(waic, abs=quadrature)
    # The plain harmonic mean differs by the smoothing of each patient's largest weights.
    assert found["LPML"] == pytest.approx(np.sum(np.log(4000) - logsumexp(-each, axis=1)), abs=0.2)
    assert 9 < effective < 21  # between the parameters outside the penalised baseline, and all of them


def test_differences_are_from_the_best_model(table, small_cohort):
    for (criterion, time), rows in table.groupby(["criterion", "time"], dropna=False):
        best = rows.value.max() if criterion in ("cvDCL", "LPML") else rows.value.min()
        np.testing.assert_allclose(rows.difference, rows.value - best, atol=1e-9)
        assert ((rows.difference_se > 0) == (rows.value != best)).all()
        assert (rows.n_at_risk == np.sum(small_cohort.event_time > np.nan_to_num(time))).all()


def test_another_cohort_or_a_fit_is_refused(small_posteriors, small_cohort, small_fit):
    with pytest.raises(dr.InputError, match="not fitted to this cohort"):
        dr.compare(small_posteriors, examples.cohort_in_units(small_cohort, shift=0.01))
    with pytest.raises(dr.InputError, match="dict of posteriors"):
        dr.compare({"fit": small_fit}, small_cohort)
