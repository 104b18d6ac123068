"""The thesis stage on a small cohort, run once for the tests of its tables and of the report."""

import warnings

import pandas as pd
import pytest

from dynrisk.study.files import read_summaries, write_summaries
from dynrisk.study.thesis.checking import check_fit
from dynrisk.study.thesis.cohorts import StudyCohort, winning_model
from dynrisk.study.thesis.comparison import compare_models
from dynrisk.study.thesis.description import describe
from dynrisk.study.thesis.examples import follow_examples


@pytest.fixture(scope="session")
def examples():
    return [
        pd.DataFrame({"id": 1, "time": [0, 1.5], "y": [1.0, 2.8], "x": 0.5}),
        pd.DataFrame({"id": 2, "time": [0.0], "y": [0.4], "x": 0.0}),
    ]


@pytest.fixture(scope="session")
def thesis_run(small_cohort, small_posteriors, examples, tmp_path_factory):
    """Its folder, its summaries as read back, and its tables' options. The standard model is the wrong one."""
    posteriors = {"A": small_posteriors["area"], "V": small_posteriors["value"]}
    models = {"A": ["area"], "V": ["value"]}
    formulas = {"marker": "y ~ time + x", "random": "~ time", "hazard": "~ x"}
    study = StudyCohort(formulas, small_cohort, small_cohort, examples)
    limits, nested = {"max_wait": 1, "min_survival": 0.8}, {"runs": 1, "outer": 4, "inner": 4}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Pareto k")  # in so small a cohort; the tables mark those cells
        made = describe(study, "~ x") | compare_models(posteriors, small_cohort, [0, 2], 2)
        made |= check_fit(posteriors[winning_model(made["models"])], small_cohort, models)
        made |= follow_examples(posteriors, made["models"], study, limits, nested, seed=1)
    folder = tmp_path_factory.mktemp("results") / "thesis" / "mine"
    (folder / "data").mkdir(parents=True)
    write_summaries(made, paths := {name: str(folder / "data" / f"{name}.csv") for name in made})
    options = {"published": {}, "formulas": formulas, "models": models, "own": True, "unit": "years"}
    return folder, read_summaries(list(paths.values())), options
