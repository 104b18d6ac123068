"""The outcomes of a trial of schedules. Each is a ratio of two sums over patients."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

_RESAMPLES = 500


def _ratios(arm: pd.DataFrame) -> dict[str, tuple[pd.Series, pd.Series]]:
    alarmed = arm.alarm.notna()
    return {
        "visits_per_year": (arm.visits, arm.end),
        "visits_to_alarm_per_year": (arm.visits_to_alarm, arm.alarm.fillna(arm.end)),
        "events_caught": (alarmed & arm.event, arm.event),
        "warning_time": ((arm.end - arm.alarm).where(arm.event).fillna(0), alarmed & arm.event),
        "false_alarms": (arm.false_alarm, ~arm.event),
        "brier": (arm.squares, arm.checks),
    }


def _estimates(arm: pd.DataFrame) -> dict[str, tuple[float, np.ndarray]]:
    """Each outcome, and each patient's influence on it: the root of their summed squares is its standard error."""
    result = {}
    for name, pair in _ratios(arm).items():
        top, bottom = (values.to_numpy(dtype=float) for values in pair)
        total = bottom.sum() or np.nan
        result[name] = top.sum() / total, (top - top.sum() / total * bottom) / total
    return result


def compare_arms(arm: pd.DataFrame, fixed: pd.DataFrame, equal_visits: pd.DataFrame) -> pd.DataFrame:
    """metric, value, mc_se: the arm's outcomes, and their paired differences from two fixed schedules."""
    ours = _estimates(arm)
    rows = [(name, value, np.linalg.norm(influence)) for name, (value, influence) in ours.items()]
    for suffix, other in ("_vs_fixed", _estimates(fixed)), ("_vs_equal_visits", _estimates(equal_visits)):
        rows += [
            (name + suffix, ours[name][0] - value, np.linalg.norm(ours[name][1] - influence))
            for name, (value, influence) in other.items()
        ]
    return pd.DataFrame(rows, columns=["metric", "value", "mc_se"])


def visits_saved(
    sweep: Sequence[pd.DataFrame], fixed: pd.DataFrame, visits: str, seed: int
) -> tuple[float, float, float]:
    """The share of the fixed schedule's `visits` that a policy saves while catching as many events.

    The policy's settings trace a curve, which is read where it first reaches the fixed schedule's share of events.
    Nothing is extrapolated: if the cheapest setting already does, the saving is that setting's, and if none does it
    is NaN. Returns the saving, its bootstrap standard error, and the share of resamples that have one.
    """
    n = len(fixed)
    counts = np.vstack([np.ones(n), np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), _RESAMPLES)])

    def resampled(name: str) -> np.ndarray:
        pairs = np.array([_ratios(arm)[name] for arm in (fixed, *sweep)], dtype=float)
        with np.errstate(invalid="ignore"):
            return (pairs[:, 0] @ counts.T / (pairs[:, 1] @ counts.T)).T

    savings = np.full(len(counts), np.nan)
    for r, (rates, caught) in enumerate(zip(resampled(visits), resampled("events_caught"))):
        order = 1 + np.argsort(rates[1:])
        if (reached := caught[order] >= caught[0]).any():
            pair = order[max(reached.argmax() - 1, 0) : reached.argmax() + 1]
            savings[r] = 1 - np.interp(caught[0], caught[pair], rates[pair]) / rates[0]
    crossed = np.isfinite(savings[1:])
    return savings[0], savings[1:][crossed].std(ddof=1) if crossed.sum() > 1 else np.nan, crossed.mean()
