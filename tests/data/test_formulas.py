"""Formulas give formulaic's and R's columns, and no text can make them run code or hang."""

import re

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from joint.references import FOLDER

import dynrisk as dr
from dynrisk.formulas.design import Design, multiply
from dynrisk.formulas.terms import both_sides, random_terms, right_side

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {
        **{name: RNG.uniform(1, 5, 60) for name in ("time", "x", "z", "my age")},
        "g": pd.Categorical(RNG.choice(["a", "b", "c"], 60)),
        "h": pd.Categorical(RNG.choice(["f", "m"], 60)),
        "k": RNG.integers(1, 4, 60).astype(float),
    }
)
SPLINES = pd.read_csv(FOLDER / "splines.csv")


def columns(formula, learning=TABLE, new=None):
    def arrays(table):
        return {
            name: values.array if values.dtype == "category" else values.to_numpy() for name, values in table.items()
        }

    design, new = (
        Design.learn(right_side(formula), arrays(learning), "time", learning.index),
        learning if new is None else new,
    )
    products = [a + b for a, b in zip(design.of_time, design.of_covariates)]
    return pd.DataFrame(multiply(products, arrays(new), design.memory, len(new)), columns=design.names)


@pytest.mark.parametrize(
    "formula",
    [
        *(
            "1",
            "time * x",
            "0 + time",
            "time - 1 + x",
            "(time + x + z) ** 2",
            "time * x * g",
            "g * h",
            "0 + g + h",
            "0 + g:h",
        ),
        *("x:g", "g / x", "g + g:h", "time:g + time:h", "`my age` * h", "log(x) + np.sqrt(z)", "I(x ** 2) + {x / z}"),
        *("center(x) * scale(z)", "poly(time, 3) * h", "I((1 + time) ** -1.2 - 1)"),
    ],
)
def test_columns_equal_formulaics_on_new_rows(formula):
    new = TABLE.iloc[5:25].reset_index(drop=True)
    ours, theirs = columns(f"~ {formula}", new=new), model_matrix(formula, TABLE).model_spec.get_model_matrix(new)
    assert sorted(ours.columns) == sorted(theirs.columns)
    np.testing.assert_allclose(ours[theirs.columns], theirs, atol=1e-12)  # rounding


@pytest.mark.parametrize(("formula", "names"), pd.read_csv(FOLDER / "contrasts.csv").to_numpy().tolist())
def test_categories_get_rs_columns(formula, names):
    table = TABLE.assign(a=pd.Categorical(np.resize(["p", "q", "r"], len(TABLE))))
    ours = [re.sub(r"\[(T\.)?|\]", "", name) for name in columns(formula, table)]
    assert sorted(sorted(name.split(":")) for name in ours) == sorted(sorted(n.split(":")) for n in names.split())


@pytest.mark.parametrize(
    "levels", [["female", "Male"], ["a", "B", "c"], ["Ärzte", "Bauern"], ["<65", ">75", "65-75"], [2, 10]]
)
def test_levels_are_in_dictionary_order(levels):
    found = columns("~ 0 + C(g)", pd.DataFrame({"g": levels[::-1]}))
    assert list(found) == [f"C(g)[{level}]" for level in levels]


def test_a_categorical_keeps_its_own_reference():
    table = pd.DataFrame({"g": pd.Categorical(["a", "Z"], categories=["Z", "a"])})
    assert list(columns("~ C(g)", table)) == ["Intercept", "C(g)[T.a]"]


@pytest.mark.parametrize("other", ["my age now", "my_age", "age", "a|b", "it's", "\u00b5mol", "class", "(x) + 1"])
def test_two_backticked_names_in_one_term(other):
    found = columns(f"~ 0 + I(`my age` * `{other}`) + `{other}`:`my age`", TABLE.assign(**{other: TABLE.z}))
    np.testing.assert_allclose(found.T, [TABLE["my age"] * TABLE.z] * 2)
    assert found.columns[1] == f"{other}:my age"


@pytest.mark.parametrize(
    ("grouped", "plain"),
    [
        ("~ time | id", "~ time"),
        ("~1|ID", "~ 1"),
        ("~ (time | id)", "~ time"),
        ("(1 + time | id)", "~ time"),
        ("~ 0 + ns(time, df=2) | `id`", "~ 0 + ns(time, df=2)"),
        ("~ (time + `a|b`) | id", "~ time + `a|b`"),
    ],
)
def test_random_effects_may_name_the_patient(grouped, plain):
    assert random_terms(grouped, "id") == random_terms(plain, "id") == right_side(plain)


@pytest.mark.parametrize(
    "formula", ["~ time | centre", "~ 1 | centre/id", "~ time || id", "~ (1 | id) + (0 + time | id)", "~ x + (1 | id)"]
)
def test_no_other_grouping_passes_for_the_patient(formula):
    with pytest.raises(dr.InputError, match="patient"):
        random_terms(formula, "id")


def test_a_bar_outside_the_random_effects_is_refused():
    for read, formula in (both_sides, "y ~ time | id"), (both_sides, "y ~ time + (1 | id)"), (right_side, "~ x | id"):
        with pytest.raises(dr.InputError, match="random="):
            read(formula)


