"""The outcomes of a simulated trial. Each is a ratio of two sums over patients."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

_RESAMPLES = 500

Ratios = dict[str, tuple[pd.Series, pd.Series]]


def visit_ratios(arm: pd.DataFrame) -> Ratios:
    """The numerator and denominator of each outcome of `ScheduleTrial.follow`."""
    alarmed, one = arm.alarm.notna(), pd.Series(1, arm.index)
    return {
        "visits_per_year": (arm.visits, arm.end),
        "visits_to_alarm_per_year": (arm.visits_to_alarm, arm.alarm.fillna(arm.end)),
        "visits_to_alarm": (arm.visits_to_alarm, one),
        "events_caught": (alarmed & arm.event, arm.event),
        "warning_time": ((arm.end - arm.alarm).where(arm.event).fillna(0), alarmed & arm.event),
        "false_alarms": (arm.false_alarm, arm.event_free),
        "brier": (arm.squares, arm.checks),
    }


def losses(arm: pd.DataFrame, visit_cost: float, false_alarm_cost: float) -> pd.Series:
    """Each patient's loss, as `optimal_schedule` counts it. The first visit is no policy's choice, and is free."""
    missed = arm.event & arm.alarm.isna()
    return missed + visit_cost * (arm.visits_to_alarm - 1) + false_alarm_cost * arm.false_alarm


def _estimates(ratios: Ratios) -> dict[str, tuple[float, np.ndarray]]:
    """Each outcome, and each patient's influence on it: the root of their summed squares is its standard error."""
    result = {}
    for name, pair in ratios.items():
        top, bottom = (values.to_numpy(dtype=float) for values in pair)
        total = bottom.sum() or np.nan
        result[name] = top.sum() / total, (top - top.sum() / total * bottom) / total
    return result


def compare_arms(
    arm: pd.DataFrame, others: Mapping[str, pd.DataFrame], ratios: Callable[[pd.DataFrame], Ratios] = visit_ratios
) -> pd.DataFrame:
    """metric, value, mc_se: the arm's outcomes, and as `_vs_NAME` their paired differences from each of `others`."""
    ours = _estimates(ratios(arm))
    rows = [(name, value, np.linalg.norm(influence)) for name, (value, influence) in ours.items()]
    for label, other in others.items():
        rows += [
            (f"{name}_vs_{label}", ours[name][0] - value, np.linalg.norm(ours[name][1] - influence))
            for name, (value, influence) in _estimates(ratios(other)).items()
        ]
    return pd.DataFrame(rows, columns=["metric", "value", "mc_se"])


def at_equal_events(
    sweeps: Mapping[str, Sequence[pd.DataFrame]], reference: pd.DataFrame, seed: int
) -> dict[str, pd.DataFrame]:
    """Each policy's outcomes where it catches as many events as the reference; and under "reference", that arm's own.

    A policy's settings trace a curve, in order of their visits, which is read where it first reaches the reference's
    share of events. Nothing is extrapolated: if the cheapest setting already does, the outcomes are that setting's,
    and if none does they are NaN. Row 0 is the estimate. The rest are bootstrap resamples, which the policies share.
    """
    n = len(reference)
    counts = np.vstack([np.ones(n), np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), _RESAMPLES)])
    names = list(visit_ratios(reference))
    visits, caught = names.index("visits_to_alarm"), names.index("events_caught")

    def resampled(arm: pd.DataFrame) -> np.ndarray:
        sums = np.array(list(visit_ratios(arm).values()), dtype=float) @ counts.T
        with np.errstate(invalid="ignore"):
            return (sums[:, 0] / sums[:, 1]).T

    def read(curve: np.ndarray, target: float) -> np.ndarray:
        curve = curve[np.argsort(curve[:, visits])]
        if not (reached := curve[:, caught] >= target).any():
            return np.full(len(names), np.nan)
        if reached[0]:
            return curve[0]
        below, above = curve[reached.argmax() - 1], curve[reached.argmax()]
        return below + (target - below[caught]) / (above[caught] - below[caught]) * (above - below)

    own = resampled(reference)
    result = {"reference": pd.DataFrame(own, columns=names)}
    for policy, arms in sweeps.items():
        curves = np.stack([resampled(arm) for arm in arms], axis=1)
        result[policy] = pd.DataFrame(list(map(read, curves, own[:, caught])), columns=names)
    return result
