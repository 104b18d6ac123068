"""The verdicts on the slides' conclusions follow the tables, whichever way those point."""

import itertools

import pandas as pd
import pytest

from dynrisk.study.simulation.conclusions import conclusions

METHODS = ["joint_marginal", "naive", "two_stage", "pseudo_value"]


def verdicts(landmark_msep, coverage=0.95, se=0.01):
    """A made-up well-specified run, in which the joint model's MSEP is 1."""
    rows = []
    for method, landmark in itertools.product(METHODS, range(4)):
        msep = 1.0 if method == METHODS[0] else landmark_msep[landmark] + METHODS.index(method) - 1
        values = {"msep_with_failures": msep, "expected_auc": 0.8 - msep / 100, "coverage": coverage}
        rows += [(method, landmark, *item) for item in values.items()]
    table = pd.DataFrame(rows, columns=["method", "landmark", "metric", "value"])
    table = table.assign(scenario="well_specified", cause="recurrence", horizon=3, mc_se=se, replicates=9)
    joint = table.groupby(["landmark", "metric"])["value"].transform("first")
    differences = table.assign(value=joint - table["value"])
    return conclusions(table, differences, pd.DataFrame(columns=["scenario"]))[0].set_index("slides")["verdict"]


@pytest.mark.parametrize(
    ("msep", "se", "verdict"),
    [
        ([2, 2, 2, 2], 0.01, "agrees"),
        ([2, 2, 0.5, 0.5], 0.01, "partly agrees"),
        ([0.5, 0.5, 0.5, 2], 0.01, "differs"),
        ([2, 2, 2, 2], 0.6, "undecided"),
    ],
)
def test_a_win_needs_most_cells_and_more_than_noise(msep, se, verdict):
    assert verdicts(msep, se=se).iloc[0] == verdict


def test_poor_coverage_and_missing_scenarios_are_told():
    found = verdicts([2] * 4, coverage=0.9)
    assert found["The joint model's intervals cover well."] == "differs"
    assert found["Both then predict much worse."] == "not run"


def test_intervals_that_are_too_wide_do_not_cover_well():
    assert verdicts([2] * 4, coverage=0.95)["The joint model's intervals cover well."] == "agrees"
    assert verdicts([2] * 4, coverage=0.995)["The joint model's intervals cover well."] == "differs"
