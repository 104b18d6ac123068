"""Laboratory exports: one row for each result, and results such as "<5"."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.layout import Layout, Note
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import column, find_column, folded, label, labels, value_codes

MOST_ANALYTES = 100

# What multiplies the limit in a result below it, and in one above it.
_RULES = {"limit": (1.0, 1.0), "half": (0.5, 1.0), "sqrt2": (0.5**0.5, 1.0), "missing": (np.nan, np.nan)}
_BEYOND = r"^([<≤>≥])=?\s*(-?\d*\.?\d+(?:[eE][-+]?\d+)?)$"


def limit_rules(rules: Any) -> tuple[tuple[str, str], ...]:
    """The option `detection_limits`, checked."""
    if not isinstance(rules, Mapping) or not all(rule in ("censored", *_RULES) for rule in rules.values()):
        raise InputError(
            f"detection_limits maps a column or analyte to one of {', '.join(_RULES)}, censored, "
            f"as in {{'crp': 'half'}}; not {rules!r:.200}."
        )
    return tuple((str(name), rule) for name, rule in rules.items())


def beyond_limits(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """For each result: -1 if it is such as "<5", 1 if such as ">1000", or else 0; and its limit, or NaN."""
    if values.dtype.kind in "biufmM":
        return np.zeros(len(values), dtype=int), np.full(len(values), np.nan)
    text = labels(values)
    parts = pd.Series(text.categories, dtype=object).str.extract(_BEYOND)
    side = np.select([parts[0].isin(["<", "≤"]), parts[0].notna()], [-1, 1], 0)
    return np.append(side, 0)[text.codes], np.append(parts[1].to_numpy(dtype=float), np.nan)[text.codes]


def is_long(table: pd.DataFrame, layout: Layout) -> bool:
    """Whether the table has a row for each result. New patients may have a column for each analyte."""
    return layout.analyte is not None and find_column(table, layout.analyte) is not None


def _key(analyte: object) -> str:
    return folded(analyte).rstrip(".")


def _analyte_codes(table: pd.DataFrame, layout: Layout, names: Sequence[str]) -> np.ndarray:
    """Each row's position in `names`; -1 for another analyte, and -2 for none."""
    text = labels(column(table, str(layout.analyte)))
    codes = pd.Index([_key(name) for name in names]).get_indexer([_key(c) for c in text.categories])
    return np.append(codes, -2)[text.codes]


def empty_results(table: pd.DataFrame, layout: Layout, names: Sequence[str]) -> np.ndarray:
    """Which rows of a long table name one of some analytes and hold no result."""
    distinct = list({_key(name): name for name in names}.values())
    return (_analyte_codes(table, layout, distinct) >= 0) & (value_codes(column(table, layout.value)) < 0)


def apply_detection_limits(table: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[Note]]:
    """Replace results such as "<5" and ">1000" by the rule given for their column or analyte."""
    notes = []
    for name, rule in layout.detection_limits:
        target, applies = find_column(table, name), np.ones(len(table), dtype=bool)
        if target is None and is_long(table, layout):
            target, applies = find_column(table, layout.value), _analyte_codes(table, layout, [name]) == 0
        if target is None or rule == "censored":
            continue
        side, limit = beyond_limits(table[target])
        if not (beyond := applies & (side != 0)).any():
            continue
        values = table[target].to_numpy(dtype=object, copy=True)
        values[beyond] = (limit * np.where(side < 0, *_RULES[rule]))[beyond]
        table = table.copy(deep=False)
        table[target] = values
        whose = column(table, layout.id).to_numpy()[beyond]
        notes.append(Note.of("flagged", f"values of {name} beyond a detection limit, read as {rule!r}", whose))
    return table, notes


def find_analytes(table: pd.DataFrame, analyte: str, wanted: Sequence[str]) -> tuple[str, ...]:
    """The analytes to read: those wanted, which must occur, or else all."""
    spellings = labels(column(table, analyte, "the visits")).categories
    seen = {_key(name): name for name in sorted(spellings, reverse=True)}
    if absent := [name for name in wanted if _key(name) not in seen]:
        raise InputError(f"Column {analyte!r} has no {first_few(absent)}. It has: {first_few(seen.values(), 25)}.")
    names = tuple(sorted(({_key(name): label(name) for name in wanted} or seen).values()))
    if len(names) > MOST_ANALYTES:
        raise InputError(
            f"Column {analyte!r} has {len(names):,} analytes, and the limit is {MOST_ANALYTES}. "
            "Name those that you need in analytes=[...]."
        )
    if taken := [name for name in names if find_column(table, name) is not None]:
        raise InputError(f"{first_few(taken)} is both a column and an analyte. Rename the column.")
    return names


def widen(
    table: pd.DataFrame, patient: np.ndarray, time: np.ndarray, layout: Layout
) -> tuple[pd.DataFrame, np.ndarray, list[Note]]:
    """One row for each patient and time, with a column for each analyte; and a long row of each such visit.

    A second result of an analyte at one time makes a second visit. Columns that differ between the results
    of a visit, such as their units, describe no visit and are not carried over.
    """
    values, whose = column(table, layout.value, "the visits"), column(table, layout.id).to_numpy()
    analyte = _analyte_codes(table, layout, layout.analytes)
    if (unnamed := (analyte == -2) & ~labels(values.where(analyte == -2)).isna()).any():
        raise InputError(f"Column {layout.analyte!r} is missing beside a value (patients {first_few(whose[unnamed])}).")
    notes = [Note.of("excluded", "results of other analytes", whose[analyte == -1])]
    rows = np.flatnonzero(analyte != -1)
    # Repeated results are ranked by value, so that the order of the rows does not decide which share a visit.
    rank = pd.to_numeric(values.astype(object) if values.dtype.kind == "O" else values, errors="coerce")
    rows = rows[np.argsort(rank.to_numpy(dtype=float, na_value=np.nan)[rows], kind="stable")]
    keys = pd.DataFrame({"patient": patient[rows], "time": np.nan_to_num(time[rows], nan=np.inf)})
    keys["repeat"] = keys.groupby(["patient", "time", analyte[rows]], sort=False).cumcount()
    visit = keys.groupby(["patient", "time", "repeat"]).ngroup().to_numpy()
    first = rows[np.unique(visit, return_index=True)[1]]

    def gather(source: pd.Series, chosen: np.ndarray) -> pd.Series:
        return source.iloc[rows[chosen]].set_axis(visit[chosen]).reindex(range(len(first)))

    columns = {}
    for name in table.columns.drop([find_column(table, str(layout.analyte)), find_column(table, layout.value)]):
        codes = value_codes(table[name])[rows]
        known = np.flatnonzero(codes >= 0)
        _, place, inverse = np.unique(visit[known], return_index=True, return_inverse=True)
        if (codes[known] == codes[known[place]][inverse]).all():
            columns[name] = gather(table[name], known[place])
    for k, name in enumerate(layout.analytes):
        columns[name] = gather(values, analyte[rows] == k)
        notes.append(Note.of("read", f"results of {name}", whose[analyte == k]))
    return pd.DataFrame(columns), first, notes
