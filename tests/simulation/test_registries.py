"""Simulated cohorts with every kind of marker and follow-up, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dynrisk as dr

N = 20_000
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(40)


def frail(start=0.0, alpha=1.0, **model):
    """A flat marker y = b, and the hazard 0.2 exp(alpha b)."""
    values = {"hazard": None, "varying": (), "baseline": {"death": np.log(0.2)}} | model.pop("values", {})
    return dr.JointModel("y ~ 1", **model).with_parameters(
        marker={"Intercept": 0},
        sigma=0.1,
        covariance=[[1]],
        association={cause: {"value": alpha} for cause in values["baseline"]},
        start=start,
        follow_up=start + 10,
        **values,
    )


def assert_share(seen, expected):
    assert abs(np.mean(seen) - expected) < 4 * np.sqrt(expected * (1 - expected) / len(seen))


@pytest.mark.parametrize("start", [0, 40])
def test_those_who_enter_late_are_survivors(start):
    cohort = dr.simulate(frail(start), N, visits=[0, 1], entry=start + 6, censoring=2, seed=1)
    alive = [WEIGHTS * np.exp(-0.2 * np.exp(NODES) * t) for t in (6, 8)]
    first = cohort.visits.groupby("id").first()
    assert len(cohort) == N and (cohort.outcomes.entry == start + 6).all() and (first.time == start + 6).all()
    assert abs(first.y.mean() - alive[0] @ NODES / alive[0].sum()) < 4 / np.sqrt(N)
    assert_share(cohort.cause == 0, alive[1].sum() / alive[0].sum())


def test_an_entry_that_nobody_reaches_is_refused():
    with pytest.raises(dr.InputError, match="almost never event-free"):
        dr.simulate(frail(alpha=0, values={"baseline": {"death": 3}}), 5, visits=[0], entry=9, seed=1)


def test_hazards_follow_strata_and_changing_covariates():
    baseline = {"death": {"a": np.log(0.1), "b": np.log(0.4)}}
    values = {"hazard": {"death": {"dose": 1.5}}, "varying": ["dose"], "baseline": baseline}
    truth = frail(alpha=0, hazard="~ dose + strata(centre, levels=['a', 'b'])", values=values)
    centre = np.resize(["a", "b"], N)
    changes = {"dose": ([[0.51, 1.0]], [[1, -1]])}
    cohort = dr.simulate(truth, N, visits=[0], covariates={"dose": 0, "centre": centre}, changes=changes, seed=1)
    for name, rate in ("a", 0.1), ("b", 0.4):
        for time, exposure in (
            (0.51, 0.51),
            (1, 0.51 + 0.49 * np.exp(1.5)),
            (3, 0.51 + 0.49 * np.exp(1.5) + 2 / np.exp(1.5)),
        ):
            assert_share(cohort.event_time[centre == name] > time, np.exp(-rate * exposure))
    read = truth.inputs.read(cohort).changes
    assert len(read.time) == np.sum(cohort.event_time > 0.51) + np.sum(cohort.event_time > 1)
    np.testing.assert_array_equal(read.covariates["dose"], np.where(read.time < 1, 1, -1))


def test_a_fitted_early_peak_is_kept():
    rng = np.random.default_rng(1)
    time = np.where(rng.random(1500) < 0.3, rng.exponential(0.01, 1500), rng.exponential(20, 1500))
    table = pd.DataFrame({"id": range(1500), "event_time": time.clip(max=10), "status": 1 * (time < 10)})
    table = pd.concat([table.assign(time=t, y=rng.normal(size=1500) + table.id % 3) for t in (0, 1e-9)])
    fit = dr.JointModel("y ~ 1").fit(dr.Cohort(table, same_unit=True))
    cohort = dr.simulate(fit, N, visits=[0], seed=1)
    unseen = pd.DataFrame({"id": [1], "time": np.nan, "y": np.nan})
    for time, risk in fit.predict(unseen, 0, [0.005, 0.02, 5], interval=None)[["horizon", "risk"]].to_numpy():
        assert_share(cohort.event_time <= time, risk)


def test_silent_events_show_at_the_next_visit():
    truth = frail(values={"baseline": {"relapse": -2, "death": -2}})
    exact, seen = (
        dr.simulate(truth, 500, visits=[0, 2, 4], censoring=5, seen_at_visits=which, seed=1)
        for which in (False, "relapse")
    )
    silent, time = exact.cause == 1, exact.event_time
    np.testing.assert_array_equal(seen.cause, exact.cause)
    np.testing.assert_array_equal(seen.event_time, np.where(silent, np.minimum(2 * np.ceil(time / 2), 5), time))
    np.testing.assert_array_equal(seen.outcomes.clear, np.where(silent, 2 * np.floor(time / 2), time))


def test_values_beyond_a_limit_are_read_as_censored():
    exact, seen = (
        frail().inputs.read(dr.simulate(frail(), 300, visits=[-1, 0, 2], detection_limits=limits, seed=1))
        for limits in (None, {"y": (-0.5, 1 / 3)})
    )
    assert exact.time.min() == -1
    np.testing.assert_array_equal(seen.value, exact.value.clip(-0.5, 1 / 3))
    np.testing.assert_array_equal(seen.censoring, 1 * (exact.value > 1 / 3) - (exact.value < -0.5))


def test_each_family_has_its_distribution_on_its_own_visits():
    grades = ["well", "ill", "bedridden"]
    families = {"t": "student", "sign": "binomial", "n": "poisson", "m": "negative_binomial", "grade": "ordinal"}
    markers = [dr.Marker(f"{y} ~ 1", family=f, levels=grades if y == "grade" else None) for y, f in families.items()]
    truth = dr.JointModel(markers).with_parameters(
        marker={y: {"Intercept": 1} for y in families},
        covariance=1e-10 * np.eye(5),
        sigma=2,
        size=3,
        cuts=[1.5],
        association={"death": {f"value({y})": 0 for y in families}},
        baseline={"death": -50},
        follow_up=10,
    )
    visits = dr.simulate(truth, N // 4, visits={y: [0, 0, k] for k, y in enumerate(families)}, seed=1).visits
    assert list(visits.grade.cat.categories) == grades and set(visits.dropna(subset="n").time) == {0, 2}
    assert (visits[list(families)].count() == 3 * N // 4).all()
    assert_share(visits.t.dropna() < -4, stats.t.cdf(-2.5, 4))
    assert_share(visits.sign.dropna() == 1, stats.logistic.cdf(1))
    assert_share(visits.n.dropna() <= 1, stats.poisson.cdf(1, np.e))
    assert_share(visits.m.dropna() <= 1, stats.nbinom.cdf(1, 3, 3 / (3 + np.e)))
    assert_share(visits.grade.dropna() == "bedridden", stats.logistic.cdf(-0.5))
    unlabelled = dr.MixedModel(dr.Marker("grade ~ 1", family="ordinal")).fit(
        dr.simulate(truth, 50, visits=range(5), seed=1)
    )
    assert "cut ill|bedridden" in set(unlabelled.summary().term)


def test_a_fit_to_a_quoted_column_can_be_fitted_to_its_own_cohorts():
    cohort, model = dr.simulate(frail(), 100, visits=[0, 1, 2], seed=1), dr.JointModel("log(`alk phos`) ~ 1")
    visits = cohort.visits.assign(**{"alk phos": np.exp(cohort.visits.y)})
    fit = model.fit(dr.Cohort(visits, cohort.subjects, censored="censored", exact_times=True))
    again = model.fit(dr.simulate(fit, 100, visits=[0, 1, 2], seed=1)).summary().set_index("term")
    assert abs(again.estimate["sigma"] - 0.1) < 6 * again.se["sigma"]  # four standard errors of two fits in turn


@pytest.mark.parametrize(
    "bad",
    [
        {"entry": 10},
        {"censoring": 0},
        {"changes": {"y": (1, 1)}},
        {"seen_at_visits": "cure"},
        {"detection_limits": {"y": 3}},
        {"visits": {}},
    ],
    ids=str,
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        dr.simulate(frail(), 5, **{"visits": [0], **bad})
