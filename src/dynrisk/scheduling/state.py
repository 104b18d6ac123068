"""A patient's state: the few numbers about their coming hazard on which the optimal schedule acts."""

from functools import cache
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.joint.forecast import particles
from dynrisk.joint.prediction import JointPredictor
from dynrisk.joint.time_nodes import forecast_batch
from dynrisk.numerics.rules import quasi_normals

_RISK_ERROR = 1e-4
_LEAST_PARTICLES = 32
_LEAST_PROBABILITY = 1e-12  # a smaller one is lost in the rounding of 1 - p


class State(NamedTuple):
    """The risk of any event within the horizon (patients), and the features (patients, 5).

    They are the root of that risk, the SD of the log hazard, the mean and SD of its slope, and the correlation of the
    two. The risk stands for the mean log hazard, since it is what sounds an alarm.
    """

    risk: np.ndarray
    features: np.ndarray


def alarm_risk(
    model: JointPredictor, histories: Histories, today: np.ndarray, horizon: float | np.ndarray
) -> np.ndarray:
    """The risk that an alarm is judged by: of any event within `horizon`, at the model's estimate.

    `today` is one time for each patient, or one for all.
    """
    batch = forecast_batch(model.structure, histories, np.linspace(today, today + horizon, 3, axis=1), 4)
    batch.calibrate(lambda: batch.incidence(model.theta), _RISK_ERROR, (6, 3))
    return batch.incidence(model.theta).sum(axis=(1, 2, 3))


@cache
def _balanced_normals(dimension: int) -> np.ndarray:
    """A few points whose mean, covariance and skewness are exactly those of the standard normal."""
    half = quasi_normals(max(_LEAST_PARTICLES // 2, 4 * dimension), dimension, 0)
    half = np.linalg.solve(np.linalg.cholesky(half.T @ half / len(half)), half.T).T
    return np.vstack([half, -half])


def state_of(
    model: JointPredictor, histories: Histories, today: np.ndarray, horizon: float, beyond: np.ndarray
) -> State:
    """The state at `today`. The slope runs from the coming `horizon` to the stretch of length `beyond` after it.

    Only the chances of an event enter, so the state means the same for any markers and associations.
    """
    edges = np.column_stack([today, today + horizon, today + horizon + beyond])
    normals = _balanced_normals(model.structure.trajectory.n_effects)
    drawn = particles(model.structure, histories, edges, model.theta, model.theta[None], normals, 2)
    soon, later = np.einsum("npjk->jnp", drawn.incidence)
    level = _log_hazard(soon, horizon)
    later_level = _log_hazard(later / np.maximum(1 - soon, _LEAST_PROBABILITY), beyond[:, None])
    slope = (later_level - level) / ((horizon + beyond[:, None]) / 2)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.einsum("np,np->n", drawn.weight, values)

    risk, mean_slope = mean(soon), mean(slope)
    level, slope = level - mean(level)[:, None], slope - mean_slope[:, None]
    level_sd, slope_sd = np.sqrt(mean(level**2)), np.sqrt(mean(slope**2))
    correlation = mean(level * slope) / (level_sd * slope_sd + 1e-6)  # 0 where either is known exactly
    return State(risk, np.column_stack([np.sqrt(risk), level_sd, mean_slope, slope_sd, correlation]))


def survival_curve(model: JointPredictor, histories: Histories, times: np.ndarray) -> np.ndarray:
    """The chance of being event-free at each later one of `times`, given no event by the first."""
    normals = _balanced_normals(model.structure.trajectory.n_effects)
    drawn = particles(model.structure, histories, times, model.theta, model.theta[None], normals, 2)
    return 1 - np.einsum("np,npjk->nj", drawn.weight, drawn.incidence).cumsum(axis=1)


def _log_hazard(risk: np.ndarray, width: np.ndarray | float) -> np.ndarray:
    return np.log(-np.log1p(-risk.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)) / width)
