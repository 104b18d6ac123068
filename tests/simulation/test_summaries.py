"""From replicates to tables and figures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gmean, norm
from simulation.experiment_data import SETTINGS, SMALL, scenario, single

import dynrisk as dr
from dynrisk.prediction.predictor import Estimate
from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.files import read_summaries, write_summaries
from dynrisk.study.simulation import catalogue, figures, tables
from dynrisk.study.simulation.config import Simulation
from dynrisk.study.simulation.estimators import METHODS, SLIDES_METHODS, Predictions
from dynrisk.study.simulation.examples import illustrate
from dynrisk.study.simulation.metrics import Metrics
from dynrisk.study.simulation.replicates import Results, Validation, run_replicate, run_replicates
from dynrisk.study.simulation.summaries import summarise


def test_tables_equal_a_calculation_through_the_public_interface():
    chosen = scenario(**SMALL)
    validation = chosen.validation_cohort()
    at_risk, naive = validation.subset(validation.event_time > 3), chosen.landmark_models()[0]

    def predict(model):
        return model.predict(at_risk, 3, 1.5).query("cause == 'death'")[["risk", "lower", "upper"]].to_numpy().T

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dynrisk.cohort.inputs.warn", lambda *_: None)  # a small cohort has a narrow range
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
    assert found["value"][list(wanted)].to_dict() == pytest.approx(wanted, rel=1e-6)  # sums are in fixed point
    assert found["mc_se"]["msep"] == pytest.approx(msep.std(ddof=1) / np.sqrt(3))
    joint = metrics.summary().query(f"method == 'joint_marginal' and metric == 'msep' and {cell}")["value"].item()
    difference = metrics.differences().query(f"method == 'naive' and metric == 'msep' and {cell}")["value"].item()
    assert difference == pytest.approx(joint - msep.mean())


def test_a_fit_that_raises_is_counted_and_the_others_stand(monkeypatch):
    chosen, first = scenario(**SMALL), single(1)
    monkeypatch.setattr(dr.JointModel, "fit", lambda *_, **__: 1 / 0)
    metrics = Metrics(chosen, Results.combine([first, run_replicate(chosen, Validation.of(chosen), 2)]))
    rows = metrics.summary().query("metric == 'msep' and method in @SLIDES_METHODS").groupby("method")
    assert rows["failures"].min().to_dict() == {method: int("joint" in method) for method in SLIDES_METHODS}
    assert (rows["replicates"].min() == 2).all() and rows["value"].count()["joint_marginal"] == 8
    assert (metrics.failures().query("method == 'joint_marginal'")["reason"].str.contains("ZeroDivision")).sum() == 8


def test_msep_is_given_with_and_without_diverged_fits():
    chosen = scenario("no_slope", validation_subjects=60, subjects=500, landmarks=[8], horizons=[1.5])
    results, method = run_replicates(replace(chosen, flexible=None), range(1, 7)), METHODS.index("pseudo_value")
    found = (
        Metrics(chosen, results)
        .summary()
        .query("method == 'pseudo_value' and cause == 'recurrence'")
        .set_index("metric")
    )
    msep, failed = results.score("msep")[:, method, 0, 0, 0], results.flags[:, method, 0, 0, 0] != ""
    assert 0 < failed.sum() == found["failures"]["msep"] < 6
    assert found["value"][["msep", "msep_with_failures"]].tolist() == pytest.approx([msep[~failed].mean(), msep.mean()])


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
    assert data["summary"].query("metric == 'msep'")["value"].between(0, 50).all()  # none missing or absurd
    assert set(tables.make(data) | figures.make(data)) == {item.name for item in catalogue.ITEMS}


@pytest.mark.parametrize(("inflation", "coverage"), [(1, 0.95), (2, 0.9999), (0.5, 0.673)])
def test_coverage_shows_errors_that_are_too_large_or_too_small(inflation, coverage, monkeypatch):
    """Each method's risks are the truth plus normal noise, whose SD the limits misstate by a known factor."""
    chosen = scenario(**SMALL | {"subjects": 20})
    validation, cohort = Validation.of(chosen), chosen.learning_cohort(1)

    def predict_all(_, replicate, *__):
        error = 0.01 * norm.ppf((replicate - 0.5) / 200)  # the replicates are the normal's quantiles
        limits = np.array([0, -1, 1])[:, None, None, None] * 0.01 * inflation * norm.ppf(0.975)
        each = [Predictions(Estimate(*(true + error + limits)), np.full((2, 2), "")) for true in validation.risks]
        return [each] * len(METHODS)

    monkeypatch.setattr("dynrisk.study.simulation.replicates.predict_all", predict_all)
    monkeypatch.setattr(Scenario, "learning_cohort", lambda *_: cohort)
    results = Results.combine(run_replicate(chosen, validation, number) for number in range(1, 201))
    found = Metrics(chosen, results).summary().groupby("metric")["value"].median()
    assert found["coverage"] == pytest.approx(coverage, abs=0.005)  # one replicate in 200
    assert found["interval_length"] == pytest.approx(0.02 * inflation * norm.ppf(0.975))
    assert found["msep"] == pytest.approx(0.1, rel=0.01)


def test_the_ranking_uses_only_the_replicates_that_every_method_ran():
    results = Results.combine(map(single, [1, 2]))
    metrics = Metrics(scenario(**SMALL), results)
    assert metrics.summary().groupby("method")["replicates"].max().to_dict() == {
        method: 2 if method in SLIDES_METHODS else 1 for method in METHODS
    }
    msep = gmean(results.score("msep")[0, :, :, 0], axis=(1, 2))
    assert metrics.ranking()["ratio"].tolist() == pytest.approx(msep / msep.min())
