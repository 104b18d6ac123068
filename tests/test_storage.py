"""Saved models predict as before, hold no patient, and fail clearly."""

import io
import json
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from joint import examples
from saved.remake import FOLDER, KINDS, every_kind, predictions

import dynrisk as dr

FIT = FOLDER / "format_2" / "fit.dynrisk"


@pytest.fixture(scope="module")
def models(small_cohort, small_posteriors):
    return every_kind(small_cohort, small_posteriors)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewritten(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def edited(path, old, new):
    contents = members(FIT)
    assert old.encode() in contents["model.json"]
    return rewritten(path, contents | {"model.json": contents["model.json"].replace(old.encode(), new.encode())})


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_predicts_as_before(models, kind, tmp_path):
    models[kind].save(tmp_path / "first")
    loaded = dr.load(tmp_path / "first")
    saved_form = models[kind].summarised() if hasattr(models[kind], "summarised") else models[kind]
    # A stack's landmark member is saved as its summary, like any other.
    closeness = {"atol": 1e-3} if kind == "stack" else {"check_exact": True}
    pd.testing.assert_frame_equal(predictions(kind, loaded), predictions(kind, saved_form), **closeness)
    np.testing.assert_allclose(predictions(kind, loaded).risk, predictions(kind, models[kind]).risk, rtol=0, atol=1e-3)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_holds_no_id_and_no_patient_row(models, kind, small_cohort, tmp_path):
    models[kind].save(tmp_path / "model")
    contents, numbers = members(tmp_path / "model"), []
    text = contents.pop("model.json").decode()
    json.loads(text, parse_float=lambda digits: numbers.append(float(digits)))
    arrays = [np.load(io.BytesIO(content)) for content in contents.values()]
    held = np.concatenate([numbers, *(array.ravel() for array in arrays)])
    visits, subjects = examples.tables(small_cohort)
    assert "patient-" not in text and "2020-" not in text and all(len(small_cohort) not in a.shape for a in arrays)
    for values in visits.y, subjects.x, subjects.event_time:
        assert not values.drop_duplicates(keep=False).isin(held).any()  # many share the end of follow-up


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.dynrisk")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_format_still_predict_the_same(path):
    folder, kind = path.parent, path.stem
    found = predictions(kind, dr.load(path))
    expected = pd.read_csv(folder / "predictions.csv").query("kind == @kind")
    assert found.cause.tolist() == expected.cause.tolist()
    np.testing.assert_allclose(found.risk, expected.risk, rtol=0, atol=2e-4)  # a release may choose other nodes
    limits, width = ["lower", "upper"], (expected.upper - expected.lower).to_numpy()[:, None]
    assert (np.abs(found[limits].to_numpy() - expected[limits].to_numpy()) <= 2e-4 + 0.1 * width).all()  # or draws


def test_an_old_posterior_and_a_new_one_can_be_compared_and_averaged(small_cohort, small_posteriors):
    old, new = dr.load(FOLDER / "format_2" / "posterior.dynrisk"), small_posteriors["area"]
    weights = dr.ModelAverage({"old": old, "new": new}).weights(examples.patient(), 2)
    assert weights.sum() == pytest.approx(1) and weights["old"] > weights["new"] > 0  # the old one is the true model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dr.ConvergenceWarning)  # the file keeps only 40 draws
        table = dr.compare({"old": old, "new": new}, small_cohort)
    assert np.isfinite(table.value).all()


def test_a_failed_save_leaves_the_old_file(small_fit, tmp_path, monkeypatch):
    (path := tmp_path / "model").write_text("old")

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(OSError, match=r"No space.*model"):
        small_fit.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_a_damaged_file_is_an_error_or_the_same_model(tmp_path):
    whole, path, refused = FIT.read_bytes(), tmp_path / "model", 0
    dr.load(FIT).save(tmp_path / "whole")
    flipped = [whole[:i] + bytes([whole[i] ^ 14]) + whole[i + 1 :] for i in range(0, len(whole), 7)]
    for content in [*flipped, *(whole[:i] for i in range(0, len(whole), 200))]:
        path.write_bytes(content)
        try:
            dr.load(path).save(path)
        except dr.InputError:
            refused += 1
        else:
            assert members(path) == members(tmp_path / "whole")
    assert refused > len(flipped) / 2


def test_a_damaged_shape_in_a_large_array_is_noticed(small_posteriors, tmp_path):
    small_posteriors["value"].save(path := tmp_path / "model")
    path.write_bytes(path.read_bytes().replace(b"(4, 1000, ", b"(2, 1000, "))
    with pytest.raises(dr.InputError, match="damaged"):
        dr.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 2', '"version": 99', "Upgrade dynrisk"),
        ('"class": "Fit"', '"class": "Path"', "damaged"),
        ('"time_nodes": ', '"time_nodes": 99999', "time_nodes"),
        (
            '"associations": {"tuple": [{"tuple": ["value"',
            '"associations": {"tuple": [{"tuple": ["value", "area"',
            "do not match",
        ),
        ('"marker": "y ~ time + x"', '"marker": "y ~ print(x)"', "not allowed"),
    ],
)
def test_a_newer_or_edited_file_is_refused(old, new, message, tmp_path):
    with pytest.raises(dr.InputError, match=message):
        dr.load(edited(tmp_path / "model", old, new))


def test_a_file_cannot_run_code(tmp_path):
    touched = tmp_path / "touched"
    with pytest.raises(dr.InputError, match="not allowed"):
        predictions(
            "fit", dr.load(edited(tmp_path / "model", '["x", 0]', json.dumps([f"open({str(touched)!r}, 'w')", 0])))
        )
    np.save(pickled := io.BytesIO(), np.array([{}], dtype=object))
    with pytest.raises(dr.InputError, match="allow_pickle"):
        dr.load(rewritten(tmp_path / "model", members(FIT) | {"0.npy": pickled.getvalue()}))
    assert not touched.exists()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(dr.InputError, match=r"Cannot read .*nothing"):
        dr.load(tmp_path / "nothing")
