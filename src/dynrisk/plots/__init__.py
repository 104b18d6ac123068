"""Figures. Each function returns a matplotlib `Figure`; save it with `.savefig(path)`."""

from dynrisk.plots.checks import baseline_hazard, incidence, residuals
from dynrisk.plots.cohort import trajectories
from dynrisk.plots.patient import plan, prediction, risk_over_visits
from dynrisk.plots.schedules import schedule, tests
from dynrisk.plots.style import set_labels
from dynrisk.plots.validation import calibration, decision_curve, scores

__all__ = [
    "baseline_hazard",
    "calibration",
    "decision_curve",
    "incidence",
    "plan",
    "prediction",
    "residuals",
    "risk_over_visits",
    "schedule",
    "scores",
    "set_labels",
    "tests",
    "trajectories",
]
