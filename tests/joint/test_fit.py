"""Maximum likelihood: the maximum, its intervals, and cohorts that strain it."""

import numpy as np
import pytest
from joint import examples, experiments, repeated
from joint.brute_force import Plain

import dynrisk as dr


def test_the_reported_log_likelihood_is_that_of_the_reported_estimates(small_cohort):
    visits, subjects = examples.tables(small_cohort)
    cohort = examples.cohort_of(visits[visits.id > 10], subjects)  # ten patients have no visit
    fit = examples.model(association=["value", "slope"]).fit(cohort)
    plain, rows = Plain(fit), zip(examples.one_by_one(fit.inputs.read(cohort)), cohort.event_time, cohort.cause)
    # The fit allows each patient 5e-5 from the time nodes and 1e-5 from each axis.
    assert fit.loglik == pytest.approx(sum(plain.log_likelihood(*row) for row in rows), abs=7e-5 * len(cohort))
    assert fit.aic == pytest.approx(2 * fit.n_parameters - 2 * fit.loglik)
    # Of the baseline's 18 coefficients, a line is free and the rest are penalised.
    assert len(fit.summary()) - 16 < fit.n_parameters < len(fit.summary())


@pytest.mark.parametrize("name", experiments.CASES)
def test_a_large_cohort_gives_back_the_truth(name):
    known = experiments.case(name)[0]
    found = known.model.fit(examples.cohort_from(known, 1000, seed=1), progress=False).summary()
    found, true = (table.query("part != 'baseline'") for table in (found, known.summary()))
    assert (np.abs(found.estimate.to_numpy() - true.estimate) < 4 * found.se.to_numpy()).all()  # 1 in 200 over all 80


def test_intervals_cover_at_95_percent():
    rows = experiments.estimates(examples.truth(), 200, range(100))
    repeated.assert_calibrated(rows)
    covered = repeated.performance(rows).covered
    # Three binomial SDs: of 100 cohorts for each parameter, and of about 600 independent intervals for all nine.
    assert covered.min() >= 0.88 and abs(covered.mean() - 0.95) < 0.027


@pytest.mark.parametrize(
    "units",
    [
        {"time": 365.25},
        {"time": 3.15e7},
        {"scale": 1e9},
        {"scale": -1e-9},
        {"shift": 1e3},
        {"shift": 1e4, "knots": []},
        {"x_scale": 1e6, "x_shift": 1e9},
    ],
    ids=str,
)
def test_units_change_no_risk(small_cohort, units):
    """Under `area` a shift adds a line in time, which given knots hold exactly and the default's scale to 1e-5."""
    units, risks = dict(units), []
    model = examples.model(association=["value", "slope", "area"], baseline_knots=units.pop("knots", None))
    for change in {}, units:
        fit, unit = model.fit(examples.cohort_in_units(small_cohort, **change)), change.get("time", 1)
        risks.append(fit.predict(examples.in_units(examples.patients(), **change), 2 * unit, 3 * unit, None).risk)
    np.testing.assert_allclose(*risks, rtol=0, atol=3e-4)  # each search stops within 0.003 standard errors


def test_a_singular_mixed_model_does_not_trap_the_search():
    assert all(examples.HARD_MODEL.fit(examples.hard_cohort(seed)).converged for seed in range(12))


def test_small_cohorts_converge_though_their_maximum_is_far_from_the_start():
    model = examples.model(association=["value", "slope"])
    assert all(model.fit(examples.cohort_from(examples.truth(), 60, seed)).converged for seed in range(50))


@pytest.mark.parametrize(
    ("known", "visits"),
    [
        (examples.truth(), np.linspace(0, 6, 200)),
        (examples.truth(sigma=0.003), examples.VISITS),
        (examples.truth(baseline=[1.5, -1, -3, -4, -3, -3], baseline_knots=[0.2, 1]), examples.VISITS),
    ],
    ids=["200 visits", "almost no error", "heavy early hazard"],
)
def test_awkward_cohorts_give_back_the_association(known, visits):
    row = known.model.fit(examples.cohort_from(known, 400, 1, visits)).summary().query("term == 'value'").iloc[0]
    assert abs(row.estimate - examples.ALPHA["value"]) < 3.5 * row.se < 0.4  # 1 in 700 over the three


