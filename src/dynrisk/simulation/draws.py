"""Draws of what lies behind a simulated cohort: covariates, their changes, random effects and event times.

Event times come from a fine grid, and not from the prediction kernels.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.covariates import typed
from dynrisk.cohort.histories import Changes, Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.cohort.time import after, latest_row
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.structure import Structure
from dynrisk.numerics.ragged import ranks
from dynrisk.runtime import groups

Drawn = Any
"""Values, or a function `(rng, n)` that draws them for n patients."""

Changing = Mapping[str, tuple[Drawn, Drawn]]
"""Covariate -> the times since entry at which it changes, and its new values."""

AT_ONCE = 4096
_CELLS = 256  # the hazard is constant within each: cumulative hazards are within about 1e-4 of their value
_CELLS_IN_A_SEGMENT = 16  # of the baseline, where its knots are so close that it would have under a quarter of these
_BARREN_ROUNDS = 10  # of about AT_ONCE tries each, so that a chance of 1 in 4,000 still succeeds


def drawn_values(given: Drawn, rng: np.random.Generator, n: int, name: str, dtype: Any = None) -> np.ndarray:
    """One value for each patient."""
    values = _array(given, rng, n, name, dtype)
    if values.shape not in ((), (n,)):
        raise InputError(f"{name} needs one value, or one for each of the {n} patients; it has shape {values.shape}.")
    return np.broadcast_to(values, n)


def drawn_rows(given: Drawn, rng: np.random.Generator, n: int, name: str) -> np.ndarray:
    """A row of times for each patient."""
    times = _array(given, rng, n, name, float)
    if times.ndim not in (1, 2) or (times.ndim == 2 and len(times) != n) or np.isneginf(times).any():
        raise InputError(f"{name} is a list of times, or one row of them for each patient.")
    return np.broadcast_to(times, (n, times.shape[-1]))


def _array(given: Drawn, rng: np.random.Generator, n: int, name: str, dtype: Any = None) -> np.ndarray:
    values = given(rng, n) if callable(given) else given
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError):
        raise InputError(f"{name} needs an array of numbers, not {values!r:.200}.") from None


def draw_covariates(
    inputs: Inputs,
    covariates: Mapping[str, Drawn] | pd.DataFrame | None,
    changes: Changing,
    entry: np.ndarray,
    rng: np.random.Generator,
) -> Histories:
    """Patients with ids from 1, and no visits."""
    n = len(entry)
    ids = np.arange(1, n + 1)
    given = {} if covariates is None else {name: drawn_values(covariates[name], rng, n, name) for name in covariates}
    table = pd.DataFrame(given, index=range(n))
    first = {name: typed(column(table, name, "covariates"), ids, levels) for name, levels in inputs.levels.items()}
    if fixed := [name for name in changes if name not in inputs.varying]:
        raise InputError(
            f"changes names {first_few(fixed)}, but the covariates that can change in this model are: "
            f"{first_few(inputs.varying, 25) or 'none'}. See varying= in with_parameters."
        )
    if not changes:
        return Histories(ids, first)
    records = {name: _records(name, pair, column(table, name), entry, rng) for name, pair in changes.items()}
    keys = pd.concat([rows.loc[rows.time > entry[rows.patient], ["patient", "time"]] for rows in records.values()])
    keys = keys.drop_duplicates().sort_values(["patient", "time"])
    patient, time, then = keys.patient.to_numpy(), keys.time.to_numpy(), {}
    for name, rows in records.items():
        values = typed(rows.value.rename(name), ids[rows.patient], inputs.levels[name])
        then[name] = values[latest_row(rows.patient.to_numpy(), rows.time.to_numpy(), patient, time)]
    return Histories(ids, first, changes=Changes(patient, time, then))


def _records(name: str, pair: Any, first: pd.Series, entry: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """A covariate's value from entry and from each change, by patient and time."""
    n, what = len(entry), f"changes[{name!r}]"
    try:
        when, new = pair
        when, new = _array(when, rng, n, what, float), _array(new, rng, n, what)
        when, new, _ = np.broadcast_arrays(*(a if a.ndim == 2 else a.reshape(-1, 1) for a in (when, new, entry)))
    except (TypeError, ValueError):
        raise InputError(
            f"{what} is a pair of times and new values. Each is one value, one for each of the {n} patients, "
            "or a row for each."
        ) from None
    time = entry[:, None] + when
    if not (when > 0).all():
        raise InputError(f"The times in {what} count from entry, and must be above 0.")
    patient, place = np.nonzero(np.isfinite(time))
    later = pd.DataFrame({"patient": patient, "time": time[patient, place], "value": new[patient, place]})
    rows = pd.concat([pd.DataFrame({"patient": np.arange(n), "time": entry, "value": first}), later])
    return rows.sort_values(["patient", "time"], ignore_index=True)


