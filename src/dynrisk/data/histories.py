"""From a cohort or new patients to the arrays that models use."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.data.cohort import Cohort
from dynrisk.data.columns import column, find_column, numbers, patient_order
from dynrisk.data.covariates import looks_categorical, per_patient, typed
from dynrisk.data.expressions import Memory, declared_categories, evaluate, variables
from dynrisk.data.formulas import Term
from dynrisk.data.reading import Table, read_table
from dynrisk.data.visits import Layout, Note, Rows, apply_visit_rules, warn_of_exclusions
from dynrisk.errors import InputError, first_few, warn

Patients = Table | Cohort

_FAR = 0.2  # past the learning range by this share of its width: rare by chance, usual with another unit


@dataclass(frozen=True)
class Histories:
    """Patients' covariates, and their marker values sorted by patient and time."""

    ids: np.ndarray
    covariates: dict[str, Any]
    patient: np.ndarray
    time: np.ndarray
    value: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def until(self, landmark: float | np.ndarray) -> "Histories":
        """Only the visits at or before a landmark, which is one time or one per patient."""
        keep = self.time <= np.broadcast_to(landmark, len(self))[self.patient]
        return replace(self, patient=self.patient[keep], time=self.time[keep], value=self.value[keep])

    def take(self, index: np.ndarray) -> "Histories":
        """Some of the patients, by mask or by positions in any order."""
        index = np.arange(len(self))[index]
        counts = self.n_visits
        starts, counts = (np.cumsum(counts) - counts)[index], counts[index]
        patient = np.repeat(np.arange(len(index)), counts)
        rows = np.arange(len(patient)) + (starts - np.cumsum(counts) + counts)[patient]
        covariates = {name: values[index] for name, values in self.covariates.items()}
        return Histories(self.ids[index], covariates, patient, self.time[rows], self.value[rows])

    @property
    def n_visits(self) -> np.ndarray:
        """Each patient's number of marker values."""
        return np.bincount(self.patient, minlength=len(self))

    @property
    def last_visit(self) -> np.ndarray:
        """The time of each patient's last marker value, or NaN."""
        result = np.full(len(self), np.nan)
        np.fmax.at(result, self.patient, self.time)
        return result

    def fingerprint(self, cohort: Cohort) -> str:
        """A digest that is equal only for the same marker values, times and outcomes."""
        names = sorted(cohort.causes)
        cause = np.array([0, *(1 + names.index(name) for name in cohort.causes)])[cohort.cause]
        parts = np.concatenate([self.patient, self.time, self.value, cohort.event_time, cause])
        # Single precision, because a logarithm's last digit depends on the processor.
        return hashlib.sha256(parts.astype("<f4").tobytes()).hexdigest()


