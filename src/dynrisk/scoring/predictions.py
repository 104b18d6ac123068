"""Tables of predictions, lined up with a cohort's patients."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, folded, labels, locate, numbers, offence

COLUMNS = ["id", "cause", "landmark", "horizon", "risk"]
MOST_REPEATS = 1000
MOST_CELLS = 1000


class Target(NamedTuple):
    """What a risk is the risk of: one cause in one cell. `cause` is 1 + its position among the cohort's causes."""

    cause: int
    landmark: float
    horizon: float


def check_models(models: Any, cohort: Any) -> None:
    """Refuse anything but a dict by model name and a cohort."""
    if not isinstance(models, Mapping) or not models:
        raise InputError(f"Expected a dict by model name, as in {{'joint': ...}}, not {type(models).__name__}.")
    if not isinstance(cohort, Cohort):
        raise InputError(f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...).")


def risks_by_cell(name: str, table: pd.DataFrame, cohort: Cohort, repeats: int = 0) -> dict[Target, np.ndarray]:
    """For each cell of a table from `predict`, risks of shape (repeats, patients); NaN where the table has none.

    A column `repeat` tells the repeats of a cross-validation apart. Given their number, absent ones are NaN too.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The risks of {name!r} must be a table from predict, not {type(table).__name__}.")
    whose, causes, *quantities = (column(table, c, f"the risks of {name!r}") for c in COLUMNS)
    ids, patient = whose.to_numpy(), locate(whose, cohort.ids)
    if (patient < 0).any():
        raise InputError(
            f"The risks of {name!r} have patients who are not in the cohort: {first_few(ids[patient < 0])}."
        )
    text, known = labels(causes), {folded(cause): k for k, cause in enumerate(cohort.causes, start=1)}
    cause = np.array([*(known.get(folded(c), 0) for c in text.categories), 0])[text.codes]
    landmark, horizon, risk = (numbers(values, ids) for values in quantities)
    checks = [
        (causes, cause == 0, f"one of the cohort's, {first_few(cohort.causes, 10)}"),
        (quantities[0], ~(landmark >= 0), "at least 0"),
        (quantities[1], ~(horizon >= 0), "at least 0"),
        (quantities[2], (risk < 0) | (risk > 1 + 1e-9), "from 0 to 1"),  # a sum may round to above 1
    ]
    for values, bad, rule in checks:
        if bad.any():
            raise InputError(f"Each {values.name} of {name!r} must be {rule}, not {offence(values, bad, ids)}.")
    repeat = np.zeros(len(table), dtype=int)
    if "repeat" in table:
        number = numbers(table["repeat"], ids)
        if (bad := ~np.isin(number, np.arange(1, MOST_REPEATS + 1))).any():
            found = offence(table["repeat"], bad, ids)
            raise InputError(f"Each repeat of {name!r} must be a whole number from 1 to {MOST_REPEATS:,}, not {found}.")
        repeat = number.astype(int) - 1 if repeats else np.unique(number, return_inverse=True)[1]
    shape = (max(repeats, repeat.max(initial=0) + 1), len(cohort))
    result, cells = {}, pd.Series(risk).groupby([cause, landmark, horizon]).indices.values()
    alone = sum(len(rows) == 1 for rows in cells)
    if len(cells) > MOST_CELLS or alone > max(len(cells) / 2, 10):
        raise InputError(
            f"The risks of {name!r} lie in {len(cells):,} cells of cause, landmark and horizon, {alone:,} of them with "
            f"one patient. Scores need landmarks that patients share, and at most {MOST_CELLS:,} cells."
        )
    for rows in cells:
        cell = Target(int(cause[rows[0]]), float(landmark[rows[0]]), float(horizon[rows[0]]))
        places = repeat[rows] * len(cohort) + patient[rows]
        if (twice := np.flatnonzero(np.bincount(places) > 1)).size:
            raise InputError(
                f"{name!r} has several risks at landmark {cell.landmark:g} and horizon {cell.horizon:g} "
                f"for patients {first_few(cohort.ids[twice % len(cohort)])}."
            )
        result[cell] = np.full(shape, np.nan)
        result[cell].flat[places] = risk[rows]
    return result
