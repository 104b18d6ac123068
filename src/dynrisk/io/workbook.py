"""Excel workbooks."""

import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pyarrow as pa

from dynrisk.errors import InputError, first_few
from dynrisk.io.limits import check_size
from dynrisk.io.sheet import HEADER_ROWS, Sheet, find_header


def read_workbook(path: Path, names: list[str]) -> Sheet:
    """The one visible sheet whose header holds the most of `names`."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(f"{path}, unpacked,", bytes=sum(member.file_size for member in archive.infolist()))
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            sheet, place = _table_sheet(path, book, names)
            if cells := _uncalculated(archive, sheet, place):
                raise InputError(
                    f"{path} has formulas with no stored value, in {first_few(cells)} of the sheet {sheet.title!r}. "
                    "Open it in Excel or LibreOffice, recalculate it and save it."
                )
        rows = [_shown(row) for row in sheet.iter_rows(min_row=place + 1)]
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged, has a password, or is not a workbook ({error}).") from None
    check_size(path, len(rows) - 1, max(map(len, rows)))
    header, text, stored = [], [], {}
    for i, (name, *values) in enumerate(itertools.zip_longest(*rows)):
        header.append("" if name is None else str(name))
        text.append(pa.array([v if isinstance(v, str) else "" for v in values], pa.large_string()))
        if others := {k: v for k, v in enumerate(values) if v is not None and not isinstance(v, str)}:
            stored[i] = pd.Series(others, dtype=object)
    return Sheet(path, header, text, stored)


def _table_sheet(path: Path, book: Any, names: list[str]) -> tuple[Any, int]:
    """The sheet, and the number of rows above its header."""
    headers = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # other programs often record them wrongly
            top = list(itertools.islice(sheet.iter_rows(values_only=True), HEADER_ROWS))
            headers[sheet.title] = find_header(top, names)
    if not any(header.filled for header in headers.values()):
        raise InputError(f"{path} is empty. Hidden sheets are not read.")
    title = max(headers, key=lambda name: headers[name][:2])
    rivals = [name for name, header in headers.items() if header.matches == headers[title].matches > 0]
    if len(rivals) > 1:
        raise InputError(
            f"The sheets {first_few(rivals)} of {path} could each be the table. Save the right one "
            "by itself, or pass pandas.read_excel(path, sheet_name=...)."
        )
    return book[title], headers[title].place


def _uncalculated(archive: zipfile.ZipFile, sheet: Any, rows_above: int) -> list[str]:
    """The table's cells with a formula that no spreadsheet has worked out. openpyxl reads these as empty, or as 0.

    Programs that write formulas store no value, or store 0 and ask for a calculation when the file is opened.
    """
    content = archive.read(sheet._worksheet_path)
    if not re.search(rb"[<:]f[ />]", content):
        return []
    zero_is_a_placeholder = re.search(rb"fullCalcOnLoad=.(1|true)", archive.read("xl/workbook.xml"))
    cells = []
    for _, row in ElementTree.iterparse(io.BytesIO(content)):
        if not row.tag.endswith("}row"):
            continue
        for cell in row.iterfind("{*}c[{*}f]"):
            value = cell.findtext("{*}v")
            is_empty_text = value == "" and cell.get("t") == "str"
            is_stored = is_empty_text or (value and not (value == "0" and zero_is_a_placeholder))
            if not is_stored and int(row.get("r", rows_above + 1)) > rows_above:
                cells.append(cell.get("r", "a cell"))
        row.clear()
    return cells


def _shown(row: Iterable[Any]) -> list[Any]:
    """A row's values. A number that Excel shows as 007 is that text."""
    return [
        str(cell.value).zfill(len(cell.number_format))
        if type(cell.value) is int and cell.number_format.startswith("00") and not cell.number_format.strip("0")
        else cell.value
        for cell in row
    ]
