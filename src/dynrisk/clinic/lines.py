"""What a sheet holds."""

import datetime
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from dynrisk.clinic.picture import Panel

When = datetime.date | float


class Risk(NamedTuple):
    """One cause's risk, its limits, and its change since the previous visit: probabilities, or NaN."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    change: float = math.nan

    @property
    def known(self) -> bool:
        """Whether there is a risk."""
        return not math.isnan(self.value)

    @property
    def has_limits(self) -> bool:
        """Whether it has limits."""
        return not math.isnan(self.lower)

    @property
    def has_change(self) -> bool:
        """Whether there was a risk at a previous visit too."""
        return not math.isnan(self.change)


class Result(NamedTuple):
    """A marker's last value in its own unit, as a number or as text such as "<5"."""

    value: float | str | None = None
    when: When | None = None


@dataclass
class Line:
    """One patient, with a risk for each cause and a result for each marker. `wait` is in the model's unit."""

    id: str
    risks: list[Risk]
    results: list[Result]
    notes: list[str] = field(default_factory=list)
    previous_visit: When | None = None
    wait: float = math.inf
    see_by: When | None = None
    panels: list[Panel] = field(default_factory=list)

    @property
    def has_risk(self) -> bool:
        """Whether any cause has a risk."""
        return any(risk.known for risk in self.risks)

    @property
    def see_now(self) -> bool:
        """Whether the patient should not wait."""
        return self.wait == 0

    @property
    def urgency(self) -> tuple[bool, float, float]:
        """Sorts by the wait, then by the risk of any event. Patients with no risk come last."""
        return not self.has_risk, self.wait, -sum(risk.value for risk in self.risks if risk.known)


class Sheet(NamedTuple):
    """The patients, most urgent first. `key` explains the columns, and `notices` concern the whole list."""

    title: str
    provenance: str
    key: str
    notices: list[str]
    causes: tuple[str, ...]
    markers: list[str]
    lines: list[Line]
