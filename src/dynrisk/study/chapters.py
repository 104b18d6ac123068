"""The same steps for every stage's tables and figures.

A stage is a subpackage with `catalogue`, `tables.make(data, **options)` and `figures.make(data, **options)`.
"""

import importlib
from collections.abc import Iterable, Mapping
from typing import Any

from dynrisk.study.files import read_summaries
from dynrisk.study.present import write_items
from dynrisk.study.workflow import cohort_label, is_own


def catalogue(stage: str) -> Any:
    """A stage's `TITLE`, `INTRODUCTION` and `ITEMS`, which are in the order of the report.

    It may also have the `QUESTION` that its headlines answer, `TERMS` to define, the `ORIGIN` of its design with the
    `SOURCES` to cite, and an `ANCHOR` for links where its name will not do.
    """
    return importlib.import_module(f"dynrisk.study.{stage}.catalogue")


def chapter(
    stage: str, folder: str, source: str, note: str = "", cohort: Mapping[str, Any] | None = None, **figure_options: Any
) -> dict[str, Any]:
    """One part of the report: a stage on one source of data, with its folder under the results.

    `note` is what the configuration tells readers about those data.
    """
    about = {"stage": stage, "folder": folder, "source": source, "note": note, "cohort": cohort or {}}
    return about | {"figure_options": figure_options}


def cohort_chapter(stage: str, name: str, cohort: Mapping[str, Any], note: str, **options: Any) -> dict[str, Any]:
    """A stage's chapter on one cohort of the configuration."""
    about = {"name": name, "own": is_own(cohort), "sources": cohort["sources"]}
    return chapter(stage, f"{stage}/{name}", cohort_label(name, cohort), note, about, **options)


def chapter_files(chapters: Iterable[Mapping[str, Any]], results: str, kind: str | None = None) -> list[str]:
    """The files of some chapters' items, or of one kind of them."""
    items = ((c["folder"], item) for c in chapters for item in catalogue(c["stage"]).ITEMS if kind in (None, item.kind))
    return [f"{results}/{folder}/{path}" for folder, item in items for path in item.paths]


def present(stage: str, kind: str, summaries: list[str], folder: str, source: str, options: Mapping[str, Any]) -> None:
    """Write a stage's tables or figures into `folder`. Of the `options`, `labels` are set and the rest go to `make`."""
    from dynrisk.plots.style import set_labels

    stage_options = dict(options)
    with set_labels(stage_options.pop("labels", {})):
        make = importlib.import_module(f"dynrisk.study.{stage}.{kind}s").make
        write_items(make(read_summaries(summaries), **stage_options), catalogue(stage).ITEMS, folder, source)
