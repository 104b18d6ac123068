"""From a cohort or new patients to the arrays that models use."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.covariates import at_baseline, looks_categorical, per_patient, typed
from dynrisk.cohort.dates import Calendar
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.layout import Layout, Note, warn_of_exclusions
from dynrisk.cohort.patients import calendar_of, patient_rows, patient_table
from dynrisk.cohort.visits import Rows, apply_visit_rules
from dynrisk.errors import InputError, first_few, warn
from dynrisk.formulas.design import Term
from dynrisk.formulas.expressions import Memory, declared_categories, evaluate, variables
from dynrisk.io.columns import column, find_column, is_among, numbers
from dynrisk.io.reading import Table

Patients: TypeAlias = Table | Cohort

_FAR = 0.2  # past the learning range by this share of its width: rare by chance, usual with another unit


@dataclass(frozen=True)
class Reading:
    """How one marker is read: its `name`, the `expression` that gives its values, and their `family`.

    `levels` are the labels of a binomial or ordinal marker, lowest first. Its values are positions among them.
    """

    name: str
    expression: str
    family: str = "gaussian"
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, expression: str, name: str | None = None, family: str = "gaussian") -> "Reading":
        """A marker is named by the first column that it reads."""
        return cls(name or next(iter(variables(expression)), expression), expression, family)


@dataclass(frozen=True)
class Inputs:
    """What a model reads from a table, frozen at the fit.

    `levels` has an entry for each covariate, None for a numeric one. `ranges` are the learning cohort's.
    `varying` names the covariates that may change within a patient.
    """

    layout: Layout
    markers: tuple[Reading, ...]
    levels: dict[str, list[str] | None]
    memory: Memory
    ranges: dict[str, tuple[float, float]]
    varying: tuple[str, ...] = ()

    @property
    def marker(self) -> str:
        """The markers' expressions, for a label or a message."""
        return ", ".join(reading.expression for reading in self.markers)

    @classmethod
    def numeric(cls, layout: Layout, markers: Sequence[Reading], terms: Iterable[Term]) -> "Inputs":
        """The inputs of some terms, with no cohort to learn from. Columns inside `C()` are categories."""
        factors = [factor for term in terms for factor in term]
        declared = {name for factor in factors for name in declared_categories(factor)}
        names = [name for factor in factors for name in variables(factor) if name != layout.time]
        return cls(layout, tuple(markers), {name: [] if name in declared else None for name in names}, {}, {})

    @classmethod
    def learn(cls, cohort: Cohort, markers: Sequence[Reading], terms: Iterable[Term]) -> tuple["Inputs", Histories]:
        """Find which covariates are categories, and read the cohort."""
        if not isinstance(cohort, Cohort):
            raise InputError(f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...).")
        inputs = cls.numeric(cohort.layout, markers, terms)
        for name in inputs.levels:
            if looks_categorical(inputs._covariate(name, cohort.rows, cohort.all_rows, cohort.subjects)):
                inputs.levels[name] = []
        histories = inputs.read(cohort)
        for number, reading in enumerate(markers):
            if number not in histories.marker:
                raise InputError(f"The cohort has no value of the marker {reading.expression!r}.")
        for name, values, _ in inputs._quantities(histories):
            inputs.ranges[name] = (float(values.min()), float(values.max()))
        return inputs, histories

    def table(self, patients: Table, decimal: str | None = None, date_order: str | None = None) -> pd.DataFrame:
        """New patients' file as a table for `predict`, where it needs other settings than the cohort's."""
        layout = self.layout
        return patient_table(
            patients,
            replace(layout, decimal=decimal or layout.decimal, date_order=date_order or layout.date_order),
        )

    def calendar(self, patients: Patients) -> Calendar:
        """For a model fitted on dates: `.times(date)` gives landmarks, and `.dates(ids, times)` goes back."""
        if self.layout.unit is None:
            raise InputError("The model was not fitted on dates: give times as numbers, or use Cohort.from_dates.")
        if isinstance(patients, Cohort):
            return calendar_of(patients.subjects, self.layout)
        return calendar_of(self.table(patients), self.layout)

    def read(self, patients: Patients, landmark: float = np.inf) -> Histories:
        """Patients' histories up to the landmark.

        Later rows are not looked at, save for the constant covariates of a patient who has no other row.
        """
        notes: list[Note] = []
        if isinstance(patients, Cohort):
            if len({patients.layout.unit, self.layout.unit} - {None}) > 1:
                raise InputError(f"The cohort's time is in {patients.layout.unit}, the model's in {self.layout.unit}.")
            rows, source, subjects = patients.rows, patients.all_rows, patients.subjects
            warned_of = patients.warned_of
        else:
            source = patient_rows(patients, self.layout)
            rows, notes = apply_visit_rules(source.take(~(source.time > landmark)), self.layout)
            subjects, warned_of = pd.DataFrame(), set()
        if (future := source.time > landmark).any():
            seen = np.bincount(source.patient[~future], minlength=len(source.ids)) > 0
            earliest = source.time[np.searchsorted(source.patient, source.patient)]
            source = source.take(~future | ((source.time == earliest) & ~seen[source.patient]))
            rows = rows.take(~(rows.time > landmark))
        covariates = {
            name: typed(self._covariate(name, rows, source, subjects), rows.ids, levels)
            for name, levels in self.levels.items()
        }
        found = [self._marker(reading.expression, rows, subjects) for reading in self.markers]
        measured, value = np.array([m for m, _ in found]), np.concatenate([v for _, v in found])
        if self.marker not in warned_of:
            warned_of.add(self.marker)
            gaps = rows.whose[~measured.any(axis=0) & np.isfinite(rows.time)]
            warn_of_exclusions([*notes, Note.of("excluded", f"visits with no value of {self.marker}", gaps)])
        marker, row = np.nonzero(measured)
        patient, time = rows.patient[row], rows.time[row]
        order = np.lexsort((value, marker, time, patient))
        histories = Histories(rows.ids, covariates, patient[order], time[order], value[order], marker[order])
        self._warn_if_far(histories)
        return histories

    def _covariate(self, name: str, kept: Rows, source: Rows, subjects: pd.DataFrame) -> pd.Series:
        varies = is_among(name, self.layout.baseline)
        in_source = find_column(source.table, name) is not None
        if find_column(subjects, name) is not None:
            if in_source and not varies:
                per_patient(source, name)
            return column(subjects, name)
        if varies:
            return at_baseline(kept, source, name)
        if not in_source and find_column(kept.table, name) is None:
            raise InputError(
                f"No column {name!r} in the data. They have: {first_few([*subjects.columns, *kept.table.columns], 25)}."
            )
        return per_patient(source if in_source else kept, name)

    def _marker(self, marker: str, rows: Rows, subjects: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Which rows measure the marker, and its values there."""
        expression = marker
        if find_column(rows.table, variables(expression)[0]) is None and expression in rows.table.columns:
            expression = f"`{expression}`"  # a simulated cohort holds the marker already transformed
        data: dict[str, np.ndarray] = {}
        for name in variables(expression):
            if find_column(rows.table, name) is None and find_column(subjects, name) is not None and data:
                data[name] = numbers(column(subjects, name), rows.ids)[rows.patient]
            else:
                data[name] = numbers(column(rows.table, name, "the visits"), rows.whose)
        measured = np.asarray(~np.isnan(list(data.values())).any(axis=0))
        if (untimed := measured & np.isnan(rows.time)).any():
            raise InputError(
                f"Column {self.layout.time!r} is missing at visits with a value of {marker!r} "
                f"(patients {first_few(rows.whose[untimed])})."
            )
        value = evaluate(expression, {k: v[measured] for k, v in data.items()}, self.memory, rows.whose[measured])
        if isinstance(value, pd.Categorical) or value.shape[1] != 1:
            raise InputError(f"The marker {marker!r} must be one number at each visit.")
        return measured, value[:, 0]

    def _quantities(self, histories: Histories) -> list[tuple[str, np.ndarray, np.ndarray]]:
        numeric = [name for name, levels in self.levels.items() if levels is None]
        each = [(reading, histories.of_marker(number)) for number, reading in enumerate(self.markers)]
        markers = [(reading.expression, own.value, own.ids[own.patient]) for reading, own in each]
        return [*((name, histories.covariates[name], histories.ids) for name in numeric), *markers]

    def _warn_if_far(self, histories: Histories) -> None:
        for name, values, ids in self._quantities(histories) if self.ranges else ():
            low, high = self.ranges[name]
            if (far := np.abs(values - np.clip(values, low, high)) > _FAR * (high - low)).any():
                warn(
                    f"{name} is {first_few(f'{v:.4g}' for v in values[far])} for patients "
                    f"{first_few(ids[far])}, far outside the learning cohort's range of {low:.4g} to "
                    f"{high:.4g}. Is it in another unit?"
                )
