"""The conclusions of the slides' two discussion pages, each tested against a run's tables.

A conclusion is tested cell by cell, for the cause that the slides show. "The landmark model" in a cell is the one
with the lowest MSEP there, failures included.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.study.present import words

CAUSE = "recurrence"
JOINT, LANDMARK_METHODS = "joint_marginal", ["naive", "two_stage", "pseudo_value"]
MUCH = 1.5  # the ratio of MSEP at which "comparable" ends and "much worse" begins
BIAS, COVERAGE = 0.02, (0.93, 0.97)
AGREES, PARTLY = 3 / 4, 1 / 2  # of the cells
_MSEP = "msep_with_failures"
_RIGHT, _ALL = "well_specified", "all"


class Finding(NamedTuple):
    """Whether a conclusion holds in each cell, the figures behind that, and where it is within Monte Carlo error."""

    holds: pd.Series
    text: str
    could_hold: pd.Series | None = None

    @property
    def verdict(self) -> str:
        """A shortfall that noise could explain is no disagreement."""
        if self.holds.mean() >= AGREES:
            return "agrees"
        if self.could_hold is not None and self.could_hold.mean() >= AGREES:
            return "undecided"
        return "partly agrees" if self.holds.mean() >= PARTLY else "differs"


class _NotRun(Exception):
    """The run lacks the scenario or the metric that a conclusion is about."""


def _span(values: pd.Series, form: str = ".2f") -> str:
    return f"{values.min():{form}} to {values.max():{form}}"


class _Run:
    def __init__(self, summary: pd.DataFrame, differences: pd.DataFrame) -> None:
        self.summary, self.differences = (table[table["cause"] == CAUSE] for table in (summary, differences))

    def get(self, scenario: str, metric: str, column: str = "value", paired: bool = False) -> pd.DataFrame:
        """Cells by methods."""
        table = self.differences if paired else self.summary
        if (rows := table[(table["scenario"] == scenario) & (table["metric"] == metric)]).empty:
            raise _NotRun(f"This run has no {metric} of {CAUSE} for the scenario {scenario}.")
        return rows.pivot(index=["landmark", "horizon"], columns="method", values=column)

    def of_best(self, scenario: str, metric: str, column: str = "value", paired: bool = False) -> pd.Series:
        """A column of each cell's best landmark model."""
        best = self.get(scenario, _MSEP)[LANDMARK_METHODS].fillna(np.inf).to_numpy().argmin(axis=1)
        table = self.get(scenario, metric, column, paired)[LANDMARK_METHODS]
        return pd.Series(table.to_numpy()[np.arange(len(best)), best], table.index)

    def ratio(self, scenario: str) -> pd.Series:
        return self.of_best(scenario, _MSEP) / self.get(scenario, _MSEP)[JOINT]

    def contest(self, scenario: str) -> tuple[pd.Series, pd.Series, str]:
        """The cells that each side wins by more than two Monte Carlo errors."""
        mean, se = (self.of_best(scenario, _MSEP, column, paired=True) for column in ("value", "mc_se"))
        joint, landmark = mean < -2 * se, mean > 2 * se
        text = (
            f"Cells with the lower MSEP: the joint model {joint.sum()}, the best landmark model "
            f"{landmark.sum()}. The latter's is {_span(self.ratio(scenario))} times the former's."
        )
        return joint, landmark, text

    def joint_better(self, scenario: str) -> Finding:
        joint, landmark, text = self.contest(scenario)
        return Finding(joint, text, ~landmark)

    def landmark_better(self, scenario: str) -> Finding:
        joint, landmark, text = self.contest(scenario)
        return Finding(landmark, text, ~joint)

    def comparable(self, scenario: str) -> Finding:
        return Finding(self.ratio(scenario).between(1 / MUCH, MUCH), self.contest(scenario)[2])

    def much_worse(self, scenario: str) -> Finding:
        ratio = self.get(scenario, _MSEP) / self.get(_RIGHT, _MSEP)
        text = (
            f"MSEP is {_span(ratio[JOINT])} times the well-specified one for the joint model, and "
            f"{_span(ratio['two_stage'])} for the two-stage. Each scenario has its own validation subjects: the "
            f"naive model, which is the same in both, gives {_span(ratio['naive'])}."
        )
        return Finding((ratio[[JOINT, "two_stage"]] > MUCH).stack(), text)

    def _auc_gaps(self) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Over all scenarios: the joint model's lead in AUC, that over its AUC - 1/2, and its log lead in MSEP."""
        if not len(names := self.summary["scenario"].unique()):
            raise _NotRun(f"This run has no cause named {CAUSE}.")
        lead = pd.concat({s: self.of_best(s, "expected_auc", paired=True) for s in names})
        skill = pd.concat({s: self.get(s, "expected_auc")[JOINT] - 0.5 for s in names})
        return lead, lead / skill, pd.concat({s: np.log(self.ratio(s)) for s in names})

    def auc_agrees(self) -> Finding:
        lead, _, msep = self._auc_gaps()
        text = f"The joint model's AUC less the best landmark model's is {_span(lead, '+.3f')}."
        return Finding(lead * msep > 0, text)

    def auc_less_sensitive(self) -> Finding:
        _, relative, msep = self._auc_gaps()
        text = (
            f"The median gap is {relative.abs().median():.1%} of the AUC's excess over 1/2, and "
            f"{np.expm1(msep.abs().median()):.0%} of the smaller MSEP."
        )
        return Finding(relative.abs() < msep.abs(), text)

    def _with_error(self, scenario: str, metric: str, methods: str | list[str]) -> tuple[Any, Any]:
        return self.get(scenario, metric)[methods], self.get(scenario, metric, "mc_se")[methods]

    def covers(self, scenario: str, method: str) -> Finding:
        (coverage, se), (low, high) = self._with_error(scenario, "coverage", method), COVERAGE
        text = f"Median coverage is {_span(coverage, '.1%')}, with Monte Carlo errors up to {se.max():.1%}."
        return Finding(coverage.between(low, high), text, coverage.between(low - 2 * se, high + 2 * se))

    def unbiased(self, scenario: str) -> Finding:
        bias, se = self._with_error(scenario, "relative_bias", JOINT)
        text = f"Median relative bias is {_span(bias, '+.1%')}, with Monte Carlo errors up to {se.max():.1%}."
        return Finding(bias.abs() < BIAS, text, bias.abs() < BIAS + 2 * se)

    def biased_early(self, scenario: str) -> Finding:
        bias, se = self._with_error(scenario, "relative_bias", LANDMARK_METHODS)
        early = bias.index.get_level_values("landmark").unique()[:2]
        bias, se = bias.loc[early], se.loc[early]
        spans = "; ".join(f"{words(method)} {_span(bias[method], '+.1%')}" for method in LANDMARK_METHODS)
        return Finding(
            (bias.abs() > np.maximum(BIAS, 2 * se)).stack(),
            f"Median relative bias at the first two: {spans}.",
            (bias.abs() + 2 * se > BIAS).stack(),
        )

    def shorter(self, scenario: str) -> Finding:
        length = self.get(scenario, "interval_length")
        ratio = length[LANDMARK_METHODS].min(axis=1) / length[JOINT]
        text = f"The shortest landmark interval is {_span(ratio)} times as long as the joint model's."
        return Finding(ratio > 1, text)


