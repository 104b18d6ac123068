"""Tables as text. Whatever a name or id holds, it stays text in a spreadsheet, a page and a terminal."""

import os
import re

import pandas as pd

from dynrisk.io.storage import atomic

_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])(?![-+]?\d*\.?\d+$)")
_GUARD = re.compile(r"^'(?='*[=+\-@\t\r])")


def _each_text(table: pd.DataFrame, pattern: re.Pattern[str], replacement: str) -> pd.DataFrame:
    def change(value: object) -> object:
        return pattern.sub(replacement, value) if isinstance(value, str) else value

    changed = table.apply(lambda column: column if column.dtype.kind in "biufM" else column.astype(object).map(change))
    return changed.rename(columns=change)


def write_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_csv` takes off."""
    with atomic(path) as temporary:
        _each_text(table, _FORMULA, "'").to_csv(temporary, index=False, float_format="%.8g")


def read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A table written by `write_csv`. Names stay text, even where they look like numbers or like "NA"."""
    names = dict.fromkeys(("id", "cause", "model", "term"), str)
    return _each_text(pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""]), _GUARD, "")


def printable(text: object) -> str:
    """Text without the control characters that would steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))
