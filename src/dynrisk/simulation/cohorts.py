"""Cohorts drawn from a joint model, as a study would see them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynrisk.arguments import whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.readings import CONTINUOUS
from dynrisk.cohort.time import after
from dynrisk.errors import InputError, first_few
from dynrisk.joint.prediction import JointPredictor
from dynrisk.runtime import groups
from dynrisk.simulation.draws import (
    AT_ONCE,
    Changing,
    draw_covariates,
    draw_patients,
    drawn_rows,
    drawn_values,
    event_free_at,
)
from dynrisk.simulation.draws import Drawn as Drawn

Seed = int | Sequence[int] | np.random.Generator | None
Visits = Sequence[float] | np.ndarray | Callable[[np.random.Generator, int], np.ndarray]

CENSORED = "censored"


@dataclass(frozen=True)
class Population:
    """Patients with all that is hidden in real data. An event after the model's follow-up has time inf and cause 0."""

    truth: JointPredictor
    histories: Histories  # ids and covariates, with no visits
    path: np.ndarray  # coefficients of m(t) (patients, K)
    event_time: np.ndarray
    cause: np.ndarray
    entry: np.ndarray

    @classmethod
    def draw(
        cls,
        truth: JointPredictor,
        n: int,
        covariates: Mapping[str, Drawn] | pd.DataFrame | None,
        seed: Seed,
        entry: Drawn = None,
        changes: Changing | None = None,
    ) -> "Population":
        """Draw covariates, and then random effects and event times, given that no event precedes entry."""
        if not isinstance(truth, JointPredictor):
            raise InputError("simulate needs model.with_parameters(...), a fit or a posterior.")
        truth.warn_unless_converged()
        rng, n = np.random.default_rng(seed), whole_number(n, "n")
        entry = drawn_values(truth.start if entry is None else entry, rng, n, "entry", float)
        if not ((entry >= truth.start) & after(truth.follow_up, entry)).all():
            raise InputError(f"entry must lie from {truth.start:.6g} to before the model's end, {truth.follow_up:.6g}.")
        histories = draw_covariates(truth.inputs, covariates, changes or {}, entry, rng)
        path, event_time, cause = draw_patients(truth, histories, rng)
        if (early := np.flatnonzero(~after(event_time, entry))).size:
            for again in (early[group] for group in groups(len(early), AT_ONCE)):
                path[again], event_time[again], cause[again] = event_free_at(
                    entry[again], truth, histories.take(again), rng
                )
        return cls(truth, histories, path, event_time, cause, entry)

    def measure(self, patient: np.ndarray, time: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each marker's value for patients (positions) at times, given standard normal `noise` (rows, markers)."""
        trajectory, theta = self.truth.structure.trajectory, self.truth.theta
        paths = trajectory.at(self.histories.take(patient), self.path[patient, None], time[:, None])[..., 0, 0]
        each = zip(trajectory.paths, trajectory.spans, paths, noise.T)
        return np.column_stack([path.family.draw(m, theta[at.shapes], z) for path, at, m, z in each])

    def observe(
        self,
        visits: Visits | Mapping[str, Visits],
        censoring: Drawn,
        seed: Seed,
        seen_at_visits: bool | str | Sequence[str] = False,
        detection_limits: Mapping[str, tuple[Drawn, Drawn]] | None = None,
    ) -> Cohort:
        """The cohort that a study would see: visits before the event or censoring, measured with error."""
        rng, truth, layout = np.random.default_rng(seed), self.truth, self.truth.inputs.layout
        schedule, measured = self._schedule(visits, rng)
        duration = drawn_values(np.inf if censoring is None else censoring, rng, len(self.entry), "censoring", float)
        limit = np.minimum(self.entry + duration, truth.follow_up)
        if not after(limit, self.entry).all():
            raise InputError("censoring is the time from entry to the end of follow-up, and must be above 0.")
        stop, cause = np.minimum(self.event_time, limit), np.where(self.event_time <= limit, self.cause, 0)
        patient, visit = np.nonzero(schedule < stop[:, None])
        table = self._visits(patient, schedule[patient, visit], measured[visit], detection_limits or {}, rng)
        clear = None
        if silent := self._causes(seen_at_visits):
            found = np.isin(cause, silent)
            before = np.where(schedule < stop[:, None], schedule, -np.inf).max(axis=1, initial=-np.inf)
            following = np.where(schedule >= stop[:, None], schedule, np.inf).min(axis=1, initial=np.inf)
            clear = np.where(found, np.maximum(before, self.entry), stop)
            stop = np.where(found, np.minimum(following, limit), stop)
        subjects = self._periods(stop, cause, clear)
        return Cohort(
            table,
            subjects,
            id=layout.id,
            time=layout.time,
            censored=CENSORED if (subjects.status == CENSORED).any() else [],
            events={name: name for name in truth.causes},
            entry="entry" if self._needs_entries else truth.start,
            event_after=None if clear is None else "last_clear",
            varying=truth.inputs.varying,
            earlier_visits="keep" if (table[layout.time] < 0).any() else "exclude",
            exact_times=True,
            same_unit=True,
            outliers="keep",
        )

    def _schedule(self, visits: Visits | Mapping[str, Visits], rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The planned times (patients, visits), and the markers that each visit measures (visits, markers)."""
        inputs, n = self.truth.inputs, len(self.entry)
        markers = np.arange(len(inputs.markers))
        if isinstance(visits, Mapping):
            plans = [(markers == inputs.number_of(name), times) for name, times in visits.items()]
            if sorted(map(inputs.number_of, visits)) != markers.tolist():
                raise InputError(f"visits needs one entry for each of {first_few(r.name for r in inputs.markers)}.")
        else:
            plans = [(markers >= 0, visits)]
        times = [drawn_rows(given, rng, n, "visits") for _, given in plans]
        measured = np.repeat([which for which, _ in plans], [part.shape[1] for part in times], axis=0)
        return self.entry[:, None] + np.hstack(times), measured

    def _causes(self, named: bool | str | Sequence[str]) -> list[int]:
        causes = self.truth.causes
        if isinstance(named, bool):
            named = causes if named else ()
        names = [named] if isinstance(named, str) else list(named)
        if not set(names) <= set(causes):
            raise InputError(f"seen_at_visits is True, or some of the causes {list(causes)}; not {named!r:.200}.")
        return [1 + causes.index(name) for name in names]

    def _visits(
        self,
        patient: np.ndarray,
        time: np.ndarray,
        measured: np.ndarray,
        limits: Mapping[str, tuple[Drawn, Drawn]],
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        layout, readings = self.truth.inputs.layout, self.truth.inputs.markers
        values = np.where(measured, self.measure(patient, time, rng.standard_normal(measured.shape)), np.nan)
        table = pd.DataFrame({layout.id: self.histories.ids[patient], layout.time: time})
        if table.duplicated().any():
            table["sample number"] = np.arange(len(table))  # or two equal results at one time would count as one
        for reading, value in zip(readings, values.T):
            if reading.levels != tuple(map(str, range(len(reading.levels)))):
                value = pd.Categorical.from_codes(np.nan_to_num(value, nan=-1).astype(int), reading.levels, True)
            table[reading.own_column] = value
        continuous = [reading.own_column for reading in readings if reading.family in CONTINUOUS]
        for name, pair in limits.items():
            if name not in continuous or not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(
                    f"detection_limits maps any of {continuous} to a lower and an upper limit on that scale, "
                    f"as in (0.5, None); not {name!r} to {pair!r:.200}."
                )
            exact, shown = table[name].to_numpy(), table[name].to_numpy(dtype=object)
            for given, sign, compare in zip(pair, "<>", (np.less, np.greater)):
                if given is not None:
                    limit = drawn_values(given, rng, len(self.entry), "detection_limits", float)[patient]
                    beyond = compare(exact, limit)
                    shown[beyond] = [f"{sign}{each}" for each in limit[beyond].tolist()]
            table[name] = shown
        return table

    @property
    def _needs_entries(self) -> bool:
        return bool(len(self.histories.changes.time) or (self.entry > self.truth.start).any())

    def _periods(self, stop: np.ndarray, cause: np.ndarray, clear: np.ndarray | None) -> pd.DataFrame:
        """A row for each patient, and another from each change of their covariates."""
        changes, n = self.histories.changes, len(stop)
        changes = changes.rows(after(stop[changes.patient], changes.time))
        patient, start = np.append(np.arange(n), changes.patient), np.append(self.entry, changes.time)
        order = np.lexsort((start, patient))
        patient, start = patient[order], start[order]
        last = np.diff(patient, append=n) > 0
        outcome = {"entry": start} if self._needs_entries else {}
        outcome["event_time"] = np.where(last, stop[patient], np.roll(start, -1))
        outcome["status"] = np.array([CENSORED, *self.truth.causes], dtype=object)[np.where(last, cause[patient], 0)]
        if clear is not None:
            outcome["last_clear"] = np.where(last, clear[patient], np.nan)
        covariates = self.histories.covariates_at(patient, start)
        if taken := set(covariates) & set(outcome):
            raise InputError(f"A simulated cohort has its own column {first_few(taken)}. Rename that covariate.")
        table = pd.DataFrame({self.truth.inputs.layout.id: self.histories.ids[patient], **covariates, **outcome})
        return table[after(outcome["event_time"], start)]  # two covariates may change at what counts as one time


def simulate(
    truth: JointPredictor,
    n: int,
    *,
    visits: Visits | Mapping[str, Visits],
    covariates: Mapping[str, Drawn] | pd.DataFrame | None = None,
    censoring: Drawn = None,
    entry: Drawn = None,
    changes: Changing | None = None,
    seen_at_visits: bool | str | Sequence[str] = False,
    detection_limits: Mapping[str, tuple[Drawn, Drawn]] | None = None,
    seed: Seed = None,
) -> Cohort:
    """Draw a cohort from known parameters, a fit, or a posterior's mean.

    Wherever values are expected, a function `(rng, n)` that draws them will do. The times in `visits`, `censoring`
    and `changes` count from each patient's entry.

    Parameters
    ----------
    truth, n
        The model, and the number of patients.
    visits
        One list of planned times, or a row of them for each patient. Or a dict of those by marker.
    covariates
        Name -> one value, or one for each patient.
    censoring
        One time, or one for each patient. Everyone is censored at the end of the model's follow-up.
    entry
        When each patient comes under observation, by default at the model's start. All n are event-free then, so
        those who enter late have the random effects of survivors.
    changes
        For a covariate that may change: name -> (times, new values). Each is one value, one for each patient, or a row
        for each patient. A time of infinity is never.
    seen_at_visits
        True, or the causes whose events show only at the next planned visit, or else at the end of follow-up.
    detection_limits
        A formula's left side -> its lower and upper limit, or None. A value beyond one reads like "<0.5".
    seed
        None is random.

    Returns
    -------
    Cohort
        The same model can be fitted to it. A marker's column is named by the left side of its formula, such as
        `log(bili)`, and holds the transformed value.

    Examples
    --------
    >>> from dynrisk import JointModel
    >>> truth = JointModel("y ~ time", hazard="~ treated").with_parameters(
    ...     marker={"Intercept": 1, "time": 0.2}, sigma=0.3, covariance=[[1]], varying=["treated"], follow_up=10,
    ...     hazard={"death": {"treated": -0.5}}, association={"death": {"value": 0.8}}, baseline={"death": -4})
    >>> cohort = simulate(truth, 200, visits=range(10), entry=lambda rng, n: rng.uniform(0, 5, n), seed=1,
    ...                   covariates={"treated": 0}, changes={"treated": (lambda rng, n: rng.exponential(4, n), 1)})
    >>> len(cohort)
    200
    """
    rng = np.random.default_rng(seed)
    population = Population.draw(truth, n, covariates, rng, entry, changes)
    return population.observe(visits, censoring, rng, seen_at_visits, detection_limits)
