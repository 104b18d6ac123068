"""The five estimators of the simulation study, fitted to one replicate. A failure is a result, never an exception."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.errors import ConvergenceWarning, InputError
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.prediction.predictor import Estimate
from dynrisk.simulation.scenarios import Scenario

METHODS = ("joint_marginal", "joint_conditional", "naive", "two_stage", "pseudo_value")


class Predictions(NamedTuple):
    """One method at one landmark. `flags` (causes, horizons) are empty text where the fit is sound."""

    estimate: Estimate
    flags: np.ndarray


def predict_all(
    scenario: Scenario, replicate: int, cohort: Cohort, at_risk: Sequence[Histories]
) -> list[list[Predictions]]:
    """By method and landmark, the predictions for those `at_risk` at each landmark; failed fits give theirs too."""
    protocol, (naive, two_stage, pseudo_value) = scenario.protocol, scenario.landmark_models()
    horizons = np.array(protocol.horizons, dtype=float)
    interval, draws = (protocol.interval, protocol.draws) if scenario.intervals else (None, 0)
    seed, cells = int(scenario.stream(replicate, 1).integers(2**62)), (len(cohort.causes), len(horizons))

    fit_joint = cache(lambda: scenario.joint_model(cohort).fit(cohort, progress=False))
    first_stage = cache(lambda: two_stage.first_stage(cohort))

    def by_joint(estimator: str, histories: Histories, landmark: float) -> Predictions:
        fit = fit_joint()
        if landmark + horizons[-1] > fit.follow_up:
            raise InputError("the last window outlasts follow-up")
        level = interval if fit.converged else None
        estimate = fit.risks(histories, landmark, horizons, level, seed, estimator, draws=protocol.draws)
        return Predictions(estimate, np.full(cells, fit.problem, dtype=object))

    def by_landmark(fit: Callable[[], LandmarkFit], histories: Histories, landmark: float) -> Predictions:
        estimate = fit().unchecked_risks(histories, landmark, horizons, interval)
        return Predictions(estimate, fit().flags(landmark, horizons))

    def attempt(
        method: Callable[[Histories, float], Predictions], histories: Histories, landmark: float
    ) -> Predictions:
        try:
            estimate, flags = method(histories, landmark)
        except Exception as error:  # one odd replicate must not cost the others
            nothing = Estimate.without_limits(np.full((len(histories), *cells), np.nan))
            return Predictions(nothing, np.full(cells, f"{type(error).__name__}: {error}", dtype=object))
        lacking = ~np.isfinite(estimate if interval else estimate[:1]).all(axis=(0, 1))
        return Predictions(estimate, np.where(lacking & (flags == ""), "a risk or limit is not finite", flags))

    methods = [
        partial(by_joint, "marginal"),
        partial(by_joint, "conditional"),
        partial(by_landmark, cache(lambda: naive.fit(cohort, draws=0))),
        partial(by_landmark, cache(lambda: two_stage.second_stage(first_stage(), seed, draws))),
        partial(by_landmark, cache(lambda: pseudo_value.second_stage(first_stage(), seed, draws))),
    ]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the flags carry these
        return [[attempt(method, *pair) for pair in zip(at_risk, protocol.landmarks)] for method in methods]
