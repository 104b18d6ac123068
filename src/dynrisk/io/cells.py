"""From a file's text to numbers, ids and missing values."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynrisk.errors import InputError
from dynrisk.io.columns import is_among, label
from dynrisk.io.sheet import Sheet

_MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "."]
_PADDING = " \t\r\n\0\u00a0\u202f"
_GAP = "[ '\u2019\u00a0\u202f]"  # thousands separators that are never a decimal mark
_INTEGER = r"^(?:0|-?[1-9]\d{0,17})$"
_PLAIN = r"^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$"


def _number(mark: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:[{thousands}]|{_GAP})\d{{3}})+)"
    return rf"^(?:[<>≤≥]=? *)?[-+\x{{2212}}]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"


class _Readings(NamedTuple):
    """Which of a column's texts are a number with a decimal point, and which with a decimal comma."""

    text: pa.Array
    point: pa.Array
    comma: pa.Array

    @classmethod
    def of(cls, text: pa.Array) -> "_Readings":
        return cls(text, _matches(text, _number(".", ",")), _matches(text, _number(",", ".")))

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some value can only be read with."""
        only = {".": pc.and_not(self.point, self.comma), ",": pc.and_not(self.comma, self.point)}
        return {mark for mark, cells in only.items() if pc.any(cells).as_py()}

    def with_points(self, mark: str) -> pa.Array:
        """The texts with numbers in plain form. Those that can be read both ways are read with `mark`."""
        text = self.text
        comma = self.comma if mark == "," else pc.and_not(self.comma, self.point)
        if pc.any(comma).as_py():
            text = pc.if_else(comma, pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."), text)
        untidy = pc.and_(pc.or_(self.point, self.comma), _matches(text, f"{_GAP}|[,\u2212]"))
        if pc.any(untidy).as_py():
            tidy = pc.replace_substring(pc.replace_substring_regex(text, f"{_GAP}|,", ""), "\u2212", "-")
            text = pc.if_else(untidy, tidy, text)
        return text


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, pattern)


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.all(_matches(text, pattern), min_count=0).as_py())


def interpret(
    sheet: Sheet, id: str, decimal: str | None, verbatim: Sequence[str], as_text: Sequence[str]
) -> pd.DataFrame:
    """A sheet as a table. A column that is only partly numbers stays text, with those in plain form."""
    coded, readings = {}, {}
    for i, name in enumerate(sheet.names):
        text = pc.utf8_trim(sheet.text[i], _PADDING)
        missing = pc.is_in(text, pa.array([""] if is_among(name, verbatim) else _MISSING))
        # Each distinct text is read once.
        coded[i] = pc.if_else(missing, None, text).dictionary_encode()
        if not is_among(name, [id, *verbatim, *as_text]):
            readings[i] = _Readings.of(coded[i].dictionary)
    in_file = {mark for reading in readings.values() for mark in reading.marks}
    columns = []
    for i, name in enumerate(sheet.names):
        if i in readings:
            distinct = _typed(readings[i].with_points(_mark(sheet, name, readings[i], in_file, decimal)))
        else:
            distinct = coded[i].dictionary
        values = distinct.take(coded[i].indices).to_pandas()
        if i in sheet.stored:
            values = values.astype(object)
            values[sheet.stored[i].index] = sheet.stored[i]
            values = values.infer_objects()
        if name.strip() or values.notna().any():
            columns.append(values.rename(name.strip() or f"column {i + 1}"))
    return with_plain_ids(pd.concat(columns, axis="columns").dropna(how="all"), id)


def with_plain_ids(table: pd.DataFrame, id: str) -> pd.DataFrame:
    """The table with its ids as integers if that loses nothing, or else as text."""
    for i, name in enumerate(table.columns):
        if is_among(name, [id]):
            table.isetitem(i, _ids(table.iloc[:, i]))
    return table


def _mark(sheet: Sheet, name: str, column: _Readings, in_file: set[str], decimal: str | None) -> str:
    """The decimal mark of values such as 1,234: as in the rest of the column, as set, or as in the file."""
    doubtful = column.text.filter(pc.and_(pc.and_(column.point, column.comma), _matches(column.text, "[.,]")))
    if not len(doubtful) or (sheet.separator == "," and not pc.any(_matches(column.text, ",")).as_py()):
        return "."
    for marks in (column.marks, {decimal} if decimal else set(), in_file):
        if len(marks) == 1:
            return min(marks)
    value = doubtful[0].as_py()
    raise InputError(
        f"Column {name!r} of {sheet.path} has {value!r}, which could mean {value.replace(',', '.')} or "
        f"{value.replace(',', '').replace('.', '')}. Set decimal='.' or decimal=',' to name the decimal mark."
    )


def _typed(text: pa.Array) -> pa.Array:
    if len(text) and _all_match(text, _INTEGER):
        return text.cast(pa.int64())
    if _all_match(text, _PLAIN):
        return text.cast(pa.float64())
    if _all_match(text, "(?i)^(?:true|false)$"):
        return pc.equal(pc.utf8_lower(text), "true").cast(pa.int64())
    return text


def _ids(values: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(values)
    text = pa.array([label(value) for value in distinct.tolist()], pa.large_string())
    if _all_match(text, r"^\d+\.0$"):  # integers that passed through a column of floats
        text = pc.utf8_slice_codeunits(text, 0, -2)
    if (codes >= 0).all() and _all_match(text, _INTEGER):
        text = text.cast(pa.int64())
    return text.take(pa.array(codes, mask=codes < 0)).to_pandas().set_axis(values.index)
