"""The calibration curve: observed incidence against mean risk, in groups of rising risk."""

from collections.abc import Iterator

import numpy as np

from dynrisk.scoring.censoring import WindowOutcomes
from dynrisk.scoring.metrics import weighted_mean

COLUMNS = ["group", "n", "n_cases", "predicted", "observed", "lower", "upper"]


def calibration_curve(
    risk: np.ndarray, time: np.ndarray, cause: np.ndarray, code: int, end: float, groups: int, z: float
) -> Iterator[tuple[float, ...]]:
    """A row of `COLUMNS` for each quantile group of risk. Equal risks share a group."""
    edges = np.quantile(risk, np.arange(1, groups) / groups, method="inverted_cdf")
    group = np.searchsorted(edges, risk, side="left")
    for number, members in enumerate((group == g for g in np.unique(group)), start=1):
        window = WindowOutcomes(time[members], cause[members], end)
        case = window.cause == code
        observed = observed_incidence(case, window, z) if window.observable else (np.nan,) * 3
        yield number, int(members.sum()), int(case.sum()), float(risk[members].mean()), *observed


def observed_incidence(case: np.ndarray, window: WindowOutcomes, z: float) -> tuple[float, float, float]:
    """The Aalen-Johansen estimate, with Wilson's limits at the sample size that gives its variance.

    Where it is 0 or 1 it has no variance, and that size is the number of patients whose outcome is known.
    """
    observed, known = weighted_mean(case, window), ~window.censored
    p = min(observed.estimate, 1.0)
    mixed = 0 < case.sum() < known.sum()
    size = len(case) * p * (1 - p) / observed.influence.var() if mixed else known.sum()
    shrink = z**2 / size
    centre, half = p + shrink / 2, np.sqrt(shrink * (p * (1 - p) + shrink / 4))
    return (
        p,
        float(np.clip((centre - half) / (1 + shrink), 0, p)),
        float(np.clip((centre + half) / (1 + shrink), p, 1)),
    )
