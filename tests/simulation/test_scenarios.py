"""The scenarios of config.yaml against the slides' counts."""

import copy

import numpy as np
import pytest
from scipy.linalg import toeplitz
from simulation.experiment_data import SETTINGS, scenario

import dynrisk as dr
from dynrisk.numerics.splines import natural_splines
from dynrisk.simulation.calibration import calibrate_baselines
from dynrisk.study.simulation.config import with_sweeps
from dynrisk.study.simulation.replicates import Validation, outcomes


@pytest.mark.parametrize("name", [name for name, each in SETTINGS["scenarios"].items() if "published" in each])
def test_counts_match_the_slides(name):
    cohort, slides = scenario(name, subjects=30_000).learning_cohort(1), SETTINGS["scenarios"][name]["published"]
    seen = [outcomes(cohort, landmark, slides["horizons"]) for landmark in slides["landmarks"]]
    # What calibration is meant to reach: 3% of those at risk, and 15% or 4 of the events, whose counts are small.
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


def test_scenarios_with_one_truth_share_their_validation_subjects():
    right, no_slope = (scenario(name).validation_cohort() for name in ("well_specified", "no_slope"))
    assert right.visits.equals(no_slope.visits) and right.subjects.equals(no_slope.subjects)


def test_the_sweep_varies_the_correlation_that_it_names():
    times, knots = np.array([0.0, 3]), np.array([0.0, 2, 5, 15])
    slopes = (natural_splines(times + 1e-6, knots) - natural_splines(times, knots)) / 1e-6
    points = with_sweeps({"spline": SETTINGS["scenarios"]["spline"]}).values()
    for point in points:
        covariance = slopes @ np.array(point["generating"]["parameters"]["covariance"])[1:, 1:] @ slopes.T
        np.testing.assert_allclose(covariance, 0.0549 * toeplitz([1, point["sweep"]["value"]]), atol=1e-4)  # rounding
    assert len(points) == 5
