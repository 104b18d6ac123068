"""Sources whose columns already have types: frames, Parquet, and the files of SAS, SPSS and Stata."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from dynrisk.errors import InputError
from dynrisk.io.limits import check_size

STATISTICAL = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}
"""pyreadstat's name for the format of each suffix."""

_NULLABLE = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def read_parquet(path: Path) -> pd.DataFrame:
    """A Parquet file."""
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            check_size(path, file.metadata.num_rows, file.metadata.num_columns)
            return from_arrow(file.read())
    except pa.ArrowException as error:
        raise InputError(f"{path} is damaged, or is not a Parquet file ({error}).") from None


def read_statistical(path: Path) -> pd.DataFrame:
    """A file of SAS, SPSS or Stata, with its value labels as categories."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{STATISTICAL[path.suffix.lower()]}")
    try:
        table, about = read(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged, or is not a {path.suffix} file ({error}).") from None
    check_size(path, *table.shape)
    for name in table:  # pyreadstat's own conversion fails on a date such as 9999-12-31
        if pd.api.types.infer_dtype(table[name]) in ("date", "datetime"):
            table[name] = _series(pa.array(table[name], from_pandas=True))
    for name, labels in about.variable_value_labels.items():
        table[name] = _labelled(table[name], labels)
    return table.replace("", None)  # these formats have no other missing text


def _labelled(codes: pd.Series, labels: dict[Any, str]) -> pd.Series:
    """Categories in the order of their codes. Numbers that are only partly labelled, or are 0 and 1, stay numbers."""
    if codes.dtype.kind not in "iuf" or not codes.dropna().isin(list(labels)).all():
        return codes
    known = sorted(code for code in labels if not isinstance(code, str))  # Stata can label its missing values too
    if set(known) <= {0, 1}:
        return codes
    return codes.map(labels).astype(pd.CategoricalDtype(list(dict.fromkeys(labels[code] for code in known))))


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """An Arrow table as an Arrow-backed frame."""
    for i, field in enumerate(table.schema):
        # polars lists categories as it met them, so the first is no chosen reference. Its Enum keeps its order.
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            table = table.set_column(i, field.name, table[i].cast(field.type.value_type))
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def plain_types(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its Arrow-backed, nullable and decimal columns in NumPy's types."""
    frame = frame.copy(deep=False)
    for i, (_, values) in enumerate(list(frame.items())):
        is_decimal = values.dtype == object and pd.api.types.infer_dtype(values) == "decimal"
        if is_decimal or isinstance(values.dtype, pd.ArrowDtype) or isinstance(values.array, _NULLABLE):
            frame.isetitem(i, _series(pa.array(values, from_pandas=True)).set_axis(frame.index))
    return frame


def _series(column: pa.Array | pa.ChunkedArray) -> pd.Series:
    kind = column.type
    if pa.types.is_decimal(kind):
        # Through text, as that rounds as a CSV file's numbers are rounded, and keeps every digit of a long id.
        is_whole = kind.scale == 0 and not column.null_count
        text = column.cast(pa.string())
        return pd.to_numeric(text.to_pandas()) if is_whole else text.cast(pa.float64()).to_pandas()
    if pa.types.is_boolean(kind) and column.null_count:
        column = column.cast(pa.int8())
    if pa.types.is_dictionary(kind):  # polars numbers categories without a sign, which older pyarrow cannot convert
        column = column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    if pa.types.is_null(kind):
        column = column.cast(pa.float64())
    return column.to_pandas(date_as_object=False)
