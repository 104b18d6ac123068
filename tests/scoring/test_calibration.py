"""IPA, calibration and net benefit against R, dcurves, statsmodels, the jackknife and known truths."""

import numpy as np
import pandas as pd
import pytest
from scoring import known_risks as known
from scoring.test_scores import PATIENTS, REFERENCE, aalen_johansen, cohort, risks

import dynrisk as dr

THRESHOLDS = [0.05, 0.1, 0.2, 0.3, 0.5]


@pytest.mark.parametrize("times", ["exact", "tied"])
def test_the_null_model_and_ipa_equal_r(times):
    found = dr.score({model: risks(model, (1, 2), (0, 1)) for model in ("good", "poor")}, cohort(times)).metrics
    keys = ["cause", "landmark", "model"]
    expected = pd.read_csv(REFERENCE / "ipa.csv", dtype={"cause": str, "landmark": float}).query("times == @times")
    rows = found.pivot(index=keys, columns="metric").loc[expected.set_index(keys).index]
    columns = [("estimate", "ipa"), ("estimate", "null_brier"), ("se", "null_brier")]
    np.testing.assert_allclose(rows[columns].astype(float), expected[["ipa", "null_brier", "null_se"]], rtol=1e-10)


@pytest.mark.parametrize("times", ["exact", "tied"])
def test_net_benefit_equals_dcurves(times):
    either = cohort(times, PATIENTS.replace({"status": {2: 1}}))
    found = dr.score({model: risks(model) for model in ("good", "poor")}, either, thresholds=THRESHOLDS).net_benefit
    expected = pd.read_csv(REFERENCE / "net_benefit.csv").query("times == @times").set_index("model").net_benefit
    np.testing.assert_allclose(found.net_benefit, expected[["good", "poor"]], atol=1e-12)
    np.testing.assert_allclose(found.treat_all, expected[["all", "all"]], atol=1e-12)


def test_net_benefit_counts_competing_events_as_false_positives():
    found = dr.score({"good": risks("good")}, cohort(), thresholds=[*THRESHOLDS, 0.99]).net_benefit
    at_risk = PATIENTS.query("tied > 1")
    for row in found.itertuples():
        treated = at_risk[at_risk.good >= row.threshold]
        incidence, odds = aalen_johansen(treated, 4), row.threshold / (1 - row.threshold)
        assert row.net_benefit == pytest.approx(len(treated) / len(at_risk) * (incidence - (1 - incidence) * odds))


def test_without_censoring_slope_and_curve_are_those_of_a_binomial_regression():
    import statsmodels.api as sm
    from scipy.interpolate import CubicSpline

    table = known.patients(300, 1, drop_out=1e-9).query("event > 1")
    risk, case = known.true_risk(table), 1.0 * ((table.cause == 1) & (table.event <= 4))
    found = dr.score({"true": known.as_table(table, risk)}, dr.Cohort(table, censored=[]))
    metrics, x = found.metrics.set_index("metric"), np.log(-np.log1p(-risk)).to_numpy()
    family = sm.families.Binomial(sm.families.links.CLogLog())
    line = sm.GLM(case.to_numpy(), sm.add_constant(x), family).fit(method="newton", cov_type="HC0")
    assert metrics.estimate["calibration_slope"] == pytest.approx(line.params[1])
    assert metrics.se["calibration_slope"] == pytest.approx(line.bse[1] * np.sqrt(len(x) / (len(x) - 1)), rel=1e-4)

    spline = CubicSpline(knots := np.quantile(x, [0.1, 0.5, 0.9]), np.eye(3), bc_type="natural")

    def basis(x):
        inside = np.clip(x, knots[0], knots[-1])
        return spline(inside) + (x - inside)[:, None] * spline(inside, 1)

    smooth, curve = (
        sm.GLM(case.to_numpy(), basis(x), family).fit(method="newton", cov_type="HC0"),
        found.calibration_curve,
    )
    assert metrics.estimate["ici"] == pytest.approx(np.abs(smooth.predict() - risk).mean())
    expected = smooth.get_prediction(basis(np.log(-np.log1p(-curve.predicted.to_numpy())))).summary_frame()
    columns = ["mean", "mean_ci_lower", "mean_ci_upper"]
    np.testing.assert_allclose(curve[["observed", "lower", "upper"]], expected[columns], atol=1e-5)


@pytest.mark.parametrize("slope", [1, 0.7])
def test_scores_are_unbiased_and_their_limits_cover(slope):
    found = known.coverage(1500, cohorts := 120, slope)
    assert (found.covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / cohorts)).all()
    regular = found.drop(["curve", "ici"])
    assert (abs(regular["mean"] - regular.truth) < 3.5 * regular.sd / np.sqrt(cohorts)).all()
    np.testing.assert_allclose(regular.se, regular.sd, rtol=3.5 / np.sqrt(2 * cohorts))


