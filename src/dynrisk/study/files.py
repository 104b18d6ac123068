"""Reading and writing a stage's summaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from dynrisk.io.storage import load
from dynrisk.io.text import read_csv, write_csv

Summaries = Mapping[str, pd.DataFrame]


def write_summaries(tables: Summaries, paths: Mapping[str, str]) -> None:
    """Write each table to the path of the same name."""
    for name, table in tables.items():
        write_csv(table, paths[name])


def read_summaries(paths: list[str]) -> dict[str, pd.DataFrame]:
    """The CSV files among `paths`, by their names."""
    return {Path(path).stem: read_csv(path) for path in paths if path.endswith(".csv")}


def read_models(paths: list[str]) -> dict[str, Any]:
    """Saved models, by their files' names."""
    return {Path(path).stem: load(path) for path in paths}
