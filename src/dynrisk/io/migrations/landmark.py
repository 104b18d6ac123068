"""Migrations of the landmark models."""

from typing import Any

TO_3: dict[str, Any] = {}
