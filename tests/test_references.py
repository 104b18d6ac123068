"""Against R and the authors' printed risks. tests/reference/README.md says where each value comes from."""

import pytest
from joint import references

with_prostate_data = pytest.mark.skipif(
    not (references.PROSTATE / "joint_ml.json").exists(), reason="DYNRISK_PROSTATE_DATA does not name the authors' data"
)


def assert_agrees_with_jm(found, errors=True):
    # JM stops a little short of the maximum, which also moves its estimates and their errors.
    assert -0.1 < found["loglik"] < 0.3
    assert found["estimates"] < 0.3
    assert found["errors"] < 0.1 or not errors


@pytest.mark.parametrize("association", references.ASSOCIATIONS)
def test_pbc_fits_agree_with_jm(association):
    # JM's standard errors for the slope alone are no reference: see the README.
    assert_agrees_with_jm(references.pbc_from_jm(association), errors=association != "slope")


@pytest.mark.parametrize("association", ["value", "value+slope"])
def test_pbc_posteriors_converge_and_agree_with_jmbayes2(association, pbc_posterior):
    posterior = pbc_posterior if association == "value+slope" else references.pbc_posterior(association)
    assert posterior.rhat.max() < 1.01 and posterior.ess.min() >= 400
    found = references.from_jmbayes2(posterior, association)
    assert found["means"] < 0.35 and found["sds"] < 0.2  # the priors differ, most of all for D


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")  # one albumin and one protime lie far from the others
def test_the_posterior_with_three_markers_agrees_with_jmbayes2():
    name = "three_markers"
    posterior = references.panel_model(name).sample(references.pbc_cohort(), seed=1, progress=False)
    assert posterior.rhat.max() < 1.01
    found = references.panel_from_jmbayes2(posterior, name)
    assert found["means"] < 0.35 and found["D means"] < 0.6  # the priors differ, most of all for D
    assert found["sds"] < 0.2 and found["D sds"] < 0.2


def test_the_fit_with_a_binary_marker_agrees_with_jmbayes2s_posterior():
    """Sampling this model is slow, so checks/references.py compares our own posterior."""
    fit = references.panel_model("binary_marker").fit(references.pbc_cohort(), progress=False)
    found = references.panel_from_jmbayes2(fit, "binary_marker")
    assert found["means"] < 0.35 and found["D means"] < 0.6 and found["sds"] < 0.2


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
def test_three_markers_associations_agree_with_joinerml():
    assert references.from_joinerml() < 0.3  # its baseline is Cox's, and its EM is by Monte Carlo


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
@pytest.mark.parametrize("name", references.MIXED_MODELS)
def test_each_familys_mixed_model_agrees_with_r(name):
    found = references.family_from_r(name)
    # We allow each of 312 patients a quadrature error of 3e-4, and R has its own.
    assert abs(found["loglik"]) < 0.1 and found["errors"] < 0.02
    # R's censored fit has not settled: from 11 nodes to 15 its log-likelihood still rises by 0.13, towards ours.
    assert found["estimates"] < (0.1 if name == "censored" else 0.05)


def test_pbc_risks_agree_with_monte_carlo_at_jmbayes2s_means(pbc_posterior):
    found = references.from_pbc_risks(pbc_posterior)
    assert found["mean"] < 0.012 and found["largest"] < 0.05  # theirs are at one theta, under other priors


@with_prostate_data
def test_competing_risks_agree_with_jm_and_the_published_risks():
    found = references.from_prostate()
    assert_agrees_with_jm(found)
    assert found["risks"] < 0.005  # as far as JM's early stop moves them
    assert found["limits"] < 0.15  # theirs come from 1,000 draws


@with_prostate_data
@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
@pytest.mark.parametrize("kind", ["naive", "two_stage", "pseudo_value"])
def test_landmark_risks_agree_with_r(kind):
    assert references.from_prostate_landmarks(kind)["risks"] < 1e-4  # R's stopping rules


@with_prostate_data
@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
def test_two_stage_risks_and_limits_agree_with_the_published():
    found = references.from_prostate_landmarks("two_stage", printed=True)
    assert found["risks"] < 1e-4
    assert found["limits"] < 0.25  # both sides are random here: 500 draws against their 1,000