@pytest.mark.parametrize("spline", ["ns(x, df=2)", "bs(x)"])
def test_a_spline_keeps_no_extreme_of_fewer_than_ten_patients(spline):
    def bounds(x, ids):
        return np.array(Design.learn(right_side(f"~ {spline}"), {"x": x}, "time", ids).memory[spline])[[0, -1]]

    x, ids = np.repeat(TABLE.x.to_numpy(), 12), np.repeat(np.arange(60), 12)
    margins = (bounds(x, ids) - [x.min(), x.max()]) * [-1, 1]
    assert (margins > 0).all() and (margins < x.std() / 100).all()
    np.testing.assert_allclose(bounds(x * 365.25, ids), bounds(x, ids) * 365.25)
    assert bounds(x, np.arange(len(x))).tolist() == [x.min(), x.max()]


def test_a_default_knot_is_no_patients_value():
    x = TABLE.x.to_numpy()[:59]
    _, knot, _ = Design.learn(right_side("~ ns(x, df=2)"), {"x": x}, "time", np.arange(59)).memory["ns(x, df=2)"]
    assert np.sort(x)[29] < knot < np.sort(x)[30]


def test_declared_categories_and_comparisons():
    found = columns("~ C(k, levels=[3, 1, 2]) + I(g == 'b') + I('M' == h) + I(x > 2)").to_numpy()[:, 1:]
    np.testing.assert_array_equal(found.T, [TABLE.k == 1, TABLE.k == 2, TABLE.g == "b", TABLE.h == "m", TABLE.x > 2])


@pytest.mark.parametrize("term", SPLINES.term.unique())
def test_bases_equal_rs_inside_and_outside_their_bounds(term):
    learning = pd.DataFrame({"x": [0, 0.1, 0.4, 0.4, 1, 1.7, 2.2, 3, 4.5, 5, 7.3, 9]})
    known = SPLINES[SPLINES.term == term].pivot(index="x", columns="column", values="value")
    if "bounds" not in term and "poly" not in term:
        term = f"{term[:-1]}, bounds=[0, 9])"
    found = columns(f"~ 0 + {term}", learning, pd.DataFrame({"x": known.index}))
    np.testing.assert_allclose(found, known, atol=1e-12)  # R prints 15 digits


@pytest.mark.parametrize(
    "term",
    [
        "open({path!r}, 'w')",
        "I(open({path!r}, 'w'))",
        "{{__import__('pathlib').Path({path!r}).touch()}}",
        "I(x.tofile({path!r}))",
        "np.save({path!r}, x)",
        "I([open({path!r}, 'w') for _ in x])",
        "I((lambda: open({path!r}, 'w'))())",
        "ns(x, df=open({path!r}, 'w'))",
        "ns(x, **open({path!r}, 'w'))",
        "I(x - x.mean())",
        "I(x[0])",
    ],
)
def test_a_formula_cannot_run_code(term, tmp_path):
    term = term.format(path=str(tmp_path / "touched"))
    for settings_ in (
        {"marker": f"y ~ {term}"},
        {"marker": f"{term} ~ 1"},
        {"hazard": f"~ {term}"},
        {"association_factor": term},
    ):
        with pytest.raises(dr.InputError):
            dr.JointModel(**{"marker": "y ~ 1", **settings_})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "formula",
    [
        "*".join(f"x{i}" for i in range(40)),
        "*".join(f"(a{i} + b{i})" for i in range(40)),
        ":".join(f"(a{i} + b{i})" for i in range(40)),
        "(((a + b + c + d + e + f + g + h + i + j + k + l + m + n) ** 3) ** 3) ** 3",
        "x ** 9999999999",
        "(x + z) ** (99)",
        "I(x + 9 ** 9 ** 9 ** 9)",
        "I(x + 'a' * 9999999999)",
        "I(" + "-" * 1500 + "x)",
        "I(" + "+".join("x" * 900) + ")",
        "(" * 900 + "x" + ")" * 899,
        "bs(" * 7 + "x" + ", df=50)" * 7,
        "I(x + [[[1], [1]], [[1], [1]]])",
        "I([x, x])",
        "ns(x, df=1e9)",
        "ns(x, knots=z)",
        "poly(x, 1e9)",
        "C(x):C(z)",
        "x + " * 1000 + "x",
    ],
    ids=lambda formula: formula[:30],
)
def test_a_formula_cannot_hang_or_fill_the_memory(formula):
    with pytest.raises(dr.InputError):
        columns(f"~ {formula}")


@pytest.mark.parametrize(
    "term", ["log(x - 3)", "I(g == 'd')", "I('d' == g)", "C(k, levels=[1, 2])", "I(time * x)", "log(g)"]
)
def test_terms_with_no_meaning_are_refused(term):
    with pytest.raises(dr.InputError, match="term"):
        columns(f"~ {term}")


PIECES = [
    "x",
    "g",
    "time",
    "1",
    "0",
    "2",
    "+",
    "-",
    "*",
    ":",
    "/",
    "**",
    "(",
    ")",
    "ns(",
    "I(",
    "C(",
    ",",
    "[",
    "]",
    "|",
    "~",
    ".",
    "`",
    "{",
    "}",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join))
def test_any_text_gives_finite_columns_or_an_input_error(text):
    try:
        found = columns(f"~ {text}")
    except dr.InputError as error:
        assert str(error)
    except KeyError as error:  # a model checks the columns' names before it gets here
        assert error.args[0] not in TABLE
    else:
        assert len(found) == len(TABLE) and np.isfinite(found.to_numpy(float)).all()
