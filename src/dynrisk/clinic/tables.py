"""A file of results and a list of patients, as the one table that a model reads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.cohort.dates import with_dates
from dynrisk.cohort.inputs import Inputs
from dynrisk.cohort.laboratory import is_long
from dynrisk.cohort.layout import EVENT_TIME, Layout
from dynrisk.cohort.patients import has_dates, read_visits
from dynrisk.errors import InputError, first_few
from dynrisk.formulas.expressions import variables
from dynrisk.io.columns import find_column, folded, is_among, label, labels
from dynrisk.io.reading import read_table


class Files(NamedTuple):
    """The two files, and settings for reading them other than those of the model's cohort."""

    results: Path
    subjects: Path | None = None
    decimal: str | None = None
    date_order: str | None = None


class Joined(NamedTuple):
    """Every listed patient's rows, with ids as text. `unread` has the reason, by id, where they cannot be used."""

    table: pd.DataFrame
    unread: dict[str, str]
    notices: list[str]
    layout: Layout


def marker_columns(inputs: Inputs) -> list[str]:
    """The columns or analytes that the markers are computed from."""
    return list(dict.fromkeys(name for reading in inputs.markers for name in variables(reading.expression)))


def counted(number: int, thing: str) -> str:
    """A number of things.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def join(inputs: Inputs, files: Files) -> Joined:
    """Read the files. A fault in a whole file is an error; one in a patient's rows is that patient's alone."""
    layout = inputs.layout
    layout = replace(layout, decimal=files.decimal or layout.decimal, date_order=files.date_order or layout.date_order)
    inputs = replace(inputs, layout=layout)
    results = _with_text_ids(read_visits(files.results, layout, _categories(inputs)), layout.id, files.results)
    dated, nameless, notices = has_dates(results, layout), results[layout.id].isna(), []
    _require([layout.date if dated else layout.time], results, files.results)
    if nameless.all():
        raise InputError(f"{files.results} has no results.")
    if nameless.any():
        notices.append(f"Not used: {counted(nameless.sum(), 'row')} of {files.results.name} with no patient id.")
    if files.subjects is None:
        table, unread = _dates_read(results[~nameless], layout, dated, files.results)
    else:
        table, unread, others = _on_the_list(inputs, results[~nameless], dated, files.results, files.subjects)
        if others:
            notices.append(f"Not used: the results of {counted(others, 'patient')} not in {files.subjects.name}.")
    _require(_needed(inputs, table, dated), table, " or ".join(str(file) for file in files[:2] if file is not None))
    return Joined(table.reset_index(drop=True), unread, notices, layout)


def _on_the_list(
    inputs: Inputs, results: pd.DataFrame, dated: bool, of_results: Path, of_subjects: Path
) -> tuple[pd.DataFrame, dict[str, str], int]:
    """The listed patients' rows, their faults, and the number of other patients who have results."""
    layout = inputs.layout
    subjects, nameless = _subjects(inputs, of_subjects)
    listed, on_list = subjects[layout.id], results[layout.id].isin(subjects[layout.id])
    others = results[layout.id][~on_list].unique()
    if not on_list.any():
        raise InputError(
            f"No patient of {of_subjects} ({first_few(listed) or 'it has none'}) is in {of_results} "
            f"({first_few(others)}). Are these the right files, with the ids written alike?"
        )
    results, in_results = _dates_read(results[on_list], layout, dated, of_results)
    subjects, in_list = _dates_read(subjects, layout, dated, of_subjects)
    table, twice = _merged(inputs, results, subjects)
    misspelt = _spelt_otherwise(listed, others, of_results.name)
    return table, in_results | in_list | twice | nameless | misspelt, len(others)


def _needed(inputs: Inputs, table: pd.DataFrame, dated: bool) -> list[str]:
    """The columns without which nobody has a risk. A marker with no column is taken as not measured, if one is left."""
    layout = inputs.layout
    markers = [[r.expression] if r.expression in table else variables(r.expression) for r in inputs.markers]
    present = [names for names in markers if find_column(table, names[0]) is not None]
    needed = [*(name for names in present or markers for name in names), *inputs.levels]
    if is_long(table, layout):
        needed = [layout.value, *(name for name in needed if not is_among(name, layout.analytes))]
    return [*needed, layout.time_zero] if dated else needed


def _categories(inputs: Inputs) -> list[str]:
    """They stay text, as the model matches them to its own."""
    return [name for name, levels in inputs.levels.items() if levels]


