"""From a repeatedly measured biomarker to a patient's risk and best next visit.

Names are imported on first use, so that the command line starts at once.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "InputError": "errors",
    "DataWarning": "errors",
    "ConvergenceWarning": "errors",
    "load": "io.storage",
    "Cohort": "cohort.cohort",
    "read_table": "io.reading",
    "score": "scoring.scores",
    "cross_validate": "scoring.cross_validation",
    "marker_residuals": "scoring.checks",
    "fitted_incidence": "scoring.checks",
    "baseline_hazard": "scoring.checks",
    "proportional_hazards_test": "scoring.inference",
    "hazard_ratios": "scoring.inference",
    "likelihood_ratio_test": "scoring.inference",
    "MixedModel": "markers.mixed",
    "JointModel": "joint.model",
    "Priors": "joint.priors",
    "NaiveLandmark": "landmark.model",
    "TwoStageLandmark": "landmark.model",
    "PseudoValueLandmark": "landmark.model",
    "compare": "selection.criteria",
    "ModelAverage": "selection.average",
    "information_gain": "scheduling.plans",
    "plan_visits": "scheduling.plans",
    "simulate": "simulation.cohorts",
    "ScheduleTrial": "simulation.trial",
}
_MODULES = {"plots": "plots", "policies": "scheduling.policies"}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"dynrisk.{_MODULES[name]}")
    if name not in _HOMES:
        raise AttributeError(f"module 'dynrisk' has no attribute {name!r}")
    return getattr(importlib.import_module(f"dynrisk.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
