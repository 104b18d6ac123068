"""Migrations of what a model reads from a table."""

from typing import Any

from dynrisk.io.migrations.saved import Saved
from dynrisk.numerics.rounding import rounded_outwards


def _inputs(fields: dict[str, Any]) -> None:
    expression = fields.pop("marker")
    fields["markers"] = (Saved("Reading", {"name": expression, "expression": expression}),)
    fields["ranges"] = {name: rounded_outwards(*ends) for name, ends in fields["ranges"].items()}


TO_3 = {"Inputs": _inputs}
