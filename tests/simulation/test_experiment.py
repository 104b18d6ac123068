"""The scenarios of config.yaml, and the running of replicates."""

import copy
from dataclasses import fields
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import dynrisk as dr
from dynrisk.simulation.calibration import calibrate_baselines
from dynrisk.simulation.estimators import METHODS
from dynrisk.simulation.replicates import Results, Validation, outcomes, run_replicate, run_replicates
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.files import read_summaries, write_summaries
from dynrisk.study.simulation import catalogue, figures, tables
from dynrisk.study.simulation.config import Simulation
from dynrisk.study.simulation.examples import illustrate
from dynrisk.study.simulation.metrics import Metrics
from dynrisk.study.simulation.summaries import summarise

SETTINGS = yaml.safe_load((Path(__file__).parents[2] / "config.yaml").read_text())["simulation"]
SMALL = {"subjects": 400, "validation_subjects": 40, "landmarks": [1, 3], "draws": 20}


def scenario(name="well_specified", definition=None, **changes):
    return Scenario.from_settings(
        name, SETTINGS["protocol"] | {"seed": 1} | changes, definition or SETTINGS["scenarios"][name]
    )


@cache
def single(number):
    return run_replicates(scenario(**SMALL), [number])


def assert_same(one, other):
    for field in fields(Results):
        np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.mark.parametrize("name", [name for name, each in SETTINGS["scenarios"].items() if "published" in each])
def test_counts_match_the_slides(name):
    cohort, slides = scenario(name, subjects=30_000).learning_cohort(1), SETTINGS["scenarios"][name]["published"]
    seen = [outcomes(cohort, landmark, slides["horizons"]) for landmark in slides["landmarks"]]
    np.testing.assert_allclose([len(each) / 30 for each in seen], slides["at_risk"], rtol=0.03)
    found, wanted = np.array([each[:, 0].sum(axis=0) / 30 for each in seen]), np.array(slides["events"]["recurrence"])
    assert (np.abs(found - wanted) <= np.maximum(0.15 * wanted, 4)).all()


@pytest.mark.parametrize("name", ["well_specified", "non_proportional", "biphasic", "spline"])
def test_the_true_risk_is_the_share_of_events(name):
    """Event times come from a fine grid of hazards, and the risks from the quadrature kernel."""
    validation = Validation.of(scenario(name, validation_subjects=12_000, landmarks=[1, 5], horizons=[3]))
    for risks, happened in zip(validation.risks, validation.outcomes):
        for risk, case in zip(risks[..., 0].T, happened[..., 0].T):
            for third in np.array_split(np.argsort(risk), 3):
                error = np.sqrt(np.sum(risk[third] * (1 - risk[third])))
                assert abs(case[third].sum() - risk[third].sum()) < 3.5 * error  # 48 tests, 2% in all


def test_calibration_recovers_counts_from_a_wrong_baseline():
    definition = copy.deepcopy(SETTINGS["scenarios"]["well_specified"])
    parameters, slides = definition["generating"]["parameters"], definition["published"]
    parameters["baseline"] = {"recurrence": -5, "death": -3}
    parameters["baseline"] = calibrate_baselines(
        scenario(definition=definition), slides["at_risk"], slides["events"], 2000
    )
    cohort = scenario(definition=definition, subjects=20_000).learning_cohort(1)
    found = [(cohort.event_time > landmark).sum() / 20 for landmark in slides["landmarks"]]
    np.testing.assert_allclose(found, slides["at_risk"], rtol=0.05)  # two small samples' errors


def test_a_batch_is_its_replicates_run_apart(tmp_path):
    run_replicates(scenario(**SMALL), [3, 1, 2]).save(tmp_path / "batch.npz")
    assert_same(Results.load(tmp_path / "batch.npz"), Results.combine(map(single, [1, 2, 3])))
    assert not np.array_equal(single(1).scores, single(2).scores)


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.permutations([1, 2, 3, 4]), st.integers(1, 3))
def test_batch_size_and_order_change_nothing(numbers, cut):
    batches = [Results.combine(map(single, part)) for part in (numbers[:cut], numbers[cut:])]
    assert_same(Results.combine(batches), Results.combine(map(single, [1, 2, 3, 4])))


def test_batches_that_overlap_or_differ_are_refused():
    with pytest.raises(dr.InputError, match="more than one batch"):
        Results.combine([single(1), single(1)])
    with pytest.raises(dr.InputError, match="different scenarios"):
        Results.combine([single(1), run_replicates(scenario("no_slope", **SMALL), [2])])


