"""A saved object as plain data, before any class of the library is built from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Saved:
    """A class's name and its fields: numbers, text, arrays, containers and further `Saved`."""

    kind: str
    fields: dict[str, Any]


def transformed(value: Any, change: Callable[[Saved], Any]) -> Any:
    """`value` with each `Saved` in it replaced by its `change`, the innermost first."""
    if isinstance(value, Saved):
        return change(Saved(value.kind, transformed(value.fields, change)))
    if isinstance(value, dict):
        return {key: transformed(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(transformed(item, change) for item in value)
    return value
