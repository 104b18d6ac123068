"""The figures of one patient show the numbers that `predict` and `plan_visits` give."""

import numpy as np
import pandas as pd
import pytest
from joint import examples

import dynrisk as dr

PATIENT = pd.DataFrame(
    {"id": 7, "time": [0, 1, 2], "crp": ["<2", "3", "8"], "pain": ["none", None, "severe"], "treated": 0}
)


@pytest.fixture(scope="module")
def model():
    markers = ["log(crp) ~ time", dr.Marker("pain ~ 1", family="ordinal", levels=["none", "mild", "severe"])]
    return dr.JointModel(markers, hazard="~ treated").with_parameters(
        marker={"crp": {"Intercept": 1, "time": 0.2}, "pain": {"Intercept": 0}},
        sigma=0.3,
        cuts=[1],
        covariance=np.eye(2),
        hazard={"death": {"treated": -1}},
        association={"death": {"value(crp)": 0.5, "value(pain)": 0.3}},
        baseline={"death": -3},
        varying=["treated"],
        follow_up=10,
    )


def drawn(ax, name):
    return next(line for line in ax.lines if line.get_label() == name).get_xydata()


def test_each_marker_is_on_its_own_scale(model):
    with dr.plots.set_labels({"crp": "CRP (mg/l)"}):
        crp, pain, risk = dr.plots.prediction(model, PATIENT, 2, 3, given={"treated": 1}).axes
    assert crp.get_ylabel() == "CRP (mg/l)"
    np.testing.assert_allclose(drawn(crp, "Visit"), [[1, 3], [2, 8]])
    np.testing.assert_allclose(drawn(crp, "Below the detection limit"), [[0, 2]])
    assert [tick.get_text() for tick in pain.get_yticklabels()] == ["none", "mild", "severe"]
    expected = model.predict_marker(PATIENT, 2, 5).value
    np.testing.assert_allclose(
        [np.log(drawn(crp, "Expected value")[-1, 1]), drawn(pain, "Expected value")[-1, 1]], expected
    )
    treated = model.predict(PATIENT, 2, 3, given={"treated": 1}).risk.item()
    np.testing.assert_allclose(drawn(risk, "Risk of death")[-1], [5, treated], atol=2e-4)  # the quadrature's error


def test_risk_over_visits_is_that_of_predict(model):
    risk = dr.plots.risk_over_visits(model, PATIENT, 3).axes[-1]
    expected = model.predict(PATIENT, "visits", 3)[["landmark", "risk"]]
    np.testing.assert_array_equal(drawn(risk, "Risk of death"), expected)


def test_no_risk_is_drawn_for_the_dead_or_for_several(model):
    with pytest.raises(dr.InputError, match="had an event"):
        dr.plots.prediction(model, PATIENT.assign(event_time=2.5, status="death"), 3, 1)
    with pytest.raises(dr.InputError, match="one patient"):
        dr.plots.risk_over_visits(model, pd.concat([PATIENT, PATIENT.assign(id=8)]), 1)


def test_a_plan_names_its_candidates():
    plan = dr.plan_visits(examples.truth(), examples.patient(), 2, 2, min_survival=0.8, max_wait=1, steps=4)
    gains = dr.plots.plan(plan, name_time="{:.3f}".format).axes[-1]
    ((gain, row),) = drawn(gains, "Proposed")
    assert gains.get_yticklabels()[int(row)].get_text() == ", ".join(f"{time:.3f}" for time in plan.times)
    assert gain == plan.candidates.query("best").ekl.item() and gains.get_title() == "10 of 16 candidates"


def test_a_plan_to_see_the_patient_now_has_no_candidates():
    plan = dr.plan_visits(examples.truth(), examples.patient(), 2, min_survival=0.9999, max_wait=1)
    figure = dr.plots.plan(plan)
    assert len(figure.axes) == 2 and "see now" in figure.get_suptitle()
