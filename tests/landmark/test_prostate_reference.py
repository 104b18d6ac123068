"""Against R (nlme, survival, pseudo, geepack) and the authors' printed risks, on their example data."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from landmark.landmark_data import model_of

import dynrisk as dr

FOLDER = Path(os.environ.get("DYNRISK_PROSTATE_DATA", ""))
pytestmark = [
    pytest.mark.skipif(
        not (FOLDER / "landmark_risks.csv").exists(), reason="DYNRISK_PROSTATE_DATA does not name the authors' data"
    ),
    pytest.mark.filterwarnings("ignore::dynrisk.DataWarning"),
]


def beside(name, kind, draws):
    cohort = dr.Cohort(FOLDER / "learning_visits.csv", FOLDER / "learning_subjects.csv", censored="censored")
    patients = pd.read_csv(FOLDER / "validation_visits.csv").merge(pd.read_csv(FOLDER / "validation_subjects.csv"))
    known = pd.read_csv(FOLDER / name, dtype={"landmark": float, "horizon": float}).query("method == @kind")
    landmarks, patients = known["landmark"].unique(), patients[patients["id"].isin(known["id"])]
    fit = model_of(kind, landmarks=landmarks).fit(cohort, draws=draws)
    found = pd.concat(fit.predict(patients, s, [1.5, 3], 0.95 if draws else None) for s in landmarks)
    assert len(known)
    return known.merge(found, "left", ["id", "cause", "landmark", "horizon"], suffixes=("_known", ""))


@pytest.mark.parametrize("kind", ["naive", "two_stage", "pseudo_value"])
def test_risks_agree_with_r(kind):
    both = beside("landmark_risks.csv", kind, 0)
    np.testing.assert_allclose(both["risk"], both["risk_known"], rtol=0, atol=1e-4)  # R's stopping rules


def test_two_stage_risks_and_limits_agree_with_the_published():
    both = beside("published_risks.csv", "two_stage", 500)
    np.testing.assert_allclose(both["risk"], both["risk_known"], rtol=0, atol=1e-4)
    width = both["upper_known"] - both["lower_known"]
    for limit in "lower", "upper":  # theirs come from 1,000 draws
        assert ((both[limit] - both[f"{limit}_known"]).abs() < 0.25 * width).all()
