"""The scenarios of config.yaml, and small replicates of them."""

from functools import cache
from pathlib import Path

import yaml

from dynrisk.simulation.scenarios import Scenario
from dynrisk.study.simulation.replicates import run_replicates

SETTINGS = yaml.safe_load((Path(__file__).parents[2] / "config.yaml").read_text())["simulation"]
SMALL = {"subjects": 400, "validation_subjects": 40, "landmarks": [1, 3], "draws": 20, "all_methods_in": [1, 25]}


def scenario(name="well_specified", definition=None, **changes):
    return Scenario.from_settings(
        name, SETTINGS["protocol"] | {"seed": 1} | changes, definition or SETTINGS["scenarios"][name]
    )


@cache
def single(number):
    return run_replicates(scenario(**SMALL), [number])
