"""The points of the spline scenario's sweep. It prints them for config.yaml.

A path is set by its value at 0 and its slopes at 0, 3 and 8, each of which varies as in the linear scenario. The
correlation of neighbouring slopes is varied, and the baseline hazards are calibrated to the slides' counts again.
"""

from pathlib import Path

import numpy as np
import yaml
from scipy.linalg import block_diag, toeplitz

from dynrisk.numerics.splines import natural_splines
from dynrisk.simulation.calibration import calibrate_baselines
from dynrisk.simulation.scenarios import Scenario

block = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())["simulation"]
(value, both), (_, slope) = block["scenarios"]["well_specified"]["generating"]["parameters"]["covariance"]
settings, times, knots = block["scenarios"]["spline"], np.array([0.0, 3, 8]), np.array([0.0, 2, 5, 15])
to_effects = np.linalg.inv(block_diag(1, (natural_splines(times + 1e-6, knots) - natural_splines(times, knots)) / 1e-6))
for correlation in (0, 0.3, 0.6, 0.95):
    covariance = block_diag(value, slope * toeplitz(correlation ** np.arange(3)))
    covariance[0, 1:] = covariance[1:, 0] = both
    parameters = {"covariance": (to_effects @ covariance @ to_effects.T).round(4).tolist()}
    settings["generating"]["parameters"] |= parameters
    scenario = Scenario.from_settings("spline", block["protocol"] | {"seed": 1}, settings)
    slides = settings["published"]
    parameters["baseline"] = calibrate_baselines(scenario, slides["at_risk"], slides["events"], 10_000)
    print(yaml.safe_dump([{"value": correlation, "parameters": parameters}], default_flow_style=None, sort_keys=False))
