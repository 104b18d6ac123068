"""The public functions on cohorts of growing size and shape: CPU seconds after compilation, and peak memory.

    OMP_NUM_THREADS=1 ./run python benchmarks/scale.py [PATIENTS,VISITS,EFFECTS,CAUSES ...]

Each case runs in a process of its own. Posteriors are left out of the two hardest cases.
"""

import resource
import subprocess
import sys
import tempfile
import warnings

import numpy as np
from timing import pbc, timed

import dynrisk as dr

CASES = (
    "100,8,2,1",
    "1000,8,2,1",
    "10000,8,2,1",
    "100000,8,2,1",
    "1000,2,1,1",
    "1000,200,2,1",
    "1000,8,4,3",
    "100000,8,3,2",
    "10000,200,4,3",
)
BASES = ("1", "time", "ns(time, knots=[3], bounds=[0, 10])", "ns(time, knots=[2, 5], bounds=[0, 10])")
CELLS = {"landmarks": [2], "horizons": [1, 3]}


def known_model(effects: int, causes: int) -> object:
    basis, names = BASES[max(effects - 1, 1)], [f"cause {k}" for k in range(causes)]
    columns = [basis] if effects < 3 else [f"{basis}[{j}]" for j in range(1, effects)]
    model = dr.JointModel(f"y ~ {basis} + age", f"~ {BASES[effects - 1]}", "~ age")
    return model.with_parameters(
        marker={"Intercept": 1, "age": 0.2, **dict.fromkeys(columns, 0.1 if effects < 3 else 0.6)},
        sigma=0.4,
        covariance=np.diag([0.8, *[0.15 if effects < 3 else 1.0] * (effects - 1)]) ** 2,
        hazard={name: {"age": 0.3} for name in names},
        association={name: {"value": 0.8 / (k + 1)} for k, name in enumerate(names)},
        baseline=dict.fromkeys(names, -3.8),
        follow_up=10,
    )


def run(patients: int, visits: int, effects: int, causes: int) -> dict[str, float]:
    truth, seconds = known_model(effects, causes), {}

    def time(name: str, work: object) -> object:
        seconds[name], result = timed(work)
        return result

    design = {"visits": np.arange(visits) * 8 / visits, "covariates": {"age": lambda rng, n: rng.normal(size=n)}}
    cohort = time(
        "simulate", lambda: dr.simulate(truth, patients, **design, censoring=lambda r, n: r.uniform(3, 14, n), seed=1)
    )
    fit = time("fit", lambda: truth.model.fit(cohort, progress=False))
    seconds["MB after fit"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    time("Cohort", lambda: dr.Cohort(cohort.visits, cohort.subjects, censored="censored"))
    table = cohort.patients()
    risks = time("predict", lambda: fit.predict(table, 2, [1, 3], interval=None))
    some, one = table[table.id <= 100], table[table.id == 1]
    time("100 intervals", lambda: fit.predict(some, 2, [1, 3]))
    time("100 markers", lambda: fit.predict_marker(some, 2, [3, 4]))
    time("plan 2 visits", lambda: dr.plan_visits(fit, one, 2, 2, min_survival=0.8, max_wait=1))
    time("5 gains", lambda: dr.information_gain(fit, one, 2, [2.2, 2.4, 2.6, 2.8, 3]))
    time("MixedModel", lambda: dr.MixedModel(truth.model.marker, truth.model.random).fit(cohort))
    time("5 folds", lambda: dr.cross_validate({"joint": truth.model}, cohort, **CELLS, progress=False))
    trial = dr.ScheduleTrial(truth, fit, 100, duration=4, horizon=1, threshold=0.1, covariates=design["covariates"])
    time("trial of 100", lambda: trial.follow(dr.policies.most_informative(fit, min_survival=0.9, max_wait=1)))
    time("score", lambda: dr.score({"joint": risks}, cohort))
    for check in dr.marker_residuals, dr.fitted_incidence, dr.proportional_hazards_test, dr.hazard_ratios:
        time(check.__name__, lambda check=check: check(fit, cohort))
    time("naive", lambda: dr.NaiveLandmark("y", hazard="~ age", **CELLS).fit(cohort))
    for kind in (dr.TwoStageLandmark, dr.PseudoValueLandmark) if visits > 2 else ():
        time(
            kind.__name__,
            lambda kind=kind: kind("y ~ time + age", random="~ time", hazard="~ age", **CELLS).fit(cohort),
        )
    with tempfile.TemporaryDirectory() as folder:
        time("save and load", lambda: (fit.save(f"{folder}/m"), dr.load(f"{folder}/m")))
        table.to_csv(f"{folder}/long.csv", index=False)
        time("Cohort from CSV", lambda: dr.Cohort(f"{folder}/long.csv", censored="censored"))
        residuals = dr.marker_residuals(fit, cohort)
        time("plot residuals", lambda: dr.plots.residuals(residuals).savefig(f"{folder}/r.png"))
        time("plot trajectories", lambda: dr.plots.trajectories(cohort, "y").savefig(f"{folder}/t.png"))
    if patients > 50 and patients * effects**2 * causes <= 400_000:
        posterior = time("sample", lambda: truth.model.sample(cohort, progress=False))
        time("compare", lambda: dr.compare({"only": posterior}, cohort, times=2))
        average = dr.ModelAverage({"one": posterior, "two": posterior})
        time("100 averaged risks", lambda: average.predict(some, 2, [1, 3]))
    return seconds | {"MB at peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


if __name__ == "__main__":
    cases = sys.argv[1:] or CASES
    if len(cases) > 1:
        for case in cases:
            subprocess.run([sys.executable, __file__, case], check=True)
    else:
        warnings.simplefilter("ignore")
        run(50, 8, 2, 1)  # loads the libraries and the kernels
        dr.JointModel("log(bili) ~ year").sample(pbc(), progress=False)
        figures = run(*map(int, cases[0].split(",")))
        print(f"{cases[0]}: " + "; ".join(f"{name} {value:.3g}" for name, value in figures.items()), flush=True)
