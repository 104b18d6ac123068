"""Tables from DataFrames and from CSV, TSV, Excel and Parquet files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from dynrisk.errors import InputError
from dynrisk.io.limits import check_size

Table: TypeAlias = pd.DataFrame | str | os.PathLike[str]

_UNREAD = {".xls", ".xlsb", ".ods", ".sav", ".dta", ".sas7bdat", ".rds", ".rdata", ".gz", ".zip"}


def read_table(
    source: Table,
    id: str = "id",
    expected: Sequence[str] = (),
    *,
    decimal: str | None = None,
    verbatim: Sequence[str] = (),
) -> pd.DataFrame:
    """A table from a DataFrame or a path, without its empty rows.

    Parameters
    ----------
    id, expected
        Columns by which the header, and in a workbook the sheet, is found. Ids such as 007 stay text.
    decimal
        "." or ",": the decimal mark, for text such as 1,234 that the file itself does not settle.
    verbatim
        Columns in which NA is a word, as it is for sodium, and not a missing value.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r}.")
    if isinstance(source, pd.DataFrame):
        check_size("The table", *source.shape)
        table = source
    elif isinstance(source, str | os.PathLike):
        table = _read_file(Path(source).expanduser(), [id, *expected], decimal, verbatim)
    else:
        raise InputError(f"Expected a DataFrame or a path, not {type(source).__name__}.")
    if id in table.index.names and id not in table.columns:
        table = table.reset_index(id)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The table has several columns named {twice!r}. Rename all but one.")
    return table.dropna(how="all").reset_index(drop=True)


def _read_file(path: Path, names: list[str], decimal: str | None, verbatim: Sequence[str]) -> pd.DataFrame:
    # Imported here, so that DataFrames do not wait for the readers of files.
    from dynrisk.io import cells, formats

    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"Cannot read {path}: save it as CSV, TSV, .xlsx or Parquet.")
    try:
        check_size(path, bytes=path.stat().st_size)
        if suffix in (".parquet", ".pq"):
            return formats.read_parquet(path)
        sheet = (formats.read_workbook if suffix in (".xlsx", ".xlsm") else formats.read_text)(path, names)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    return cells.interpret(sheet, names[0], decimal, verbatim)
