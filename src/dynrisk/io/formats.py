"""File formats: finding the header and the cells below it."""

import csv
import io
import itertools
import math
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import is_among
from dynrisk.io.limits import check_size

_HEADER_ROWS = 50
_SEPARATORS = ",;\t|"


class Sheet(NamedTuple):
    """A file's cells as text. `stored` has, by column, those that a workbook holds as numbers or dates."""

    path: Path
    names: list[str]
    text: list[pa.Array]
    stored: dict[int, pd.Series]
    separator: str | None = None


def _header_score(row: Sequence[object], names: list[str]) -> tuple[int, int]:
    """How many of the names a row holds, then how many cells it fills."""
    cells = [cell for cell in row if cell is not None and str(cell).strip()]
    return sum(is_among(name, cells) for name in names), len(cells)


def _find_header(rows: Sequence[Sequence[object]], names: list[str]) -> tuple[tuple[int, int], int]:
    """The score and place of the row most like a header. Without the names, the first of the fullest."""
    scores = [_header_score(row, names) for row in rows] or [(0, 0)]
    return max(scores), scores.index(max(scores))


def read_text(path: Path, names: list[str]) -> Sheet:
    """Delimited text. The separator is the one that splits a row into the most of `names`."""
    from charset_normalizer import from_bytes
    from pyarrow import csv as arrow_csv

    readings = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    # Nearly any bytes are valid Windows-1252, and in a short file the library's own ranking may prefer it.
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    data = str(decoded).encode()
    del readings, decoded
    check_size(path, rows=max(data.count(b"\n"), data.count(b"\r")) - 1)
    lines = data[: 2**22].splitlines(keepends=True)[:_HEADER_ROWS]
    try:
        splits = {
            s: [next(csv.reader([x.decode(errors="replace")], delimiter=s, skipinitialspace=True)) for x in lines]
            for s in _SEPARATORS
        }
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as a table: {error}.") from None
    found = {s: _find_header(rows, names) for s, rows in splits.items()}
    separator = max(found, key=lambda s: found[s][0])
    (_, filled), place = found[separator]
    if not filled:
        raise InputError(f"{path} is empty.")
    header = splits[separator][place]
    check_size(path, columns=len(header))
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
        return "error" if ragged else "skip"

    keys = [str(i) for i in range(len(header))]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data)[sum(map(len, lines[:place])) :],
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"Cannot read {path} as a table: {error}.") from None
        raise InputError(
            f"Row {ragged[0].number + place} of {path} has {ragged[0].actual_columns} fields, but the header "
            f"({first_few(header, 8)}) has {len(header)}: {ragged[0].text!r:.120}. "
            f"Remove it if it is no data, and put quotes around any value that holds {separator!r}."
        ) from None
    text = [column.combine_chunks()[1:] for column in table.columns]
    if b'"' in data:
        _refuse_open_quote(path, text, separator)
    return Sheet(path, header, text, {}, separator)


def _refuse_open_quote(path: Path, text: list[pa.Array], separator: str) -> None:
    """A quote that is never closed takes the rows after it into one cell, which would lose them silently."""
    whole_row = rf"[\r\n](?:[^\r\n]*?{re.escape(separator)}){{{min(len(text) - 1, 100)}}}"
    for column in text:
        if len(swallowed := column.filter(pc.match_substring_regex(column, whole_row))):
            raise InputError(f"{path} has a quote that is not closed, before {swallowed[0].as_py()!r:.60}.")


def read_workbook(path: Path, names: list[str]) -> Sheet:
    """The one sheet of an Excel workbook whose header holds the most of `names`."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(f"{path}, unpacked,", bytes=sum(member.file_size for member in archive.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        found = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # other programs often record them wrongly
            top = list(itertools.islice(sheet.iter_rows(values_only=True), _HEADER_ROWS))
            found[sheet.title] = _find_header(top, names)
        title = max(found, key=lambda name: found[name][0])
        (matches, filled), place = found[title]
        rivals = [name for name, ((count, _), _) in found.items() if count == matches > 0]
        if len(rivals) > 1:
            raise InputError(
                f"The sheets {first_few(rivals)} of {path} could each be the table. Save the right one "
                "by itself, or pass pandas.read_excel(path, sheet_name=...)."
            )
        if not filled:
            raise InputError(f"{path} is empty.")
        rows = [_shown(row) for row in book[title].iter_rows(min_row=place + 1)]
    except InputError:
        raise
    except (zipfile.BadZipFile, LookupError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, has a password, or is not a workbook ({error}).") from None
    check_size(path, len(rows) - 1, max(map(len, rows)))
    header, text, stored = [], [], {}
    for i, (name, *values) in enumerate(itertools.zip_longest(*rows)):
        header.append("" if name is None else str(name))
        text.append(pa.array([v if isinstance(v, str) else "" for v in values], pa.large_string()))
        if others := {k: v for k, v in enumerate(values) if v is not None and not isinstance(v, str)}:
            stored[i] = pd.Series(others, dtype=object)
    return Sheet(path, header, text, stored)


def _shown(row: Iterable[Any]) -> list[Any]:
    """A row's values. A number that Excel shows as 007 is that text."""
    return [
        str(cell.value).zfill(len(cell.number_format))
        if type(cell.value) is int and cell.number_format.startswith("00") and not cell.number_format.strip("0")
        else cell.value
        for cell in row
    ]


def read_parquet(path: Path) -> pd.DataFrame:
    """Parquet, whose columns already have types."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            return file.read().to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file ({error}).") from None
