"""Markers that strain a fit, and wide models through saving, sampling, comparison and averaging."""

import numpy as np
import pandas as pd
import pytest
from joint import references, repeated
from joint.worlds import World

import dynrisk as dr


@pytest.mark.filterwarnings("ignore::dynrisk.DataWarning")
def test_with_student_errors_a_value_times_ten_moves_no_other_risk():
    clean, spoilt = references.whole_pbc_table(), references.whole_pbc_table()
    spoilt.loc[500, "albumin"] *= 10
    model = dr.JointModel(dr.Marker("albumin ~ year", family="student"), "~ year", "~ age_c")
    others = clean[(clean.years > 2) & (clean.id != clean.id[500])]
    fits = (model.fit(references.pbc_cohort(table), progress=False) for table in (clean, spoilt))
    np.testing.assert_allclose(*(fit.predict(others, 2, [1, 5], None).risk for fit in fits), rtol=0, atol=0.01)


def test_a_negative_binomial_with_no_overdispersion_gives_the_poisson_fit():
    cohort = World(("poisson",)).draw(200, seed=0)
    plain, wider = (World((f,)).model().fit(cohort, progress=False) for f in ("poisson", "negative_binomial"))
    assert wider.converged and abs(wider.loglik - plain.loglik) < 0.06  # each patient's quadrature is good to 3e-4
    known, found = (repeated.parameters(fit).loc["association"] for fit in (plain, wider))
    assert (abs(found.estimate - known.estimate) < 0.1 * known.se).all()


def test_an_ordinal_level_seen_once_is_fitted():
    world = World(("ordinal",))
    visits, subjects = world.tables(150, seed=1)
    visits.loc[visits.index[visits.y0 == 2][1:], "y0"] = 1
    fit = world.model().fit(world.cohort(visits, subjects), progress=False)
    cuts = fit.summary().query("term.str.startswith('cut')").estimate.to_numpy()
    assert fit.converged and 0 < cuts[1] - cuts[0] < 0.05  # one value in 900 needs a gap of about 0.006


@pytest.mark.filterwarnings("ignore:Pareto k")  # one patient in 60 can move a posterior far
def test_a_model_with_everything_is_saved_sampled_compared_and_averaged(tmp_path):
    world = World(("gaussian", "poisson"), latest_entry=2, check_every=1)
    cohort, markers = world.draw(60, seed=1), world.model().markers
    posteriors = {}
    for name in "y0", "y1":
        stated = [dr.Marker(marker.formula, "~ 1", family=marker.family) for marker in markers]
        model = dr.JointModel(stated, hazard="~ strata(x)", association=f"~ value({name})", baseline_knots=[])
        posteriors[name] = model.sample(cohort, seed=1, progress=False)
        assert posteriors[name].converged
    average, fit = dr.ModelAverage(posteriors), model.fit(cohort, progress=False)
    at_risk = cohort.subset(cohort.outcomes.at_risk(3.0))
    risks = {}
    for name, fitted in {**posteriors, "fit": fit, "average": average}.items():
        fitted.save(tmp_path / name)
        risks[name] = fitted.predict(at_risk, 3, 2, None).risk
        pd.testing.assert_series_equal(dr.load(tmp_path / name).predict(at_risk, 3, 2, None).risk, risks[name])
    members = np.sort([risks["y0"], risks["y1"]], axis=0)
    assert risks["average"].between(members[0] - 1e-9, members[1] + 1e-9).all()
    compared = dr.compare(posteriors, cohort, times=3, draws=500).set_index(["criterion", "model"]).value
    assert compared["LPML", "y0"] > compared["LPML", "y1"]  # the hazard depends on y0
    assert compared["WAIC", "y1"] == pytest.approx(-2 * compared["LPML", "y1"], abs=1)
