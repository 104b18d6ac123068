"""Reading one column of a table as numbers, labels or patient ids."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.errors import InputError, first_few


def folded(name: object) -> str:
    """The form in which names and labels are compared: letter case and outer spaces do not count."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def is_among(name: object, names: Iterable[object]) -> bool:
    """Whether a column's name is one of some. "Last Contact" is "last_contact"."""
    return _words(name) in map(_words, names)


def _words(name: object) -> list[str]:
    return folded(name).replace("_", " ").split()


def find_column(table: pd.DataFrame, name: str) -> Any:
    """The table's own spelling of a column's name, or None."""
    matches = [c for c in table.columns if c == name] or [c for c in table.columns if is_among(c, [name])]
    if len(matches) > 1:
        raise InputError(f"Several columns could be {name!r}: {matches}. Rename all but one.")
    return matches[0] if matches else None


def column(table: pd.DataFrame, name: str, table_name: str = "the table") -> pd.Series:
    """A column that must be there."""
    found = find_column(table, name)
    if found is None:
        raise InputError(f"No column {name!r} in {table_name}. It has: {first_few(table.columns, 25)}.")
    return table[found].rename(name)


def label(value: object) -> str:
    """A category or id as text, so that 2, 2.0 and "2" are one value."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value)).strip()


def labels(values: pd.Series) -> pd.Categorical:
    """A column as categories of text. Blank cells are missing."""
    codes, distinct = pd.factorize(values)
    merged, categories = pd.factorize(np.array([label(v) or None for v in distinct.tolist()], dtype=object))
    return pd.Categorical.from_codes(np.append(merged, -1)[codes], pd.Index(categories, dtype=object))


def value_codes(values: pd.Series) -> np.ndarray:
    """Integers that are equal where the values are, and -1 where one is missing."""
    return pd.factorize(values)[0] if values.dtype.kind in "biufmM" else labels(values).codes


def consensus(values: pd.Series, groups: np.ndarray) -> pd.Series:
    """One value for each group, whatever the rows' order: its first text by alphabet, or else its mean."""
    values = values.set_axis(groups)
    result = values.groupby(level=0).first()
    tied = values[(pd.Series(value_codes(values)).groupby(groups).transform("nunique") > 1).to_numpy()]
    if tied.empty:
        return result
    numeric = pd.to_numeric(tied.astype(object), errors="coerce")
    means = numeric.sort_values().groupby(level=0).mean()
    words = tied[numeric.isna().to_numpy()].astype(object).map(label).sort_values().groupby(level=0).first()
    result = result.astype(object)
    result.loc[means.index] = means.to_numpy()
    result.loc[words.index] = words.to_numpy()
    return result.infer_objects()


def offence(values: pd.Series, bad: np.ndarray, ids: np.ndarray) -> str:
    """The end of an error message: which values, and whose."""
    return f"{first_few(repr(label(v)) for v in values[bad].tolist())} (patients {first_few(ids[bad])})"


def numbers(values: pd.Series, ids: np.ndarray) -> np.ndarray:
    """A column as floats, NaN where it is missing. `ids` says whose each row is."""
    if values.dtype.kind in "mM":
        raise InputError(f"Column {values.name!r} holds dates or durations, not numbers. See Cohort.from_dates.")
    if values.dtype.kind in "biuf":
        result = values.to_numpy(dtype=float, na_value=np.nan)
        bad = np.isinf(result)
    else:
        result = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        bad = ~np.isfinite(result)
        bad[bad] = ~labels(values[bad]).isna()
    if bad.any():
        raise InputError(
            f"Column {values.name!r} must hold finite numbers, but has {offence(values, bad, ids)}. Replace "
            "such values; for '<5' and the like give a rule, as in "
            f"detection_limits={{{values.name!r}: 'half'}}; for dates see Cohort.from_dates; and write "
            "C(name) in the formula if the column is a category."
        )
    return result


def patient_order(ids: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids, in an order that ignores the rows' order, and each row's place among them."""
    text = labels(ids)
    if text.isna().any():
        rows = first_few(np.flatnonzero(text.isna()) + 1)
        raise InputError(f"Column {ids.name!r} has no patient id in data rows {rows}.")
    names = text.categories.to_numpy(dtype=str)
    # Short before long, so that ids read as text fall in the order of the same ids read as integers.
    order = np.lexsort((names, np.char.str_len(names)))
    place = np.argsort(order)[text.codes]
    return ids.to_numpy()[np.unique(place, return_index=True)[1]], place


def locate(ids: pd.Series, among: np.ndarray) -> np.ndarray:
    """Each id's position in an array of distinct ids, or -1."""
    distinct, place = patient_order(ids)
    known = pd.Index([label(v) for v in among.tolist()])
    return known.get_indexer([label(v) for v in distinct.tolist()])[place]
