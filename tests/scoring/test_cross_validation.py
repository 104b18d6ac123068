"""Cross-validation holds patients out, and reports what went wrong in a fold."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joint import examples

import dynrisk as dr
from dynrisk.cohort.inputs import Inputs, Reading
from dynrisk.errors import warn
from dynrisk.prediction.predictor import Estimate, Predictor

CELLS = {"landmarks": [0.5, 1], "horizons": [1, 2], "folds": 3}


def draw_tables(n=120):
    rng = np.random.default_rng(2)
    level = rng.normal(size=n)
    latent = np.column_stack([rng.uniform(2, 8, n), rng.exponential(5 * np.exp(-level)), rng.exponential(6, n)])
    subjects = pd.DataFrame({"id": range(n), "event_time": latent.min(axis=1), "status": latent.argmin(axis=1)})
    visits = subjects.merge(pd.DataFrame({"time": [0, 0.5, 1, 2]}), how="cross").query("time < event_time")
    return visits[["id", "time"]].assign(y=level[visits["id"]] + rng.normal(0, 0.4, len(visits))), subjects


VISITS, SUBJECTS = draw_tables()
COHORT = dr.Cohort(VISITS, SUBJECTS)


class LastValue(Predictor):
    """A risk that rises with the last value, or NaN. It refuses patients that it has learnt from."""

    def __init__(self, cohort):
        self.inputs, self.seen = Inputs.learn(cohort, [Reading.of("y")], [])[0], cohort.ids
        self.inputs.ranges.clear()
        self.causes, self.follow_up = cohort.causes, cohort.follow_up

    def risks(self, histories, landmark, horizons, interval, seed):
        assert not np.isin(histories.ids, self.seen).any()
        last = np.full(len(histories), np.nan)
        last[histories.patient] = histories.value
        return Estimate.without_limits(np.tile(0.4 / (1 + np.exp(-last[:, None, None])), (2, len(horizons))))


def test_a_joint_model_is_fitted_again_without_each_fold():
    model = dr.JointModel("y ~ time", baseline_knots=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dynrisk.cohort.inputs._FAR", np.inf)
        found = dr.cross_validate({"joint": model}, COHORT, cores=2, **CELLS)
        alone = dr.cross_validate({"joint": model}, COHORT, cores=1, **CELLS)
        everyone = dr.cross_validate({"any": LastValue}, COHORT, landmarks=0, horizons=2, folds=3).risks["any"]
        held_out = np.isin(COHORT.ids, everyone.query("fold == 2")["id"])
        expected = model.fit(COHORT.subset(~held_out)).predict(
            COHORT.subset(held_out & (COHORT.event_time > 1)), 1, [1, 2], interval=None
        )
    np.testing.assert_allclose(found.risks["joint"].query("fold == 2 and landmark == 1")["risk"], expected["risk"])
    pd.testing.assert_frame_equal(found.metrics, alone.metrics, check_exact=True)
    pd.testing.assert_frame_equal(found.metrics, dr.score(found.risks, COHORT).metrics)
    assert (found.metrics.query("cause == '1' and metric == 'auc'")["estimate"] > 0.6).all()


def test_folds_follow_the_seed_and_not_the_row_order():
    def folds(cohort, seed):
        found = dr.cross_validate({"last": LastValue}, cohort, landmarks=0, horizons=2, folds=3, seed=seed)
        return found.risks["last"].groupby("id")["fold"].first()

    shuffled = dr.Cohort(VISITS.sample(frac=1, random_state=1), SUBJECTS[::-1])
    assert folds(COHORT, 1).equals(folds(shuffled, 1))
    assert not folds(COHORT, 1).equals(folds(COHORT, 2))
    assert np.ptp(pd.crosstab(folds(COHORT, 1), COHORT.cause).to_numpy(), axis=0).max() <= 1


def test_a_failed_fold_is_reported_and_leaves_the_other_models():
    def fragile(cohort):
        if 0 not in cohort.ids:
            raise np.linalg.LinAlgError("singular")
        return LastValue(cohort)

    with (
        pytest.warns(dr.DataWarning, match="no risks in fold"),
        pytest.warns(dr.ConvergenceWarning, match="singular"),
    ):
        found = dr.cross_validate({"last": LastValue, "fragile": fragile}, COHORT, **CELLS)
    assert found.folds.query("status == 'failed'")[["model", "message"]].to_numpy().tolist() == [
        ["fragile", "LinAlgError: singular"]
    ]
    assert found.metrics.query("model == 'fragile'")["estimate"].isna().all()
    alone = dr.cross_validate({"last": LastValue}, COHORT, **CELLS).metrics
    pd.testing.assert_frame_equal(found.metrics.query("model == 'last'").reset_index(drop=True), alone)


def test_a_fold_that_does_not_converge_is_scored_and_reported():
    def doubtful(cohort):
        if 0 not in cohort.ids:
            warn("R-hat is 1.2.", dr.ConvergenceWarning)
        return LastValue(cohort)

    with pytest.warns(dr.ConvergenceWarning, match=r"doubtful fold \d not converged.*R-hat"):
        found = dr.cross_validate({"doubtful": doubtful}, COHORT, cores=2, **CELLS)
    assert sorted(found.folds["status"]) == ["not converged", "ok", "ok"]
    assert found.metrics["estimate"].notna().all()


def test_a_patient_with_no_visit_is_counted_and_fails_no_fold():
    visits = VISITS[VISITS["id"] != SUBJECTS["event_time"].idxmax()]
    with pytest.warns(dr.DataWarning, match=r"1 of \d+ at risk have no risk from last"):
        found = dr.cross_validate({"last": LastValue}, dr.Cohort(visits, SUBJECTS), **CELLS)
    assert (found.metrics["n_missing"] == 1).all()
    assert found.metrics["estimate"].notna().all()


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ({"m": dr.JointModel("typo ~ time")}, {}, "Every fold failed.*No column 'typo'"),
        ({"m": LastValue(COHORT)}, {}, "cannot be fitted again"),
        ({"m": LastValue}, {"folds": 1}, "folds must be"),
        ({"m": LastValue}, {"repeats": 0}, "repeats must be"),
        ({"m": LastValue}, {"horizons": np.linspace(1, 2, 300)}, "1,200 cells"),
        ({"m": LastValue}, {"landmarks": 365}, "Nobody is at risk"),
        (LastValue, {}, "dict by model name"),
    ],
)
def test_refusals(models, options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.cross_validate(models, COHORT, **CELLS | options)


def test_importing_the_sampler_in_one_fold_silences_no_other():
    """ArviZ is imported only once, so this needs a process of its own."""
    script = """
