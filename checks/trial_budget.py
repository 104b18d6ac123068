"""Do the trial's quick plans equal those of `plan_visits`? Run after the trial stage:

    ./run python checks/trial_budget.py [RESULTS_FOLDER]

Simulated patients are taken at random moments, and planned both ways with the trial's M1.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import dynrisk as dr
from dynrisk.scheduling.policies import Clinic
from dynrisk.study.config import checked
from dynrisk.study.trial.worlds import World

PATIENTS = 60
RESULTS = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
SETTINGS = checked(yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text()))


def states(name: str) -> tuple[object, Clinic, list[pd.DataFrame]]:
    truth = SETTINGS["trial"]["truths"][name]
    saved = [RESULTS / "thesis" / truth["cohort"] / "models" / f"{truth['model']}.dynrisk"] if "model" in truth else []
    cohort = World(SETTINGS["cohorts"][truth["cohort"]], saved, seed=2).learning_cohort(truth["learning"])
    model = dr.load(RESULTS / "schedule_trial" / "models" / name / "M1.dynrisk")
    moment = np.random.default_rng(1).uniform(0, truth["design"]["duration"], len(cohort))
    histories = model.inputs.read(cohort).until(moment).take(np.arange(PATIENTS))
    return model, Clinic(histories, histories.last_visit), [rows for _, rows in cohort.patients().groupby("id")]


if __name__ == "__main__":
    for name, truth in SETTINGS["trial"]["truths"].items():
        model, clinic, tables = states(name)
        limits = {"min_survival": truth["cost_min_survival"], "max_wait": truth["max_wait"]}
        cost = {"visit_cost": truth["visit_costs"][1], "steps": 5}
        for rule, options in (dr.policies.most_informative, {}), (dr.policies.cost_aware, cost):
            quick = rule(model, **limits, **options)(clinic)
            same, lost, ratios = [], [], []
            for rows, today, wait in zip(tables, clinic.today, quick):
                plan = dr.plan_visits(model, rows, today, "auto" if options else 1, **limits, **options)
                waits = plan.candidates.times.map(min) - today
                nearest = waits[(waits - wait).abs().idxmin()]
                same.append(plan.candidates.tied[waits == nearest].any())
                lost.append(plan.candidates.net.max() - plan.candidates.net[waits == nearest].max())
                ratios.append(abs(wait / nearest - 1))
            print(
                f"{name}, {rule.__name__}: the same or a tied step in {sum(same)} of {PATIENTS}; at most "
                f"{max(lost):.5f} nats lost; windows differ by {np.mean(ratios):.1%} on average"
            )
