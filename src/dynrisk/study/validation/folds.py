"""Cross-validating the joint, averaged, landmark and stacked models on one cohort."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.landmark.model import NaiveLandmark, PseudoValueLandmark, TwoStageLandmark
from dynrisk.scoring.cross_validation import cross_validate
from dynrisk.scoring.stack import Stack
from dynrisk.selection.average import ModelAverage
from dynrisk.study.thesis.cohorts import joint_model, load_cohort, winning_model


def cells_of(cohort: Cohort, settings: Mapping[str, Any]) -> dict[str, Any]:
    """By default landmarks lie 20, 40 and 60% of the way from median entry to median exit, and horizons 25 and 50%."""
    start = np.median(cohort.outcomes.entry)

    def shares(*of_median: float) -> list[float]:
        return [float(f"{share * (np.median(cohort.event_time) - start):.2g}") for share in of_median]

    return {
        "landmarks": settings.get("landmarks") or [float(f"{start + time:.3g}") for time in shares(0.2, 0.4, 0.6)],
        "horizons": settings.get("horizons") or shares(0.25, 0.5),
    }


def without_ids(folds: pd.DataFrame) -> pd.DataFrame:
    """The folds' report, fit to publish. Its messages go to the log, where alone those about patients stay."""
    print(*folds.message[folds.message != ""].unique(), sep="\n")
    about_patients = folds.message.str.contains(r"\bpatients?\b", case=False)
    return folds.assign(message=folds.message.mask(about_patients, "See the log, as the message may name patients."))


def favoured(models: pd.DataFrame, associations: Mapping[str, Any]) -> dict[str, Any]:
    """What the comparison of models on the whole cohort chose: its winner's `association`, and a list to `average`."""
    shortlist = [associations[name] for name in models.model[models.shortlisted]]
    return {"association": associations[winning_model(models)], "average": shortlist if len(shortlist) > 1 else []}


def validate(
    source: Mapping[str, Any], settings: Mapping[str, Any], sampler: Mapping[str, Any], seed: int
) -> dict[str, pd.DataFrame]:
    """`settings` holds the joint model's `formulas` and `association`, and the `landmark_formulas`."""
    cohort = load_cohort({**source, "columns": source["columns"] | settings["columns"]})
    cells, formulas, simpler = cells_of(cohort, settings), settings["formulas"], settings["landmark_formulas"]
    simple = joint_model(simpler, simpler["association"])
    joint = joint_model(formulas, settings["association"])
    terms = {key: getattr(simple, key) for key in ("marker", "random", "hazard", "association", "covariance")}

    def average(learning: Cohort) -> ModelAverage:
        models = {str(association): joint_model(formulas, association) for association in settings["average"]}
        return ModelAverage(
            {name: m.sample(learning, seed, cores=1, progress=False, **sampler) for name, m in models.items()}
        )

    models: dict[str, Any] = {"joint": joint}
    if simple != joint:
        models["joint_simple"] = simple
    if settings["average"]:
        models["joint_average"] = average
    models |= {
        "naive": NaiveLandmark(simple.marker, hazard=simple.hazard, **cells),
        "two_stage": TwoStageLandmark(**terms, **cells),
        "pseudo_value": PseudoValueLandmark(**terms, **cells),
    }
    if settings["stack"]:
        models["stack"] = Stack({name: models[name] for name in ("joint", "naive", "two_stage")}, seed=seed, **cells)
    options = {key: settings[key] for key in ("folds", "repeats", "thresholds")}
    result = cross_validate(models, cohort, seed=seed, **options, **cells)
    stated = {"joint": formulas | {"association": settings["association"]}, "two_stage": simpler}
    return {
        "metrics": result.metrics,
        "differences": result.differences,
        "calibration": result.calibration,
        "calibration_curve": result.calibration_curve,
        "net_benefit": result.net_benefit,
        "folds": without_ids(result.folds),
        "specifications": pd.DataFrame({"model": list(stated), "formulas": map(json.dumps, stated.values())}),
    }
