"""The same steps for every stage's tables and figures.

A stage is a subpackage with `catalogue`, `tables.make(data, **options)` and `figures.make(data, **options)`.
"""

import importlib
from collections.abc import Iterable, Mapping
from typing import Any

from dynrisk.study.files import read_summaries
from dynrisk.study.present import write_items


def catalogue(stage: str) -> Any:
    """A stage's `TITLE`, `INTRODUCTION` and `ITEMS`, which are in the order of the report."""
    return importlib.import_module(f"dynrisk.study.{stage}.catalogue")


def chapter(stage: str, folder: str, source: str, note: str = "", **figure_options: Any) -> dict[str, Any]:
    """One part of the report: a stage on one source of data, with its folder under the results.

    `note` is what the configuration tells readers about those data.
    """
    return {"stage": stage, "folder": folder, "source": source, "note": note, "figure_options": figure_options}


def chapter_files(chapters: Iterable[Mapping[str, Any]], results: str, kind: str | None = None) -> list[str]:
    """The files of some chapters' items, or of one kind of them."""
    items = ((c["folder"], item) for c in chapters for item in catalogue(c["stage"]).ITEMS if kind in (None, item.kind))
    return [f"{results}/{folder}/{path}" for folder, item in items for path in item.paths]


def present(stage: str, kind: str, summaries: list[str], folder: str, source: str, options: Mapping[str, Any]) -> None:
    """Write a stage's tables or figures into `folder`."""
    made = importlib.import_module(f"dynrisk.study.{stage}.{kind}s").make(read_summaries(summaries), **options)
    write_items(made, catalogue(stage).ITEMS, folder, source)
