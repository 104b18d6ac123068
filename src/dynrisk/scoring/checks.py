"""Checks of a joint model's fit to a cohort."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.joint.forecast import particles
from dynrisk.joint.prediction import DRAWS, JointPredictor
from dynrisk.joint.truth import Truth
from dynrisk.numerics.rules import quasi_normals
from dynrisk.prediction.predictor import Estimate
from dynrisk.runtime import groups, in_threads
from dynrisk.scoring.calibration import observed_incidence
from dynrisk.scoring.censoring import WindowOutcomes

_PARTICLES = 512
_AT_ONCE = 256  # their particles then stay in the processor's cache
_INSTANT = 1e-7  # of follow-up: the chance of an event within it is proportional to the hazard


def read_with_outcomes(fit: JointPredictor, cohort: Cohort) -> tuple[Histories, np.ndarray]:
    """The cohort's histories, and its causes numbered as the model numbers them."""
    if not isinstance(fit, JointPredictor) or not isinstance(cohort, Cohort):
        raise InputError("Expected one fitted joint model and a Cohort.")
    if set(cohort.causes) != set(fit.causes) or cohort.follow_up > fit.follow_up:
        raise InputError(
            f"The cohort must have the model's causes, {list(fit.causes)}, and end within its follow-up, "
            f"{fit.follow_up:.6g}."
        )
    fit.warn_unless_converged()
    return fit.inputs.read(cohort), cohort.cause_among(fit.causes)


def path_moments(
    fit: JointPredictor, histories: Histories, end: np.ndarray, cause: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean (patients, K) and covariance (patients, K, K) of each path's coefficients, given visits and outcome."""
    normals = quasi_normals(_PARTICLES, fit.structure.trajectory.n_effects, 0)

    def of(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        edges = end[group, None] + [0, _INSTANT * fit.follow_up]
        drawn = particles(fit.structure, histories.take(group), edges, fit.theta, fit.theta[None], normals, 1)
        hazard = drawn.incidence[np.arange(len(group)), :, 0, cause[group] - 1] + 1e-300
        weight = drawn.weight * np.where(cause[group, None] > 0, hazard, 1)
        weight /= weight.sum(axis=1, keepdims=True)
        mean = weight[:, None] @ drawn.path
        centred = drawn.path - mean
        return mean[:, 0], np.swapaxes(centred * weight[..., None], 1, 2) @ centred

    means, covariances = zip(*in_threads(of, groups(len(histories), _AT_ONCE)))
    return np.concatenate(means), np.concatenate(covariances)


def marker_residuals(fit: JointPredictor, cohort: Cohort) -> pd.DataFrame:
    """Each marker value against the patient's fitted path, given all of their visits and their outcome.

    Returns id, time, observed, fitted, residual, and standardised (the residual over sigma).
    """
    histories, cause = read_with_outcomes(fit, cohort)
    trajectory, path = fit.structure.trajectory, path_moments(fit, histories, cohort.event_time, cause)[0]
    fitted = (trajectory.paths[0].at_values(histories) * path[histories.patient]).sum(axis=1)
    residual = histories.value - fitted
    columns = {
        "id": histories.ids[histories.patient],
        "time": histories.time,
        "observed": histories.value,
        "fitted": fitted,
    }
    return pd.DataFrame(
        {**columns, "residual": residual, "standardised": residual / np.exp(trajectory.split(fit.theta)[1])}
    )


def fitted_incidence(fit: JointPredictor, cohort: Cohort, points: int = 12, interval: float = 0.95) -> pd.DataFrame:
    """The Aalen-Johansen estimate beside the mean risk from time 0, at the parameters' estimate or posterior mean.

    Returns cause, time, n_at_risk, observed, lower, upper, fitted. Times run to where 5% are still followed.
    """
    histories, cause = read_with_outcomes(fit, cohort)
    times = np.linspace(0, np.quantile(cohort.event_time, 0.95) * (1 - 1e-9), points + 1)[1:]
    at_estimate = Truth(fit.model, fit.structure, fit.theta)
    fitted = at_estimate.risks(histories.until(0.0), 0.0, times, None, 0).value.mean(axis=0)
    rows, z = [], NormalDist().inv_cdf((1 + interval) / 2)
    for j, time in enumerate(times):
        window = WindowOutcomes(cohort.event_time, cause, time)
        for k, name in enumerate(fit.causes):
            observed = observed_incidence(window.cause == k + 1, window, z)
            rows.append((name, time, np.sum(cohort.event_time > time), *observed, fitted[k, j]))
    table = pd.DataFrame(rows, columns=["cause", "time", "n_at_risk", "observed", "lower", "upper", "fitted"])
    return table.sort_values(["cause", "time"], ignore_index=True)


def baseline_hazard(
    fit: JointPredictor, points: int = 100, interval: float = 0.95, seed: int | None = 0
) -> pd.DataFrame:
    """The hazard where every covariate and marker term is 0: cause, time, hazard, and pointwise lower and upper."""
    if not isinstance(fit, JointPredictor):
        raise InputError("Expected one fitted joint model.")
    fit.warn_unless_converged()
    times = np.linspace(0, fit.follow_up, points)
    splines = fit.structure.baseline.splines(times)
    centre, draws = (
        t[..., fit.structure.spline_slots[:, 0]] @ splines.T for t in (fit.theta, fit.uncertain_thetas(DRAWS, seed))
    )
    values = np.exp(Estimate.from_draws(centre, np.moveaxis(draws, 0, -1), interval)).reshape(3, -1)
    keys = {"cause": np.repeat(fit.causes, points), "time": np.tile(times, len(fit.causes))}
    return pd.DataFrame(keys | dict(zip(("hazard", "lower", "upper"), values)))