@pytest.mark.filterwarnings("ignore::dynrisk.ConvergenceWarning", "ignore::dynrisk.DataWarning")
@pytest.mark.parametrize("n", [8, 12, 20])
def test_tiny_cohorts_give_probabilities_and_no_numerical_warning(n):
    fit = examples.model().fit(examples.cohort_from(examples.truth(), n, seed=0), progress=False)
    risks = fit.predict(examples.patients(), 1, 1, draws=100)[["risk", "lower", "upper"]]
    assert ((risks >= 0) & (risks <= 1)).all(axis=None) and np.isfinite(fit.summary().estimate).all()


def test_a_fit_that_does_not_converge_says_why_whenever_it_is_used(small_cohort):
    visits, subjects = examples.tables(small_cohort)
    spared = 1.0 * ((subjects.status == "censored") & (subjects.id % 3 == 0))
    patient, why = examples.patient().assign(spared=0), "'spared' for death runs to infinity"
    with pytest.warns(dr.ConvergenceWarning, match=why):
        fit = examples.model(hazard="~ spared").fit(examples.cohort_of(visits, subjects.assign(spared=spared)))
    assert not fit.converged
    for use in (
        fit.summary,
        lambda: fit.predict(patient, 2, 1),
        lambda: fit.predict_marker(patient, 2, 3),
        lambda: dr.plan_visits(fit, patient, 2, min_survival=0.8, max_wait=1),
        lambda: dr.simulate(fit, 5, visits=[0], covariates={"x": 0, "spared": 0}, seed=1),
    ):
        with pytest.warns(dr.ConvergenceWarning, match=why):
            use()


def test_knots_with_no_events_between_them_are_named_as_the_cause(small_cohort):
    with pytest.warns(dr.ConvergenceWarning, match="no event of death"):
        examples.model(baseline_knots=[5.999]).fit(small_cohort, progress=False)


@pytest.mark.parametrize(
    "changes",
    [
        {"random": "~ 1", "association": "slope"},
        {
            "marker": "y ~ time + x",
            "random": "~ 0 + time",
            "association": ["value", "slope", "area"],
            "hazard": "~ x + I(2 * x)",
        },
        {"marker": "y ~ time * x", "random": "~ 1", "association": "slope"},
        {"marker": "y ~ time + I(2 * time)"},
        {"random": "~ time + I(time + 1)"},
        {"hazard": "~ I(0 * x + 1)"},
    ],
    ids=str,
)
def test_terms_that_cannot_be_identified_are_refused(small_cohort, changes):
    with pytest.raises(dr.InputError, match="cannot be identified"):
        examples.model(**changes).fit(small_cohort)


def test_a_level_in_percent_is_refused(small_fit, small_posteriors):
    for fitted in small_fit, small_posteriors["value"]:
        with pytest.raises(dr.InputError, match="between 0 and 1"):
            fitted.summary(95)


def test_known_parameters_are_kept_as_given_in_any_unit():
    sds = np.array([1e-16, 1.0, 1e-8])
    covariance = np.outer(sds, sds) * (0.25 + 0.75 * np.eye(3))
    given = {"marker": {"Intercept": 1, "time": 2}, "sigma": 3, "baseline": {"death": -4}, "follow_up": 5}
    model = dr.JointModel("y ~ time", "~ 0 + I(time ** 2) + I(time ** 0) + time")
    known = model.with_parameters(**given, covariance=covariance, association={"death": {"value": 6}})
    np.testing.assert_allclose(known.summary().estimate, [1, 2, 3, *covariance[np.tril_indices(3)], 6, *[-4] * 4])
    with pytest.raises(dr.InputError, match="symmetric"):
        model.with_parameters(**given, covariance=np.tril(covariance), association={"death": {"value": 6}})
