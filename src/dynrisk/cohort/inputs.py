"""From a cohort or new patients to the arrays that models use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dynrisk.cohort.causes import category_key
from dynrisk.cohort.changes import merged_changes
from dynrisk.cohort.clocks import in_another_unit, usual_gaps
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.covariates import looks_categorical, typed
from dynrisk.cohort.dates import Calendar
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.laboratory import empty_results, is_long
from dynrisk.cohort.landmarks import landmarks_of
from dynrisk.cohort.layout import Layout, Note, warn_of_exclusions
from dynrisk.cohort.patients import calendar_of, events_shown, patient_rows, patient_table
from dynrisk.cohort.ranges import far_outside
from dynrisk.cohort.readings import CONTINUOUS, GRADED, Measured
from dynrisk.cohort.readings import Reading as Reading
from dynrisk.cohort.tables import Tables
from dynrisk.cohort.time import after, at_or_before
from dynrisk.cohort.visits import apply_visit_rules
from dynrisk.errors import InputError, first_few, warn
from dynrisk.formulas.expressions import Memory, declared_categories, variables
from dynrisk.formulas.terms import Term
from dynrisk.io.columns import column, is_among, value_codes
from dynrisk.io.privacy import SMALLEST_GROUP
from dynrisk.io.reading import Table
from dynrisk.numerics.rounding import rounded_outwards

Patients: TypeAlias = Table | Cohort

_FAR = 0.2  # past the learning range by this share of its width: rare by chance, usual with another unit


class Remark(NamedTuple):
    """What is doubtful about a `patient` (a position), from a `time` on."""

    patient: int
    time: float
    text: str


class Examined(NamedTuple):
    """Histories up to each patient's landmark, the entry and the event time (or infinity) that their rows show."""

    histories: Histories
    landmark: np.ndarray
    entry: np.ndarray
    event_time: np.ndarray
    remarks: list[Remark]


