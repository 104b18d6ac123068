"""The rules for visits, which learning cohorts and new patients share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.data.columns import column, find_column, numbers
from dynrisk.errors import first_few, warn


@dataclass(frozen=True)
class Layout:
    """How a table of visits is read. A fitted model reads new patients as its cohort was read."""

    id: str = "id"
    time: str = "time"
    baseline: tuple[str, ...] = ()
    look_back: float = 0.0


class Note(NamedTuple):
    """One line of a report: `action` is read, excluded or flagged."""

    action: str
    item: str
    rows: int
    patients: int
    examples: str

    @classmethod
    def of(cls, action: str, item: str, ids: np.ndarray) -> "Note":
        """Count the rows whose patients are `ids`."""
        distinct = pd.unique(ids)
        return cls(action, item, len(ids), len(distinct), "" if action == "read" else first_few(distinct))


def warn_of_exclusions(notes: list[Note]) -> None:
    """One warning for all that was left out."""
    excluded = [
        f"{n.rows} {n.item} (patients {n.examples})" for n in notes if n.action == "excluded" and n.rows
    ]
    if excluded:
        warn(f"Excluded {'; '.join(excluded)}.")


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


def apply_visit_rules(rows: Rows, layout: Layout) -> tuple[Rows, list[Note]]:
    """Collapse exact duplicates, and exclude visits before time 0 unless they give the baseline value."""
    same_time = np.zeros(len(rows.time), dtype=bool)
    tied = np.flatnonzero((np.diff(rows.patient) == 0) & (np.diff(rows.time) == 0))
    same_time[tied] = same_time[tied + 1] = True
    duplicate = np.zeros_like(same_time)
    if tied.size:
        duplicate[same_time] = rows.table[same_time].duplicated().to_numpy()
    repeated = np.zeros_like(same_time)
    repeated[tied + 1] = ~duplicate[tied + 1]
    early = (rows.time < 0) & ~duplicate
    carried, used = _look_back(rows, early & (rows.time >= -layout.look_back), layout)
    notes = [
        Note.of("excluded", "exact duplicate rows", rows.whose[duplicate]),
        Note.of("excluded", "visits before time 0", rows.whose[early & ~used]),
        Note.of("flagged", "visits before time 0 taken as the baseline value", rows.whose[used]),
        Note.of("flagged", "further values at the time of another visit", rows.whose[repeated & ~early]),
    ]
    kept = rows.take(~early & ~duplicate)
    if not used.any():
        return kept, notes
    patient = np.concatenate([carried.index.to_numpy(), kept.patient])
    return Rows.of(pd.concat([carried, kept.table], ignore_index=True), rows.ids, patient, layout), notes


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
        values = rows.table[name][wanted].groupby(rows.patient[wanted])
        columns[name] = values.first()
        if rows.table[name].dtype.kind in "iuf":
            columns[name] = columns[name].where(values.nunique() == 1, values.mean())
        used |= wanted
    carried = pd.DataFrame(columns, index=np.unique(rows.patient[used]))
    carried[id_column], carried[time_column] = rows.ids[carried.index], 0.0
    return carried.dropna(axis="columns", how="all"), used
