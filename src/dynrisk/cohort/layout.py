"""How a table of visits is laid out, and the notes that reading it leaves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.errors import first_few, warn


@dataclass(frozen=True)
class Layout:
    """How a table of visits is read. A fitted model reads new patients as its cohort was read.

    The fields are options of `Cohort` and `Cohort.from_dates`. `unit` is None unless there were dates.
    """

    id: str = "id"
    time: str = "time"
    baseline: tuple[str, ...] = ()
    look_back: float = 0.0
    decimal: str | None = None
    detection_limits: tuple[tuple[str, str], ...] = ()
    analyte: str | None = None
    value: str = "value"
    analytes: tuple[str, ...] = ()
    unit: str | None = None
    date: str = "date"
    inclusion: str = "inclusion"
    date_order: str | None = None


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
    excluded = [f"{n.rows} {n.item} (patients {n.examples})" for n in notes if n.action == "excluded" and n.rows]
    if excluded:
        warn(f"Excluded {'; '.join(excluded)}.")
