"""Seconds for scores, repeated cross-validation and a stack: `python benchmarks/validation.py`."""

import time
import warnings

import numpy as np
import pandas as pd
from timing import pbc, timed

import dynrisk as dr

CELLS = {"landmarks": [1, 3, 5], "horizons": [2, 4]}
TERMS = {"marker": "log(bili) ~ year", "random": "~ year", "hazard": "~ age_c"}
MODELS = {
    "joint": dr.JointModel(**TERMS),
    "naive": dr.NaiveLandmark("log(bili)", hazard="~ age_c", **CELLS),
    "two_stage": dr.TwoStageLandmark(**TERMS, **CELLS),
}


def registry(n: int) -> tuple[dict[str, pd.DataFrame], dr.Cohort]:
    """Three models' risks of two causes at two horizons, and the cohort."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=n)
    latent = rng.exponential(np.column_stack([np.full(n, 10), 10 * np.exp(-x), np.full(n, 20)]))
    table = pd.DataFrame({"id": range(n), "time": 0, "event_time": latent.min(axis=1), "status": latent.argmin(axis=1)})

    def risks(noise: float) -> pd.DataFrame:
        rate = 0.1 * np.exp(x + rng.normal(0, noise, n))
        cells = [(cause, horizon) for cause in (1, 2) for horizon in (1, 3)]
        return pd.concat(
            table[["id"]].assign(cause=k, landmark=0, horizon=w, risk=-np.expm1(-rate * w)) for k, w in cells
        )

    return {f"noise {noise}": risks(noise) for noise in (0, 0.5, 1)}, dr.Cohort(table)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dr.DataWarning)
    cohort, (risks, large) = pbc(), registry(100_000)
    options = {"thresholds": [0.05, 0.1, 0.2], "progress": False, **CELLS}
    dr.cross_validate(MODELS, cohort, folds=2, **options)  # loads the kernels
    jobs = {
        "Scores: 100,000 patients, 3 models, 4 cells": lambda: dr.score(risks, large, thresholds=[0.05, 0.1, 0.2]),
        "PBC: 10 repeats of 5 folds, 3 models, 6 cells": lambda: dr.cross_validate(
            MODELS, cohort, repeats=10, **options
        ),
        "PBC: a stack of those models": lambda: dr.Stack(MODELS, **CELLS).fit(cohort, progress=False),
    }
    for job, work in jobs.items():
        start = time.perf_counter()
        print(f"{job}: {timed(work)[0]:.2f} s of CPU, {time.perf_counter() - start:.2f} s in all")
