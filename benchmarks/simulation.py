"""CPU time and memory of the simulation study, and of its regressions beside lifelines and statsmodels.

    OMP_NUM_THREADS=1 ./run python benchmarks/simulation.py [replicates of each scenario to time]

The full study's cost is extrapolated: 500 replicates of each scenario, in batches that each start a new Python.
It leaves out the sweep. Time at most 5 replicates, as the costly methods run in only those.
"""

import resource
import subprocess
import sys
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from timing import timed

from dynrisk.landmark.cox import fit_cox
from dynrisk.landmark.pseudo_values import fit_pseudo_values, pseudo_values
from dynrisk.markers.mixed import fit_mixed
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.replicates import Validation, run_replicate

FULL_SIZE = 500
SETTINGS = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())["simulation"]


def scenario(name: str) -> Scenario:
    return Scenario.from_settings(name, SETTINGS["protocol"] | {"seed": 1}, SETTINGS["scenarios"][name])


def start_up(first: Scenario) -> float:
    """What a new process spends on imports and on loading the compiled kernels."""
    subprocess.run([sys.executable, __file__, "0"], check=True)
    child = resource.getrusage(resource.RUSAGE_CHILDREN)
    return child.ru_utime + child.ru_stime - timed(lambda: run_replicate(first, Validation.of(first), 1))[0]


def study(replicates: int, start: float) -> pd.DataFrame:
    rows = []
    for name in SETTINGS["scenarios"]:
        chosen = scenario(name)
        began = time.process_time()
        validation = Validation.of(chosen)
        ready = time.process_time()
        slides, every = (
            np.mean([timed(partial(run_replicate, each, validation, number))[0] for number in range(1, replicates + 1)])
            for each in (replace(chosen, flexible=None), chosen)
        )
        first, of_every = chosen.protocol.all_methods_in
        each, batch = slides + (every - slides) * first / of_every, start + ready - began
        rows.append((name, slides, every, batch, FULL_SIZE * (each + batch / SETTINGS["batch_size"])))
    return pd.DataFrame(rows, columns=["scenario", "slides_methods", "all_methods", "per_batch", "full_size"])


def regressions(first: Scenario) -> pd.DataFrame:
    """Milliseconds for one fit at the second landmark."""
    import lifelines
    import statsmodels.api as sm

    data = first.landmark_models()[1].first_stage(first.learning_cohort(1)).data[1]
    cause, histories, trajectory = data.causes_within(3), data.histories, data.features.mixed.trajectory
    table = pd.DataFrame(data.columns.standard, columns=data.features.names).assign(time=data.time, event=cause == 1)
    values, columns = pseudo_values(data.time, cause, 2)[:, 0], np.insert(data.columns.standard, 0, 1.0, axis=1)
    family = sm.families.Gaussian(sm.families.links.CLogLog(), check_link=False)
    x, z = trajectory.paths[0].matrices(histories)
    pairs = {
        "Cox (lifelines)": (
            lambda: fit_cox(data.time, cause == 1, data.columns.standard),
            lambda: lifelines.CoxPHFitter().fit(table, "time", "event"),
        ),
        "pseudo-values (statsmodels GLM)": (
            lambda: fit_pseudo_values(values, columns),
            lambda: sm.GLM(values, columns, family).fit(np.array([-2.0, 0, 0, 0]), cov_type="HC0"),
        ),
        "REML (statsmodels)": (
            lambda: fit_mixed(trajectory, histories, reml=True),
            lambda: sm.MixedLM(histories.value, x, histories.patient, z).fit(),
        ),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows = [(name, *(1000 * timed(work, 3)[0] for work in pair)) for name, pair in pairs.items()]
    return pd.DataFrame(rows, columns=["fit (peer)", "dynrisk_ms", "peer_ms"])


def main(replicates: int) -> None:
    quickest = scenario("no_slope")
    run_replicate(quickest, Validation.of(quickest), 1)  # compiles or loads the kernels
    if not replicates:
        return
    costs = study(replicates, start_up(quickest))
    total, peak = costs["full_size"].sum(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(costs.round(2).to_string(index=False))
    print(f"Full study: {total:,.0f} CPU s. Peak memory: {peak:.0f} MB.")
    print(regressions(scenario("well_specified")).round(1).to_string(index=False))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 4)
