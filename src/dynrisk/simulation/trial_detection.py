"""A simulated trial of tests for a silent event: the same patients, tested by each rule."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from dynrisk.cohort.time import at_or_before
from dynrisk.joint.prediction import JointPredictor
from dynrisk.scheduling.detection import Legs
from dynrisk.simulation.cohorts import Drawn, Population
from dynrisk.simulation.trial_outcomes import Ratios
from dynrisk.simulation.visits import event_free_at, marker_columns, measured, with_visit

_CURVE_POINTS = 12

Rule = Callable[[Legs], np.ndarray | bool]
"""Whether to test each patient today, which is place 1 of the legs."""


def every(interval: float) -> Rule:
    """Test once `interval` has passed since the last test."""
    return lambda legs: at_or_before(legs.places[0] + interval, legs.places[1])


def above_risk(threshold: float) -> Rule:
    """Test once the risk of an event since the last test reaches `threshold`."""
    return lambda legs: legs.risk[:, 1] >= threshold


def planned(tests_per_delay: float) -> Rule:
    """Test if the plan of `plan_tests`, made anew at each visit, starts today."""
    return lambda legs: legs.following(tests_per_delay)[:, 0] == 1


def detection_ratios(arm: pd.DataFrame) -> Ratios:
    """The numerator and denominator of each outcome of `follow_tests`."""
    return {"tests": (arm.tests, pd.Series(1, arm.index)), "delay": (arm.delay, arm.event)}


def follow_tests(
    truth: JointPredictor,
    model: JointPredictor,
    n: int,
    rules: Mapping[tuple[str, float], Rule],
    *,
    duration: float,
    visits: int,
    covariates: Mapping[str, Drawn] | None,
    seed: int,
) -> dict[tuple[str, float], pd.DataFrame]:
    """For each rule, a row for each patient: event (within the trial), tests, and delay (0 with no event).

    Everyone is clear at the start, and has the markers measured then and at `visits` evenly spaced times. At each the
    rule may order a test, and at the last there always is one. An event of any cause is silent, and the markers keep to
    their paths after it.
    """
    markers, errors = marker_columns(truth, model), np.random.default_rng([seed, 1])
    times = max(truth.start, model.start) + np.linspace(0, duration, visits + 1)
    population = event_free_at(Population.draw(truth, n, covariates, [seed, 0]), times[0])
    n = len(population.path)
    everyone = np.arange(n)
    histories, silent = population.histories, np.ones(len(model.causes), dtype=bool)
    last_clear, tests = np.zeros((2, len(rules), n), dtype=int)  # the first holds places in `times`
    found = np.full((len(rules), n), np.nan)
    for visit, today in enumerate(times):
        histories = with_visit(histories, everyone, today, measured(population, everyone, today, errors)[:, markers])
        due = np.isnan(found) & (visit == visits)
        for last in range(visit if visit < visits else 0):
            waiting = np.isnan(found) & (last_clear == last)
            if (who := waiting.any(axis=0)).any():
                legs = Legs.of(model, histories.take(who), times[last], times[visit:], today, silent, _CURVE_POINTS)
                for r, rule in enumerate(rules.values()):
                    due[r, who] |= waiting[r, who] & rule(legs)
        tests += due
        last_clear[due] = visit
        found[due & (population.event_time <= today)] = today
    event, delays = population.event_time <= times[-1], np.nan_to_num(found - population.event_time)
    return {
        key: pd.DataFrame({"event": event, "tests": count, "delay": delay})
        for key, count, delay in zip(rules, tests, delays)
    }
