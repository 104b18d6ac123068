"""The total effect of a covariate on the risks, by standardisation over a cohort."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.arguments import check_interval, finite_numbers
from dynrisk.cohort.covariates import typed
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.cohort.time import after
from dynrisk.errors import InputError, first_few
from dynrisk.io.columns import is_among
from dynrisk.joint.forecast import risk_draws
from dynrisk.joint.prediction import DRAWS, JointPredictor, fixed_seed
from dynrisk.prediction.predictor import Estimate, Times
from dynrisk.runtime import groups, in_threads

MOST_LEVELS = 20
_MOST_UNSTATED_LEVELS = 5
_REPRESENTATIVES = 64  # patients, evenly spread over the risks, who show how the mean risk moves with the parameters
_AT_ONCE = 2**14  # patients times draws


def contrast(
    fitted: JointPredictor,
    cohort: Patients,
    covariate: str,
    times: Times,
    *,
    levels: Sequence[Any] | None = None,
    interval: float = 0.95,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The cohort's mean risk had everyone had each level of a covariate from the start, and the differences.

    The covariate is set in the markers as well as in the hazards, and no measured value is used. So this is its total
    effect, where a hazard ratio gives only the part that does not pass through the markers. It is causal only if the
    covariate was randomised, or the model holds all that confounds it.

    Parameters
    ----------
    fitted
        A joint model's fit or posterior, or pooled ones.
    cohort
        The patients whose other covariates are averaged over. Those that can change keep their first values.
    covariate, levels
        The column to set, and its values with the reference first. By default they are its categories, or its distinct
        numbers if there are at most five.
    times
        By which the risks are wanted, for a patient who is event-free at the model's start.
    interval, seed
        The level of the limits, and the seed of their draws. They cover the parameters and the sampling of covariates.

    Returns
    -------
    DataFrame
        cause, time, level, risk, difference from the reference with its lower and upper, risk_lower and risk_upper.

    Examples
    --------
    >>> from dynrisk.simulation.example import example
    >>> truth, cohort = example()
    >>> contrast(truth.model.fit(cohort), cohort, "drug", times=5)[["level", "risk", "difference"]].round(1)
       level  risk  difference
    0    0.0   0.4         0.0
    1    1.0   0.2        -0.2
    """
    if not isinstance(fitted, JointPredictor):
        raise InputError(f"A contrast needs one fitted joint model, not {type(fitted).__name__}.")
    fitted.warn_unless_converged()
    check_interval(interval)
    times, seed = np.unique(finite_numbers(times, "times")), fixed_seed(seed)
    if times[0] <= fitted.start or after(times[-1], fitted.follow_up):
        raise InputError(f"times must lie after {fitted.start:.6g}, and up to the model's end, {fitted.follow_up:.6g}.")
    read = fitted.inputs.read(cohort)
    name, values = _levels(fitted, read, covariate, levels)
    patients = Histories(read.ids, read.covariates)

    def risks(some: Histories, thetas: np.ndarray) -> np.ndarray:
        """Shape (patients, causes, times, levels, draws)."""

        def of(group: np.ndarray) -> np.ndarray:
            own, problem = some.take(group), (fitted.start, times - fitted.start, thetas, True)
            settings = (own.covariates | {name: values[np.full(len(group), k)]} for k in range(len(values)))
            return np.stack([risk_draws(fitted.structure, replace(own, covariates=c), *problem) for c in settings], -2)

        return np.concatenate(in_threads(of, groups(len(some), _AT_ONCE // len(thetas)), title="Standardising"))

    own = risks(patients, fitted.theta[None])
    count = min(len(own), _REPRESENTATIVES)
    ranked = np.argsort(own.sum(axis=(1, 2, 3, 4)))[((np.arange(count) + 0.5) * len(own) / count).astype(int)]
    # With a few categories, there are only a few kinds of patient.
    kinds, first, counts = np.unique(own[ranked].round(12), return_index=True, return_counts=True, axis=0)
    drawn = risks(patients.take(ranked[first]), fitted.uncertain_thetas(DRAWS, seed))
    draws = own.mean(axis=0) + np.average(drawn - kinds, axis=0, weights=counts)
    risk = draws.mean(axis=-1) if len(fitted.thetas(2)) > 1 else own.mean(axis=0)[..., 0]
    errors = _sampling_errors(own[..., 0], np.random.default_rng(seed))
    draws = np.clip(draws[..., np.arange(DRAWS) % draws.shape[-1]] + errors, 0, 1)  # known parameters have one draw
    total = Estimate.from_draws(risk, draws, interval)
    difference = Estimate.from_draws(risk - risk[..., :1], draws - draws[..., :1, :], interval)
    keys = pd.MultiIndex.from_product([fitted.causes, times, list(values)], names=["cause", "time", "level"])
    names = ("risk", "difference", "lower", "upper", "risk_lower", "risk_upper")
    return keys.to_frame(index=False).assign(**dict(zip(names, map(np.ravel, (risk, *difference, *total[1:])))))


def _sampling_errors(risks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws, in a last axis, of how far the mean over these patients may lie from their population's."""
    errors = (risks - risks.mean(axis=0)).reshape(len(risks), -1) / len(risks)
    root = np.asarray(np.linalg.qr(errors, mode="r"))
    return (root.T @ rng.standard_normal((len(root), DRAWS))).reshape(*risks.shape[1:], DRAWS)


def _levels(fitted: JointPredictor, patients: Histories, covariate: str, levels: Any) -> tuple[str, Any]:
    """The covariate as the model spells it, and the values to compare."""
    known = fitted.inputs.levels
    name = next((name for name in known if is_among(covariate, [name])), None)
    if name is None:
        raise InputError(f"{covariate!r} is none of the model's covariates: {first_few(known, 25) or 'it has none'}.")
    if levels is None:
        seen = np.append(patients.covariates[name], patients.changes.covariates.get(name, []))
        levels = known[name] or np.unique(seen)
        if not known[name] and not 2 <= len(levels) <= _MOST_UNSTATED_LEVELS:
            raise InputError(
                f"The number of values of {name!r} is {len(levels)}. Name those to compare in levels=[...]."
            )
    if np.ndim(levels) != 1 or not 2 <= len(levels) <= MOST_LEVELS:
        raise InputError(f"levels lists from 2 to {MOST_LEVELS} values of {name!r}, with the reference first.")
    return name, typed(pd.Series(list(levels), name=name), np.full(len(levels), "of the contrast"), known[name])