@dataclass(frozen=True)
class Inputs:
    """What a model reads from a table, frozen at the fit.

    `levels` has an entry for each covariate, None for a numeric one. `ranges` are those of the learning cohort.
    """

    layout: Layout
    marker: str
    levels: dict[str, list[str] | None]
    memory: Memory
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def numeric(cls, layout: Layout, marker: str, terms: Iterable[Term]) -> "Inputs":
        """The inputs of some terms, with no cohort to learn from. Columns inside `C()` are categories."""
        factors = [factor for term in terms for factor in term]
        declared = {name for factor in factors for name in declared_categories(factor)}
        names = [name for factor in factors for name in variables(factor) if name != layout.time]
        return cls(layout, marker, {name: [] if name in declared else None for name in names}, {}, {})

    @classmethod
    def learn(cls, cohort: Cohort, marker: str, terms: Iterable[Term]) -> tuple["Inputs", Histories]:
        """Find which covariates are categories, and read the cohort."""
        if not isinstance(cohort, Cohort):
            raise InputError(
                f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...)."
            )
        inputs = cls.numeric(cohort.layout, marker, terms)
        for name in inputs.levels:
            if looks_categorical(inputs._covariate(name, cohort.rows, cohort.all_rows, cohort.subjects)):
                inputs.levels[name] = []
        histories = inputs.read(cohort)
        if not len(histories.value):
            raise InputError(f"The cohort has no value of the marker {marker!r}.")
        for name, values, _ in inputs._quantities(histories):
            inputs.ranges[name] = (float(values.min()), float(values.max()))
        return inputs, histories

    def read(self, patients: Patients, landmark: float = np.inf) -> Histories:
        """Patients' histories up to the landmark. Later rows are not looked at, save for a lone source of covariates."""
        if isinstance(patients, Cohort):
            rows, source, subjects, warned_of = (
                patients.rows,
                patients.all_rows,
                patients.subjects,
                patients.warned_of,
            )
            notes: list[Note] = []
        else:
            table = read_table(patients, self.layout.id, [self.layout.time])
            if table.empty:
                raise InputError("The table of patients has no rows.")
            source = Rows.of(
                table, *patient_order(column(table, self.layout.id, "the patients")), self.layout
            )
            rows, notes = apply_visit_rules(source.take(~(source.time > landmark)), self.layout)
            subjects, warned_of = pd.DataFrame(), set()
        if (future := source.time > landmark).any():
            seen = np.bincount(source.patient[~future], minlength=len(source.ids)) > 0
            first = np.diff(source.patient, prepend=-1) > 0
            source = source.take(~future | (first & ~seen[source.patient]))
            rows = rows.take(~(rows.time > landmark))
        covariates = {
            name: typed(self._covariate(name, rows, source, subjects), rows.ids, levels)
            for name, levels in self.levels.items()
        }
        measured, value = self._marker(rows, subjects)
        if self.marker not in warned_of:
            warned_of.add(self.marker)
            gaps = rows.whose[~measured & np.isfinite(rows.time)]
            warn_of_exclusions([*notes, Note.of("excluded", f"visits with no value of {self.marker}", gaps)])
        patient, time = rows.patient[measured], rows.time[measured]
        order = np.lexsort((value, time, patient))
        histories = Histories(rows.ids, covariates, patient[order], time[order], value[order])
        self._warn_if_far(histories)
        return histories

    def _covariate(self, name: str, kept: Rows, source: Rows, subjects: pd.DataFrame) -> pd.Series:
        at_baseline = name in self.layout.baseline
        if find_column(subjects, name) is not None:
            if not at_baseline and find_column(source.table, name) is not None:
                per_patient(source, name)
            return column(subjects, name)
        if not at_baseline:
            return per_patient(source, name)
        unseen = np.bincount(kept.patient, minlength=len(kept.ids)) == 0
        return per_patient(kept, name, first_visit=True).mask(
            unseen, per_patient(source, name, first_visit=True)
        )

    def _marker(self, rows: Rows, subjects: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Which rows measure the marker, and its values there."""
        expression = self.marker
        if find_column(rows.table, variables(expression)[0]) is None and expression in rows.table.columns:
            expression = f"`{expression}`"  # a simulated cohort holds the marker already transformed
        data = {}
        for name in variables(expression):
            if find_column(rows.table, name) is None and find_column(subjects, name) is not None and data:
                data[name] = numbers(column(subjects, name), rows.ids)[rows.patient]
            else:
                data[name] = numbers(column(rows.table, name, "the visits"), rows.whose)
        measured = ~np.isnan(list(data.values())).any(axis=0)
        if (untimed := measured & np.isnan(rows.time)).any():
            raise InputError(
                f"Column {self.layout.time!r} is missing at visits with a value of {self.marker!r} "
                f"(patients {first_few(rows.whose[untimed])})."
            )
        value = evaluate(
            expression, {k: v[measured] for k, v in data.items()}, self.memory, rows.whose[measured]
        )
        if isinstance(value, pd.Categorical) or value.shape[1] != 1:
            raise InputError(f"The marker {self.marker!r} must be one number at each visit.")
        return measured, value[:, 0]

    def _quantities(self, histories: Histories) -> list[tuple[str, np.ndarray, np.ndarray]]:
        numeric = [name for name, levels in self.levels.items() if levels is None]
        marker = (self.marker, histories.value, histories.ids[histories.patient])
        return [*((name, histories.covariates[name], histories.ids) for name in numeric), marker]

    def _warn_if_far(self, histories: Histories) -> None:
        for name, values, ids in self._quantities(histories) if self.ranges else ():
            low, high = self.ranges[name]
            if (far := np.abs(values - np.clip(values, low, high)) > _FAR * (high - low)).any():
                warn(
                    f"{name} is {first_few(f'{v:.4g}' for v in values[far])} for patients {first_few(ids[far])}, far "
                    f"outside the learning cohort's range of {low:.4g} to {high:.4g}. Is it in another unit?"
                )
