"""Tables from DataFrames and from files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from dynrisk.errors import InputError
from dynrisk.io import cells, typed
from dynrisk.io.limits import check_size


class ArrowFrame(Protocol):
    """A frame of another library, such as polars."""

    def to_arrow(self) -> Any:
        """Its columns as a `pyarrow.Table`."""


Table: TypeAlias = pd.DataFrame | pa.Table | ArrowFrame | str | os.PathLike[str]

_WORKBOOKS = {".xlsx", ".xlsm"}
_PARQUET = {".parquet", ".pq"}
_UNREAD = {".xls", ".xlsb", ".ods", ".rds", ".rda", ".rdata", ".feather", ".zip", ".bz2", ".xz", ".7z"}


def read_table(
    source: Table,
    id: str = "id",
    expected: Sequence[str] = (),
    *,
    decimal: str | None = None,
    verbatim: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """A table from a frame or a file, without its empty rows.

    Parameters
    ----------
    source
        A frame of pandas, polars or pyarrow; or the path of delimited text, which may be gzipped, or of an Excel,
        Parquet, SAS, SPSS or Stata file.
    id, expected
        Columns by which the header, and in a workbook the sheet, is found. Ids such as 007 stay text.
    decimal
        "." or ",": the decimal mark, for text such as 1,234 that the file itself does not settle.
    verbatim
        Columns in which NA is a word, as it is for sodium, and not a missing value.
    text
        Columns of a text file that stay as they are written, so that the category 01 is not the number 1.

    Returns
    -------
    pandas.DataFrame
        The table as a cohort sees it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "visits.csv")
    ...     _ = path.write_text("Export of March\\nid;bili\\n007;1,5\\n")
    ...     read_table(path)
        id  bili
    0  007   1.5
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is '.' or ',', not {decimal!r}.")
    if isinstance(source, pd.DataFrame):
        check_size("The table", *source.shape)
        table = source
    elif isinstance(source, pa.Table) or hasattr(source, "to_arrow"):
        columns = pa.table(source.to_arrow() if hasattr(source, "to_arrow") else source)
        check_size("The table", *columns.shape)
        table = typed.from_arrow(columns)
    elif isinstance(source, str | os.PathLike):
        table = _read_file(Path(source).expanduser(), [id, *expected], decimal, verbatim, text)
    else:
        raise InputError(f"Expected a DataFrame or a path, not {type(source).__name__}.")
    if levels := [name for name in table.index.names if name is not None and name not in table.columns]:
        table = table.reset_index(levels)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The table has several columns named {twice!r}. Rename all but one.")
    return typed.plain_types(table).dropna(how="all").reset_index(drop=True)


def _read_file(
    path: Path, names: list[str], decimal: str | None, verbatim: Sequence[str], text: Sequence[str]
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower() if suffix == ".gz" else ""
    if suffix in _UNREAD or inner in {*_UNREAD, *_WORKBOOKS, *_PARQUET, *typed.STATISTICAL, ".tar"}:
        raise InputError(f"Cannot read {path}: unpack it, or save it as CSV, .xlsx or Parquet.")
    try:
        check_size(path, bytes=path.stat().st_size)
        if suffix in _PARQUET:
            return typed.read_parquet(path)
        if suffix in typed.STATISTICAL:
            return cells.with_plain_ids(typed.read_statistical(path), names[0])
        if suffix in _WORKBOOKS:  # imported on use, so that each reader waits only for its own library
            from dynrisk.io.workbook import read_workbook as read
        else:
            from dynrisk.io.delimited import read_delimited as read
        sheet = read(path, names)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    return cells.interpret(sheet, names[0], decimal, verbatim, text)