@dataclass(frozen=True)
class Inputs:
    """What a model reads from a table, frozen at the fit.

    `levels` has an entry for each covariate, None for a numeric one. `varying` names those that may change within
    a patient. `ranges` are the learning cohort's, rounded outwards, and `gaps` its usual times between visits.
    `typical` has its mean time of a visit, and each covariate's mean or commonest category.
    """

    layout: Layout
    markers: tuple[Reading, ...]
    levels: dict[str, list[str] | None]
    memory: Memory
    ranges: dict[str, tuple[float, float]]
    varying: tuple[str, ...] = ()
    gaps: tuple[float, ...] = ()
    typical: dict[str, float | str] = field(default_factory=dict)

    @property
    def marker(self) -> str:
        """The markers' expressions, for a label or a message."""
        return ", ".join(reading.expression for reading in self.markers)

    def number_of(self, marker: str) -> int:
        """A marker's position, from its name, its expression or the column that it reads."""
        for names in zip(*((r.name, r.expression, variables(r.expression)[0]) for r in self.markers)):
            if len(found := [number for number, name in enumerate(names) if is_among(marker, [name])]) == 1:
                return found[0]
        raise InputError(f"{marker!r} is none of the model's markers: {first_few((r.name for r in self.markers), 25)}.")

    @classmethod
    def numeric(cls, layout: Layout, markers: Sequence[Reading], terms: Iterable[Term]) -> "Inputs":
        """The inputs of some terms, with no cohort to learn from. Columns inside `C()` are categories."""
        factors = [factor for term in terms for factor in term]
        declared = {name for factor in factors for name in declared_categories(factor)}
        names = [name for factor in factors for name in variables(factor) if name != layout.time]
        levels: dict[str, list[str] | None] = {name: [] if name in declared else None for name in names}
        return cls(layout, tuple(markers), levels, {}, {}, tuple(n for n in levels if is_among(n, layout.varying)))

    @classmethod
    def learn(cls, cohort: Cohort, markers: Sequence[Reading], terms: Iterable[Term]) -> tuple["Inputs", Histories]:
        """Find which covariates are categories, and read the cohort."""
        if not isinstance(cohort, Cohort):
            raise InputError(f"Expected a Cohort, not {type(cohort).__name__}. Build one with dynrisk.Cohort(...).")
        inputs, tables = cls.numeric(cohort.layout, markers, terms), cohort.tables
        for name in inputs.levels:
            if looks_categorical(
                tables.records(name).table[name] if name in inputs.varying else tables.covariate(name)
            ):
                inputs.levels[name] = []
        for reading in markers:
            if not reading.is_in(tables):
                column(tables.kept.table, variables(reading.expression)[0], "the visits")
        inputs = replace(inputs, markers=tuple(reading.learn(tables, inputs.memory) for reading in markers))
        histories = inputs.read(cohort)
        for number, reading in enumerate(markers):
            if number not in histories.marker:
                raise InputError(f"The cohort has no value of the marker {reading.expression!r}.")
        for name, values, *_ in inputs._quantities(histories):
            inputs.ranges[name] = rounded_outwards(float(values.min()), float(values.max()))
        inputs.ranges[cohort.layout.time] = (cohort.outcomes.start, cohort.outcomes.end)
        if len(histories) >= SMALLEST_GROUP:
            for name, values in {**histories.covariates, cohort.layout.time: histories.time}.items():
                inputs.typical[name] = pd.Series(values).mode()[0] if inputs.levels.get(name) else float(values.mean())
        return replace(inputs, gaps=usual_gaps(histories.patient, histories.time)), histories

    def table(self, patients: Table, decimal: str | None = None, date_order: str | None = None) -> pd.DataFrame:
        """New patients' file as a table for `predict`, where it needs other settings than the cohort's."""
        layout = self.layout
        own = replace(layout, decimal=decimal or layout.decimal, date_order=date_order or layout.date_order)
        return patient_table(patients, own, self._as_text)

    @property
    def _as_text(self) -> list[str]:
        """The covariates with categories, such as "1" and "01", that would be one if read as numbers."""
        return [name for name, own in self.levels.items() if own and len(set(map(category_key, own))) < len(own)]

    def calendar(self, patients: Patients) -> Calendar:
        """For a model fitted on dates: `.times(date)` gives landmarks, and `.dates(ids, times)` goes back."""
        if self.layout.unit is None:
            raise InputError("The model was not fitted on dates: give times as numbers, or use Cohort.from_dates.")
        if isinstance(patients, Cohort):
            return calendar_of(patients.subjects, self.layout)
        return calendar_of(self.table(patients), self.layout)

    def read(self, patients: Patients, landmark: Any = np.inf) -> Histories:
        """Patients' histories up to the landmark, which is one time or a Series of them by id.

        Later rows are not looked at, save for the constant covariates of a patient who has no other row.
        """
        return self.examine(patients, landmark).histories

    def examine(self, patients: Patients, landmark: Any = np.inf) -> Examined:
        """The same, with what else the rows show. It warns of each remark."""
        tables, event_time, unit_known = self._tables(patients)
        landmarks, everyone = landmarks_of(landmark, tables.kept.ids, patients, self.layout), tables.kept.ids
        remarks = []
        if not unit_known and (span := self.ranges.get(self.layout.time)):
            odd = in_another_unit(tables.source, landmarks, span, self.gaps, self.layout.time)
            remarks += self._remark(
                odd, everyone, "Visits are not timed as in the learning cohort. Is time in another unit?"
            )
        # Who enters after the landmark has no covariates by then, and takes those at entry.
        end = np.where(after(tables.entry, landmarks), np.inf, landmarks)
        tables, notes = tables.until(end), list[Note]()
        if not isinstance(patients, Cohort):
            kept, notes = apply_visit_rules(tables.kept, self.layout)
            tables = replace(tables, kept=kept)
        covariates, changes = merged_changes(tables, self.levels, self.varying, end)
        absent = [reading for reading in self.markers if not reading.is_in(tables)]
        if len(absent) == len(self.markers):
            absent = []  # so that reading the first is an error that lists the columns
        for reading in absent:
            text = f"There is no column for the marker {reading.name}, which is taken as not measured."
            remarks += self._remark(np.ones(len(everyone), dtype=bool), everyone, text)
        nothing = Measured(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0, dtype=int))
        found = [nothing if reading in absent else reading.measure(tables, self.memory) for reading in self.markers]
        row, value, censoring = map(np.concatenate, zip(nothing, *found))
        marker = np.repeat(np.arange(len(found)), [len(one.row) for one in found])
        warned_of = patients.warned_of if isinstance(patients, Cohort) else set()
        if self.marker not in warned_of:
            warned_of.add(self.marker)
            warn_of_exclusions([*notes, self._empty_visits(tables, row)])
        patient, time = tables.kept.patient[row], tables.kept.time[row]
        histories = Histories(everyone, covariates, patient, time, value, marker, censoring, changes)
        histories = histories.rows(np.lexsort((censoring, value, marker, time, patient))).until(landmarks)
        return Examined(histories, landmarks, tables.entry, event_time, remarks + self._far_values(histories))

    def suppose(self, histories: Histories, given: Mapping[str, Any] | None, landmark: float | np.ndarray) -> Histories:
        """Histories that end at the landmark, in which the `given` covariates have these values from then on."""
        if given is None or (isinstance(given, Mapping) and not given):
            return histories
        if not isinstance(given, Mapping) or any(map(pd.api.types.is_list_like, given.values())):
            raise InputError(f"given maps covariates to one value each, as in {{'treated': 1}}; not {given!r:.200}.")
        values = {}
        for key, value in given.items():
            name = next((name for name in self.varying if is_among(key, [name])), None)
            if name is None:
                raise InputError(
                    f"given names {key!r}, but the covariates that can change in this model are: "
                    f"{first_few(self.varying, 25) or 'none'}. Fit it to a cohort with varying= or start/stop rows."
                )
            values[name] = typed(pd.Series([value] * len(histories), name=name), histories.ids, self.levels[name])
        return histories.with_change(landmark, values)

    def _tables(self, patients: Patients) -> tuple[Tables, np.ndarray, bool]:
        """The tables, each patient's event time, and whether the unit of time is beyond doubt."""
        layout = self.layout
        if not isinstance(patients, Cohort):
            rows, dated = patient_rows(patients, layout, self._as_text)
            return Tables.of_new_patients(rows, layout), events_shown(rows, layout), dated or layout.same_unit
        own = patients.layout
        if len({own.unit, layout.unit} - {None}) > 1:
            raise InputError(f"The cohort's time is in {own.unit}, the model's in {layout.unit}.")
        tables = replace(patients.tables, layout=replace(own, baseline=(*own.baseline, *layout.baseline)))
        known = layout.same_unit or own.same_unit or None not in (own.unit, layout.unit)
        return tables, np.where(patients.cause > 0, patients.event_time, np.inf), known

    def _empty_visits(self, tables: Tables, measured: np.ndarray) -> Note:
        """Rows that should have held a marker. Those of another analyte or of a changing covariate need none."""
        if is_long(tables.source.table, tables.layout):
            rows, names = tables.source, [name for reading in self.markers for name in variables(reading.expression)]
            empty = empty_results(rows.table, tables.layout, names)
            empty &= at_or_before(rows.time, np.nanmax(tables.kept.time, initial=0))
        else:
            rows = tables.kept
            empty = np.isfinite(rows.time)
            empty[measured] = False
            for name in filter(rows.has, tables.layout.varying):
                empty &= value_codes(column(rows.table, name)) < 0
        return Note.of("excluded", f"visits with no value of {self.marker}", rows.whose[empty])

    @staticmethod
    def _remark(whom: np.ndarray, ids: np.ndarray, text: str) -> list[Remark]:
        if whom.any():
            warn(f"{text} (Patients {first_few(ids[whom])}.)")
        return [Remark(int(patient), -np.inf, text) for patient in np.flatnonzero(whom)]

    def _quantities(self, histories: Histories) -> Iterable[tuple[str, np.ndarray, np.ndarray, np.ndarray, bool]]:
        """For all that has a range: its name, values, patients and times, and whether it is a continuous marker."""
        everyone, changes = np.arange(len(histories)), histories.changes
        for name in (name for name, levels in self.levels.items() if levels is None):
            parts = [(histories.covariates[name], everyone, np.full(len(everyone), -np.inf))]
            if name in changes.covariates:
                parts.append((changes.covariates[name], changes.patient, changes.time))
            values, patient, time = map(np.concatenate, zip(*parts))
            yield name, values, patient, time, False
        for number, reading in enumerate(self.markers):
            if reading.family not in GRADED:
                own = histories.of_marker(number)
                yield reading.expression, own.value, own.patient, own.time, reading.family in CONTINUOUS

    def _far_values(self, histories: Histories) -> list[Remark]:
        remarks = []
        for name, values, patient, time, by_ratio in self._quantities(histories) if self.ranges else ():
            low, high = self.ranges.get(name, (np.nan, np.nan))
            if (far := far_outside(values, low, high, _FAR, by_ratio)).any():
                doubt = f"far outside the learning cohort's range of {low:.4g} to {high:.4g}. Is it in another unit?"
                shown = [f"{value:.4g}" for value in values[far]]
                warn(f"{name} is {first_few(shown)} for patients {first_few(histories.ids[patient[far]])}, {doubt}")
                firsts = np.unique(patient[far], return_index=True)[1]
                remarks += [Remark(patient[far][i], time[far][i], f"{name} is {shown[i]}, {doubt}") for i in firsts]
        return remarks
