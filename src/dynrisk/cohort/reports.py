"""Tables about a cohort: what was read, who lacks a covariate, and a paper's first table."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dynrisk.cohort.follow_up import FollowUp, median_follow_up
from dynrisk.cohort.grades import MOST_LEVELS
from dynrisk.cohort.laboratory import beyond_limits
from dynrisk.cohort.layout import Note
from dynrisk.cohort.tables import Tables
from dynrisk.errors import InputError
from dynrisk.io.columns import column, is_among, label, labels, value_codes


def reading_report(
    tables: Tables, outcomes: FollowUp, causes: Sequence[str], notes: list[Note], on_grid: bool
) -> pd.DataFrame:
    """What was read, excluded and flagged. `on_grid` says that intervals around events come from a grid."""
    rows, ids = tables.kept, tables.kept.ids
    visit, whose = np.isfinite(rows.time), rows.whose
    read = [
        Note.of("read", "patients", ids),
        Note.of("read", "visits kept", whose[visit]),
        Note.of("read", "censored", ids[outcomes.cause == 0]),
        *(Note.of("read", f"events: {cause}", ids[outcomes.cause == k]) for k, cause in enumerate(causes, 1)),
    ]
    found = [*notes, Note.of("read", "patients who enter after time 0", ids[outcomes.entry > 0])]
    if tables.periods is not None:
        starts = np.unique(tables.periods.patient + 1j * tables.periods.time)
        found.append(Note.of("read", "periods of follow-up", ids[starts.real.astype(int)]))
    within = outcomes.clear < outcomes.stop
    if on_grid and within.any():
        step = np.median((outcomes.stop - outcomes.clear)[within])
        item = f"event times on a grid with steps of about {step:.3g}, taken as in the interval since its previous time"
        found.append(Note.of("flagged", f"{item} (exact_times=True if they are exact)", ids[within]))
    else:
        found.append(Note.of("read", "events known only to lie in an interval", ids[within]))
    found.append(Note.of("flagged", "patients with no visit", ids[np.isnan(rows.earliest())]))
    for name, values in rows.table.items():
        censored = whose[beyond_limits(values)[0] != 0]
        found.append(Note.of("flagged", f"values of {name} beyond a detection limit, censored in a marker", censored))
        if not is_among(name, [*tables.layout.analytes, *tables.layout.varying]):
            gaps = whose[visit & values.isna().to_numpy()]
            found.append(Note.of("flagged", f"visits with no {name}, excluded where it is the marker", gaps))
    found.sort(key=lambda note: ("read", "excluded", "flagged").index(note.action))
    return pd.DataFrame([*read, *(note for note in found if note.rows)])


def _columns(tables: Tables, but: Sequence[str]) -> list[str]:
    """The subjects' and then the visits' columns, once each."""
    names: list[str] = []
    for name, values in [*tables.subjects.items(), *tables.kept.table.items()]:
        if not is_among(name, [*but, *names]) and values.dtype.kind not in "mM":
            names.append(name)
    return names


def _is_covariate(tables: Tables, name: str) -> bool:
    if is_among(name, [*tables.subjects.columns, *tables.layout.baseline, *tables.layout.varying]):
        return True
    return name in tables.source.table.columns and not tables.source.varies(name)


def missing_covariates(tables: Tables, names: Sequence[str], but: Sequence[str]) -> pd.DataFrame:
    """Whether each patient lacks each of some covariates: by default, all but those that nobody has."""
    lacking = {}
    for name in names or [name for name in _columns(tables, but) if _is_covariate(tables, name)]:
        if is_among(name, tables.layout.varying):
            rows = tables.records(name)
            lacks = np.bincount(rows.patient, value_codes(rows.table[name]) < 0) > 0
        else:
            lacks = value_codes(tables.covariate(name)) < 0
        if names or not lacks.all():
            lacking[name] = lacks
    return pd.DataFrame(lacking, index=range(len(tables.entry)), dtype=bool)


def _at_first(tables: Tables, name: str) -> tuple[str, pd.Series]:
    """A column's label in the first table, and each patient's value: at entry, or else the first from then on."""
    if is_among(name, tables.layout.varying):
        rows = tables.records(name)
        return f"{name} at entry", rows.table[name][np.diff(rows.patient, prepend=-1) > 0].reset_index(drop=True)
    if _is_covariate(tables, name):
        return name, tables.covariate(name)
    rows = tables.kept
    values = column(rows.table, name, "the data")
    known = np.flatnonzero((value_codes(values) >= 0) & (rows.time >= tables.entry[rows.patient]))
    patient, first = np.unique(rows.patient[known], return_index=True)
    return f"first {name}", values.iloc[known[first]].set_axis(patient).reindex(range(len(rows.ids)))


def _number(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _quartiles(values: np.ndarray) -> str:
    known = values[~np.isnan(values)]
    return "{} ({}, {})".format(*map(_number, np.quantile(known, [0.5, 0.25, 0.75]))) if len(known) else "-"


def _share(chosen: np.ndarray) -> str:
    return f"{chosen.sum()} ({chosen.mean():.1%})" if len(chosen) else "-"


def _levels(values: pd.Series) -> list[str]:
    """The labels that occur: in a categorical column's own order, or else sorted."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return [label(level) for level in values.cat.remove_unused_categories().cat.categories]
    seen = labels(values).categories
    return sorted(seen, key=float if values.dtype.kind in "iuf" else str.casefold)


