"""The two example patients, followed from visit to visit: predictions, model weights and plans."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.joint.forecast import particles
from dynrisk.joint.posterior import Posterior
from dynrisk.joint.prediction import Mixture
from dynrisk.numerics.rules import quasi_normals
from dynrisk.scheduling.outlook import outlook
from dynrisk.scheduling.plans import information_gain, plan_visits
from dynrisk.scheduling.window import Window
from dynrisk.selection.average import ModelAverage
from dynrisk.selection.criteria import compare
from dynrisk.study.thesis.cohorts import AVERAGE, ILLUSTRATED_VISIT, StudyCohort, visit_times
from dynrisk.study.thesis.nested import is_plain, nested_gain


def follow_examples(
    posteriors: Mapping[str, Posterior],
    models: pd.DataFrame,
    study: StudyCohort,
    limits: Mapping[str, Any],
    nested: Mapping[str, int],
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Everything about the examples. `models` marks the shortlist; the first posterior is the standard model."""
    standard = next(iter(posteriors.values()))
    average = ModelAverage({name: posteriors[name] for name in models.model[models.shortlisted]})
    histories = [standard.inputs.read(patient) for patient in study.examples]
    visits = [visit_times(standard, patient) for patient in study.examples]
    cvdcl = compare(average.posteriors, study.learning, visits[0]).query("criterion == 'cvDCL'")
    parts: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for example, (patient, history, times) in enumerate(zip(study.examples, histories, visits), 1):
        end = min(times[-1] + max(2 * limits["max_wait"], 0.4 * (times[-1] - times[0])), standard.follow_up)
        for visit, landmark in enumerate(times.tolist(), 1):
            keys = {"example": example, "visit": visit, "landmark": landmark}
            view = outlook(standard, history.until(landmark), landmark, end, "patient", seed)
            view = view.of_marker(standard.inputs.markers[0].name)
            for name, table in view._asdict().items():
                parts[f"example_{name}"].append(table.assign(**keys))
            weights = average.weights(patient, landmark).reset_index().assign(**keys)
            if example == 1:
                weights[["cvdcl", "pareto_k"]] = cvdcl.loc[cvdcl.time == landmark, ["value", "pareto_k"]].to_numpy()
                best = weights.model[weights.cvdcl.idxmax()]
                for name, model in (best, posteriors[best]), (AVERAGE, average):
                    parts["plans"] += [
                        table.assign(model=name, **keys) for table in _plans(model, patient, landmark, limits, seed)
                    ]
            parts["example_models"].append(weights)
    visit = min(ILLUSTRATED_VISIT, len(visits[0]))
    landmark = float(visits[0][visit - 1])
    first_end, window_end = (
        plan_visits(standard, study.examples[0], time, **limits).window_end for time in (visits[0][0], landmark)
    )
    return {
        **{name: pd.concat(tables) for name, tables in parts.items()},
        "schematic": _schematic(standard, histories[0], visits[0][-1], landmark, limits).assign(
            visit=visit,
            window_end=window_end,
            min_survival=limits["min_survival"],
            marker=standard.inputs.markers[0].expression,
        ),
        "nested": _both_estimators(standard, study.examples[0], visits[0][0], first_end, nested, seed),
    }


def _plans(
    model: Mixture, patient: Patients, landmark: float, limits: Mapping[str, Any], seed: int
) -> Iterator[pd.DataFrame]:
    for n_visits in (1, 2):
        plan = plan_visits(model, patient, landmark, n_visits, **limits, seed=seed, tolerance=0)  # the plain maximum
        times = plan.candidates.times
        yield plan.candidates[["ekl", "ekl_se", "survival", "best", "tied"]].assign(
            n_visits=n_visits,
            first=times.map(min),
            last=times.map(max),
            limited_by=plan.limited_by or "none",
            see_now=plan.see_now,
        )


def _schematic(
    model: Posterior, history: Histories, last_visit: float, landmark: float, limits: Mapping[str, float]
) -> pd.DataFrame:
    """curve, time, value: the hazard of any event up to the last visit, and survival after the landmark."""
    structure, seen, theta = model.structure, history.until(last_visit), model.theta
    drawn = particles(
        structure,
        seen,
        np.array([last_visit]),
        theta,
        theta[None],
        quasi_normals(1024, structure.trajectory.n_effects, 0),
    )
    times = np.linspace(max(model.start, history.time[0]), last_visit, 60)
    hazard = np.exp(structure.log_hazards(theta, seen, drawn.weight @ drawn.path[0], times)).sum(axis=2)[0]
    window = Window(model, history.until(landmark), np.ones((1, 1)), np.array([landmark]), 2.5 * limits["max_wait"])
    waits = np.linspace(1e-9, 1, 60) * window.longest
    curves = {"hazard": (times, hazard), "survival": (landmark + waits, window.survival(waits[None])[0])}
    return pd.concat(pd.DataFrame({"curve": name, "time": t, "value": v}) for name, (t, v) in curves.items())


def _both_estimators(
    model: Posterior, patient: Patients, landmark: float, end: float, nested: Mapping[str, int], seed: int
) -> pd.DataFrame:
    """run, time, ekl, ekl_se. Run 0 is the particle estimator, and the others the nested scheme, where it applies."""
    times, fine = (np.linspace(landmark, end, steps + 1)[1:] for steps in (5, 20))
    gains = information_gain(model, patient, landmark, fine.tolist(), seed)
    rows = [(0, *row) for row in zip(fine, gains.ekl, gains.ekl_se)]
    rng = np.random.default_rng(seed)
    for run in range(1, nested["runs"] + 1) if is_plain(model, model.read_one(patient, landmark)) else ():
        rows += [
            (
                run,
                t,
                *nested_gain(model, patient, landmark, [t], nested["outer"], nested["inner"], int(rng.integers(2**32))),
            )
            for t in times
        ]
    return pd.DataFrame(rows, columns=["run", "time", "ekl", "ekl_se"]).assign(
        outer=nested["outer"], inner=nested["inner"]
    )
