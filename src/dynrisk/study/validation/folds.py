"""Cross-validating the joint, averaged and landmark models on one cohort."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.joint.model import JointModel
from dynrisk.landmark.model import NaiveLandmark, PseudoValueLandmark, TwoStageLandmark
from dynrisk.scoring.cross_validation import cross_validate
from dynrisk.selection.average import ModelAverage
from dynrisk.study.thesis.cohorts import load_cohort


def validate(
    source: Mapping[str, Any], settings: Mapping[str, Any], sampler: Mapping[str, Any], seed: int
) -> dict[str, pd.DataFrame]:
    """By default the landmarks are 20, 40 and 60% of median follow-up, and the horizons 25 and 50% of it."""
    cohort = load_cohort({**source, "columns": source["columns"] | settings["columns"]})

    def shares(*of_median: float) -> list[float]:
        return [float(f"{share * np.median(cohort.event_time):.2g}") for share in of_median]

    cells: dict[str, Any] = {
        "landmarks": settings.get("landmarks") or shares(0.2, 0.4, 0.6),
        "horizons": settings.get("horizons") or shares(0.25, 0.5),
    }
    terms = {key: settings[key] for key in ("marker", "random", "hazard", "association")}
    joint = JointModel(**terms)

    def average(learning: Cohort) -> ModelAverage:
        models = {"+".join(association): replace(joint, association=association) for association in settings["average"]}
        return ModelAverage(
            {name: m.sample(learning, seed, cores=1, progress=False, **sampler) for name, m in models.items()}
        )

    models = {
        "joint": joint,
        **({"joint_average": average} if settings["average"] else {}),
        "naive": NaiveLandmark(joint.markers[0].reading.expression, hazard=joint.hazard, **cells),
        "two_stage": TwoStageLandmark(**terms, **cells),
        "pseudo_value": PseudoValueLandmark(**terms, **cells),
    }
    result = cross_validate(models, cohort, folds=settings["folds"], seed=seed, groups=5, **cells)
    without_ids = result.folds.message.str.replace(r" ?\(patients [^)]*\)", "", regex=True)
    return {
        "metrics": result.metrics,
        "differences": result.differences,
        "calibration": result.calibration,
        "folds": result.folds.assign(message=without_ids),
    }
