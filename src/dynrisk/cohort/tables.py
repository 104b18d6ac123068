"""Patients' tables once their rows are in order, and where each covariate is found in them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dynrisk.cohort.covariates import at_baseline, per_patient
from dynrisk.cohort.layout import Layout
from dynrisk.cohort.time import after, at_or_before, latest_row
from dynrisk.cohort.visits import Rows, apply_visit_rules
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, is_among, offence, value_codes


@dataclass(frozen=True)
class Tables:
    """`kept` are the visits that the rules leave of the `source`. `periods` are start/stop rows, by their start.

    New patients have no `subjects`, and an infinite `stop`.
    """

    layout: Layout
    kept: Rows
    source: Rows
    subjects: pd.DataFrame
    periods: Rows | None
    entry: np.ndarray
    stop: np.ndarray

    @classmethod
    def of_new_patients(cls, rows: Rows, layout: Layout) -> "Tables":
        """Before any rule is applied. A column of entries is optional, and may hold the starts of periods."""
        periods, entry = None, np.zeros(len(rows.ids))
        if layout.entry is not None and rows.has(layout.entry):
            by_start = rows.timed_by(layout.entry)
            entry = np.nan_to_num(by_start.earliest())
            periods = by_start if by_start.varies(layout.entry) else None
        return cls(layout, rows, rows, pd.DataFrame(), periods, entry, np.full(len(entry), np.inf))

    def until(self, end: np.ndarray) -> "Tables":
        """Without the rows after each patient's `end`, but for the first in the source of one who has no other."""
        source, periods = self.source, self.periods
        if np.isinf(end).all():
            return self
        future = after(source.time, end[source.patient])
        seen = np.bincount(source.patient[~future], minlength=len(end)) > 0
        first = source.time == source.earliest()[source.patient]
        return replace(
            self,
            kept=self.kept.take(~after(self.kept.time, end[self.kept.patient])),
            source=source.take(~future | (first & ~seen[source.patient])),
            periods=None if periods is None else periods.take(~after(periods.time, end[periods.patient])),
        )

    def covariate(self, name: str) -> pd.Series:
        """Each patient's value of a covariate that does not change."""
        at_first = is_among(name, self.layout.baseline)
        if self.periods is not None and self.periods.has(name) and not at_first:
            return per_patient(self.periods, name)
        if find_column(self.subjects, name) is not None:
            if self.source.has(name) and not at_first:
                per_patient(self.source, name)
            return column(self.subjects, name)
        self._require(name)
        if at_first:
            return at_baseline(self.kept, self.source, name, self.entry)
        return per_patient(self.source if self.source.has(name) else self.kept, name)

    def _require(self, name: str) -> None:
        known = [*self.subjects.columns, *self.kept.table.columns]
        if not is_among(name, known) and not self.source.has(name):
            raise InputError(f"No column {name!r} in the data. They have: {first_few(known, 25)}.")

    def _recorded(self, name: str) -> Rows:
        """All the values of a covariate that may change, by patient and time. One with no time counts first."""
        self._require(name)
        periods = self.periods
        in_periods = periods is not None and periods.has(name) and not periods.varies(name, at_one_time=True)
        parts = []
        if find_column(self.subjects, name) is not None and not in_periods:
            parts.append(Rows(self.subjects, self.kept.ids, np.arange(len(self.entry)), self.entry))
        if periods is not None and in_periods:
            parts.append(periods)
        elif self.source.has(name):
            parts.append(self.source)
        elif self.kept.has(name):  # an analyte
            parts.append(apply_visit_rules(self.source, replace(self.layout, earlier_visits="keep"))[0])
        frames = []
        for rows in parts:
            values = column(rows.table, name)
            codes = value_codes(values)
            # A visit may leave it blank. In a table of periods, a blank is a missing value.
            known = (codes >= 0) | (in_periods and find_column(self.subjects, name) is not None)
            values, patient, time = values[known], rows.patient[known], rows.time[known]
            if (clash := (np.diff(patient) == 0) & (np.diff(time) == 0) & (np.diff(codes[known]) != 0)).any():
                shown = offence(values[1:], clash, rows.ids[patient[1:]])
                raise InputError(f"Column {name!r} has two values at one time: one is {shown}.")
            frames.append(
                pd.DataFrame({"patient": patient, "time": np.where(np.isnan(time), -np.inf, time), 0: values})
            )
        found = pd.concat([frame for frame in frames if len(frame)] or frames).sort_values(["patient", "time"])
        table = found[[0]].set_axis([name], axis="columns").reset_index(drop=True)
        return Rows(table, self.kept.ids, found["patient"].to_numpy(), found["time"].to_numpy())

    def records(self, name: str, end: np.ndarray | float = np.inf) -> Rows:
        """A covariate that may change: each patient's first value, blank if there is none, and then the later ones.

        The first holds from entry, or from the first visit if that is earlier. In a cohort it must be known by entry,
        since a value carried back would let the future in. Those from the end of follow-up on do not count.
        """
        rows, everyone = self._recorded(name), np.arange(len(self.entry))
        known = at_or_before(rows.time, np.broadcast_to(end, len(everyone))[rows.patient])
        rows = rows.take(known & after(self.stop[rows.patient], rows.time))
        begin = np.fmin(self.entry, self.kept.earliest())
        first = latest_row(rows.patient, np.maximum(rows.time, begin[rows.patient]), everyone, begin)
        earliest = rows.earliest()
        in_time = at_or_before(earliest, np.where(np.isfinite(self.stop), self.entry, np.inf))
        first = np.where((first < 0) & in_time, np.searchsorted(rows.patient, everyone), first)
        superseded = np.append((np.diff(rows.patient) == 0) & (rows.time[1:] == rows.time[:-1]), False)[
            : len(rows.time)
        ]
        later = np.flatnonzero((np.arange(len(rows.time)) > first[rows.patient]) & ~superseded)
        table = rows.table.reindex(np.concatenate([first, later]))
        patient, time = np.concatenate([everyone, rows.patient[later]]), np.concatenate([begin, rows.time[later]])
        return Rows(table, rows.ids, patient, time).take(np.argsort(patient, kind="stable"))

    def joined(self) -> pd.DataFrame:
        """Visits and covariates in one table. A patient with no visit has a row, and so has each change."""
        kept, layout = self.kept, self.layout
        own_periods = self.periods is not None and self.periods.table.columns.equals(self.source.table.columns)
        records = {name: self.records(name) for name in (() if own_periods else layout.varying)}
        keys = np.concatenate([np.zeros(0), *(rows.patient + 1j * rows.time for rows in records.values())])
        added = np.setdiff1d(keys, kept.patient + 1j * np.nan_to_num(kept.time, nan=np.finfo(float).max))
        absent = np.setdiff1d(np.arange(len(kept.ids)), kept.patient)
        patient = np.concatenate([kept.patient, added.real.astype(int), absent])
        time = np.concatenate([kept.time, added.imag, np.full(len(absent), np.nan)])
        table, time_column = kept.table.reindex(range(len(patient))), find_column(kept.table, layout.time)
        is_visit = table.index < len(kept.time)
        if len(added):
            table[time_column] = time
        for name in () if is_visit.all() else table.columns.drop(time_column):
            if is_among(name, layout.baseline):
                table[name] = table[name].where(is_visit, self.covariate(name).reindex(patient).array)
            elif name in self.source.table.columns and not self.source.varies(name):
                # The row of a change stays blank, as a column that happens to be constant may be a marker.
                values = per_patient(self.source, name).reindex(patient)
                table[name] = table[name].where(is_visit | np.isfinite(time), values.array)
        for name in self.subjects.columns:
            if name == find_column(self.subjects, layout.id) or find_column(table, name) is None:
                table[find_column(table, name) or name] = self.subjects[name].iloc[patient].array
            elif not own_periods and is_among(name, [part for ending in layout.endings for part in ending[:2]]):
                table[find_column(table, name)] = self.subjects[name].iloc[patient].array
        for name, rows in records.items():
            values = rows.table[name].reindex(latest_row(rows.patient, rows.time, patient, time))
            table[find_column(table, name) or name] = values.array
        return table.iloc[np.lexsort((time, patient))].reset_index(drop=True)
