"""Cohorts drawn from a joint model. Event times come from a fine grid, not from the prediction kernels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.covariates import typed
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.io.columns import column
from dynrisk.joint.prediction import JointPredictor
from dynrisk.runtime import groups

Seed = int | Sequence[int] | np.random.Generator | None
Drawn = Any
"""Values, or a function `(rng, n)` that draws them for n patients."""

CENSORED = "censored"
_CELLS = 256  # the hazard is constant within each: cumulative hazards are within about 1e-4 of their value
_AT_ONCE = 4096


@dataclass(frozen=True)
class Population:
    """Patients with all that is hidden in real data. An event after the model's follow-up has time inf and cause 0."""

    truth: JointPredictor
    histories: Histories  # ids and covariates, with no visits
    path: np.ndarray  # coefficients of m(t) (patients, K)
    event_time: np.ndarray
    cause: np.ndarray

    @classmethod
    def draw(
        cls, truth: JointPredictor, n: int, covariates: Mapping[str, Drawn] | pd.DataFrame | None, seed: Seed
    ) -> "Population":
        """Draw covariates, random effects and event times."""
        if not isinstance(truth, JointPredictor):
            raise InputError("simulate needs model.with_parameters(...), a fit or a posterior.")
        truth.warn_unless_converged()
        rng, ids = np.random.default_rng(seed), np.arange(1, whole_number(n, "n") + 1)
        given = {} if covariates is None else {name: _values(covariates[name], rng, n, name) for name in covariates}
        table = pd.DataFrame(given, index=range(n))
        values = {
            name: typed(column(table, name, "covariates"), ids, levels) for name, levels in truth.inputs.levels.items()
        }
        histories = Histories(ids, values, np.zeros(0, dtype=int), np.zeros(0), np.zeros(0))
        beta, _, root = truth.structure.trajectory.split(truth.theta)
        path = truth.structure.trajectory.coefficients(histories, beta, rng.standard_normal((n, len(root))) @ root.T)
        thresholds, choices = rng.exponential(size=n), rng.random(n)
        events = [_events(truth, histories.take(g), path[g], thresholds[g], choices[g]) for g in groups(n, _AT_ONCE)]
        return cls(truth, histories, path, *map(np.concatenate, zip(*events)))

    def measure(self, patient: np.ndarray, time: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each marker's value for patients (positions) at times, given standard normal `noise` (rows, markers)."""
        trajectory, theta = self.truth.structure.trajectory, self.truth.theta
        paths = trajectory.at(self.histories.take(patient), self.path[patient, None], time[:, None])[..., 0, 0]
        each = zip(trajectory.paths, trajectory.spans, paths, noise.T)
        return np.column_stack([path.family.draw(m, theta[at.shapes], z) for path, at, m, z in each])

    def observe(self, visits: Drawn, censoring: Drawn, seed: Seed) -> Cohort:
        """The cohort that a study would see: visits before the event or censoring, measured with error."""
        rng, ids, layout = np.random.default_rng(seed), self.histories.ids, self.truth.inputs.layout
        schedule = np.asarray(visits(rng, len(ids)) if callable(visits) else visits, dtype=float)
        if schedule.ndim not in (1, 2) or (schedule.ndim == 2 and len(schedule) != len(ids)) or (schedule < 0).any():
            raise InputError("visits is a list of times from 0 on, or one row of them for each patient.")
        schedule = np.broadcast_to(schedule, (len(ids), schedule.shape[-1]))
        limit = np.minimum(
            _values(np.inf if censoring is None else censoring, rng, len(ids), "censoring"),
            self.truth.follow_up,
        )
        end = np.minimum(self.event_time, limit)
        patient, visit = np.nonzero(schedule < end[:, None])
        time = schedule[patient, visit]
        readings = self.truth.inputs.markers
        values = self.measure(patient, time, rng.standard_normal((len(time), len(readings))))
        markers = {
            reading.expression.strip("`"): np.array(reading.levels, object)[value.astype(int)]
            if reading.levels
            else value
            for reading, value in zip(readings, values.T)
        }
        status = np.array([CENSORED, *self.truth.causes], dtype=object)[
            np.where(self.event_time <= limit, self.cause, 0)
        ]
        return Cohort(
            pd.DataFrame({layout.id: ids[patient], layout.time: time, **markers}),
            pd.DataFrame({layout.id: ids, **self.histories.covariates, "event_time": end, "status": status}),
            id=layout.id,
            time=layout.time,
            censored=CENSORED if CENSORED in status else [],
            events={cause: cause for cause in self.truth.causes},
        )


def _values(given: Drawn, rng: np.random.Generator, n: int, name: str) -> np.ndarray:
    values = np.asarray(given(rng, n) if callable(given) else given)
    if values.shape not in ((), (n,)):
        raise InputError(f"{name} needs one value, or one for each of the {n} patients; it has shape {values.shape}.")
    return np.broadcast_to(values, n)


def _events(
    truth: JointPredictor, histories: Histories, path: np.ndarray, thresholds: np.ndarray, choices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The time at which each cumulative hazard reaches its threshold, and a cause in proportion to the hazards then."""
    width, patients = truth.follow_up / _CELLS, np.arange(len(histories))
    log_hazards = truth.structure.log_hazards(truth.theta, histories, path, (np.arange(_CELLS) + 0.5) * width)
    hazards = np.exp(np.clip(log_hazards, -300, 300))
    steps = hazards @ np.full(len(truth.causes), width)
    before = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
    cell = (before[:, 1:-1] < thresholds[:, None]).sum(axis=1)
    within = (thresholds - before[patients, cell]) / steps[patients, cell]
    shares = hazards[patients, cell].cumsum(axis=1)
    cause = 1 + (shares < choices[:, None] * shares[:, -1:]).sum(axis=1)
    seen = thresholds <= before[:, -1]
    return np.where(seen, (cell + within) * width, np.inf), np.where(seen, cause, 0)


def simulate(
    truth: JointPredictor,
    n: int,
    *,
    visits: Sequence[float] | np.ndarray | Callable[[np.random.Generator, int], np.ndarray],
    covariates: Mapping[str, Drawn] | pd.DataFrame | None = None,
    censoring: Drawn = None,
    seed: Seed = None,
) -> Cohort:
    """Draw a cohort of n patients from known parameters, a fit, or a posterior's mean.

    `visits` is one list of planned times or a row of them for each patient. Each of `covariates`, and the
    `censoring` time, is one value or one for each patient. Any of these may be a function `(rng, n)` that draws
    them. Everyone is censored at the end of the model's follow-up. The marker's column is named by the left
    side of the formula, such as `log(bili)`, and holds the transformed value; the same model can be fitted to it.
    """
    rng = np.random.default_rng(seed)
    return Population.draw(truth, n, covariates, rng).observe(visits, censoring, rng)
