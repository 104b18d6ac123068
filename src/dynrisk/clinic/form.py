"""The served page's fields, and what is typed in them as tables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dynrisk.clinic.roster import this_day
from dynrisk.clinic.tables import marker_columns
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import InputError

TYPED = "typed"  # the id of the patient who is typed in

LABELS = {
    "today": "Today",
    "horizon": "Horizon",
    "min_survival": "Least chance of no event",
    "max_wait": "Longest wait",
    "date_order": "Order of dates",
    "decimal": "Decimal mark",
}


class Field(NamedTuple):
    """An input of an HTML `kind`, or a choice, for which `hint` says what choosing nothing means."""

    name: str
    label: str
    kind: str = "text"
    value: object = ""
    choices: Sequence[str] = ()
    hint: str = ""


class Fields(NamedTuple):
    """The form's groups of fields. Those of a visit start with its date or time."""

    settings: list[Field]
    reading: list[Field]
    patient: list[Field]
    visit: list[Field]


def fields_for(inputs: Inputs, numbers: Mapping[str, float | None], first: Mapping[str, str | None]) -> Fields:
    """The fields that a model needs, with the first values of the settings that are `numbers` and of the others."""
    layout = inputs.layout
    date = "datetime-local" if layout.unit == "hours" else "date"
    when = Field(layout.date, "Date", date) if layout.unit else Field(layout.time, layout.time, "number")
    patient = [Field(layout.time_zero, layout.time_zero, date)] if layout.unit else []
    levels = {reading.expression.strip("`"): reading.levels for reading in inputs.markers}
    visit = [when, *(Field(name, name, choices=levels.get(name, ())) for name in marker_columns(inputs))]
    for name, choices in inputs.levels.items():
        group = visit if name in inputs.varying else patient
        if name not in [field.name for field in visit]:
            group.append(Field(name, name, "number", choices=choices or ()))

    today = Field("today", LABELS["today"], date, first["today"] or this_day(layout))
    if layout.unit is None:
        today = Field("today", f"Today, as {layout.time} (if empty, the last visit)", "text", first["today"] or "")
    settings = [today]
    for name, value in numbers.items():
        unit = "" if name == "min_survival" else f" ({layout.unit or layout.time})"
        settings.append(Field(name, LABELS[name] + unit, "number", "" if value is None else f"{value:g}"))
    options = {"decimal": (".", ",")} | ({"date_order": ("day-first", "month-first")} if layout.unit else {})
    reading = [
        Field(name, LABELS[name], "", first[name], choices, "as files show") for name, choices in options.items()
    ]
    return Fields(settings, reading, patient, visit)


def number_in(form: Mapping[str, str], name: str) -> float | None:
    """A setting, or None if it is empty."""
    try:
        return float(form[name]) if form.get(name) else None
    except ValueError:
        raise InputError(f"{name} must be a number, not {form[name]!r:.40}.") from None


def _with_point(text: str) -> str:
    """A typed number has a decimal point or comma, and no mark between thousands."""
    if re.fullmatch(r"\W*[1-9]\d{0,2},\d{3}\s*", text):
        raise InputError(f"Write {text!r} as {text.replace(',', '.')} or as {text.replace(',', '')}.")
    return text.replace(",", ".") if re.fullmatch(r"\W*\d*,\d+\s*", text) else text


def typed_file(columns: Mapping[str, Sequence[str]], path: Path) -> Path:
    """Typed text as a file, so that the rules for any other apply to it."""
    if len({len(values) for values in columns.values()}) > 1:
        raise InputError("The form is incomplete. Load the page again.")
    pd.DataFrame(columns).map(_with_point).to_csv(path, index=False)
    return path
