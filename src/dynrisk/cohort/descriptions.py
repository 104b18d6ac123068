"""A cohort's marker values, summarised for a figure."""

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.covariates import looks_categorical
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.cohort.laboratory import beyond_limits
from dynrisk.cohort.readings import Reading
from dynrisk.io.columns import column
from dynrisk.numerics.splines import natural_splines

_MOST_LINES = 500
_MOST_BINS, _VISITS_IN_A_BIN = 12, 40


def trajectory_table(cohort: Cohort, marker: str | Reading) -> pd.DataFrame:
    """outcome, patients, marker, line, time, value, censoring. Line 0 is a spline through all values; the others are
    patients. For signs and grades there is only line 0, with the share of visits at each `level` in spans of time.

    It holds no ids. Of more than 500 patients with one outcome, an evenly spaced 500 are listed.
    """
    inputs, histories = Inputs.learn(cohort, [_as_it_looks(cohort, marker) if isinstance(marker, str) else marker], ())
    parts, levels = [], inputs.markers[0].levels
    for code, outcome in [*enumerate(cohort.causes, 1), (0, "censored")]:
        group = histories.take(cohort.cause == code)
        if len(group.time):
            table = _shares(group, levels) if levels else _lines(group)
            parts.append(table.assign(outcome=outcome, patients=len(group), marker=inputs.marker))
    return pd.concat(parts, ignore_index=True)


def _as_it_looks(cohort: Cohort, expression: str) -> Reading:
    """A column of words, or of 0 and 1, is read as grades."""
    if not cohort.rows.has(expression):
        return Reading.of(expression)
    values = column(cohort.rows.table, expression).dropna()
    graded = set(values) == {0, 1} or (looks_categorical(values) and not beyond_limits(values)[0].any())
    plain = expression if expression.isidentifier() else f"`{expression}`"
    return Reading.of(plain, family="ordinal" if graded else "gaussian")


def _lines(group: Histories) -> pd.DataFrame:
    shown = group.take(np.unique(np.linspace(0, len(group) - 1, _MOST_LINES).astype(int)))
    columns = {"line": shown.patient + 1, "time": shown.time, "value": shown.value, "censoring": shown.censoring}
    lines = [pd.DataFrame(columns)]
    if len(knots := np.unique(np.quantile(group.time, [0, 1 / 3, 2 / 3, 1]))) > 1:
        grid = np.linspace(np.quantile(group.time, 0.01), np.quantile(group.time, 0.99), 40)
        seen, wanted = (np.column_stack([np.ones_like(t), natural_splines(t, knots)]) for t in (group.time, grid))
        smooth = wanted @ np.linalg.lstsq(seen, group.value)[0]
        lines.append(pd.DataFrame({"line": 0, "time": grid, "value": smooth, "censoring": 0}))
    return pd.concat(lines)


def _shares(group: Histories, levels: tuple[str, ...]) -> pd.DataFrame:
    """Spans hold about equally many visits, and stand at their mean time."""
    bins = int(np.clip(len(group.time) // _VISITS_IN_A_BIN, 2, _MOST_BINS))
    span = np.searchsorted(np.quantile(group.time, np.arange(1, bins) / bins), group.time)
    at_level = pd.DataFrame(group.value[:, None] == np.arange(len(levels))).assign(time=group.time)
    shares = at_level.groupby(span).mean().melt("time", var_name="level")
    return shares.assign(line=0, level=np.array(levels, dtype=object)[shares["level"].astype(int)])