import sys, time, warnings
import dynrisk as dr
from dynrisk.joint.diagnostics import inference_data
from joint import examples

def learn(cohort):
    while 1 in cohort.ids and "arviz" not in sys.modules:  # one fold starts the import while the other is in it
        time.sleep(0.001)
    inference_data()
    warnings.warn("doubtful", dr.ConvergenceWarning)
    return examples.truth()

cohort = examples.cohort_from(examples.truth(), 60, seed=1)
print(*dr.cross_validate({"m": learn}, cohort, landmarks=1, horizons=1, folds=2, cores=2).folds.message)
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert printed.stdout.split() == ["doubtful", "doubtful"], printed.stderr


def test_a_library_that_leaves_warnings_silenced_hides_no_trouble(small_cohort):
    """Two threads' `catch_warnings` blocks that end out of order do this."""

    def learn(cohort):
        warnings.simplefilter("ignore")
        warn("A cell is flagged.", dr.ConvergenceWarning)
        return examples.truth()

    with pytest.warns(dr.ConvergenceWarning, match="A cell is flagged"):
        found = dr.cross_validate({"m": learn}, small_cohort, landmarks=1, horizons=1, folds=2, cores=2)
    assert (found.folds.status == "not converged").all()


def test_repeats_deal_new_folds_and_average_the_scores():
    models, options = {"naive": dr.NaiveLandmark("y", landmarks=1, horizons=2)}, {"thresholds": [0.1, 0.3]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dynrisk.cohort.inputs._FAR", np.inf)
        found = dr.cross_validate(models, COHORT, landmarks=1, horizons=2, folds=3, repeats=3, **options)
    repeats = [rows for _, rows in found.risks["naive"].groupby("repeat")]
    assert len({tuple(rows.sort_values("id").fold) for rows in repeats}) == 3
    assert len(found.folds) == 9
    each = [dr.score({"naive": rows}, COHORT, **options) for rows in repeats]
    np.testing.assert_allclose(found.metrics.estimate, np.mean([one.metrics.estimate for one in each], axis=0))
    np.testing.assert_allclose(
        found.net_benefit.net_benefit, np.mean([one.net_benefit.net_benefit for one in each], axis=0)
    )
    # The same patients again are no more evidence.
    brier = [one.metrics.query("metric == 'brier'").se for one in (found, *each)]
    np.testing.assert_allclose(brier[0], np.mean(brier[1:], axis=0), rtol=0.05)
    pd.testing.assert_frame_equal(found.metrics, dr.score(found.risks, COHORT).metrics)