_WINS = "lower MSEP by over two Monte Carlo errors"
_COVERS = f"median coverage of {COVERAGE[0]:.0%} to {COVERAGE[1]:.0%}"
_STRONG = "Landmarking beats the joint model when the trajectory is strongly misspecified."

# The claim, the scenario that it is tested on, the criterion and the test.
_CLAIMS: list[tuple[str, str, str, Callable[[_Run, str], Finding]]] = [
    ("The joint model beats landmarking when well specified.", _RIGHT, _WINS, _Run.joint_better),
    ("It still does when the association is misspecified.", "no_slope", _WINS, _Run.joint_better),
    ("Both then predict much worse.", "no_slope", f"MSEP over {MUCH} times as large", _Run.much_worse),
    (
        "The two are comparable when hazards are far from proportional.",
        "non_proportional",
        f"MSEP within a factor of {MUCH}",
        _Run.comparable,
    ),
    (_STRONG, "biphasic", _WINS, _Run.landmark_better),
    (_STRONG, "spline", _WINS, _Run.landmark_better),
    ("The AUC orders the models as the MSEP does.", _ALL, "the same winner", lambda run, _: run.auc_agrees()),
    ("The AUC separates them less.", _ALL, "a smaller relative gap", lambda run, _: run.auc_less_sensitive()),
    ("The joint model's intervals cover well.", _RIGHT, _COVERS, partial(_Run.covers, method=JOINT)),
    ("The two-stage Cox model's intervals cover well.", _RIGHT, _COVERS, partial(_Run.covers, method="two_stage")),
    ("The joint model is unbiased.", _RIGHT, f"median relative bias under {BIAS:.0%}", _Run.unbiased),
    (
        "Landmark models are biased at early landmarks.",
        _RIGHT,
        f"median relative bias over {BIAS:.0%} and two Monte Carlo errors",
        _Run.biased_early,
    ),
    ("The joint model's intervals are shorter.", _RIGHT, "shorter than every landmark model's", _Run.shorter),
]


def conclusions(summary: pd.DataFrame, differences: pd.DataFrame) -> pd.DataFrame:
    """slides, criterion, holds_in, out_of, verdict, found, scenario. A verdict may also be "not run"."""
    run, rows = _Run(summary, differences), []
    for claim, scenario, criterion, test in _CLAIMS:
        try:
            found = test(run, scenario)
        except _NotRun as reason:
            rows.append((claim, criterion, 0, 0, "not run", str(reason), scenario))
            continue
        rows.append((claim, criterion, found.holds.sum(), len(found.holds), found.verdict, found.text, scenario))
    return pd.DataFrame(rows, columns=["slides", "criterion", "holds_in", "out_of", "verdict", "found", "scenario"])
