"""A file's cells before they are interpreted, and the search for their header."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from dynrisk.io.columns import is_among

HEADER_ROWS = 50


class Sheet(NamedTuple):
    """A file's cells as text. `stored` has, by column, those that a workbook holds as numbers or dates."""

    path: Path
    names: list[str]
    text: list[pa.Array]
    stored: dict[int, pd.Series]
    separator: str | None = None


class Header(NamedTuple):
    """How many of the expected names a row holds, how many cells it fills, and which row it is."""

    matches: int
    filled: int
    place: int


def find_header(rows: Sequence[Sequence[object]], names: list[str]) -> Header:
    """The row that holds the most of `names`. Among equals, the first of the fullest."""
    best = Header(0, 0, 0)
    for place, row in enumerate(rows):
        cells = [cell for cell in row if cell is not None and str(cell).strip()]
        header = Header(sum(is_among(name, cells) for name in names), len(cells), place)
        if header[:2] > best[:2]:
            best = header
    return best
