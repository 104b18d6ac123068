"""What all simulated schedules share: the check of their design, and a visit that measures every marker."""

from dataclasses import replace
from typing import Any

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.joint.prediction import JointPredictor
from dynrisk.simulation.cohorts import Population


def start_of(model: JointPredictor) -> float:
    """The time at which the model's follow-up starts."""
    return 0.0


def require_alarm_design(model: JointPredictor, duration: float, horizon: float, threshold: float) -> None:
    """Refuse a schedule whose last alarms would speak of times past the model's follow-up."""
    length = finite_number(duration, "duration", positive=True) + finite_number(horizon, "horizon", positive=True)
    if finite_number(threshold, "threshold", positive=True) >= 1:
        raise InputError(f"threshold is a risk between 0 and 1, such as 0.15, not {threshold!r}.")
    if not at_or_before(start_of(model) + length, model.follow_up):
        raise InputError(
            f"duration plus horizon is {length:g}, but the model's follow-up lasts only "
            f"{model.follow_up - start_of(model):.6g}. Shorten one of them."
        )


def require_same_data(truth: JointPredictor, model: JointPredictor) -> None:
    """Refuse a model that could not read the truth's patients."""
    if not isinstance(model, JointPredictor) or not set(model.inputs.levels) <= set(truth.inputs.levels):
        raise InputError("model must be one fitted joint model, with no covariate that the truth lacks.")


def measured(
    population: Population, patients: np.ndarray, time: np.ndarray | float, rng: np.random.Generator
) -> np.ndarray:
    """Every marker's value at a visit: shape (patients, markers).

    Errors are drawn for the whole population, so a patient's error does not depend on who else is seen.
    """
    noise = rng.standard_normal(len(population.path))[patients]
    return population.measure(patients, np.broadcast_to(time, len(patients)), noise)[:, None]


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
