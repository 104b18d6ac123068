"""Wall-clock seconds as a user waits for them: whole processes, first use, two cores, and the thesis's planning jobs.

./run python benchmarks/interfaces.py
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

from timing import pbc, pbc_table, spline_model, timed

import dynrisk as dr

wall = partial(timed, clock=time.perf_counter)
FIRST_FIT = "from timing import *; spline_model('value').fit(pbc())"


def process(command: list[str], repeats: int = 3, **options: object) -> float:
    return wall(lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats)[0]


def main(folder: str) -> None:
    cohort, patient = pbc(), pbc_table().query("id == 21").head(10)
    dr.JointModel("log(bili) ~ year").sample(cohort, progress=False)
    model, posteriors, seconds = spline_model("value", "slope"), {}, {}
    for cores in 1, 2:
        seconds[cores], posteriors["M3"] = wall(
            lambda cores=cores: model.sample(cohort, 1, cores=cores, progress=False)
        )
    print(f"chains: {seconds[1]:.1f} s on one core, {seconds[2]:.1f} s on two, {seconds[1] / seconds[2]:.2f}x")

    design = {
        "visits": range(14),
        "covariates": {"age_c": lambda rng, n: rng.normal(0, 10, n), "female": lambda rng, n: rng.integers(2, size=n)},
    }
    for name, data in (
        ("PBC", cohort),
        ("5,000 simulated patients", dr.simulate(posteriors["M3"], 5000, **design, seed=1)),
    ):
        folds = partial(
            dr.cross_validate, {"joint": model}, data, landmarks=[2, 5], horizons=[3], folds=10, progress=False
        )
        seconds = {cores: wall(partial(folds, cores=cores))[0] for cores in (1, 2)}
        print(
            f"folds, {name}: {seconds[1]:.1f} s on one core, {seconds[2]:.1f} s on two, {seconds[1] / seconds[2]:.2f}x"
        )

    posteriors |= {
        name: spline_model(*terms).sample(cohort, 1, progress=False)
        for name, terms in (("M1", ["value"]), ("M5", ["value", "area"]))
    }
    average = dr.ModelAverage(posteriors)
    for name, (planner, visits) in {
        "one visit": (posteriors["M5"], 1),
        "averaged": (average, 1),
        "two visits": (posteriors["M5"], 2),
    }.items():
        plan = partial(dr.plan_visits, planner, patient, n_visits=visits, min_survival=0.8, max_wait=1)
        waited = wall(lambda plan=plan: [plan(time) for time in patient.year])[0]
        print(f"plans at {len(patient)} visits, {name}: {waited:.1f} s")

    average.save(f"{folder}/average.dynrisk")
    posteriors["M3"].save(f"{folder}/M3.dynrisk")
    patient.to_csv(f"{folder}/patient.csv", index=False)
    print(f"dynrisk --help: {process(['dynrisk', '--help']):.2f} s")
    for command in "predict --horizon 1 3", "plan --min-survival 0.8 --max-wait 1":
        for saved, extra in ("M3", []), ("average", []), ("M3", ["--plot", "page.png"]):
            arguments = [
                "dynrisk",
                command.split()[0],
                f"{saved}.dynrisk",
                "patient.csv",
                "--landmark",
                "5",
                *command.split()[1:],
                *extra,
            ]
            print(f"{' '.join(arguments[:3] + extra)}: {process(arguments, cwd=folder):.2f} s")
    empty_cache = {"cwd": sys.path[0], "env": os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}}
    for use in "first", "second":
        print(
            f"a process that fits PBC, {use} use: {process([sys.executable, '-c', FIRST_FIT], 1, **empty_cache):.1f} s"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
