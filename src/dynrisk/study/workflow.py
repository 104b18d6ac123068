"""What the rules ask of the library while Snakemake plans the jobs."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]

_IMPORT = re.compile(r"^\s*from dynrisk([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)

ENGINE = ("joint/model.py", "io/migrations")
"""What every fit of a joint model depends on."""
SUMMARIES = ("study/files.py",)
"""What writes and reads summaries."""
PRESENTATION = ("study/chapters.py",)
"""What writes tables and figures."""


def code(*parts: str) -> list[str]:
    """Modules and subpackages, with all that they import from the library. As a rule's input, an edit reruns it."""
    paths = [_PACKAGE / part for part in parts]
    found: set[Path] = set()
    new = {file for path in paths for file in (path.rglob("*.py") if path.is_dir() else [path])}
    while new:
        found |= new
        new = {imported for file in new for imported in _imports(file)} - found
    return sorted(map(str, found))


@cache
def _imports(file: Path) -> list[Path]:
    """Found by pattern, as parsing the library would slow every start. Its imports are all `from dynrisk... import`."""
    modules = []
    for package, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        module = _PACKAGE.joinpath(*package.split("."))
        modules += [module, *(module / name for name in re.findall(r"\w+", names))]
    files = (
        each for module in modules if module != _PACKAGE for each in (module.with_suffix(".py"), module / "__init__.py")
    )
    return [each for each in files if each.is_file()]


def pick(settings: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """A rule's slice of the configuration. A change to any other key does not rerun it."""
    return {key: settings[key] for key in keys if key in settings}


def growing(need: float) -> Callable[[Any, int], int]:
    """A job's megabytes or minutes, doubled at each retry."""
    return lambda wildcards, attempt: math.ceil(need * 2 ** (attempt - 1))


def cohort_source(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a cohort's block that decide its data and its example patients."""
    return pick(cohort, "builtin", "stand_in", "visits", "subjects", "columns", "dates", "marker")


def cohort_inputs(cohort: Mapping[str, Any]) -> list[str]:
    """A cohort's files, and the code that makes a `Cohort` of them."""
    return [*pick(cohort, "visits", "subjects").values(), *code(*ENGINE, "study/thesis/cohorts.py")]


def validation_settings(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """Its `validation` block, with the `formulas` of the joint model and the `landmark_formulas` of the others."""
    block = cohort["validation"]
    formulas = model_settings(cohort) | model_settings(block)
    simpler = formulas | {"association": block.get("association", ["value"])} | block["landmark_models"]
    return _without_note(block) | {"formulas": formulas, "landmark_formulas": simpler}


def wants_comparison(cohort: Mapping[str, Any]) -> bool:
    """Whether its validation leaves the choice of a model to the comparison of models."""
    return not {"association", "average"} <= set(cohort["validation"])


def panel_settings(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """Its `panel` block, with the `formulas` that all of the models share."""
    return _without_note(cohort["panel"]) | {"formulas": model_settings(cohort) | model_settings(cohort["panel"])}


def _without_note(block: Mapping[str, Any]) -> dict[str, Any]:
    """A note is for readers, and refits nothing."""
    return {key: value for key, value in block.items() if key != "note"}


def model_settings(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of a cohort's block that all of its joint models share."""
    return pick(cohort, "marker", "random", "hazard", "covariance", "baseline_knots")


def is_own(cohort: Mapping[str, Any]) -> bool:
    """Whether it comes from the user's files."""
    return "visits" in cohort


def cohort_label(name: str, cohort: Mapping[str, Any]) -> str:
    """What every table and figure calls the cohort. A stand-in always says that it is synthetic."""
    title = cohort.get("title", name)
    return f"{title} (synthetic data)" if "stand_in" in cohort else title


def time_unit(cohort: Mapping[str, Any]) -> str:
    """That of the cohort's times, if it says."""
    return str(cohort.get("unit") or cohort.get("dates", {}).get("unit", ""))


def figure_options(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """The labels of a cohort's columns and of its time axis."""
    return {"labels": cohort["labels"], "time_label": f"Time ({unit})" if (unit := time_unit(cohort)) else "Time"}


def reader_options(cohort: Mapping[str, Any]) -> dict[str, Any]:
    """How tables speak of a cohort's models: by its labels, or to their author in their own formulas."""
    return {"labels": cohort["labels"], "own": is_own(cohort)}
