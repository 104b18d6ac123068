"""CPU seconds to solve an optimal schedule, and to plan visits and tests, on PBC.

./run python benchmarks/schedules.py
"""

import numpy as np
from timing import pbc, spline_model, timed

import dynrisk as dr

DESIGN = {"duration": 6, "horizon": 1, "threshold": 0.15, "visit_cost": 0.005, "false_alarm_cost": 0.25, "max_wait": 2}
PANEL = ["log(bili) ~ year", "albumin ~ year", "log(protime) ~ year"]

cohort = pbc()
patient = cohort.patients().query("id == 2")
models = {
    "one marker, spline": spline_model("value", "slope"),
    "three markers": dr.JointModel(PANEL, "~ year", "~ age_c"),
}


def report(fit: object) -> None:
    dr.optimal_schedule(fit, cohort, **DESIGN, step=2, patients=1000)  # loads the kernels
    seconds, policy = timed(lambda: dr.optimal_schedule(fit, cohort, **DESIGN))
    print(f"  optimal_schedule: {seconds:.2f}")
    clinic = policy.model.inputs.read(cohort).take(np.arange(2000) % len(cohort))
    landmarks = np.random.default_rng(1).uniform(0, 6, 2000)
    limits = {"min_survival": 0.8, "max_wait": 1}
    for name, work in {
        "next_visit": lambda: policy.next_visit(patient, 3),
        "next_visits, 2,000 patients": lambda: policy.next_visits(clinic, landmarks),
        "plan_tests": lambda: dr.plan_tests(fit, patient, 3, last_test=2, until=8, tests_per_delay=10),
        "plan_visits, one visit": lambda: dr.plan_visits(fit, patient, 3, **limits),
        "plan_visits, two visits": lambda: dr.plan_visits(fit, patient, 3, 2, **limits),
    }.items():
        print(f"  {name}: {timed(work, 3)[0]:.3f}")


for title, model in models.items():
    print(title)
    report(model.fit(cohort))
