"""What is known of patients, as arrays: their covariates, how those change, and their marker values."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.time import at_or_before
from dynrisk.numerics.ragged import rows_of


def _no_rows() -> np.ndarray:
    return np.zeros(0, dtype=int)


@dataclass(frozen=True)
class Changes:
    """From `time` on, `patient` has these values of the covariates that vary. Sorted by patient and time."""

    patient: np.ndarray = field(default_factory=_no_rows)
    time: np.ndarray = field(default_factory=_no_rows)
    covariates: dict[str, Any] = field(default_factory=dict)

    def rows(self, index: np.ndarray) -> "Changes":
        """Some of the rows."""
        return Changes(self.patient[index], self.time[index], {k: v[index] for k, v in self.covariates.items()})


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
        result, changes = {name: values[patient] for name, values in self.covariates.items()}, self.changes
        if not len(changes.time):
            return result
        # Complex numbers sort by their real part first, so one search finds the patient and the time.
        keys, wanted = changes.patient + 1j * changes.time, patient + 1j * time
        latest = np.searchsorted(keys, wanted, side="left" if just_before else "right") - 1
        changed = (latest >= 0) & (changes.patient[latest] == patient)
        for name, values in changes.covariates.items():
            result[name][changed] = values[latest[changed]]
        return result

    @property
    def n_visits(self) -> np.ndarray:
        """Each patient's number of visits. Several markers at one time are one visit; one marker twice is two."""
        same_time = (np.diff(self.patient, prepend=-1) == 0) & (np.diff(self.time, prepend=np.nan) == 0)
        joins = same_time & (np.diff(self.marker, prepend=0) != 0)
        return np.bincount(self.patient[~joins], minlength=len(self))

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