def test_tables_equal_a_calculation_through_the_public_interface():
    chosen = scenario(**SMALL)
    validation = chosen.validation_cohort()
    at_risk, naive = validation.subset(validation.event_time > 3), chosen.landmark_models()[0]

    def predict(model):
        return model.predict(at_risk, 3, 1.5).query("cause == 'death'")[["risk", "lower", "upper"]].to_numpy().T

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dynrisk.data.histories.warn", lambda *_: None)  # a small cohort has a narrow range
        risk, lower, upper = np.stack([predict(naive.fit(chosen.learning_cohort(r))) for r in (1, 2, 3)], axis=1)
    true = (
        chosen.truth.predict(at_risk, 3, [1.5, 3], None).query("cause == 'death' and horizon == 1.5")["risk"].to_numpy()
    )
    case = (at_risk.cause == 2) & (at_risk.event_time <= 4.5)
    metrics, cell = (
        Metrics(chosen, Results.combine(map(single, [1, 2, 3]))),
        "cause == 'death' and landmark == 3 and horizon == 1.5",
    )
    found = metrics.summary().query(f"method == 'naive' and {cell}").set_index("metric")
    msep = 1000 * ((risk - true) ** 2).mean(axis=1)
    wanted = {
        "msep": msep.mean(),
        "auc": (risk[:, case, None] > risk[:, None, ~case]).mean(),
        "relative_bias": np.median((risk / true - 1).mean(axis=0)),
        "coverage": np.median(((lower <= true) & (true <= upper)).mean(axis=0)),
        "interval_length": np.median((upper - lower).mean(axis=0)),
    }
    assert found["value"][list(wanted)].to_dict() == pytest.approx(wanted, rel=1e-6)
    assert found["mc_se"]["msep"] == pytest.approx(msep.std(ddof=1) / np.sqrt(3))
    joint = metrics.summary().query(f"method == 'joint_marginal' and metric == 'msep' and {cell}")["value"].item()
    difference = metrics.differences().query(f"method == 'naive' and metric == 'msep' and {cell}")["value"].item()
    assert difference == pytest.approx(joint - msep.mean())


def test_a_fit_that_raises_is_counted_and_the_others_stand(monkeypatch):
    chosen, first = scenario(**SMALL), single(1)
    monkeypatch.setattr(dr.JointModel, "fit", lambda *_, **__: 1 / 0)
    metrics = Metrics(chosen, Results.combine([first, run_replicate(chosen, Validation.of(chosen), 2)]))
    rows = metrics.summary().query("metric == 'msep'").groupby("method")
    assert rows["failures"].min().to_dict() == {method: int("joint" in method) for method in METHODS}
    assert (rows["replicates"].min() == 2).all() and rows["value"].count()["joint_marginal"] == 8
    assert (metrics.failures().query("method == 'joint_marginal'")["reason"].str.contains("ZeroDivision")).sum() == 8


def test_msep_is_given_with_and_without_diverged_fits():
    chosen = scenario("no_slope", validation_subjects=60, subjects=500, landmarks=[8], horizons=[1.5])
    results = run_replicates(chosen, range(1, 7))
    found = (
        Metrics(chosen, results)
        .summary()
        .query("method == 'pseudo_value' and cause == 'recurrence'")
        .set_index("metric")
    )
    msep, failed = results.score("msep")[:, -1, 0, 0, 0], results.flags[:, -1, 0, 0, 0] != ""
    assert 0 < failed.sum() == found["failures"]["msep"] < 6
    assert found["value"][["msep", "msep_with_failures"]].tolist() == pytest.approx([msep[~failed].mean(), msep.mean()])


@pytest.mark.parametrize(
    ("fitted", "protocol", "message"),
    [
        ({"hazard": "~ age"}, {}, "add them to its generating model"),
        ({"marker": "z ~ time"}, {}, "generates the marker"),
        ({}, {"horizons": [10]}, "ends after its follow_up"),
        ({}, {"landmarks": [3, 1]}, "must rise"),
        ({}, {"covariates": {}}, "not among the covariates"),
    ],
)
def test_a_scenario_that_could_only_fail_is_refused(fitted, protocol, message):
    definition = SETTINGS["scenarios"]["well_specified"]
    with pytest.raises(dr.InputError, match=message):
        scenario(definition=definition | {"fitted": definition["fitted"] | fitted}, **protocol)


def test_a_larger_study_reuses_the_whole_batches_of_a_smaller():
    assert catalogue.batch_names(60, 25) == ["1-25", "26-50", "51-60"]
    assert catalogue.batch_names(500, 25)[:2] == catalogue.batch_names(50, 25)


@pytest.mark.parametrize("extras", [{}, {"intervals": True, "illustrate": ["association", "trajectories"]}])
def test_a_users_scenario_gets_every_table_and_figure(extras, tmp_path):
    """One cause, no covariate and nothing published: all that the slides' scenarios share is taken away."""
    formulas = {"marker": "y ~ time", "random": "~ time"}
    parameters = {
        "follow_up": 15,
        "marker": {"Intercept": 0, "time": 0.1},
        "sigma": 0.3,
        "covariance": [[0.5, 0], [0, 0.05]],
        "association": {"stroke": {"value": 0.5}},
        "baseline": {"stroke": -2.5},
    }
    mine = {"generating": formulas | {"parameters": parameters}, "fitted": formulas, **extras}
    given = SETTINGS | {"scenarios": {"mine": mine}, "protocol": SETTINGS["protocol"] | SMALL | {"covariates": {}}}
    checked = Simulation.model_validate(given).model_dump(mode="json", exclude_none=True)
    protocol, scenarios = checked["protocol"] | {"seed": 1}, checked["scenarios"]
    run_replicates(Scenario.from_settings("mine", protocol, scenarios["mine"]), [1, 2]).save(tmp_path / "batch.npz")
    made = summarise(protocol, scenarios, {"mine": [tmp_path / "batch.npz"]})
    made |= illustrate(protocol, scenarios, checked["example_patient"])
    write_summaries(made, paths := {name: str(tmp_path / f"{name}.csv") for name in made})
    data = read_summaries(list(paths.values()))
    assert set(data) == {name for names in catalogue.SUMMARIES.values() for name in names}
    assert data["summary"].query("metric == 'msep'")["value"].between(0, 50).all()
    assert set(tables.make(data) | figures.make(data)) == {item.name for item in catalogue.ITEMS}
