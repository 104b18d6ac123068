"""What is known of patients, as arrays: their covariates, how those change, and their marker values."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.time import at_or_before, latest_row
from dynrisk.numerics.ragged import rows_of


def _no_rows() -> np.ndarray:
    return np.zeros(0, dtype=int)


@dataclass(frozen=True)
class Changes:
    """From `time` on, `patient` has these values of the covariates that vary. Sorted by patient and time.

    A change that is `supposed` was not recorded: it is what a prediction is asked to assume from its landmark on.
    """

    patient: np.ndarray = field(default_factory=_no_rows)
    time: np.ndarray = field(default_factory=_no_rows)
    covariates: dict[str, Any] = field(default_factory=dict)
    supposed: np.ndarray = field(default_factory=_no_rows)

    def __post_init__(self) -> None:
        if not len(self.supposed):
            object.__setattr__(self, "supposed", np.zeros(len(self.patient), dtype=bool))

    def rows(self, index: np.ndarray) -> "Changes":
        """Some of the rows."""
        covariates = {name: values[index] for name, values in self.covariates.items()}
        return Changes(self.patient[index], self.time[index], covariates, self.supposed[index])


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, pd.Categorical):
        return pd.api.types.union_categoricals([first, second])
    return np.concatenate([first, second])


@dataclass(frozen=True)
class Histories:
    """Patients' covariates, and a row for each measured value, sorted by patient, time and marker.

    `covariates` hold until a patient's first row of `changes`. `marker` is each value's position among the model's
    markers. `censoring` is -1 where the truth lies below `value`, 1 where it lies above, and 0 where it is exact.
    Left out, both are 0.
    """

    ids: np.ndarray
    covariates: dict[str, Any]
    patient: np.ndarray = field(default_factory=_no_rows)
    time: np.ndarray = field(default_factory=lambda: np.zeros(0))
    value: np.ndarray = field(default_factory=lambda: np.zeros(0))
    marker: np.ndarray = field(default_factory=_no_rows)
    censoring: np.ndarray = field(default_factory=_no_rows)
    changes: Changes = field(default_factory=Changes)

    def __post_init__(self) -> None:
        for name in "marker", "censoring":
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.zeros(len(self.patient), dtype=int))

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, index: np.ndarray) -> "Histories":
        """The same patients with some of the measured values."""
        columns = ("patient", "time", "value", "marker", "censoring")
        return replace(self, **{name: getattr(self, name)[index] for name in columns})

    def of_marker(self, number: int) -> "Histories":
        """The same patients with one marker's values."""
        return self.rows(self.marker == number)

    def until(self, landmark: float | np.ndarray) -> "Histories":
        """Only what was known at a landmark, which is one time or one per patient."""
        end, changes = np.broadcast_to(landmark, len(self)), self.changes
        known = self.rows(at_or_before(self.time, end[self.patient]))
        return replace(known, changes=changes.rows(at_or_before(changes.time, end[changes.patient])))

    def take(self, index: np.ndarray) -> "Histories":
        """Some of the patients, by mask or by positions in any order."""
        index = np.arange(len(self))[index]
        rows, patient = rows_of(self.patient, len(self), index)
        changed, whose = rows_of(self.changes.patient, len(self), index)
        return replace(
            self.rows(rows),
            ids=self.ids[index],
            covariates={name: values[index] for name, values in self.covariates.items()},
            patient=patient,
            changes=replace(self.changes.rows(changed), patient=whose),
        )

    def covariates_at(self, patient: np.ndarray, time: np.ndarray, just_before: bool = False) -> dict[str, Any]:
        """Each covariate for patients (positions) at times. A change counts from its own time, unless `just_before`."""
        if not len(self.changes.time):
            return {name: values[patient] for name, values in self.covariates.items()}
        return self._covariates(
            patient, latest_row(self.changes.patient, self.changes.time, patient, time, just_before)
        )

    def covariates_at_visits(self) -> dict[str, Any]:
        """Each covariate at each measured value. A value at the landmark precedes a change supposed there."""
        changes = self.changes
        if not changes.supposed.any():
            return self.covariates_at(self.patient, self.time)
        at, before, recorded = (
            latest_row(changes.patient, changes.time, self.patient, self.time),
            latest_row(changes.patient, changes.time, self.patient, self.time, just_before=True),
            np.append(np.flatnonzero(~changes.supposed), -1),
        )
        real = recorded[
            latest_row(changes.patient[recorded[:-1]], changes.time[recorded[:-1]], self.patient, self.time)
        ]
        return self._covariates(self.patient, np.where(changes.supposed[at], np.maximum(before, real), at))

    def _covariates(self, patient: np.ndarray, change: np.ndarray) -> dict[str, Any]:
        """Patients' covariates as of a row of `changes`, or at first where that is -1."""
        result = {name: values[patient] for name, values in self.covariates.items()}
        for name, values in self.changes.covariates.items():
            result[name][change >= 0] = values[change[change >= 0]]
        return result

    def with_change(self, time: float | np.ndarray, values: dict[str, Any]) -> "Histories":
        """Histories that end at `time`, supposing that each patient has these `values` from then on."""
        everyone, old = np.arange(len(self)), self.changes
        when = np.array(np.broadcast_to(time, len(self)), dtype=float)
        np.maximum.at(when, old.patient, old.time)  # a recorded change may be later by rounding
        now = self.covariates_at(everyone, when)
        differs = np.any([np.asarray(values[name] != now[name]) for name in values], axis=0)
        before = self.covariates_at(old.patient, old.time) | old.covariates
        both = Changes(
            np.concatenate([old.patient, everyone]),
            np.concatenate([old.time, when]),
            {name: _joined(before[name], (now | values)[name]) for name in {**old.covariates, **values}},
            np.concatenate([old.supposed, np.ones(len(self), dtype=bool)]),
        ).rows(np.concatenate([np.ones(len(old.time), dtype=bool), differs]))
        return replace(self, changes=both.rows(np.argsort(both.patient, kind="stable")))

    @property
    def n_visits(self) -> np.ndarray:
        """Each patient's number of visits. Several markers at one time are one visit; one marker twice is two."""
        if not self.marker.any():
            return np.bincount(self.patient, minlength=len(self))
        new_time = (np.diff(self.patient, prepend=-1) != 0) | (np.diff(self.time, prepend=np.nan) != 0)
        runs = np.flatnonzero(new_time | (np.diff(self.marker, prepend=0) != 0))
        most = np.maximum.reduceat(np.diff(runs, append=len(self.time)), np.flatnonzero(new_time[runs]))
        return np.bincount(self.patient[new_time], most, len(self)).astype(int)

    @property
    def last_visit(self) -> np.ndarray:
        """The time of each patient's last marker value, or NaN."""
        result = np.full(len(self), np.nan)
        np.fmax.at(result, self.patient, self.time)
        return result

    def last_value(self, marker: int = 0) -> np.ndarray:
        """A marker at each patient's last visit that measured it (the mean, if it did so twice), or NaN."""
        own = self.of_marker(marker)
        last = own.rows(own.time == own.last_visit[own.patient])
        counts = np.bincount(last.patient, minlength=len(self))
        return np.bincount(last.patient, last.value, len(self)) / np.where(counts > 0, counts, np.nan)

    def fingerprint(self, cohort: Cohort) -> str:
        """A digest that is equal only for the same marker values, times and outcomes."""
        outcomes = cohort.outcomes
        parts = [self.patient, self.time, self.value, outcomes.stop, cohort.cause_among(sorted(cohort.causes))]
        # What is all zero is left out, so that the digests in saved files of every format stay comparable.
        parts += [p for p in (self.marker, self.censoring, outcomes.entry, outcomes.stop - outcomes.clear) if p.any()]
        # Single precision, because a logarithm's last digit depends on the processor.
        return hashlib.sha256(np.concatenate(parts).astype("<f4").tobytes()).hexdigest()
