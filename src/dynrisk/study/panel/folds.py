"""Cross-validating joint models that differ in their markers."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dynrisk.scoring.cross_validation import cross_validate
from dynrisk.study.thesis.cohorts import joint_model, load_cohort
from dynrisk.study.validation.folds import cells_of, without_ids


def compare_panels(source: Mapping[str, Any], settings: Mapping[str, Any], seed: int) -> dict[str, pd.DataFrame]:
    """The first cause's scores, and each model's differences from the first model."""
    cohort = load_cohort(source)
    models = {
        name: joint_model(settings["formulas"] | {"marker": markers}, settings["association"])
        for name, markers in settings["models"].items()
    }
    folds = {key: settings[key] for key in ("folds", "repeats")}
    result = cross_validate(models, cohort, seed=seed, **folds, **cells_of(cohort, settings))
    metrics, differences = (table[table.cause == cohort.causes[0]] for table in (result.metrics, result.differences))
    return {
        "metrics": metrics,
        "differences": differences[differences.reference == next(iter(models))],
        "folds": without_ids(result.folds),
    }
