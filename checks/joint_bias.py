"""The joint estimator's small bias, in 1,000 further replicates of the well-specified scenario.

A risk is roughly the exponential of a normal estimate, so its mean lies above its centre by half the variance of its
logarithm. So the logarithm's bias is given too.
"""

from pathlib import Path

import numpy as np
import yaml

from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.replicates import Validation

config = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
block = config["simulation"]
protocol = block["protocol"] | {"seed": config["seed"]}
scenario = Scenario.from_settings("well_specified", protocol, block["scenarios"]["well_specified"])
validation, horizons = Validation.of(scenario), np.array(protocol["horizons"], dtype=float)
cells, ratios = list(zip(protocol["landmarks"], validation.histories, validation.risks)), []
for replicate in range(501, 1501):
    cohort = scenario.learning_cohort(replicate)
    fit = scenario.joint_model(cohort).fit(cohort)
    ratios.append([fit.risks(seen, landmark, horizons, None, 0).value / true for landmark, seen, true in cells])

for (landmark, *_), ratio in zip(cells, map(np.array, zip(*ratios))):
    bias, of_log = (np.median(values.mean(axis=0), axis=0) for values in (ratio - 1, np.log(ratio)))
    error = np.median(ratio, axis=1).std(axis=0) / np.sqrt(len(ratio))
    for k, j in np.ndindex(bias.shape):
        print(
            f"{scenario.truth.causes[k]}, {landmark:g} + {horizons[j]:g}: median relative bias {bias[k, j]:+.2%} "
            f"(SE {error[k, j]:.2%}); of the log risk {of_log[k, j]:+.2%}"
        )
