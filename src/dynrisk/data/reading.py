"""Tables from files."""

import os
from collections.abc import Sequence

import pandas as pd

from dynrisk.errors import InputError

Table = pd.DataFrame | str | os.PathLike[str]


def read_table(source: Table, id: str, expected: Sequence[str] = ()) -> pd.DataFrame:
    """A table from a DataFrame or a path. Its header names the `id` column and those `expected`."""
    if isinstance(source, pd.DataFrame):
        return source.dropna(how="all")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a DataFrame or a path, not {type(source).__name__}.")
    return pd.read_csv(source)
