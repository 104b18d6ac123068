import numpy as np
import pytest

import dynrisk as dr
from dynrisk.plots.style import label, marker_axis, panels

LABELS = {"bili": "Bilirubin (mg/dl)", "year": "Time (years)", "age_c": "Age (years)", "sex": "Sex", "f": "female"}


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("bili", "Bilirubin (mg/dl)"),
        ("log(bili)", "log Bilirubin (mg/dl)"),
        ("ns(year, knots=[1], bounds=[0, 2.7])[2]", "Time, spline 2"),
        ("age_c:sex[f]", "Age \N{MULTIPLICATION SIGN} Sex: female"),
        ("value(bili):log1p(year)", "Bilirubin, value \N{MULTIPLICATION SIGN} log1p Time"),
        ("change(bili, over=1)", "Bilirubin, change over 1"),
        ("log(crp)", "log(crp)"),
        ("death: any cause", "death: any cause"),
    ],
)
def test_a_term_is_labelled_from_its_columns(term, text):
    with dr.plots.set_labels(LABELS):
        assert label(term) == text
    assert label("bili") == "bili"


def test_labels_must_be_text():
    with pytest.raises(dr.InputError, match="dict of text"):
        dr.plots.set_labels({"bili": 3})


@pytest.mark.parametrize(
    ("expression", "forward"),
    [
        ("log(bili)", np.log),
        ("log10(bili)", np.log10),
        ("log1p(bili)", np.log1p),
        ("log(bili + 0.1)", lambda x: np.log(x + 0.1)),
        ("sqrt(bili)", np.sqrt),
        ("bili", np.asarray),
    ],
)
def test_a_marker_is_drawn_in_its_own_unit(expression, forward):
    figure, axes = panels(1, 1)
    ax, values = axes[0, 0], np.array([0.4, 2.0, 25.0])
    with dr.plots.set_labels(LABELS):
        own_scale = marker_axis(ax, expression)
    (line,) = ax.plot([0, 1, 2], own_scale(forward(values)))
    figure.draw_without_rendering()
    np.testing.assert_allclose(line.get_ydata(), values)
    assert ax.get_ylabel() == "Bilirubin (mg/dl)"
    low, high = ax.get_ylim()
    assert low < 0.4 < 25 < high < 40
    assert 3 <= sum(low <= tick <= high for tick in ax.get_yticks()) <= 8
