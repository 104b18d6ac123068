"""Many patients' pictures: each marker's path and each cause's risk curve."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from dynrisk.clinic.picture import Curve, Panel, Ticks, plain_ticks, round_numbers, transformed_ticks
from dynrisk.clinic.roster import Roster, in_whole_days
from dynrisk.clinic.settings import Settings
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.errors import InputError
from dynrisk.formulas.expressions import evaluate, variables

_PATH_POINTS = 13
_STEPS = np.arange(1, 7) / 6
_DRAWS, _PARTICLES = 128, 512  # limits are then within about a line's width
_RISK_TITLE = "Risk from today, with 95% limits"


def _axis(inputs: Inputs, reading: Reading) -> tuple[str, str, Callable[[float, float], Ticks]]:
    """A marker's title, what its curve is, and its ticks: in its own unit, if it is a transform of one column."""
    name, *others = variables(reading.expression)
    if reading.family == "binomial":
        return reading.name, f"probability of {reading.levels[1]}", lambda *_: [(0, "0%"), (0.5, "50%"), (1, "100%")]
    if reading.levels:
        return reading.name, "mean grade", lambda *_: list(enumerate(reading.levels))
    if not others and reading.expression.strip("`") != name:
        with suppress(InputError):  # where it is not defined for every positive value
            ticks = transformed_ticks(lambda values: evaluate(reading.expression, {name: values}, inputs.memory)[:, 0])
            return name, "underlying level", ticks
    return reading.expression.strip("`"), "underlying level", plain_ticks


def _padded(values: np.ndarray) -> tuple[float, float]:
    margin = 0.06 * (np.ptp(values) or 1.0)
    return values.min() - margin, values.max() + margin


def pictures(settings: Settings, roster: Roster, histories: Histories, waits: np.ndarray) -> list[list[Panel]]:
    """For patients with a risk. The curves run over the horizon, or the longest wait if that is longer."""
    model, ids = settings.model, histories.ids
    today, reach = roster.today[ids].to_numpy(), max(settings.horizon, settings.longest_wait or 0)
    end = np.minimum(today + reach, model.follow_up)
    start = np.where(histories.n_visits > 0, np.inf, today)
    np.minimum.at(start, histories.patient, histories.time)
    times = np.linspace(start, end, _PATH_POINTS, axis=1)
    paths = np.stack(model.marker_values(histories, today, times, 0.95, 0, _PARTICLES), axis=2)
    horizons = np.union1d(reach * _STEPS, settings.horizon)
    risks = model.predict(roster.rows(ids), roster.today[ids], horizons, draws=_DRAWS)[["risk", "lower", "upper"]]
    risks = risks.to_numpy().reshape(len(ids), len(model.causes), len(horizons), 3)
    last = today + in_whole_days(end - today, roster.calendar)
    whole, ahead = _time_ticks(roster, ids, start, last), _time_ticks(roster, ids, today, last)

    result: list[list[Panel]] = [[] for _ in ids]
    for number, reading in enumerate(model.inputs.markers):
        title, meaning, ticks = _axis(model.inputs, reading)
        own = histories.of_marker(number)
        rows = np.searchsorted(own.patient, np.arange(len(ids) + 1))
        for i, panels in enumerate(result):
            time, value, side = (column[rows[i] : rows[i + 1]] for column in (own.time, own.value, own.censoring))
            y_range = _padded(np.concatenate([paths[i, number].ravel(), value, np.arange(len(reading.levels))]))
            curve, points = Curve(f"{meaning}, with 95% limits", times[i], *paths[i, number]), zip(time, value, side)
            x_range, marks = (start[i], end[i]), [(today[i], "Today")]
            panels.append(Panel(title, x_range, y_range, whole[i], ticks(*y_range), [curve], marks, list(points)))
    for i, panels in enumerate(result):
        curves = [_risk_curve(cause, today[i], horizons, risk) for cause, risk in zip(model.causes, risks[i])]
        top = float(np.clip(1.1 * max(curve.upper.max() for curve in curves), 1, 100))
        y_ticks = [(value, f"{value:g}%") for value in round_numbers(0, top)]
        marks = [(today[i] + waits[i], "See by")] if waits[i] > 0 else []
        panels.append(Panel(_RISK_TITLE, (today[i], end[i]), (0, top), ahead[i], y_ticks, curves, marks))
    return result


def _time_ticks(roster: Roster, ids: np.ndarray, start: np.ndarray, end: np.ndarray) -> list[Ticks]:
    if roster.calendar is None:
        return list(map(plain_ticks, start, end))
    times = np.linspace(start, end, 3, axis=1)
    names = np.reshape([str(moment)[:16] for moment in roster.moments(ids.repeat(3), times.ravel())], times.shape)
    return [list(zip(own, own_names)) for own, own_names in zip(times, names)]


def _risk_curve(cause: str, today: float, horizons: np.ndarray, risks: np.ndarray) -> Curve:
    """In percent, from 0 today to the last horizon within follow-up. `risks` has a row for each horizon."""
    known = ~np.isnan(risks[:, 0])
    return Curve(cause, today + np.append(0, horizons[known]), *100 * np.vstack([np.zeros(3), risks[known]]).T)
