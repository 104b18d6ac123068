"""A cohort's marker values, summarised for a figure."""

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.numerics.splines import natural_splines

_MOST_LINES = 500


def trajectory_table(cohort: Cohort, marker: str) -> pd.DataFrame:
    """outcome, patients, marker, line, time, value. Line 0 is a spline through all values; the others are patients.

    It holds no ids. Of more than 500 patients with one outcome, an evenly spaced 500 are listed.
    """
    histories, parts = Inputs.learn(cohort, [Reading.of(marker)], ())[1], []
    for code, outcome in [*enumerate(cohort.causes, 1), (0, "censored")]:
        group = histories.take(cohort.cause == code)
        if not len(group.time):
            continue
        shown = group.take(np.unique(np.linspace(0, len(group) - 1, _MOST_LINES).astype(int)))
        lines = [pd.DataFrame({"line": shown.patient + 1, "time": shown.time, "value": shown.value})]
        if len(knots := np.unique(np.quantile(group.time, [0, 1 / 3, 2 / 3, 1]))) > 1:
            grid = np.linspace(0, np.quantile(group.time, 0.99), 40)
            seen, wanted = (np.column_stack([np.ones_like(t), natural_splines(t, knots)]) for t in (group.time, grid))
            lines.append(
                pd.DataFrame({"line": 0, "time": grid, "value": wanted @ np.linalg.lstsq(seen, group.value)[0]})
            )
        parts.append(pd.concat(lines).assign(outcome=outcome, patients=len(group), marker=marker))
    return pd.concat(parts, ignore_index=True)
