"""The study's cohorts."""

from pathlib import Path

import numpy as np
import pytest
import yaml

import dynrisk as dr
from dynrisk.study.thesis.cohorts import load_study_cohort
from dynrisk.study.thesis.stand_in import draw_cohort

COHORTS = yaml.safe_load((Path(__file__).parents[2] / "config.yaml").read_text())["cohorts"]


def test_the_stand_in_averages_the_published_counts():
    cohorts = [draw_cohort(COHORTS["bioshift_synthetic"]["stand_in"], seed) for seed in range(100)]
    assert {(len(c), c.subjects.female.sum()) for c in cohorts} == {(263, 74)}
    # The stand-in is meant to be within about 5% of each; a mean of 100 cohorts has an error of 1% or less.
    assert np.mean([np.sum(c.cause > 0) for c in cohorts]) == pytest.approx(70, abs=4)
    assert np.mean([len(c.visits) for c in cohorts]) == pytest.approx(1929, rel=0.05)
    assert np.mean([np.median(c.event_time) for c in cohorts]) == pytest.approx(2.17, abs=0.1)
    assert all(2.6 < c.follow_up <= 2.7 for c in cohorts)


def test_patient_23_behaves_as_the_thesis_describes():
    settings = COHORTS["bioshift_synthetic"]
    study = load_study_cohort(settings)
    fit = dr.JointModel(**settings["stand_in"]["model"]).fit(study.learning)
    survival = [1 - fit.predict(study.examples[0], t, 2.5 - t, None).risk.item() for t in (1.14, 2.15)]
    windows = [
        dr.plan_visits(fit, study.examples[0], t, max_wait=1, min_survival=0.8).window_end - t for t in (1.42, 2.15)
    ]
    assert survival == pytest.approx([0.9, 0.5], abs=0.05)  # the thesis gives them to the nearest tenth
    assert windows[0] == pytest.approx(1) and 0.13 < windows[1] < 0.28  # its average's, and its best model's


def test_pbc_examples_follow_the_rule_and_are_held_out():
    study = load_study_cohort(COHORTS["pbc"])
    visits = (
        study.whole.visits.assign(marker=lambda table: np.log(table.bili)).groupby("id").head(10).groupby("id").marker
    )
    spread = visits.std()[visits.size() == 10]
    assert [example.ids[0] for example in study.examples] == [spread.idxmax(), spread.idxmin()]
    assert set(study.whole.ids) - set(study.learning.ids) == {spread.idxmax(), spread.idxmin()}