def _summaries(title: str, values: pd.Series, groups: list[np.ndarray]) -> Iterator[list[str]]:
    text, (side, limit) = labels(values), beyond_limits(values)
    known = ~text.isna()
    number = np.where(side != 0, limit, pd.to_numeric(values.astype(object), errors="coerce").astype(float))
    numeric = not isinstance(values.dtype, pd.CategoricalDtype) and not np.isnan(number[known]).any()
    if numeric and np.isin(number[known], (0, 1)).all():
        yield [f"{title} = 1", "n (%)", *(_share(number[group & known] == 1) for group in groups)]
    elif numeric:
        yield [title, "median (Q1, Q3)", *(_quartiles(number[group]) for group in groups)]
        if side.any():
            yield [f"{title} beyond a limit", "n (%)", *(_share(side[group & known] != 0) for group in groups)]
    elif len(text.categories) > MOST_LEVELS:
        yield [title, "distinct values", *(str(len(text[group & known].unique())) for group in groups)]
    else:
        for level in _levels(values):
            yield [
                f"{title} = {level}",
                "n (%)",
                *(_share(np.asarray(text == level)[group & known]) for group in groups),
            ]
    if not known.all():
        yield [f"{title} missing", "n (%)", *(_share(~known[group]) for group in groups)]


def first_table(
    tables: Tables, outcomes: FollowUp, causes: Sequence[str], by: str | None, names: Sequence[str], but: Sequence[str]
) -> pd.DataFrame:
    """Covariates and first marker values, visits, follow-up and events, for all patients and for each group."""
    n, endings = len(outcomes.stop), ["censored", *causes]
    named = {"all": np.ones(n, dtype=bool)}
    if by is not None and is_among(by, [status for _, status, _ in tables.layout.endings]):
        named |= {f"{by} = {ending}": outcomes.cause == code for code, ending in enumerate(endings)}
    elif by is not None:
        values = _at_first(tables, by)[1]
        text, levels = labels(values), _levels(values)
        if len(levels) > MOST_LEVELS:
            raise InputError(
                f"by={by!r} would make {len(levels)} groups, and the limit is {MOST_LEVELS}. Group it first."
            )
        named |= {f"{by} = {level}": np.asarray(text == level) for level in levels} | {f"{by} missing": text.isna()}
    named = {title: group for title, group in named.items() if group.any()}
    groups = list(named.values())
    rows = [["patients", "n", *(str(group.sum()) for group in groups)]]
    for name in names or _columns(tables, [*but, by or ""]):
        rows += _summaries(*_at_first(tables, name), groups)
    measures = {
        "time of entry": outcomes.entry,
        "visits per patient": np.bincount(tables.kept.patient, np.isfinite(tables.kept.time), n),
        "time observed": outcomes.stop - outcomes.entry,
    }
    for title, measure in measures.items():
        if measure.any():
            rows.append([title, "median (Q1, Q3)", *(_quartiles(measure[group]) for group in groups)])
    medians = [_number(median_follow_up(outcomes.take(group))) for group in groups]
    rows.append(["follow-up", "median, reverse Kaplan-Meier", *medians])
    for code, cause in enumerate(causes, 1):
        rows.append([f"events: {cause}", "n (%)", *(_share(outcomes.cause[group] == code) for group in groups)])
    return pd.DataFrame(rows, columns=["variable", "summary", *named])
