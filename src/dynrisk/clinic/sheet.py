"""From a model and today's patients to the lines of a sheet."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd

from dynrisk.clinic.curves import pictures
from dynrisk.clinic.lines import Line, Result, Risk, Sheet
from dynrisk.clinic.output import when
from dynrisk.clinic.roster import Roster, each_apart, in_whole_days, read_roster
from dynrisk.clinic.settings import Settings, provenance
from dynrisk.clinic.tables import Joined, counted
from dynrisk.clinic.wording import without_python
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Examined, Reading
from dynrisk.cohort.time import after, at_or_before
from dynrisk.errors import DataWarning, InputError, first_few, warning_collector
from dynrisk.formulas.expressions import variables
from dynrisk.joint.prediction import Mixture

_SIGNS = {-1: "<", 0: "", 1: ">"}


@contextmanager
def _warnings() -> Iterator[dict[str, type[Warning]]]:
    """The library's warnings in this thread, each once."""
    said: dict[str, type[Warning]] = {}
    token = warning_collector.set(said.__setitem__)
    try:
        yield said
    finally:
        warning_collector.reset(token)


def make_sheet(settings: Settings, joined: Joined, today: str | None = None, drawn: bool = False) -> Sheet:
    """A line for every patient, most urgent first; with their pictures if `drawn`. `read_roster` explains `today`."""
    model, notices = settings.model, list(joined.notices)
    with _warnings() as said:
        roster, reasons, day = read_roster(model.inputs, joined, today)
        reasons |= settings.refusals(roster.today)
        ids = np.array([id for id in roster.today.index if id not in reasons], dtype=object)
        parts, failed = each_apart(lambda group: _lines(settings, roster.only(group), drawn, notices), ids)
    markers = [reading.name for reading in model.inputs.markers]
    lines = [line for part in parts for line in part]
    for id, reason in (reasons | failed).items():
        lines.append(Line(id, [Risk()] * len(model.causes), [Result()] * len(markers), [reason]))
    for line in lines:
        line.notes = [without_python(note, {}).replace("the landmark", "today") for note in line.notes if note]
    lines.sort(key=lambda line: (line.urgency, len(line.id), line.id))
    notices += [without_python(message, {}) for message, kind in said.items() if kind is not DataWarning]
    if without := [line.id for line in lines if not line.has_risk]:
        whom = f"{counted(len(without), 'patient')}, at the end of the list (id {first_few(without, 10)})"
        notices.insert(0, f"The risk is unknown for {whom}.")
    key = (
        f"{counted(len(lines), 'patient')}, most urgent first. Risk: within {settings.span(settings.horizon)}, with "
        "95% limits for the uncertainty of the model. Change: in percentage points, against the same risk as it stood "
        f"at the visit before the latest. {settings.rule}"
    )
    return Sheet(f"Clinic list at {day}", provenance(model, settings.name), key, notices, model.causes, markers, lines)


def _lines(settings: Settings, roster: Roster, drawn: bool, notices: list[str]) -> list[Line]:
    """The patients' lines. What concerns them together is added to `notices`."""
    with _warnings() as said:
        seen = roster.inputs.examine(roster.table, roster.today)
    histories, ids, shape = seen.histories, seen.histories.ids, (len(seen.histories), len(settings.model.causes))
    try:
        table = settings.model.predict(roster.table, roster.today, settings.horizon)
    except InputError:  # a landmark model that was fitted without draws has risks, but no limits
        table = settings.model.predict(roster.table, roster.today, settings.horizon, interval=None)
    risks = table[["risk", "lower", "upper"]].to_numpy().reshape(*shape, 3)
    has_risk = ~np.isnan(risks[..., 0]).all(axis=1)
    previous = pd.Series(_previous_visits(roster, histories), ids)
    changes = risks[..., 0] - _risks_at(settings, roster, previous[has_risk].dropna()).reindex(ids).to_numpy()
    compared = roster.moments(ids, np.where(np.isnan(changes).all(axis=1), np.nan, previous))
    remarks = _remarks(settings, roster, seen, table.note.to_numpy().reshape(shape))
    lines = []
    for i, results in enumerate(zip(*_last_results(roster))):
        own = [Risk(*values) for values in np.column_stack([risks[i], changes[i]]).tolist()]
        lines.append(Line(ids[i], own, list(results), remarks[i], compared[i]))
    if has_risk.any():
        _add_visits([line for line in lines if line.has_risk], settings, roster, histories.take(has_risk), drawn)
    notices += [message for message in said if message.startswith("Excluded")]  # the rest are in the notes
    return lines