def test_the_ici_finds_a_bend():
    table = known.patients(20_000, 2)
    truth = known.true_risk(table)
    bent = truth + 0.25 * np.cos(7 * truth) * truth * (1 - truth)
    ici = dr.score({"bent": known.as_table(table, bent)}, dr.Cohort(table)).metrics.set_index("metric").loc["ici"]
    assert 0 < ici.lower < np.abs(bent - truth)[table.event_time > 1].mean() < ici.upper


def test_calibration_stands_when_the_sick_are_censored_sooner():
    table = known.patients(100_000, 5)
    censoring = table.censoring * 0.1 / table.rate.clip(upper=0.4)
    table = table.assign(event_time=np.minimum(table.event, censoring), status=table.cause * (table.event <= censoring))
    found = known.estimates(table, 1, 0.3)[0]
    assert (found.lower <= known.population_scores(1, 0.3) + 1e-9)[["calibration_slope", "ici"]].all()
    assert found.upper["calibration_slope"] > 1


@pytest.mark.parametrize(("n", "groups"), [(60, 2), (300, None), (3000, 10)])
def test_groups_follow_the_number_of_cases(n, groups):
    table = known.patients(n, 3)
    found = dr.score({"true": known.as_table(table, known.true_risk(table))}, dr.Cohort(table))
    assert len(found.calibration) == (groups or found.metrics.n_cases[0] // 10)


def test_degenerate_risks_have_no_slope_and_say_so():
    table = known.patients(300, 4)
    oracle = 1.0 * ((table.status == 1) & (table.event_time <= 4))
    given = {"constant": 0.1, "oracle": oracle, "two values": np.where(table.rate > 0.1, 0.4, 0.1)}
    found = dr.score({name: known.as_table(table, risk) for name, risk in given.items()}, dr.Cohort(table))
    metrics = found.metrics.set_index(["metric", "model"])
    assert metrics.estimate["calibration_slope"].isna().tolist() == [True, True, False]
    assert "all equal, or separate" in metrics.note["calibration_slope", "oracle"]
    assert metrics.estimate["ici", "constant"] == pytest.approx(
        0.1 * metrics.estimate["observed_over_expected", "constant"] - 0.1
    )
    assert metrics.estimate["ipa", "oracle"] == 1


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
@pytest.mark.parametrize("seed", range(30))
def test_tiny_cohorts_and_extreme_risks_give_ordered_limits_or_nan(seed):
    rng = np.random.default_rng(seed)
    table = known.patients(rng.integers(8, 60), seed)
    risk = known.distorted(known.true_risk(table), rng.choice([0.05, 1, 50])).round(rng.choice([1, 16]))
    cohort = dr.Cohort(table, events={"1": 1, "2": 2})
    found = dr.score({"any": known.as_table(table, risk)}, cohort, thresholds=[0, 0.2, 0.9])
    for rows, value in (
        (found.metrics, "estimate"),
        (found.calibration_curve, "observed"),
        (found.net_benefit, "net_benefit"),
    ):
        assert not ((rows.lower > rows[value] + 1e-12) | (rows.upper < rows[value] - 1e-12)).any()
    assert (found.metrics.note[found.metrics.estimate.isna()] != "").all()


@pytest.mark.parametrize("thresholds", [[5, 10], 1, -0.1, [], "high", np.linspace(0, 0.9, 2000)])
def test_thresholds_are_risks(thresholds):
    with pytest.raises(dr.InputError, match="thresholds"):
        dr.score({"good": risks("good")}, cohort(), thresholds=thresholds)


def test_figures_draw_what_the_tables_hold():
    given = {"_good": risks("good", (1, 2)), "$poor": risks("poor", (1, 2))}
    found = dr.score(given, cohort(), thresholds=THRESHOLDS)
    panels = dr.plots.calibration(found, cause=2).axes
    groups = found.calibration.query("cause == '2' and model == '$poor'")
    assert len(panels) == 2
    np.testing.assert_array_equal(panels[1].lines[-1].get_xydata(), groups[["predicted", "observed"]])
    figure = dr.plots.decision_curve(found)
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), found.net_benefit.net_benefit[:5])
    assert [text.get_text() for text in figure.legends[0].texts] == [" _good", r"\$poor", "Treat all", "Treat none"]
    assert dr.plots.scores(found, ["ipa", "brier", "ici"]).axes[0].get_ylabel() == "IPA"
    with pytest.raises(dr.InputError, match="thresholds="):
        dr.plots.decision_curve(dr.score(given, cohort()))
    with pytest.raises(dr.InputError, match="no scores for the landmark 2"):
        dr.plots.calibration(found, landmark=2)
