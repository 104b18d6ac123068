"""What a misspecified model makes of a scenario's first replicate, beside the truth."""

import numpy as np
import pandas as pd

from dynrisk.cohort.histories import Histories
from dynrisk.formulas.expressions import evaluate
from dynrisk.joint.fit import Fit
from dynrisk.joint.time_nodes import forecast_batch
from dynrisk.landmark.fit import LandmarkFit
from dynrisk.simulation.scenarios import Scenario

_POINTS = 45


def association_curves(scenario: Scenario, fit: Fit) -> pd.DataFrame:
    """cause, term, time, true, estimate, lower, upper: each true coefficient over time, and the fitted constant."""
    protocol, stated = scenario.protocol, scenario.truth.model.association_factor
    times = np.linspace(0, protocol.landmarks[-1] + protocol.horizons[-1], _POINTS)
    factor = evaluate(stated, {scenario.truth.inputs.layout.time: times}, {})[:, 0] if stated else 1.0
    true, fitted = (model.summary().query("part == 'association'") for model in (scenario.truth, fit))
    table = true[["cause", "term", "estimate"]].rename(columns={"estimate": "true"})
    table = table.merge(pd.DataFrame({"time": times, "factor": factor}), how="cross")
    table = table.assign(true=table["true"] * table["factor"])[["cause", "term", "time", "true"]]
    return table.merge(fitted[["cause", "term", "estimate", "lower", "upper"]], how="left")


def trajectories(scenario: Scenario, fit: Fit, two_stage: LandmarkFit) -> pd.DataFrame:
    """landmark, curve, time, value: the path of an average subject, and what each model infers of it.

    The subject has mean covariates, random effects of 0, gaps of mean length and no measurement error. The curves are
    "true", "visits", "joint" (to the longest horizon) and "two_stage" (to the landmark, where it is read).
    """
    protocol, trajectory = scenario.protocol, scenario.truth.structure.trajectory
    means = {name: np.array([normal["mean"]], dtype=float) for name, normal in protocol.covariates.items()}
    visits = np.append(0, protocol.gap_limits().mean(axis=0).cumsum())
    blank = Histories(np.array([1]), means, np.zeros(len(visits), dtype=int), visits, visits)
    beta, _, root = trajectory.split(scenario.truth.theta)
    path = trajectory.coefficients(blank, beta, np.zeros((1, len(root))))[0]
    subject = Histories(blank.ids, means, blank.patient, visits, trajectory.paths[0].of_time(visits) @ path)

    tables = []
    for landmark, part in zip(protocol.landmarks, two_stage.parts):
        seen, times = subject.until(landmark), np.linspace(0, landmark + protocol.horizons[-1], _POINTS)
        mode = forecast_batch(fit.structure, seen, np.array([landmark]), 1).paths_at_mode(fit.theta)[0, 0]
        curves = {
            "true": (times, trajectory.paths[0].of_time(times) @ path),
            "visits": (seen.time, seen.value),
            "joint": (times, fit.structure.trajectory.paths[0].of_time(times) @ mode),
        }
        if part.features is not None and (mixed := part.features.mixed) is not None:
            past, best = np.linspace(0, landmark, _POINTS), mixed.trajectory.batch(seen).paths_at_mode(mixed.theta)
            curves["two_stage"] = (past, mixed.trajectory.paths[0].of_time(past) @ best[0, 0])
        tables += [
            pd.DataFrame({"landmark": landmark, "curve": name, "time": time, "value": value})
            for name, (time, value) in curves.items()
        ]
    return pd.concat(tables, ignore_index=True)


def example_patient(scenario: Scenario, fit: Fit, landmarks: list[float], longest: float) -> pd.DataFrame:
    """id, landmark, curve, time, value, lower, upper: one subject's visits, and their risks by cause.

    The subject is the validation set's at the upper quartile of the last landmark's true risk of the first cause.
    """
    cohort, horizons = scenario.validation_cohort(), np.linspace(0, longest, 21)[1:]
    histories = scenario.truth.inputs.read(cohort).take(cohort.event_time > max(landmarks))
    true = scenario.truth.risks(histories.until(max(landmarks)), max(landmarks), horizons[-1:], None, 0).value
    subject = histories.take(np.argsort(true[:, 0, 0])[[3 * len(histories) // 4]])
    tables = []
    for landmark in landmarks:
        seen = subject.until(landmark)
        risks = np.pad(fit.risks(seen, landmark, horizons, scenario.protocol.interval, 0), ((0, 0),) * 3 + ((1, 0),))
        curves = {"visits": {"time": seen.time, "value": seen.value}}
        for k, cause in enumerate(fit.causes):
            curves[cause] = {
                "time": landmark + np.append(0, horizons),
                **dict(zip(("value", "lower", "upper"), risks[:, 0, k])),
            }
        keys = {"id": subject.ids[0], "landmark": landmark}
        tables += [pd.DataFrame({**keys, "curve": name, **columns}) for name, columns in curves.items()]
    return pd.concat(tables, ignore_index=True)
