"""Bias, standard errors and coverage, on independently simulated cohorts. checks/calibration.py runs more."""

import pytest
from joint import repeated


@pytest.mark.parametrize("name", ["three markers, two causes", "detection limit", "late entry"])
def test_estimates_are_unbiased_and_their_errors_are_right(name):
    repeated.assert_calibrated(repeated.estimates(repeated.WORLDS[name], 200, range(20)))
