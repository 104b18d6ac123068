"""What all simulated schedules share: the check of their design, and a visit that measures every marker."""

from dataclasses import replace
from typing import Any

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError, first_few
from dynrisk.joint.prediction import JointPredictor
from dynrisk.simulation.cohorts import Population


def require_alarm_design(
    model: JointPredictor, start: float, duration: float, horizon: float, threshold: float
) -> None:
    """Refuse a schedule that starts before the model's follow-up, or whose last alarms speak of times past it."""
    length = finite_number(duration, "duration", positive=True) + finite_number(horizon, "horizon", positive=True)
    if finite_number(threshold, "threshold", positive=True) >= 1:
        raise InputError(f"threshold is a risk between 0 and 1, such as 0.15, not {threshold!r}.")
    if not (at_or_before(model.start, start) and at_or_before(start + length, model.follow_up)):
        raise InputError(
            f"From its start, duration plus horizon run from {start:g} to {start + length:g}. That must lie within "
            f"the model's follow-up, {model.start:.6g} to {model.follow_up:.6g}."
        )


def marker_columns(truth: JointPredictor, model: JointPredictor) -> list[int]:
    """Where the model's markers are among the truth's. A model that could not read the truth's patients is refused."""
    if not isinstance(model, JointPredictor) or not set(model.inputs.levels) <= set(truth.inputs.levels):
        raise InputError("model must be one fitted joint model, with no covariate that the truth lacks.")
    true, read = ([(m.expression.strip("`"), len(m.levels)) for m in each.inputs.markers] for each in (truth, model))
    if missing := [expression for expression, levels in read if (expression, levels) not in true]:
        raise InputError(f"The truth has no marker {first_few(missing)}, or none with as many levels as the model's.")
    return [true.index(marker) for marker in read]


def event_free_at(population: Population, start: float) -> Population:
    """Those who can enter a trial then."""
    if not (free := population.event_time > start).any():
        raise InputError(f"No simulated patient is event-free at the start, {start:g}. Draw more, or start earlier.")
    hidden = {name: getattr(population, name)[free] for name in ("path", "event_time", "cause")}
    return replace(population, histories=population.histories.take(free), **hidden)


def measured(
    population: Population, patients: np.ndarray, time: np.ndarray | float, rng: np.random.Generator
) -> np.ndarray:
    """Every marker's value at a visit: shape (patients, markers).

    Errors are drawn for the whole population, so a patient's error does not depend on who else is seen.
    """
    noise = rng.standard_normal((len(population.path), len(population.truth.inputs.markers)))[patients]
    return population.measure(patients, np.broadcast_to(time, len(patients)), noise)


def with_visit(histories: Histories, patients: np.ndarray, time: np.ndarray | float, values: np.ndarray) -> Histories:
    """The histories with one more visit, later than all before, for `patients` (rising positions)."""
    n, markers = values.shape
    new = {
        "patient": np.repeat(patients, markers),
        "time": np.repeat(np.broadcast_to(time, n), markers),
        "value": values.ravel(),
        "marker": np.tile(np.arange(markers), n),
        "censoring": np.zeros(values.size, dtype=int),
    }
    places = np.searchsorted(histories.patient, new["patient"], side="right")
    columns: dict[str, Any] = {name: np.insert(getattr(histories, name), places, rows) for name, rows in new.items()}
    return replace(histories, **columns)
