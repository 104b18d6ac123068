"""Pseudo-values of the cumulative incidence, and their regression. Patients are in order of their follow-up."""

import numpy as np

from dynrisk.landmark.cox import Steps
from dynrisk.landmark.regression import (
    DIVERGED,
    Derivatives,
    Regression,
    newton,
    relative_hazard,
    solve_definite,
    symmetric_root,
)


def _aalen_johansen(hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Survival (steps + 1, 1) and incidence (steps + 1, causes), at the start and after each step."""
    survival = np.append(1.0, np.cumprod(1 - hazards.sum(axis=1)))[:, None]
    return survival, np.vstack([np.zeros(hazards.shape[1]), np.cumsum(survival[:-1] * hazards, axis=0)])


def pseudo_values(time: np.ndarray, cause: np.ndarray, n_causes: int) -> np.ndarray:
    """n F - (n - 1) F(without i), for the Aalen-Johansen estimate F at the window's end: shape (patients, causes).

    Exact, and in linear time. Without patient i, each step before theirs has one fewer at risk, their own step also
    loses their event, and later steps are as they were. Cause 0 is no event in the window.
    """
    n, steps = len(time), Steps(time, cause, n_causes)
    at_risk = (n - steps.starts)[:, None]
    others = np.maximum(at_risk - 1, 1)
    survival, incidence = _aalen_johansen(steps.counts / at_risk)
    later = (incidence[-1] - incidence) / np.where(survival > 0, survival, 1)
    reduced_survival, reduced_incidence = _aalen_johansen(steps.counts / others)

    passed = np.searchsorted(steps.times, time, side="right")
    remaining = later[passed]
    own = passed[steps.events] - 1
    hazards = (steps.counts[own] - steps.observed) / others[own]
    remaining[steps.events] = hazards + (1 - hazards.sum(axis=1, keepdims=True)) * remaining[steps.events]
    passed[steps.events] = own
    without = reduced_incidence[passed] + reduced_survival[passed] * remaining
    return n * incidence[-1] - (n - 1) * without


def inverse_link(predictor: np.ndarray) -> np.ndarray:
    """The inverse of the complementary log-log."""
    return -np.expm1(-relative_hazard(predictor))


def fit_pseudo_values(values: np.ndarray, columns: np.ndarray, n_intercepts: int = 1) -> Regression:
    """Solve the estimating equations for constant variance, which is least squares; the errors are the sandwich's.

    The first of `columns` are the strata's indicators, and the others are centred.
    """
    start = np.zeros(columns.shape[1])
    start[:n_intercepts] = np.log(-np.log1p(-np.clip(values.mean(), 1e-9, 1 - 1e-9)))

    def terms(beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Residuals, and the mean's first two derivatives by the linear predictor."""
        hazard = relative_hazard(columns @ beta)
        survival = np.exp(-np.minimum(hazard, 300.0))
        slope = hazard * survival * (hazard < 300.0)
        return values - 1 + survival, slope, slope * (1 - hazard)

    def least_squares(beta: np.ndarray) -> Derivatives:
        residual, slope, curvature = terms(beta)
        gradient = (residual * slope) @ columns
        # Residuals are large, so scoring alone converges slowly: use the exact Hessian wherever it is definite.
        information = (columns.T * (slope**2 - residual * curvature)) @ columns
        if solve_definite(information, gradient) is None:
            information = (columns.T * slope**2) @ columns
        return -residual @ residual / 2, gradient, information

    beta, _, flag = newton(least_squares, start, columns)
    residual, slope, _ = terms(beta)
    influence = solve_definite((columns.T * slope**2) @ columns, columns.T * (residual * slope))
    if flag or influence is None:
        return Regression(beta, np.zeros((len(beta), len(beta))), DIVERGED)
    return Regression(beta, symmetric_root(influence @ influence.T), "")
