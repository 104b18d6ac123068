"""The largest tables that are read."""

from dynrisk.errors import InputError

MOST = {"bytes": 8 * 2**30, "rows": 200_000_000, "columns": 5_000, "cells": 2_000_000_000}


def check_size(name: object, rows: int = 0, columns: int = 0, bytes: int = 0) -> None:
    """Refuse a table that is past a limit."""
    for what, size in {"bytes": bytes, "rows": rows, "columns": columns, "cells": rows * columns}.items():
        if size > MOST[what]:
            raise InputError(
                f"{name} has {size:,} {what}, and the limit is {MOST[what]:,}. "
                "Keep only the patients, analytes and columns that the model needs."
            )
