"""Text separated by commas, semicolons, tabs or bars, plain or gzipped."""

import csv
import io
import itertools
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit
from pyarrow import csv as arrow_csv

from dynrisk.errors import InputError, first_few
from dynrisk.io.limits import check_size
from dynrisk.io.sheet import HEADER_ROWS, Sheet, find_header

_SEPARATORS = ",;\t|"
_PIECE = 2**24  # bytes read at a time
_TOP = 2**22  # characters in which the header is sought


def read_delimited(path: Path, names: list[str]) -> Sheet:
    """The separator is the one that splits a row into the most of `names`."""
    text = _decoded(path)
    check_size(path, rows=max(text.count("\n"), text.count("\r")) - 1)
    lines = _lines(text[:_TOP])
    tops = {separator: _top_rows(lines, separator) for separator in _SEPARATORS}
    headers = {separator: find_header([row for row, _ in top], names) for separator, top in tops.items()}
    separator = max(headers, key=lambda separator: headers[separator][:2])
    if not headers[separator].filled:
        raise InputError(f"{path} is empty, or is not a table.")
    header, first_line = tops[separator][headers[separator].place]
    check_size(path, columns=len(header))
    text = text[sum(map(len, lines[:first_line])) :]
    columns = _columns(path, text, header, separator, headers[separator].place)
    if '"' in text:
        _refuse_open_quote(path, text, columns, separator)
    return Sheet(path, header, columns, {}, separator)


def _decoded(path: Path) -> str:
    if not (data := _unpacked(path)):
        raise InputError(f"{path} is empty.")
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text[:_TOP].partition("\n")[0].strip("\0"):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    return text


def _unpacked(path: Path) -> bytes:
    data = bytearray()
    with pa.input_stream(path.open("rb"), compression="gzip" if path.suffix.lower() == ".gz" else None) as stream:
        while piece := stream.read(_PIECE):
            data += piece
            check_size(f"{path}, unpacked,", bytes=len(data))
    return bytes(data)


def _lines(text: str, most: int = 100 * HEADER_ROWS) -> list[str]:
    return list(itertools.islice(io.StringIO(text, newline=""), most))


def _top_rows(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of lines before it. Inside quotes, a row goes on over line breaks."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, before = [], 0
    with suppress(csv.Error):  # an endless field, as with the wrong separator; a header above it is still found
        for row in itertools.islice(reader, HEADER_ROWS):
            rows.append((row, before))
            before = reader.line_num
    return rows


def _columns(path: Path, text: str, header: list[str], separator: str, rows_above: int) -> list[pa.Array]:
    """The cells below the header, with which `text` starts."""
    ragged = []

    def on_ragged(row: Any) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
        return "error" if ragged else "skip"

    keys = [str(i) for i in range(len(header))]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(text.encode()),
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=_PIECE),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"Cannot read {path} as a table: {error}.") from None
        raise InputError(
            f"Row {ragged[0].number + rows_above} of {path} has {ragged[0].actual_columns} fields, but the header "
            f"({first_few(header, 8)}) has {len(header)}: {ragged[0].text!r:.120}. "
            f"Remove it if it is no data, and put quotes around any value that holds {separator!r}."
        ) from None
    return [column.combine_chunks()[1:] for column in table.columns]


def _refuse_open_quote(path: Path, text: str, columns: list[pa.Array], separator: str) -> None:
    """A stray quote takes the rows after it into one cell, which would lose them silently."""
    cells = [cell for column in columns for cell in column.filter(_has_break(column)).unique().to_pylist()]
    if not cells:
        return
    reader, row_start = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True), 0
    try:
        for _ in reader:
            row_start = reader.line_num
    except csv.Error:
        line = _lines(text, row_start + 1)[-1]
        raise InputError(f"{path} has a quote that is not closed, in the row {line!r:.120}.") from None
    # Two stray quotes, such as ditto marks, are valid CSV. What lies between them is then exactly some rows long,
    # and unlike prose it has a number with no space before it.
    number = re.compile(rf"[\r\n{separator}][^\s{separator}]*\d")
    for cell in cells:
        if cell.count(separator) == len(re.findall(r"[\r\n]+", cell)) * (len(columns) - 1) and number.search(cell):
            raise InputError(f"{path} has a quote that is not closed in its own row, before {cell!r:.60}.")


def _has_break(column: pa.Array) -> pa.Array:
    return pc.match_substring_regex(column, r"[\r\n]")
