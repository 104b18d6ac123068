"""The estimators of the simulation study, fitted to one replicate. A failure is a result, never an exception."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.errors import ConvergenceWarning, InputError
from dynrisk.joint.fit import Fit
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.prediction.predictor import Estimate
from dynrisk.scoring.stack import Stack
from dynrisk.scoring.stack_fit import StackFit
from dynrisk.simulation.scenarios import Scenario

SLIDES_METHODS = ("joint_marginal", "joint_conditional", "naive", "two_stage", "pseudo_value")
METHODS = (*SLIDES_METHODS, "joint_flexible", "stack")
"""The last two cost several times as much, so they give no intervals and run in only some replicates."""
NOT_RUN = "not run"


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
    fit_flexible = cache(lambda: scenario.flexible_model(cohort).fit(cohort, progress=False))
    first_stage = cache(lambda: two_stage.first_stage(cohort))
    fit_naive = cache(lambda: naive.fit(cohort, draws=0))
    fit_two_stage = cache(lambda: two_stage.second_stage(first_stage(), seed, draws))

    @cache
    def fit_stack() -> StackFit:
        members = {"joint": scenario.joint_model(cohort), "naive": naive, "two_stage": two_stage}
        fitted = {"joint": fit_joint(), "naive": fit_naive(), "two_stage": fit_two_stage()}
        stack = Stack(members, landmarks=protocol.landmarks, horizons=protocol.horizons, seed=seed)
        return stack.fit(cohort, fitted=fitted, limits=False, cores=1, progress=False)

    def by_joint(
        fit: Callable[[], Fit], estimator: str, level: float | None, histories: Histories, landmark: float
    ) -> Predictions:
        if landmark + horizons[-1] > fit().follow_up:
            raise InputError("the last window outlasts follow-up")
        level = level if fit().converged else None
        estimate = fit().risks(histories, landmark, horizons, level, seed, estimator, draws=protocol.draws)
        return Predictions(estimate, np.full(cells, fit().problem, dtype=object))

    def by_landmark(fit: Callable[[], LandmarkFit], histories: Histories, landmark: float) -> Predictions:
        estimate = fit().unchecked_risks(histories, landmark, horizons, interval)
        return Predictions(estimate, fit().flags(landmark, horizons))

    def by_stack(histories: Histories, landmark: float) -> Predictions:
        return Predictions(
            fit_stack().risks(histories, landmark, horizons, None, seed), np.full(cells, "", dtype=object)
        )

    def nothing(histories: Histories, reason: str) -> Predictions:
        estimate = Estimate.without_limits(np.full((len(histories), *cells), np.nan))
        return Predictions(estimate, np.full(cells, reason, dtype=object))

    def attempt(name: str, histories: Histories, landmark: float) -> Predictions:
        if name not in SLIDES_METHODS and not scenario.runs_all_methods(replicate):
            return nothing(histories, NOT_RUN)
        try:
            estimate, flags = methods[name](histories, landmark)
        except Exception as error:  # one odd replicate must not cost the others
            return nothing(histories, f"{type(error).__name__}: {error}")
        lacking = ~np.isfinite(estimate if interval and name in SLIDES_METHODS else estimate[:1]).all(axis=(0, 1))
        return Predictions(estimate, np.where(lacking & (flags == ""), "a risk or limit is not finite", flags))

    methods: dict[str, Callable[[Histories, float], Predictions]] = {
        "joint_marginal": partial(by_joint, fit_joint, "marginal", interval),
        "joint_conditional": partial(by_joint, fit_joint, "conditional", interval),
        "naive": partial(by_landmark, fit_naive),
        "two_stage": partial(by_landmark, fit_two_stage),
        "pseudo_value": partial(by_landmark, cache(lambda: pseudo_value.second_stage(first_stage(), seed, draws))),
        "joint_flexible": partial(by_joint, fit_flexible, "marginal", None),
        "stack": by_stack,
    }
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the flags carry these
        return [[attempt(name, *pair) for pair in zip(at_risk, protocol.landmarks)] for name in METHODS]
