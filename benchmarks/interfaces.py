"""Wall-clock seconds as a user waits for them: whole processes, first use, two cores, and the thesis's planning jobs.

./run python benchmarks/interfaces.py
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial

from timing import pbc, pbc_table, spline_model, timed

import dynrisk as dr
from dynrisk.joint.posterior import Posterior

wall = partial(timed, clock=time.perf_counter)
PATIENT = pbc_table().query("id == 21").head(10)
FIT, ONE = "fit = spline_model('value').fit(pbc())", "pbc_table().query('id == 21')"
FIRST_USES = {  # in this order, each compiles only what is new
    "fits PBC": FIT,
    "also predicts": f"{FIT}; fit.predict({ONE}, 5, 1)",
    "also plans": f"{FIT}; dr.plan_visits(fit, {ONE}, 5, min_survival=0.8, max_wait=1)",
    "samples": "spline_model('value').sample(pbc())",
}


def process(command: list[str], repeats: int = 3, **options: object) -> float:
    return wall(lambda: subprocess.run(command, check=True, capture_output=True, **options), repeats)[0]


def on_two_cores(name: str, work: Callable[..., object]) -> None:
    one, two = (wall(partial(work, cores=cores, progress=False), 3)[0] for cores in (1, 2))
    print(f"{name}: {one:.2f} s on one core, {two:.2f} s on two, {one / two:.2f}x")


def cores(posterior: Posterior) -> None:
    model, cells = posterior.model, {"landmarks": [2, 5], "horizons": [3]}
    covariates = {"age_c": lambda rng, n: rng.normal(0, 10, n), "female": lambda rng, n: rng.integers(2, size=n)}
    large = dr.simulate(posterior, 5000, visits=range(14), covariates=covariates, seed=1)
    on_two_cores("chains", partial(model.sample, pbc(), 1))
    on_two_cores("folds, PBC", partial(dr.cross_validate, {"joint": model}, pbc(), **cells, folds=10))
    on_two_cores("folds, 5,000 patients", partial(dr.cross_validate, {"joint": model}, large, **cells, folds=10))
    sampled = {"joint": partial(model.sample, progress=False)}
    on_two_cores("folds, PBC's posterior", partial(dr.cross_validate, sampled, pbc(), **cells, folds=4))


def plans(average: dr.ModelAverage) -> None:
    single = average.posteriors["M5"]
    for name, planner, visits in ("one visit", single, 1), ("averaged", average, 1), ("two visits", single, 2):
        plan = partial(dr.plan_visits, planner, PATIENT, n_visits=visits, min_survival=0.8, max_wait=1)
        waited = wall(lambda plan=plan: [plan(time) for time in PATIENT.year], 3)[0]
        print(f"plans at {len(PATIENT)} visits, {name}: {waited:.1f} s")


def commands(average: dr.ModelAverage, folder: str) -> None:
    average.save(f"{folder}/average.dynrisk")
    average.posteriors["M3"].save(f"{folder}/M3.dynrisk")
    PATIENT.to_csv(f"{folder}/patient.csv", index=False)
    print(f"dynrisk --help: {process(['dynrisk', '--help']):.2f} s")
    for command, options in ("predict", "--horizon 1 3"), ("plan", "--min-survival 0.8 --max-wait 1"):
        for saved, extra in ("M3", ""), ("average", ""), ("M3", "--plot page.png"):
            line = f"dynrisk {command} {saved}.dynrisk patient.csv --landmark 5 {options} {extra}"
            print(f"{command} {saved} {extra}: {process(line.split(), cwd=folder):.2f} s")


def first_use(folder: str) -> None:
    empty_cache = {"cwd": sys.path[0], "env": os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}}
    for job, code in FIRST_USES.items():
        first, later = (
            process([sys.executable, "-c", f"from timing import *; {code}"], 1, **empty_cache) for _ in "12"
        )
        print(f"a process that {job}: {first:.1f} s the first time, then {later:.1f} s")


def main(folder: str) -> None:
    terms = {"M1": ["value"], "M3": ["value", "slope"], "M5": ["value", "area"]}
    average = dr.ModelAverage({name: spline_model(*terms[name]).sample(pbc(), 1, progress=False) for name in terms})
    cores(average.posteriors["M3"])
    plans(average)
    commands(average, folder)
    first_use(folder)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
