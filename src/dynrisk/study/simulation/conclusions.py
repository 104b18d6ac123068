"""The conclusions of the slides' two discussion pages, each tested against a run's tables.

A conclusion is tested cell by cell, for the cause that the slides show. "The landmark model" in a cell is the one
with the lowest MSEP there, failures included.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.study.methods import NAMES
from dynrisk.study.simulation.contests import CELL, JOINT, LANDMARK_METHODS, MSEP, contests, wins

CAUSE = "recurrence"
MUCH = 1.5  # the ratio of MSEP at which "comparable" ends and "much worse" begins
BIAS, COVERAGE = 0.02, (0.93, 0.97)
AGREES, PARTLY = 3 / 4, 1 / 2  # of the cells
_RIGHT, _ALL = "well_specified", "all"


class Finding(NamedTuple):
    """Whether a conclusion holds in each cell, in sum, and where it is within Monte Carlo error.

    `figures` has the numbers behind each cell, unless the table of contests already prints them.
    """

    holds: pd.Series
    text: str
    could_hold: pd.Series | None = None
    figures: dict[str, pd.Series] | None = None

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
        self.contests = contests(self.summary, self.differences).set_index(CELL)

    def get(self, scenario: str, metric: str, column: str = "value") -> pd.DataFrame:
        """Cells by methods."""
        rows = self.summary[self.summary["metric"] == metric]
        if (rows := rows if scenario == _ALL else rows[rows["scenario"] == scenario]).empty:
            raise _NotRun("This run lacks the scenario, or its intervals.")
        return rows.pivot(index=CELL, columns="method", values=column)

    def contest(self, scenario: str) -> tuple[pd.DataFrame, str]:
        cells = self.contests.loc[self.get(scenario, MSEP).index]
        joint, landmark = ((cells["winner"] == side).sum() for side in ("joint", "landmark"))
        return cells, (
            f"The joint model wins {joint} cells and the best landmark model {landmark}. The latter's MSEP is "
            f"{_span(cells['ratio'])} times the former's."
        )

    def better(self, scenario: str, side: str) -> Finding:
        cells, text = self.contest(scenario)
        return Finding(cells["winner"] == side, text, cells["winner"].isin([side, "neither"]))

    def comparable(self, scenario: str) -> Finding:
        cells, text = self.contest(scenario)
        return Finding(cells["ratio"].between(1 / MUCH, MUCH), text)

    def much_worse(self, scenario: str) -> Finding:
        ratio = self.get(scenario, MSEP) / self.get(_RIGHT, MSEP).rename(index={_RIGHT: scenario})
        text = (
            f"On the same subjects, MSEP is {_span(ratio[JOINT])} times the well-specified one for the joint model, "
            f"and {_span(ratio['two_stage'])} for the two-stage."
        )
        both = ratio[[JOINT, "two_stage"]].stack()
        return Finding(both > MUCH, text, figures={"MSEP over the well-specified one": both})

    def _auc_lead(self) -> pd.Series:
        """The joint model's expected AUC less the best landmark model's."""
        cells = self.contest(_ALL)[0]
        paired = self.differences[self.differences["metric"] == "expected_auc"]
        return cells[["method"]].reset_index().merge(paired).set_index(CELL)["value"]

    def auc_agrees(self, _: str) -> Finding:
        lead, ratio = self._auc_lead(), self.contest(_ALL)[0]["ratio"]
        text = f"The joint model's expected AUC less the best landmark model's is {_span(lead, '+.3f')}."
        return Finding(lead * np.log(ratio) > 0, text, figures={"lead in expected AUC": lead, "ratio of MSEP": ratio})

    def auc_less_sensitive(self, _: str) -> Finding:
        auc_gap = self._auc_lead().abs() / (self.get(_ALL, "expected_auc")[JOINT] - 0.5)
        msep_gap = np.expm1(np.log(self.contest(_ALL)[0]["ratio"]).abs())
        text = (
            f"The median gap is {auc_gap.median():.1%} of the expected AUC's excess over 1/2, and "
            f"{msep_gap.median():.0%} of the smaller MSEP."
        )
        figures = {"relative gap in expected AUC": auc_gap, "relative gap in MSEP": msep_gap}
        return Finding(auc_gap < msep_gap, text, figures=figures)

    def _with_error(self, scenario: str, metric: str, methods: str | list[str]) -> tuple[Any, Any]:
        return self.get(scenario, metric)[methods], self.get(scenario, metric, "mc_se")[methods]

    def covers(self, scenario: str, method: str) -> Finding:
        (coverage, se), (low, high) = self._with_error(scenario, "coverage", method), COVERAGE
        text = f"Median coverage is {_span(coverage, '.1%')}, with Monte Carlo errors up to {se.max():.1%}."
        could_hold = coverage.between(low - 2 * se, high + 2 * se)
        return Finding(coverage.between(low, high), text, could_hold, {"coverage": coverage, "error": se})

    def unbiased(self, scenario: str) -> Finding:
        bias, se = self._with_error(scenario, "relative_bias", JOINT)
        text = f"Median relative bias is {_span(bias, '+.1%')}, with Monte Carlo errors up to {se.max():.1%}."
        return Finding(bias.abs() < BIAS, text, bias.abs() < BIAS + 2 * se, {"relative bias": bias, "error": se})

    def biased_early(self, scenario: str) -> Finding:
        bias, se = self._with_error(scenario, "relative_bias", LANDMARK_METHODS)
        landmarks = bias.index.get_level_values("landmark")
        early = landmarks.isin(landmarks.unique()[:2])
        spans = "; ".join(
            f"{NAMES[method].lower()} {_span(bias[early][method], '+.1%')}" for method in LANDMARK_METHODS
        )
        bias, se = bias[early].stack(), se[early].stack()
        return Finding(
            bias.abs() > np.maximum(BIAS, 2 * se),
            f"Median relative bias at the first two: {spans}.",
            bias.abs() + 2 * se > BIAS,
            {"relative bias": bias, "error": se},
        )

    def shorter(self, scenario: str) -> Finding:
        length = self.get(scenario, "interval_length")
        ratio = length[LANDMARK_METHODS].min(axis=1) / length[JOINT]
        text = f"The shortest landmark interval is {_span(ratio)} times as long as the joint model's."
        return Finding(ratio > 1, text, figures={"ratio of lengths": ratio})


_WINS = "lower MSEP by over two Monte Carlo errors"
_COVERS = f"median coverage of {COVERAGE[0]:.0%} to {COVERAGE[1]:.0%}"
_STRONG = "Landmarking beats the joint model when the trajectory is strongly misspecified."

# The claim, the scenario that it is tested on, the criterion and the test.
_CLAIMS: list[tuple[str, str, str, Callable[[_Run, str], Finding]]] = [
    ("The joint model beats landmarking when well specified.", _RIGHT, _WINS, partial(_Run.better, side="joint")),
    ("It still does when the association is misspecified.", "no_slope", _WINS, partial(_Run.better, side="joint")),
    ("Both then predict much worse.", "no_slope", f"MSEP over {MUCH} times as large", _Run.much_worse),
    (
        "The two are comparable when hazards are far from proportional.",
        "non_proportional",
        f"MSEP within a factor of {MUCH}",
        _Run.comparable,
    ),
    (_STRONG, "biphasic", _WINS, partial(_Run.better, side="landmark")),
    (_STRONG, "spline", _WINS, partial(_Run.better, side="landmark")),
    ("The AUC orders the models as the MSEP does.", _ALL, "the same winner by expected AUC", _Run.auc_agrees),
    ("The AUC separates them less.", _ALL, "a smaller relative gap in expected AUC", _Run.auc_less_sensitive),
    ("The joint model's intervals cover well.", _RIGHT, _COVERS, partial(_Run.covers, method=JOINT)),
    ("The two-stage model's intervals cover well.", _RIGHT, _COVERS, partial(_Run.covers, method="two_stage")),
    ("The joint model is unbiased.", _RIGHT, f"median relative bias under {BIAS:.0%}", _Run.unbiased),
    (
        "Landmark models are biased at early landmarks.",
        _RIGHT,
        f"median relative bias over {BIAS:.0%} and two Monte Carlo errors",
        _Run.biased_early,
    ),
    ("The joint model's intervals are shorter.", _RIGHT, "shorter than every landmark model's", _Run.shorter),
]


def sweep_in_words(sweep: pd.DataFrame) -> str:
    """For one scenario's sweep, the cells that landmarking wins at each value."""
    counts = wins(sweep, "value")
    won = ", ".join(f"{count} at {value:g}" for value, count in counts["landmark"].items())
    return f"{sweep['label'].iloc[0]}: of {counts.iloc[0].sum()} cells, landmarking wins {won}."


