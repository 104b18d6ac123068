"""How a table of visits is laid out, and the notes that reading it leaves."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.errors import first_few, warn

# The columns that are added to a cohort's subjects from dates. Their names hold spaces, so that they hide no covariate.
ENTRY, EVENT_TIME, STATUS, CLEAR = "time of entry", "time to event", "cause of event", "time last event-free"


@dataclass(frozen=True)
class Layout:
    """How a table of visits is read. A fitted model reads new patients as its cohort was read.

    The fields are options of `Cohort` and `Cohort.from_dates`. `unit` is None unless there were dates.
    `varying` also names the columns that change between a patient's periods. `endings` says how a new patient's rows
    show an event: a column of times or dates, and the status column with its values for events, if there is one.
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
    origin: str | None = None
    earlier_visits: str = "exclude"
    varying: tuple[str, ...] = ()
    # Files of earlier formats lack these, and their models can still be averaged with new ones.
    entry: str | None = field(default=None, compare=False)
    endings: tuple[tuple[str, str | None, tuple[str, ...]], ...] = field(default=(), compare=False)
    same_unit: bool = field(default=False, compare=False)

    @property
    def time_zero(self) -> str:
        """The column of dates from which time runs."""
        return self.origin or self.inclusion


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
