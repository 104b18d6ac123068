"""The rules for visits, which learning cohorts and new patients share."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dynrisk.cohort.laboratory import is_long, widen
from dynrisk.cohort.layout import Layout, Note
from dynrisk.cohort.time import at_or_before
from dynrisk.io.columns import column, consensus, find_column, numbers, value_codes


@dataclass(frozen=True)
class Rows:
    """A long table, with each row's patient (a position in `ids`) and time (NaN if it is no visit)."""

    table: pd.DataFrame
    ids: np.ndarray
    patient: np.ndarray
    time: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, ids: np.ndarray, patient: np.ndarray, layout: Layout) -> "Rows":
        """Read the times, and sort by patient and time."""
        time = numbers(column(table, layout.time, "the visits"), ids[patient])
        return cls(table, ids, patient, time).take(np.lexsort((time, patient)))

    @property
    def whose(self) -> np.ndarray:
        """Each row's id."""
        return self.ids[self.patient]

    def take(self, index: np.ndarray) -> "Rows":
        """Some of the rows, by position or mask."""
        table = self.table.iloc[index].reset_index(drop=True)
        return Rows(table, self.ids, self.patient[index], self.time[index])

    def timed_by(self, name: str) -> "Rows":
        """The same rows, with the times of another column."""
        time = numbers(column(self.table, name), self.whose)
        return Rows(self.table, self.ids, self.patient, time).take(np.lexsort((time, self.patient)))

    def of_patients(self, keep: np.ndarray) -> "Rows":
        """The rows of the patients marked in `keep`."""
        kept = self.take(keep[self.patient])
        return Rows(kept.table, self.ids[keep], (np.cumsum(keep) - 1)[kept.patient], kept.time)

    def has(self, name: str) -> bool:
        """Whether the table has a column."""
        return find_column(self.table, name) is not None

    def earliest(self) -> np.ndarray:
        """Each patient's first time, or NaN."""
        result = np.full(len(self.ids), np.nan)
        np.fmin.at(result, self.patient, self.time)
        return result

    def latest(self) -> np.ndarray:
        """Each patient's last time, or NaN."""
        return -replace(self, time=-self.time).earliest()

    def varies(self, name: str, at_one_time: bool = False) -> bool:
        """Whether any patient has two values in a column."""
        codes = value_codes(column(self.table, name))
        known = codes >= 0
        together = np.diff(self.patient[known]) == 0
        if at_one_time:
            together &= np.diff(self.time[known]) == 0
        return bool((together & (np.diff(codes[known]) != 0)).any())


def _follows_a_tie(rows: Rows) -> np.ndarray:
    """Which rows have the patient and time of the row before."""
    return (np.diff(rows.patient, prepend=-1) == 0) & (np.diff(rows.time, prepend=np.nan) == 0)


def apply_visit_rules(rows: Rows, layout: Layout) -> tuple[Rows, list[Note]]:
    """Collapse duplicates, gather results into visits, and exclude those before time 0 or look back."""
    long = is_long(rows.table, layout)
    follows = _follows_a_tie(rows)
    tied = follows | np.roll(follows, -1)
    duplicate = np.zeros_like(tied)
    if tied.any():
        # A result is its analyte and value; a long table's other columns, such as row numbers, may go.
        names = [layout.id, layout.time, str(layout.analyte), layout.value]
        compared = [column(rows.table, n, "the visits") for n in names] if long else [v for _, v in rows.table.items()]
        codes = {i: value_codes(values[tied]) for i, values in enumerate(compared)}
        duplicate[tied] = pd.DataFrame(codes).duplicated().to_numpy()
    notes = [Note.of("excluded", "exact duplicate rows", rows.whose[duplicate])]
    rows = rows.take(~duplicate)
    if long:
        table, first, of_analytes = widen(rows.table, rows.patient, rows.time, layout)
        rows, notes = Rows(table, rows.ids, rows.patient[first], rows.time[first]), notes + of_analytes
    early = (rows.time < 0) & (layout.earlier_visits != "keep")
    carried, used = _look_back(rows, early & at_or_before(-rows.time, layout.look_back), layout)
    repeated = _follows_a_tie(rows) & ~early
    notes += [
        Note.of("excluded", "visits before time 0", rows.whose[early & ~used]),
        Note.of("flagged", "visits before time 0 taken as the baseline value", rows.whose[used]),
        Note.of("flagged", "further values at the time of another visit", rows.whose[repeated]),
    ]
    kept = rows.take(~early)
    if not used.any():
        return kept, notes
    patient = np.concatenate([carried.index.to_numpy(), kept.patient])
    # Columns with no value are left to the other part, whose type they then take.
    parts = [part.dropna(axis="columns", how="all") for part in (carried, kept.table) if len(part)]
    table = pd.concat(parts, ignore_index=True).reindex(columns=rows.table.columns)
    return Rows.of(table, rows.ids, patient, layout), notes


def _look_back(rows: Rows, recent: np.ndarray, layout: Layout) -> tuple[pd.DataFrame, np.ndarray]:
    """Visits at time 0, by patient, that hold each column's latest recent value; and the rows they came from.

    A column that was measured at time 0 needs none. Several values at that latest time give their mean.
    """
    used = np.zeros(len(recent), dtype=bool)
    if not recent.any():
        return rows.table[:0], used
    id_column, time_column = find_column(rows.table, layout.id), find_column(rows.table, layout.time)
    columns = {}
    for name in rows.table.columns.drop([id_column, time_column]):
        known = rows.table[name].notna().to_numpy()
        wanted = recent & known & ~np.isin(rows.patient, rows.patient[known & (rows.time == 0)])
        latest = np.full(len(rows.ids), -np.inf)
        np.maximum.at(latest, rows.patient[wanted], rows.time[wanted])
        wanted &= rows.time == latest[rows.patient]
        columns[name] = consensus(rows.table[name][wanted], rows.patient[wanted])
        used |= wanted
    carried = pd.DataFrame(columns, index=np.unique(rows.patient[used]))
    carried[id_column], carried[time_column] = rows.ids[carried.index], 0.0
    return carried, used
