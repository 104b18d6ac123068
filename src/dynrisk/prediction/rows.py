"""The rows of a table of risks: one for each visit if that is asked, and the note that each carries."""

import numpy as np

from dynrisk.cohort.inputs import Examined, Remark
from dynrisk.cohort.time import after, at_or_before


def at_each_visit(seen: Examined, start: float) -> Examined:
    """Each patient once for each visit from `start` on, as known then. One with no such visit stands once, at NaN."""
    histories = seen.histories
    usable = at_or_before(start, histories.time)
    visits = np.unique(histories.patient[usable] + 1j * histories.time[usable])
    unseen = np.setdiff1d(np.arange(len(histories)), visits.real)
    patient = np.concatenate([visits.real.astype(int), unseen])
    order = np.argsort(patient, kind="stable")
    patient, landmark = patient[order], np.append(visits.imag, np.full(len(unseen), np.nan))[order]
    remarks = [
        Remark(place, remark.time, remark.text)
        for remark in seen.remarks
        for place in range(*np.searchsorted(patient, [remark.patient, remark.patient + 1]))
        if at_or_before(remark.time, landmark[place])
    ]
    known = histories.take(patient).until(landmark)
    return Examined(known, landmark, seen.entry[patient], seen.event_time[patient], remarks)


def notes_of(seen: Examined, known: np.ndarray, no_risk: np.ndarray, start: float, end: float) -> np.ndarray:
    """Text of shape (patients, causes, horizons), like `no_risk`. `known` (patients, horizons) is what was computed."""
    landmark = seen.landmark
    why_not = np.full(
        len(landmark), f"The window ends after the learning cohort's follow-up, at {end:.6g}.", dtype=object
    )
    why_not[after(start, landmark)] = f"The landmark precedes the learning cohort's follow-up, from {start:.6g}."
    ended = at_or_before(seen.event_time, landmark)
    why_not[ended] = [f"The patient had an event at {time:.6g}, by the landmark." for time in seen.event_time[ended]]
    why_not[np.isnan(landmark)] = "The patient has no visit."
    unexplained = np.where(no_risk, "The model gives no risk for this patient and window.", "").astype(object)
    notes = np.where(known[:, None], unexplained, why_not[:, None, None])
    late = [
        Remark(int(i), 0, "The patient enters after the landmark.") for i in np.flatnonzero(after(seen.entry, landmark))
    ]
    remarks = np.full(len(landmark), "", dtype=object)
    for remark in [*seen.remarks, *late]:
        remarks[remark.patient] += f" {remark.text}"
    remarked = remarks != ""
    notes[remarked] = np.frompyfunc(str.strip, 1, 1)(notes[remarked] + remarks[remarked, None, None])
    return notes
