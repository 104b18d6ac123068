"""What fitted landmark models share in what they report."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from dynrisk.cohort.cohort import Cohort
from dynrisk.errors import ConvergenceWarning, InputError, first_few, warn
from dynrisk.markers.summary import Label, labelled
from dynrisk.prediction.predictor import Estimate

OUTLASTS = "the window outlasts follow-up"
CELL_COLUMNS = ["landmark", "horizon", "cause", "n_at_risk", "n_used", "events", "flag"]


class Coefficients(NamedTuple):
    """One regression for each cause. The arrays are (causes, columns), and `labels` name the columns."""

    labels: list[Label]
    used: np.ndarray
    estimate: np.ndarray
    se: np.ndarray
    flags: Sequence[str]

    def table(self, causes: Sequence[str], interval: float) -> pd.DataFrame:
        """A summary with a row for each column that a cause uses. Those of a flagged cause are NaN."""
        cause, column = np.nonzero(self.used)
        flags = np.array(self.flags, dtype=object)[cause]
        estimate, se = (np.where(flags == "", values[self.used], np.nan) for values in (self.estimate, self.se))
        margin = ndtri((1 + interval) / 2) * se
        p = 2 * ndtr(-np.abs(estimate / se))
        labels = [self.labels[c]._replace(cause=causes[k]) for k, c in zip(cause.tolist(), column.tolist())]
        return labelled(
            labels, estimate=estimate, se=se, lower=estimate - margin, upper=estimate + margin, p=p, flag=flags
        )


def size_of(cohort: Cohort) -> tuple[int, dict[str, int]]:
    """The number of patients, and of each cause's events."""
    return len(cohort), {cause: int((cohort.cause == k).sum()) for k, cause in enumerate(cohort.causes, 1)}


def refuse_options(options: Mapping[str, Any]) -> None:
    """Those of joint models have no meaning here."""
    if options:
        raise InputError(f"A landmark model has no option {first_few(options)}.")


def checked(
    estimate: Estimate,
    flags: np.ndarray,
    supported: np.ndarray,
    causes: Sequence[str],
    horizons: np.ndarray,
    landmark: float | np.ndarray,
    ids: np.ndarray,
) -> Estimate:
    """NaN, with a warning, for the risks that have `flags` (causes, horizons) and for those not `supported`."""
    flagged = flags != ""
    thin = ~supported & ~flagged
    if not (flagged.any() or thin.any()):
        return estimate
    where = f"At landmark {first_few(f'{s:g}' for s in np.unique(landmark))}"
    cells = np.array([[f"{cause} within {horizon:g}" for horizon in horizons] for cause in causes])
    if flagged.any():
        listed = "; ".join(f"{cell} ({flag})" for cell, flag in zip(cells[flagged], flags[flagged]))
        warn(
            f"{where} these risks are NaN: {listed}. Try fewer terms, a longer window or another landmark.",
            ConvergenceWarning,
        )
    if thin.any():
        warn(
            f"{where} the risk of {first_few(cells[thin.any(axis=0)])} is NaN for patients "
            f"{first_few(ids[thin.any(axis=(1, 2))])}. Their stratum had fewer than ten patients or two such events, "
            "or was not followed for so long. Merge it with another.",
            ConvergenceWarning,
        )
    return Estimate(*np.where(flagged | thin, np.nan, estimate))
