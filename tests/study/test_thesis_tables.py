"""The thesis stage's printed cells, against the public interface and independent calculations."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from statsmodels.duration.hazard_regression import PHReg

import dynrisk as dr
from dynrisk.study.claims.weights import EXACT, NOISIEST, THESIS, patient_weights, printed_weights, swings
from dynrisk.study.thesis import tables
from dynrisk.study.thesis.cohorts import StudyCohort

pytestmark = pytest.mark.filterwarnings("ignore:Pareto k")


@pytest.fixture(scope="module")
def shown(thesis_run):
    _, data, options = thesis_run
    return {name: table.shown for name, table in tables.make(data, **options).items()}


def numbers(cell):
    return [float(part) for part in cell.translate(str.maketrans("(),*=!", "      ")).split()]


def test_the_description_tells_follow_up_from_observed_time(shown, small_cohort):
    found, time, censored = (
        shown["description"].set_index("quantity").value,
        small_cohort.event_time,
        small_cohort.cause == 0,
    )
    assert found[["patients", "visits", "events"]].tolist() == [120, len(small_cohort.visits), np.sum(~censored)]
    assert found["median follow-up"] == pytest.approx(KaplanMeierFitter().fit(time, censored).median_survival_time_)
    assert found["median observed time"] == pytest.approx(np.median(time)) != found["median follow-up"]
    assert found["x: SD"] == pytest.approx(small_cohort.subjects.x.std())


def test_the_baseline_cox_model_equals_statsmodels(shown, small_cohort):
    columns = np.column_stack([small_cohort.subjects.x, small_cohort.visits.groupby("id").y.first()])
    peer = PHReg(small_cohort.event_time, columns, small_cohort.cause, ties="efron").fit()
    wanted = np.exp(np.column_stack([peer.params, peer.conf_int()]))
    np.testing.assert_allclose(list(map(numbers, shown["cox"]["hazard ratio"])), wanted, atol=0.0051)  # two decimals


def test_table_1_holds_each_criterion_under_its_model(shown, small_cohort, small_posteriors):
    wanted = dr.compare({"A": small_posteriors["area"], "V": small_posteriors["value"]}, small_cohort, [0, 2])
    table = shown["table_1"].set_index("criterion")
    assert table["at risk"]["cvDCL(2)"] == np.sum(small_cohort.event_time > 2)
    for row in wanted.itertuples():
        cell = table[row.model][f"cvDCL({row.time:g})" if row.criterion == "cvDCL" else row.criterion]
        assert numbers(cell)[0] == round(row.value, 1)
        assert ("*" in cell, "!" in cell) == (row.difference == 0, row.pareto_k > 0.7)


def test_table_2_has_the_winner_first_with_its_total_effect(shown, small_posteriors):
    table, draws = shown["table_2"].set_index(["part", "term"]), small_posteriors["value"].parameters()
    assert list(table.columns[-2:]) == ["V (winning)", "A (standard)"]
    alpha = draws["association", "death", "value"]
    total = draws["hazard", "death", "x"] + alpha * draws["marker", "", "x"]
    for key, values in {("association", "value"): alpha, ("total effect", "x"): total}.items():
        mean, lower, upper = numbers(table["V (winning)"][key])
        assert mean == round(values.mean(), 3)
        assert values.between(lower, upper).mean() == pytest.approx(0.95, abs=0.003)  # the limits are rounded
    assert pd.isna(table["A (standard)"]["association", "value"])
    assert numbers(shown["hazard_ratios"].set_index("term")["per unit"]["value"])[0] == pytest.approx(
        np.exp(alpha.mean()), rel=0.01
    )


def test_tables_3_to_6_are_the_examples_weights_and_plans(shown, small_cohort, small_posteriors, examples):
    models = {"A": small_posteriors["area"], "V": small_posteriors["value"]}
    average, limits = dr.ModelAverage(models), {"max_wait": 1, "min_survival": 0.8, "seed": 1, "tolerance": 0}
    cvdcl = dr.compare(models, small_cohort, 1.5).query("criterion == 'cvDCL'").set_index("model").value
    last = shown["table_3"].iloc[-1]
    assert numbers(" ".join(last[["t", "cvDCL A", "cvDCL V"]])) == [1.5, *cvdcl.round(2)]
    assert float(last["probability V"]) == round(average.weights(examples[0], 1.5)["V"], 3)
    assert float(shown["table_7"]["probability A"][0]) == round(average.weights(examples[1], 0)["A"], 3)

    plan, rows = dr.plan_visits(average, examples[0], 1.5, **limits), shown["table_4"].iloc[-5:]
    np.testing.assert_allclose([numbers(cell)[0] for cell in rows["gain (average)"]], plan.candidates.ekl, atol=5.1e-5)
    assert rows["visit (average)"][rows["gain (average)"].str.endswith("*")].item() == f"{plan.times[0]:.2f}"

    pair, grid = dr.plan_visits(models[cvdcl.idxmax()], examples[0], 1.5, 2, **limits), shown["table_6"]
    cell = grid.set_index(grid.columns[0]).loc[f"s1 = {pair.times[0]:.2f}", f"s2 = {pair.times[1]:.2f}"]
    assert cell.endswith("*") and numbers(cell)[0] == pytest.approx(pair.candidates.ekl.max(), abs=5.1e-5)


def test_the_rough_model_probabilities_estimate_the_exact_ones(small_cohort, small_posteriors, examples):
    weights = patient_weights(small_posteriors, StudyCohort({}, small_cohort, small_cohort, examples), seed=1)
    means = weights.query("model == 'value'").groupby(["way", "example", "visit"]).weight.mean()
    # Each run is noisy, and plugging in theta is an approximation, but neither has a bias as large as this.
    for way in NOISIEST, "Effects integrated out, at the posterior mean":
        np.testing.assert_allclose(means[way], means[EXACT], atol=0.1)
    printed = swings(printed_weights().assign(cohort="")).set_index(["way", "example"]).swing
    assert printed[THESIS].tolist() == pytest.approx([0.97 - 0.03, 0.39 - 0.14])