def draw_patients(truth: JointPredictor, histories: Histories, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each patient's path, event time and cause, from the model's start."""
    n, trajectory = len(histories), truth.structure.trajectory
    beta, _, root = trajectory.split(truth.theta)
    path = trajectory.coefficients(histories, beta, rng.standard_normal((n, len(root))) @ root.T)
    thresholds, choices = rng.exponential(size=n), rng.random(n)
    events = [_events(truth, histories.take(g), path[g], thresholds[g], choices[g]) for g in groups(n, AT_ONCE)]
    return path, *map(np.concatenate, zip(*events))


def event_free_at(
    entry: np.ndarray, truth: JointPredictor, histories: Histories, rng: np.random.Generator
) -> list[np.ndarray]:
    """The same given no event by `entry`: each patient is drawn again until they have none."""
    waiting, barren, found = np.arange(len(entry)), 0, list[list[np.ndarray]]()
    while len(waiting):
        tried = waiting.repeat(min(-(-AT_ONCE // len(waiting)), 2 ** len(found)))
        drawn = draw_patients(truth, histories.take(tried), rng)
        survived = np.flatnonzero(after(drawn[1], entry[tried]))
        done, first = np.unique(tried[survived], return_index=True)
        found.append([done, *(values[survived[first]] for values in drawn)])
        waiting = np.setdiff1d(waiting, done)
        barren = 0 if len(done) else barren + (len(tried) >= AT_ONCE)
        if barren == _BARREN_ROUNDS:
            raise InputError(
                f"Under this model patients {first_few(histories.ids[waiting])} are almost never event-free at their "
                f"entry, such as {entry[waiting[0]]:.6g}. Let them enter earlier, or lower the hazard."
            )
    patient, *columns = map(np.concatenate, zip(*found))
    return [values[np.argsort(patient)] for values in columns]


def _edges(structure: Structure, changes: Changes, n: int) -> np.ndarray:
    """Of cells that are equal on the baseline's scale, and split where a hazard jumps: (patients or 1, cells + 1)."""
    baseline = structure.baseline
    knots = baseline.scaled(baseline.breaks)
    close = np.diff(knots) * _CELLS < (knots[-1] - knots[0]) * _CELLS_IN_A_SEGMENT / 4
    within = np.linspace(knots[:-1][close], knots[1:][close], _CELLS_IN_A_SEGMENT + 1)
    places = np.union1d(np.linspace(knots[0], knots[-1], _CELLS + 1), within)
    edges = np.union1d(baseline.unscaled(places), structure.corners)[None]
    if not len(changes.time):
        return edges
    counts = np.bincount(changes.patient, minlength=n)
    own = np.full((n, counts.max()), baseline.end)
    own[ranks(counts)] = np.minimum(changes.time, baseline.end)
    return np.sort(np.hstack([edges.repeat(n, axis=0), own]))


def _events(
    truth: JointPredictor, histories: Histories, path: np.ndarray, thresholds: np.ndarray, choices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The time at which each cumulative hazard reaches its threshold, and a cause in proportion to the hazards then."""
    edges, patients = _edges(truth.structure, histories.changes, len(histories)), np.arange(len(histories))
    log_hazards = truth.structure.log_hazards(truth.theta, histories, path, (edges[:, 1:] + edges[:, :-1]) / 2)
    hazards = np.exp(np.clip(log_hazards, -300, 300))
    totals = hazards @ np.ones(len(truth.causes))
    before = np.pad((totals * np.diff(edges)).cumsum(axis=1), ((0, 0), (1, 0)))
    cell = (before[:, 1:-1] < thresholds[:, None]).sum(axis=1)
    start = np.broadcast_to(edges, before.shape)[patients, cell]
    time = start + (thresholds - before[patients, cell]) / totals[patients, cell]
    shares = hazards[patients, cell].cumsum(axis=1)
    cause = 1 + (shares < choices[:, None] * shares[:, -1:]).sum(axis=1)
    seen = thresholds <= before[:, -1]
    return np.where(seen, time, np.inf), np.where(seen, cause, 0)
