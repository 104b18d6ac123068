"""A stack's weights minimise the held-out Brier score, and its risks are its members' weighted mean."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scoring import known_risks as known

import dynrisk as dr

CELLS = {"landmarks": [0.5, 1], "horizons": [1, 2]}
KEYS = ["id", "cause", "landmark", "horizon"]


def draw_table(n=400):
    """Markers y and z both act on cause 1, and z is measured at every other visit."""
    rng = np.random.default_rng(4)
    y, z, stage = *rng.normal(size=(2, n)), rng.integers(1, 4, n)
    latent = np.column_stack([rng.uniform(1, 9, n), rng.exponential(5 * np.exp(-0.8 * (y + z))), rng.exponential(7, n)])
    subjects = pd.DataFrame(
        {"id": range(n), "stage": stage, "event_time": latent.min(axis=1), "status": latent.argmin(axis=1)}
    )
    visits = subjects.merge(pd.DataFrame({"time": [0, 0.5, 1, 2]}), how="cross").query("time < event_time")
    noise = rng.normal(0, 0.3, (2, len(visits)))
    return visits.assign(y=y[visits.id] + noise[0], z=np.where(visits.time % 1, np.nan, z[visits.id] + noise[1]))


TABLE = draw_table()
COHORT = dr.Cohort(TABLE)
MODELS = {
    "joint": dr.JointModel("y ~ time", hazard="~ stage", baseline_knots=[]),
    "naive": dr.NaiveLandmark("z", hazard="~ C(stage)", **CELLS),
    "two_stage": dr.TwoStageLandmark("y ~ time", **CELLS),
}
pytestmark = pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")  # of the visits without z
PATIENTS = TABLE.query("event_time > 1 and id < 40").drop(columns=["event_time", "status"])


@pytest.fixture(scope="module")
def stack():
    return dr.Stack(MODELS, folds=3, **CELLS).fit(COHORT)


def test_no_other_weights_have_a_lower_cross_validated_brier_score(stack):
    held_out = dr.cross_validate(MODELS, COHORT, folds=3, **CELLS).risks
    risks = np.column_stack([table.risk for table in held_out.values()])
    weights = stack.weights()
    assert (weights.weight >= 0).all()
    np.testing.assert_allclose(weights.groupby(KEYS[1:]).weight.sum(), 1)
    best = weights.query("cause == '1' and landmark == 1 and horizon == 2").weight.to_numpy()
    assert 0.2 < best[1] < 0.8  # both markers matter

    # The score is convex in the weights, so it is enough that no small exchange between two members helps.
    moves = [0.01 * (np.eye(3)[a] - np.eye(3)[b]) for a, b in itertools.permutations(range(3), 2) if best[b] >= 0.01]
    mixtures = {i: held_out["joint"].assign(risk=risks @ (best + move)) for i, move in enumerate([0, *moves])}
    metrics = dr.score(mixtures, COHORT).metrics.query("metric == 'brier' and landmark == 1")
    assert metrics.groupby("model").estimate.sum().idxmin() == 0


def test_risks_are_the_members_weighted_mean_and_limits_add_the_weights_error(stack):
    found, columns = stack.predict(PATIENTS, 1, [1, 2]), ["risk", "lower", "upper"]
    weights = stack.weights().query("landmark == 1").groupby("model").weight.first()
    each = {name: model.fit(COHORT).predict(PATIENTS, 1, [1, 2]) for name, model in MODELS.items()}
    mean = sum(weights[name] * table[columns] for name, table in each.items())
    np.testing.assert_allclose(found.risk, mean.risk)
    assert ((found.lower >= 0) & (found.lower < mean.lower) & (mean.upper < found.upper) & (found.upper <= 1)).all()


def test_a_saved_stack_predicts_the_same(stack, tmp_path):
    stack.save(tmp_path / "stack.dynrisk")
    loaded = dr.load(tmp_path / "stack.dynrisk")
    pd.testing.assert_frame_equal(loaded.weights(), stack.weights())
    assert (loaded.n_patients, loaded.n_events["1"]) == (400, np.sum(COHORT.cause == 1))
    # Landmark models save summaries of their baselines, so the stack must equal that of its members saved one by one.
    members = {}
    for name, model in stack.models.items():
        model.save(tmp_path / name)
        members[name] = dr.load(tmp_path / name)
    expected = replace(stack, models=members).predict(PATIENTS, 0.5, 2)
    pd.testing.assert_frame_equal(loaded.predict(PATIENTS, 0.5, 2), expected, check_exact=True)
    np.testing.assert_allclose(expected.risk, stack.predict(PATIENTS, 0.5, 2).risk, atol=1e-3)


def test_members_already_fitted_are_fitted_again_only_in_the_folds(stack):
    sizes = []

    def naive(cohort):
        sizes.append(len(cohort))
        return MODELS["naive"].fit(cohort)

    again = dr.Stack(MODELS | {"naive": naive}, folds=3, **CELLS).fit(COHORT, fitted=stack.models)
    assert len(sizes) == 3 and max(sizes) < len(COHORT)
    pd.testing.assert_frame_equal(again.weights(), stack.weights())


def test_a_member_that_fails_in_a_cell_is_named_and_the_others_stand():
    def fragile(cohort):
        return dr.NaiveLandmark("z", landmarks=[0.5, 1] if 0 in cohort.ids else 1, horizons=[1, 2]).fit(cohort)

    with pytest.warns(dr.ConvergenceWarning, match=r"does without fragile for 1 at 0.5 \+ 1 \(no risks in fold"):
        fit = dr.Stack({"fragile": fragile, "y": dr.NaiveLandmark("y", **CELLS)}, folds=3, **CELLS).fit(COHORT)
    weights = fit.weights().query("model == 'fragile'").set_index("landmark")
    assert (weights.weight[0.5] == 0).all() and weights.note[0.5].str.contains("no risks").all()
    assert (weights.weight[1] > 0).all() and (weights.note[1] == "").all()
    np.testing.assert_allclose(fit.predict(PATIENTS, 0.5, 1).risk, fit.models["y"].predict(PATIENTS, 0.5, 1).risk)


def test_a_patient_without_one_members_marker_has_the_others_risk(stack):
    patient = PATIENTS[PATIENTS.id == PATIENTS.id.min()].assign(z=np.nan)
    with pytest.warns(dr.DataWarning, match="'naive' has no risk for 1 of "):
        found = stack.predict(pd.concat([patient, PATIENTS[PATIENTS.id > patient.id.max()]]), 1, 2, interval=None)
    assert found.note.tolist() == ["No risk from naive."] * 2 + [""] * (len(found) - 2)
    weights = stack.weights().query("landmark == 1 and model != 'naive'").groupby("model").weight.first()
    others = [stack.models[name].predict(patient, 1, 2, interval=None).risk for name in weights.index]
    np.testing.assert_allclose(found.risk[:2], np.average(others, axis=0, weights=weights))


def test_joint_models_and_supermodels_predict_between_the_landmarks():
    supermodel = dr.LandmarkSupermodel("z", landmarks=[0, 0.5, 1], horizon=2)
    models = {"y": dr.JointModel("y ~ 1", baseline_knots=[]), "z": supermodel}
    fit = dr.Stack(models, folds=2, **CELLS).fit(COHORT)
    weights = fit.weights().groupby("model").weight.mean()
    expected = sum(weights[name] * model.predict(PATIENTS, 0.75, 1.5, None).risk for name, model in fit.models.items())
    np.testing.assert_allclose(fit.predict(PATIENTS, 0.75, 1.5, None).risk, expected)


def test_cross_validation_learns_the_weights_again_in_each_fold():
    models = {name: dr.NaiveLandmark(name, **CELLS) for name in "yz"}
    stack = dr.Stack(models, folds=3, **CELLS)
    found = dr.cross_validate({**models, "stack": stack}, COHORT, folds=3, cores=2, **CELLS)
    brier = found.metrics.query("metric == 'brier' and cause == '1'").groupby("model").estimate.sum()
    assert brier.idxmin() == "stack"
    rows = found.risks["stack"].query("fold == 1 and landmark == 1")
    held_out = np.isin(
        COHORT.ids,
        dr.cross_validate(
            {"y": dr.NaiveLandmark("y", landmarks=0, horizons=1)}, COHORT, folds=3, landmarks=0, horizons=1
        )
        .risks["y"]
        .query("fold == 1")
        .id,
    )
    expected = stack.fit(COHORT.subset(~held_out)).predict(COHORT.subset(np.isin(COHORT.ids, rows.id)), 1, [1, 2], None)
    np.testing.assert_allclose(rows.risk, expected.risk)


@pytest.mark.parametrize(
    ("models", "options", "fitted", "message"),
    [
        ([MODELS["naive"]], {}, None, "dict of models by name"),
        ({"a": 3}, {}, None, "cannot be fitted again"),
        ({"a": MODELS["naive"]}, {"folds": 1}, None, "folds must be"),
        ({"a": MODELS["naive"]}, {"landmarks": 2}, None, "fitted for the landmarks 0.5, 1"),
        ({"a": MODELS["naive"]}, {}, {"b": None}, "fitted has b"),
        ({"a": MODELS["naive"]}, {}, {"a": MODELS["naive"]}, "must be a model fitted"),
    ],
)
def test_refusals(models, options, fitted, message):
    with pytest.raises(dr.InputError, match=message):
        dr.Stack(models, **CELLS | options).fit(COHORT, fitted)


def test_the_weights_vary_between_cohorts_as_much_as_the_stack_says():
    def weight_and_variance(seed):
        table, noise = known.patients(1000, seed), np.random.default_rng([seed, 1]).normal(size=(2, 1000))
        cohort = dr.Cohort(table.assign(y=np.log(table.rate) + noise[0], z=np.log(table.rate) + noise[1]))
        cell = {"landmarks": 1, "horizons": 3}
        fit = dr.Stack({name: dr.NaiveLandmark(name, **cell) for name in "yz"}, folds=3, **cell).fit(cohort)
        return fit.shares.flat[0], fit.covariance.flat[0]

    weights, variances = np.transpose([weight_and_variance(seed) for seed in range(40)])
    assert weights.mean() == pytest.approx(0.5, abs=3 * weights.std() / np.sqrt(40))
    assert np.sqrt(variances.mean()) == pytest.approx(weights.std(), rel=3 / np.sqrt(2 * 40))


def test_each_member_reads_its_own_markers_and_changing_covariates():
    table = TABLE.assign(treated=1 * ((TABLE.time >= 1) & (TABLE.id % 2 == 0)))
    models = {
        "y": dr.JointModel("y ~ 1", hazard="~ C(stage)", baseline_knots=[]),
        "z and y": dr.JointModel(["z ~ 1", "y ~ 1"], hazard="~ treated + stage", baseline_knots=[]),
    }
    fit = dr.Stack(models, folds=2, landmarks=1, horizons=2).fit(dr.Cohort(table, varying=["treated"]))
    fit, patients = replace(fit, shares=np.full_like(fit.shares, 0.5)), table.loc[PATIENTS.index]
    one = fit.models["y"].predict(patients, 1, 2, None).risk
    both = fit.models["z and y"].predict(patients, 1, 2, None, given={"treated": 1}).risk
    np.testing.assert_allclose(fit.predict(patients, 1, 2, None, given={"treated": 1}).risk, (one + both) / 2)
