"""Several markers, and markers that are signs, grades or counts."""

import numpy as np
import pandas as pd
import pytest

import dynrisk as dr
from dynrisk.cohort.inputs import Inputs, Reading

SUBJECTS = pd.DataFrame({"id": [1, 2], "event_time": 9, "status": [1, 0]})


def visits(**columns):
    return pd.DataFrame({"id": [1, 1, 2, 2], "time": [0, 1, 0, 1], **columns})


def learn(values, family, levels=(), expression="y"):
    return Inputs.learn(dr.Cohort(visits(y=values), SUBJECTS), [Reading("y", expression, family, levels)], [])


@pytest.mark.parametrize(
    "values",
    [
        [0, 1, 1, 0],
        [False, True, True, False],
        ["No", "yes", "Y ", "n"],
        ["absent", "present", "+", "neg"],
        ["0", 1.0, "TRUE", "no"],
    ],
)
def test_signs_as_people_type_them(values):
    inputs, histories = learn(values, "binomial")
    assert histories.value.tolist() == [0, 1, 1, 0]
    assert inputs.read(visits(y=["YES", 0, 1, "negative"])).value.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        ([1, 0, 0.5, 0], ()),
        (["severe", "None", "mild", "none"], ()),
        (["Stage IV", "stage I", "Stage III", "stage I"], ()),
        (["G10", "G1", "G2", "G1"], ()),
        (["2+", "neg", "trace", "neg"], ()),
        (pd.Categorical(list("acbc"), list("cdba"), ordered=True), ()),
        (["red", "green", "Amber", "green"], ("green", "amber", "red")),
    ],
)
def test_grades_are_put_in_order(values, levels):
    inputs, histories = learn(values, "ordinal", levels)
    assert histories.value.tolist() == [2, 0, 1, 0]
    assert inputs.read(visits(y=np.array(inputs.markers[0].levels)[[1, 1, 2, 0]])).value.tolist() == [1, 1, 2, 0]


def test_a_sign_from_an_expression():
    inputs, histories = learn([1, 5, 3, 2], "binomial", expression="I(y > 2)")
    assert histories.value.tolist() == [0, 1, 1, 0]
    assert inputs.read(visits(**{"I(y > 2)": ["1", "0", "0", "1"]})).value.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("values", "family", "levels", "message"),
    [
        ([0, 1, 2, 0], "binomial", (), r"'2' \(patients 2\)"),
        (["no", "maybe", "yes", "no"], "binomial", (), r"'maybe' \(patients 1\)"),
        ([1, 1, 1, 1], "binomial", (), "always '1'"),
        (["red", "green", "amber", "red"], "ordinal", (), r"Marker\(levels="),
        ([1, 2, 3, 7], "ordinal", (1, 2, 3), r"'7' \(patients 2\), but its levels are 1, 2, 3"),
        ([0, 1, 2.5, 3], "poisson", (), r"'2.5' \(patients 2\)"),
        ([0, -1, 2, 3], "negative_binomial", (), r"'-1' \(patients 1\)"),
        ([0, 1, 0, 1], "binomial", (0, 1, 2), "has two"),
        ([0, 1, 0, 1], "gamma", (), "family is one of"),
    ],
)
def test_a_value_that_the_family_cannot_have_is_named(values, family, levels, message):
    with pytest.raises(dr.InputError, match=message):
        learn(values, family, levels)


@pytest.mark.parametrize("long", [False, True])
def test_markers_on_their_own_visits_raise_no_warning(long):
    table = visits(a=[1, None, 3, 4], b=["yes", "no", None, None])
    if long:
        table = table.melt(["id", "time"], var_name="test").dropna()
    cohort = dr.Cohort(table, SUBJECTS, analyte="test" if long else None)
    inputs, histories = Inputs.learn(cohort, [Reading.of("log(a)"), Reading.of("b", family="binomial")], [])
    assert histories.marker.tolist() == [0, 1, 1, 0, 0]
    assert histories.n_visits.tolist() == [2, 2]
    assert inputs.read(table.query("id == 2")).marker.tolist() == [0, 0]
    assert [inputs.number_of(name) for name in ("a", "log(a)", "B")] == [0, 0, 1]
    if long:
        assert len(Inputs.learn(cohort, [Reading.of("a")], [])[1].value) == 3
    with pytest.warns(dr.DataWarning, match="no column for the marker b"):
        assert inputs.read(visits(a=2)).marker.tolist() == [0] * 4


def test_two_results_of_two_markers_at_one_time_are_two_visits():
    cohort = dr.Cohort(visits(a=[1, 2, 3, 4], b=[1, 2, 3, None]).assign(time=0), SUBJECTS)
    assert Inputs.learn(cohort, [Reading.of("a"), Reading.of("b")], [])[1].n_visits.tolist() == [2, 2]