def conclusions(
    summary: pd.DataFrame, differences: pd.DataFrame, sweep: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The verdicts, and the evidence: each cell's figures for the tests that no other table prints.

    A verdict may also be "not run". A contest in a scenario that has a sweep gets none: that would judge an assumption.
    """
    run, rows, evidence = _Run(summary, differences), [], []
    for number, (claim, scenario, criterion, test) in enumerate(_CLAIMS, 1):
        row = {"test": number, "slides": claim, "scenario": scenario, "criterion": criterion}
        try:
            found = test(run, scenario)
        except _NotRun as reason:
            rows.append(row | {"verdict": "not run", "found": str(reason)})
            continue
        if not found.figures and len(swept := sweep[sweep["scenario"] == scenario]):
            rows.append(row | {"verdict": "see the sweep", "found": sweep_in_words(swept), "table": "sweep"})
            continue
        counts = {"holds_in": found.holds.sum(), "out_of": len(found.holds)}
        table = "evidence" if found.figures else "contests"
        rows.append(row | counts | {"verdict": found.verdict, "found": found.text, "table": table})
        if found.figures:
            cells = pd.DataFrame(found.figures).assign(test=number, holds=found.holds).reset_index()
            evidence.append(cells.melt([c for c in cells if c not in found.figures], var_name="quantity"))
    verdicts = ["test", "slides", "scenario", "criterion", "holds_in", "out_of", "verdict", "found", "table"]
    figures = ["test", *CELL, "method", "holds", "quantity", "value"]
    return pd.DataFrame(rows, columns=verdicts), pd.concat(evidence or [pd.DataFrame()]).reindex(columns=figures)