def _require(names: list[str], table: pd.DataFrame, where: object) -> None:
    if absent := [repr(name) for name in names if find_column(table, name) is None]:
        raise InputError(f"No column {first_few(absent)} in {where}. The columns are: {first_few(table.columns, 25)}.")


def _with_text_ids(table: pd.DataFrame, id: str, file: object) -> pd.DataFrame:
    _require([id], table, file)
    table = table.rename(columns={find_column(table, id): id})
    return table.assign(**{id: np.asarray(labels(table[id]), dtype=object)})


def _subjects(inputs: Inputs, file: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """The list, without columns such as an appointment's date, which would pass for a result's; and its faults."""
    layout, expected = inputs.layout, [name for name in inputs.levels if name not in inputs.varying]
    table = _with_text_ids(
        read_table(file, layout.id, expected, decimal=layout.decimal, text=_categories(inputs)), layout.id, file
    )
    nameless = table.index[table[layout.id].isna()]
    unread = {f"(row {row + 1})": f"Row {row + 1} below the header of {file.name} has no id." for row in nameless}
    table.loc[nameless, layout.id] = list(unread)
    markers = [variables(reading.expression)[0] for reading in inputs.markers]
    of_results = [layout.time, layout.date, layout.value, layout.analyte, *markers]
    return table.drop(columns=[name for name in table.columns if is_among(name, of_results)]), unread


def _dates_read(table: pd.DataFrame, layout: Layout, dated: bool, file: object) -> tuple[pd.DataFrame, dict[str, str]]:
    """All of a file's dates settle their order, so they are read before its patients are taken apart."""
    names = [
        layout.date,
        layout.time_zero,
        layout.entry,
        *(name for name, _, _ in layout.endings if name != EVENT_TIME),
    ]
    found = list(dict.fromkeys(own for name in names if dated and name and (own := find_column(table, name))))
    if not found:
        return table, {}
    try:
        read = with_dates(table, layout.id, found, layout.date_order, strict=False)
    except InputError as error:
        raise InputError(f"In {file}: {error}") from None
    unread: dict[str, str] = {}
    for name in found:
        bad = table[read[name].isna() & ~labels(table[name]).isna()]
        unread |= {
            id: f"Column {name!r} has {label(cell)!r:.60}, which is no date, or is not written as the others are."
            for id, cell in zip(bad[layout.id], bad[name])
        }
    return read, unread


def _merged(inputs: Inputs, results: pd.DataFrame, subjects: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Where both tables have a column the list counts, as in a cohort; unless that covariate changes over time."""
    id, unread = inputs.layout.id, dict[str, str]()
    by_patient = subjects.groupby(id, sort=False)
    for name in *inputs.levels, inputs.layout.time_zero, *(name for name, _, _ in inputs.layout.endings):
        if (found := find_column(subjects, name)) is not None:
            differs = by_patient[found].nunique() > 1
            unread |= dict.fromkeys(differs.index[differs], f"On the list more than once, with different {found!r}.")
    listed = by_patient.first()
    table = results.merge(listed.index.to_frame(index=False), how="right", on=id)
    for name in listed.columns:
        values, own = table[id].map(listed[name]), find_column(results, name)
        if own is None:
            table[name] = values
            continue
        from_list = values.notna()
        if is_among(name, inputs.varying):
            from_list = table[own].groupby(table[id]).transform("count") == 0
        table[own] = pd.Series(np.where(from_list, values.astype(object), table[own].astype(object))).infer_objects()
    return table, unread


def _spelt_otherwise(listed: pd.Series, others: np.ndarray, file: object) -> dict[str, str]:
    """A spreadsheet turns 007 into 7. Those results may be this patient's, so a risk without them could be wrong."""
    spelling = {folded(id).lstrip("0"): id for id in others}
    return {
        id: f"{file} has results for {spelling[key]!r}, who is not on the list. If that is this patient, mend the id."
        for id in listed
        if (key := folded(id).lstrip("0")) in spelling
    }


def with_results(joined: Joined, further: pd.DataFrame, markers: list[str]) -> Joined:
    """The table with further visits, which have a column for each of the `markers`."""
    table, layout = joined.table, joined.layout
    if is_long(table, layout):
        analytes = [name for name in markers if is_among(name, layout.analytes)]
        further = further.melt(further.columns.drop(analytes), analytes, layout.analyte, layout.value)
    further = further.dropna(axis="columns", how="all").rename(columns=lambda name: find_column(table, name) or name)
    return joined._replace(table=pd.concat([table, further], ignore_index=True))
