"""Migrations of what a model reads from a table."""

from typing import Any

from dynrisk.io.migrations.saved import Saved


def _inputs(fields: dict[str, Any]) -> None:
    expression = fields.pop("marker")
    fields["markers"] = (Saved("Reading", {"name": expression, "expression": expression}),)


TO_3 = {"Inputs": _inputs}
