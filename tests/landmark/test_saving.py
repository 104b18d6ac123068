"""A saved landmark model gives the same risks, and gives no patient away."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joint import examples
from landmark.landmark_data import cohort_of, model_of, pbc, tables
from saved.remake import FOLDER, predictions

import dynrisk as dr
from dynrisk.landmark import baseline
from dynrisk.landmark.resampling import perturbation_weights

VISITS, SUBJECTS = tables()
COHORT = cohort_of(VISITS, SUBJECTS)


def contents(path):
    """A file's arrays, and its text."""
    with zipfile.ZipFile(path) as archive:
        arrays = [np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")]
        return arrays, archive.read("model.json").decode()


def every_number(path):
    arrays, text = contents(path)
    numbers = []
    json.loads(text, parse_float=lambda digits: numbers.append(float(digits)))
    return np.concatenate([numbers, *(array.ravel() for array in arrays)])


def reloaded(fit, path):
    fit.save(path)
    return dr.load(path)


def who_left(cell):
    """The attempt: between two steps the sums at risk lose whoever left. If that is one patient, it is their row."""
    steps, rows = cell.baselines[0].steps, []
    for k in range(steps.jumps.shape[1]):
        own = steps.jumps[:, k] > 0
        totals = steps.jumps[own, k] / steps.variances[own, k]
        lost, lost_columns = np.diff(totals), np.diff(totals[:, None] * steps.means[own, k], axis=0)
        rows.extend(lost_columns[lost != 0] / lost[lost != 0, None] + cell.centre)
    return np.reshape(rows, (-1, len(cell.centre)))


def recovered(fit, covariate):
    """How many patients' values of the first covariate the attempt finds."""
    found = np.concatenate([who_left(cell)[:, 0] for part in fit.parts for cell in part.cells])
    return np.isclose(covariate.to_numpy()[:, None], found, rtol=0, atol=1e-7).any(axis=1).sum()


@pytest.mark.parametrize("kind", ["naive", "two_stage"])
@pytest.mark.parametrize("folder", ["format_1", "format_2"])
def test_an_old_file_gives_patients_away_until_it_is_saved_again(folder, kind, small_cohort, tmp_path):
    old, subjects = dr.load(FOLDER / folder / f"{kind}.dynrisk"), examples.tables(small_cohort)[1]
    cleaned = reloaded(old, tmp_path / "model")
    assert recovered(old, subjects.x) > 0 and recovered(cleaned, subjects.x) == 0
    assert not np.isin(subjects.event_time.drop_duplicates(keep=False), every_number(tmp_path / "model")).any()
    np.testing.assert_allclose(predictions(kind, cleaned).risk, predictions(kind, old).risk, rtol=0, atol=1e-3)


def test_the_ages_of_the_dead_follow_from_the_steps_but_not_from_the_file(tmp_path):
    model = dr.NaiveLandmark("log(bili)", hazard="~ age + sex", landmarks=1, horizons=5)
    fit, ages = model.fit(dr.Cohort(pbc(), censored=[0, 1])), pbc().groupby("id").age.first()
    assert recovered(fit, ages) >= 48 and recovered(reloaded(fit, tmp_path / "model"), ages) == 0
    assert max(max(array.shape) for array in contents(tmp_path / "model")[0]) == 3  # the columns; 76 died


@pytest.mark.parametrize("censored", [[0, 1], [0]], ids=["death", "death or transplant"])
def test_every_patient_keeps_their_risk_in_every_cell(censored, tmp_path):
    cohort, horizons = dr.Cohort(pbc(), censored=censored, varying="albumin"), np.array([1.0, 5.0])
    fit = dr.NaiveLandmark("log(bili)", hazard="~ age + albumin", landmarks=[1, 2, 5, 9], horizons=horizons).fit(cohort)
    loaded, everyone = reloaded(fit, tmp_path / "model"), fit.inputs.read(cohort)
    assert (loaded.n_patients, loaded.n_events["2"]) == (312, 140)
    pd.testing.assert_frame_equal(loaded.cells(), fit.cells())
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    for landmark in fit.landmarks:
        at_risk, sound = everyone.take(cohort.outcomes.at_risk(landmark)), fit.flags(landmark, horizons) == ""
        before, after = (
            np.array(f.unchecked_risks(at_risk, landmark, horizons, 0.95))[..., sound] for f in (fit, loaded)
        )
        np.testing.assert_allclose(after[0], before[0], rtol=0, atol=1e-3)
        # The limits rest on rounded means, which move an error by up to a few per cent.
        assert np.median(np.abs(after[1:] - before[1:]) / (before[2] - before[1] + 1e-9)) < 0.02


@pytest.mark.parametrize("kind", ["naive", "two_stage", "pseudo_value"])
def test_limits_stay_as_they_were(kind, tmp_path):
    fit = model_of(kind, landmarks=1, horizons=3).fit(COHORT, draws=2000)
    patients = COHORT.subset(COHORT.outcomes.at_risk(1) & (COHORT.ids < 100))
    before, after = (f.predict(patients, 1, 3) for f in (fit, reloaded(fit, tmp_path / "model")))
    np.testing.assert_allclose(after.risk, before.risk, rtol=0, atol=1e-3)
    # The baseline's noise is drawn anew. Two such limits from 2,000 draws differ with an SD of 2% of the width.
    for limit in "lower", "upper":
        assert ((after[limit] - before[limit]).abs() < 0.08 * (before.upper - before.lower)).all()


def test_the_draws_do_not_show_the_weights_of_a_known_seed(tmp_path):
    """Regressed on each patient's weights, the perturbed baselines would show who had an event."""
    draws, model = 1000, model_of("two_stage", landmarks=3, horizons=3)
    fit, (data,) = model.fit(COHORT, seed=0, draws=draws), model.first_stage(COHORT).data
    rng = np.random.default_rng(np.random.default_rng(0).integers(2**63))
    rng.standard_normal(fit.parts[0].thetas.size + fit.parts[0].cells[0].draws.size)
    weights, event = perturbation_weights(rng, (draws, len(data.time))), data.causes_within(3) == 1

    def shown(fit):
        totals = fit.parts[0].cells[0].baselines[0].steps.jump_draws[..., 0].sum(axis=1)
        return np.corrcoef((totals - totals.mean()) @ weights, event)[0, 1]

    assert shown(fit) > 0.6 and abs(shown(reloaded(fit, tmp_path / "model"))) < 3 / np.sqrt(len(event))


@pytest.mark.parametrize("kind", ["naive", "pseudo_value"])
def test_the_means_of_two_landmarks_do_not_show_who_left_between_them(kind, tmp_path):
    leaver = SUBJECTS.query("event_time > 3").nsmallest(1, "event_time").iloc[0]
    fit = model_of(kind, landmarks=[3, leaver.event_time], horizons=3).fit(COHORT, draws=0)

    def lost(fit):
        first, second = (part.n_used * part.cells[0].centre[0] for part in fit.parts)
        return first - second

    assert lost(fit) == pytest.approx(leaver.X) and abs(lost(reloaded(fit, tmp_path / "model")) - leaver.X) > 0.1


def test_nothing_is_kept_of_a_lone_event_or_of_a_few_at_risk(tmp_path):
    deaths = SUBJECTS.query("status == 2 and 3 < event_time <= 6").index
    subjects = SUBJECTS.assign(status=SUBJECTS.status.mask(SUBJECTS.index.isin(deaths[1:]), 0))
    late = SUBJECTS.event_time.nlargest(6).iloc[-1] - 0.01
    fit = model_of("naive", landmarks=[3, late], horizons=[0.05, 3]).fit(cohort_of(VISITS, subjects))
    loaded = reloaded(fit, tmp_path / "model")
    cell = loaded.parts[0].cells[1]
    assert cell.flags == ("", "one event only")
    assert not cell.coefficients[1].any() and not cell.baselines[0].means[1].any()
    assert loaded.parts[1].features is None and loaded.cells().query("landmark > 3").n_at_risk.isna().all()
    assert not np.isin(SUBJECTS.event_time, every_number(tmp_path / "model")).any()


def test_horizons_one_event_apart_are_warned_of(tmp_path):
    horizons = SUBJECTS.query("status == 1 and event_time > 5").event_time.nsmallest(2) - 3
    with pytest.warns(dr.DataWarning, match="previous horizon by one event"):
        model_of("naive", landmarks=3, horizons=horizons).fit(COHORT).save(tmp_path / "model")


def test_a_cell_that_cannot_be_summarised_is_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline, "_PHASES", (1,))  # too few for the order of two causes
    with pytest.warns(dr.DataWarning, match="left out"):
        loaded = reloaded(model_of("naive", landmarks=5, horizons=5).fit(COHORT), tmp_path / "model")
    with pytest.warns(dr.ConvergenceWarning, match="could not be saved"):
        assert loaded.predict(COHORT, 5, 5).risk.isna().all()


def test_a_message_that_quotes_patients_is_not_saved(tmp_path):
    fit = model_of("naive").fit(COHORT)
    problem = "The formula term 'log(X)' has no finite value at X = -1.25 (patients Hansen)"
    replace(fit, parts=(replace(fit.parts[0], problem=problem), fit.parts[1])).save(tmp_path / "model")
    assert "Hansen" not in contents(tmp_path / "model")[1]
