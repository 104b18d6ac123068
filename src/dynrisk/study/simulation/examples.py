"""The curves that come from each scenario's first replicate."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from dynrisk.errors import InputError, warn
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.illustrations import association_curves, example_patient, trajectories


def illustrate(
    protocol: Mapping[str, Any], scenarios: Mapping[str, Mapping[str, Any]], patient: Mapping[str, Any]
) -> dict[str, pd.DataFrame]:
    """association, trajectories and example_patient, for the scenarios that ask; the last is the first scenario's."""
    found: dict[str, list[pd.DataFrame]] = {"association": [], "trajectories": [], "example_patient": []}
    for place, (name, settings) in enumerate(scenarios.items()):
        wanted = [*settings["illustrate"], "example_patient"] if place == 0 else settings["illustrate"]
        if not wanted:
            continue
        scenario = Scenario.from_settings(name, protocol, settings)
        cohort = scenario.learning_cohort(1)
        try:
            fit = scenario.joint_model(cohort).fit(cohort)
            keys = {"scenario": name, "converged": fit.converged}
            if "association" in wanted:
                found["association"].append(association_curves(scenario, fit).assign(**keys))
            if "trajectories" in wanted:
                two_stage = scenario.landmark_models()[1].fit(cohort, draws=0)
                found["trajectories"].append(trajectories(scenario, fit, two_stage).assign(**keys))
            if "example_patient" in wanted:
                curves = example_patient(scenario, fit, patient["landmarks"], patient["horizon"])
                found["example_patient"].append(curves.assign(**keys))
        except InputError as error:  # the same failure is counted among the replicates'
            warn(f"The first replicate of {name} cannot be illustrated: {error}")
    return {key: pd.concat(tables or [pd.DataFrame(columns=["scenario"])]) for key, tables in found.items()}