def _risks_at(settings: Settings, roster: Roster, landmarks: pd.Series) -> pd.DataFrame:
    """Each cause's risk as it stood at earlier landmarks, by id. It is NaN where the model could give none."""
    causes = len(settings.model.causes)
    risks = pd.DataFrame(np.nan, landmarks.index, range(causes))

    def fill(ids: np.ndarray) -> None:
        table = settings.model.predict(roster.rows(ids), landmarks[ids], settings.horizon, None)
        risks.loc[table.id[::causes]] = table.risk.to_numpy().reshape(-1, causes)

    landmarks = landmarks[landmarks >= 0]
    each_apart(fill, landmarks.index.drop(list(settings.refusals(landmarks))).to_numpy())
    return risks


def _add_visits(lines: list[Line], settings: Settings, roster: Roster, histories: Histories, drawn: bool) -> None:
    today = roster.today[histories.ids].to_numpy()
    waits, notes = settings.waits(histories, today)
    waits = in_whole_days(waits, roster.calendar)
    for line, wait, date, note in zip(lines, waits, roster.moments(histories.ids, today + waits), notes):
        line.wait, line.see_by = np.inf if np.isnan(wait) else wait, date
        line.notes.append(str(note))
    if drawn and isinstance(settings.model, Mixture):
        for line, panels in zip(lines, pictures(settings, roster, histories, waits)):
            line.panels = panels


def _remarks(settings: Settings, roster: Roster, seen: Examined, notes: np.ndarray) -> list[list[str]]:
    """Each patient's `notes` from the model, for each cause, and what else a physician should know."""
    histories, today, longest = seen.histories, seen.landmark, settings.longest_wait or np.inf
    ended = at_or_before(seen.event_time, today)
    event = roster.moments(histories.ids, np.where(ended, seen.event_time, np.nan))
    cases = {
        "No result yet, so any risk rests on the covariates alone.": histories.n_visits == 0,
        f"Overdue: no result for more than {settings.span(longest)}.": today - histories.last_visit > longest,
        "Rows dated after today were not used.": after(roster.last_rows()[histories.ids].to_numpy(), today),
    }
    return [
        [f"The files show an event at {when(event[i])}."]
        if ended[i]
        else [*dict.fromkeys(notes[i]), *(text for text, whom in cases.items() if whom[i])]
        for i in range(len(histories))
    ]


def _previous_visits(roster: Roster, histories: Histories) -> np.ndarray:
    """Each patient's last time before the latest visit, or NaN. With dates, one day's samples are one visit."""
    visit = np.array(roster.moments(histories.ids[histories.patient], histories.time), dtype=object)
    latest = np.array(roster.moments(histories.ids, histories.last_visit), dtype=object)
    return histories.rows(visit != latest[histories.patient]).last_visit


def _last_results(roster: Roster) -> Iterator[list[Result]]:
    """For each marker, every patient's last value as the laboratory gave it, and not as the model transforms it."""
    inputs = roster.inputs

    def untransformed(reading: Reading) -> Reading:
        if reading.levels or reading.expression in roster.table:
            return reading
        return Reading(reading.name, f"`{variables(reading.expression)[0]}`")

    histories = roster.histories(replace(inputs, markers=tuple(map(untransformed, inputs.markers)), ranges={}))
    for number, reading in enumerate(inputs.markers):
        own = histories.of_marker(number)
        last = own.rows(own.time == own.last_visit[own.patient])
        values: dict[int, list[float | str]] = {}
        for patient, value, side in zip(last.patient.tolist(), last.value.tolist(), last.censoring.tolist()):
            shown = reading.levels[int(value)] if reading.levels else f"{_SIGNS[side]}{value:g}" if side else value
            values.setdefault(patient, []).append(shown)
        yield [Result(_one(values, i), at) for i, at in enumerate(roster.moments(own.ids, own.last_visit))]


def _one(values: Mapping[int, list[float | str]], patient: int) -> float | str | None:
    """A patient's value, or all of them as text if there are several at one time."""
    own = values.get(patient, [])
    if len(own) > 1:
        return " and ".join(value if isinstance(value, str) else f"{value:g}" for value in own)
    return own[0] if own else None
