"""The same steps for every stage's tables and figures.

A stage is a subpackage with `catalogue.ITEMS`, `tables.make(data, **options)` and `figures.make(data, **options)`.
"""

import importlib
from collections.abc import Mapping
from typing import Any

from dynrisk.study.files import read_summaries
from dynrisk.study.items import Item
from dynrisk.study.present import write_items


def items_of(stage: str) -> list[Item]:
    """A stage's tables and figures, in the order of the report."""
    return list(importlib.import_module(f"dynrisk.study.{stage}.catalogue").ITEMS)


def present(stage: str, kind: str, summaries: list[str], folder: str, source: str, options: Mapping[str, Any]) -> None:
    """Write a stage's tables or figures into `folder`."""
    made = importlib.import_module(f"dynrisk.study.{stage}.{kind}s").make(read_summaries(summaries), **options)
    write_items(made, items_of(stage), folder, source)
