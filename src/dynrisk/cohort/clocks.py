"""Signs that two times are in different units, or run from different origins."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.layout import Note
from dynrisk.cohort.time import after, at_or_before
from dynrisk.cohort.visits import Rows
from dynrisk.errors import InputError
from dynrisk.io.columns import offence
from dynrisk.io.privacy import SMALLEST_GROUP

# A visit this close to the event time, as a share of the longest follow-up, differs by rounding:
# half a day in 14 years.
_ROUNDING = 1e-4
_MOST_LATE_VISITS = 0.05
_FAR_START = 0.2  # of the median follow-up: adults' ages start at 0.3 of it or more
_OTHER_UNIT = 4  # below 7, from weeks to days, which is the smallest usual factor between two units


def within_follow_up(rows: Rows, outcomes: FollowUp, time: str, check: bool) -> tuple[Rows, list[Note]]:
    """The visits up to each patient's end of follow-up. Many later ones are an error if `check` is set."""
    end = outcomes.stop[rows.patient]
    at_end = np.abs(rows.time - end) <= _ROUNDING * np.max(outcomes.stop - outcomes.entry)
    late = after(rows.time, end) & ~at_end
    if check and late.sum() > _MOST_LATE_VISITS * np.isfinite(rows.time).sum():
        raise InputError(
            f"{late.sum()} of {len(late)} visits lie after the end of follow-up: column "
            f"{time!r} has {offence(pd.Series(rows.time), late, rows.whose)}. Are the two "
            "times in different units? If not, late_visits='exclude' leaves those visits out."
        )
    early = after(outcomes.entry[rows.patient], rows.time)
    notes = [
        Note.of("excluded", "visits after the event time", rows.whose[late]),
        Note.of("flagged", "visits at the event time", rows.whose[at_end]),
        Note.of("flagged", "visits before entry, kept as history", rows.whose[early]),
    ]
    return replace(rows, time=np.minimum(rows.time, end)).take(~late), notes


def check_start(rows: Rows, outcomes: FollowUp, time: str) -> None:
    """Refuse a cohort that was not seen, and had no event, until long after time 0: its entry was delayed."""
    first = rows.earliest()
    first = first[np.isfinite(first)]
    if len(first) < SMALLEST_GROUP or np.quantile(first, 0.05) <= _FAR_START * np.median(outcomes.stop):
        return
    if not ((outcomes.cause > 0) & at_or_before(outcomes.stop, first.min())).any():
        raise InputError(
            f"The visits start far from time 0: in column {time!r}, half of the first visits lie after "
            f"{np.median(first):.4g}, and no event precedes the earliest. If time is age, or patients joined late, "
            "name the time at which each came under observation with entry=; otherwise the time before counts as "
            "survived, and risks are too low. If all were followed from time 0, say so with entry=0."
        )


def check_units(rows: Rows, outcomes: FollowUp, time: str, event_time: str) -> None:
    """Refuse visits that cover only a sliver of follow-up, where that looks like another unit or origin.

    Visits may well stop early by design. But then a patient's last visit says little about a much later end.
    """
    last = rows.latest()
    seen = last > 0
    if seen.sum() < SMALLEST_GROUP:
        return
    last, entry, stop = last[seen], outcomes.entry[seen], outcomes.stop[seen]
    visits_end, end = np.quantile(last, 0.95), np.quantile(stop, 0.95)
    suspect = end > 100 * visits_end or np.mean(after(entry, last * _OTHER_UNIT)) > 0.5
    later = stop > visits_end
    if end > _OTHER_UNIT * visits_end and np.ptp(stop[later]) > 0 and np.ptp(last[later]) > 0:
        correlation = np.corrcoef(pd.Series(last[later]).rank(), pd.Series(stop[later]).rank())[0, 1]
        suspect |= correlation > max(0.5, 3 / np.sqrt(later.sum()))  # three standard errors
    if suspect:
        raise InputError(
            f"The visits in column {time!r} end near {visits_end:.4g}, but follow-up in {event_time!r} runs to about "
            f"{end:.4g}. Are the two times in different units, or from different origins? If not, say so with "
            "same_unit=True."
        )


def _gaps(patient: np.ndarray, time: np.ndarray) -> pd.Series:
    """The times between each patient's distinct visits, indexed by patient."""
    gap = np.diff(time)
    own = (np.diff(patient) == 0) & (gap > 0)
    return pd.Series(gap[own], patient[1:][own])


def usual_gaps(patient: np.ndarray, time: np.ndarray) -> tuple[float, ...]:
    """A short (5th percentile) and the median time between visits, to one digit; nothing for too few patients."""
    gaps = _gaps(patient, time)
    if gaps.index.nunique() < SMALLEST_GROUP:
        return ()
    return tuple(float(f"{gap:.1g}") for gap in np.quantile(gaps, [0.05, 0.5]))


def in_another_unit(
    rows: Rows, landmark: np.ndarray, span: tuple[float, float], usual: tuple[float, ...], time: str
) -> np.ndarray:
    """Which new patients' visits are timed unlike any in the learning cohort. If most clearly are, it is an error.

    In a smaller unit, they lie far apart and past the model's follow-up. In a larger one, they crowd together.
    From another origin, such as inclusion where the model's time is age, they lie long before its start.
    """
    n, (start, end) = len(rows.ids), span
    short, typical = usual or (0.0, (end - start) / 20)
    gaps = _gaps(rows.patient, rows.time).groupby(level=0)
    gap, count = (part.reindex(range(n)).to_numpy() for part in (gaps.median(), gaps.size()))
    distinct = (np.diff(rows.patient, prepend=-1) != 0) | (np.diff(rows.time, prepend=np.nan) != 0)
    later, beyond = (np.bincount(rows.patient[distinct & (rows.time > limit)], minlength=n) for limit in span)
    # One stray time among others is no sign, and with a landmark past follow-up there is no risk to get wrong.
    apart = (
        (gap > _OTHER_UNIT * typical) & (beyond >= np.clip(later, 1, 2)) & ~(np.isfinite(landmark) & (landmark > end))
    )
    # No usual unit is larger than years, in which the gaps are small numbers. Whole numbers may be daily visits.
    crowded = (short > _OTHER_UNIT) & (count >= 2) & (gap * _OTHER_UNIT < short)
    apart |= np.isfinite(gap) & (rows.latest() < min(start / 2, start - 10 * typical)) & (start > 0)
    clearly = apart | (crowded & (np.bincount(rows.patient, rows.time % 1 > 0, n) > 0))
    if 2 * clearly.sum() > np.isfinite(gap).sum():
        raise InputError(
            f"Column {time!r} has {offence(pd.Series(rows.time), clearly[rows.patient], rows.whose)}, but in the "
            f"model's unit of time visits lie about {typical:.2g} apart and follow-up runs from {start:.4g} to "
            f"{end:.4g}. Are these times in another unit, or from another origin? Convert them. If they are right, "
            "give the model's cohort or these patients as Cohort(..., same_unit=True)."
        )
    return apart | (crowded & (2 * crowded.sum() > np.isfinite(gap).sum()))
