"""The truths that the trial is run under."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dynrisk.cohort.cohort import Cohort
from dynrisk.io.storage import load
from dynrisk.joint.prediction import JointPredictor
from dynrisk.simulation.cohorts import simulate
from dynrisk.study.thesis.cohorts import load_cohort
from dynrisk.study.thesis.stand_in import generating_model, irregular_visits


class World:
    """A truth, with covariates resampled from its cohort. Without a saved model, the truth is the stand-in's own."""

    def __init__(self, source: Mapping[str, Any], saved: list[str], seed: int) -> None:
        self.truth: JointPredictor = load(saved[0]) if saved else generating_model(source["stand_in"])
        self.cohort, self.seed = load_cohort(source), seed

    def covariates(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """Those of n patients drawn with replacement."""
        return self.truth.inputs.read(self.cohort).take(rng.integers(len(self.cohort), size=n)).covariates

    def learning_cohort(self, design: Mapping[str, Any], number: int = 0) -> Cohort:
        """One of many simulated cohorts, each as large as the real one."""
        rng, n = np.random.default_rng([self.seed, 2, number]), len(self.cohort)
        visits, censoring = irregular_visits(design, n, rng)
        return simulate(self.truth, n, visits=visits, covariates=self.covariates(n, rng), censoring=censoring, seed=rng)
