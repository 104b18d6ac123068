"""Migrations of the mixed and joint models."""

from typing import Any


def _posterior(fields: dict[str, Any]) -> None:
    fields["quadrature_error"] = 0.0


TO_2 = {"Posterior": _posterior}
TO_3: dict[str, Any] = {}
