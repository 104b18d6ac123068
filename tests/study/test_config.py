"""The configuration is checked whole, and every fault is named."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

from dynrisk.errors import InputError
from dynrisk.study.config import checked

ROOT = Path(__file__).parents[2]
DEFAULT = json.dumps(yaml.safe_load((ROOT / "config.yaml").read_text()))  # through JSON, no block is shared
# Blocks whose keys the user chooses. A change there is a new name, and what still uses the old one is the error.
USERS_OWN_NAMES = {"cohorts", "models", "scenarios", "truths", "events", "baseline", "labels"}


def config(**changes):
    values = json.loads(DEFAULT)
    update_config(values, changes)
    return values


def keys(block, path=()):
    """The path of every key in a block."""
    entries = block.items() if isinstance(block, dict) else enumerate(block) if isinstance(block, list) else ()
    for key, value in entries:
        if isinstance(key, str):
            yield (*path, key)
        yield from keys(value, (*path, key))


def test_every_misspelt_key_is_named():
    unnamed = []
    for *parents, key in keys(config()):
        if parents[2:] and parents[1] == "scenarios" and parents[2] != "well_specified":
            continue  # the other scenarios have the same keys
        if (parents and parents[-1] in USERS_OWN_NAMES) or parents[-2:] == ["protocol", "covariates"]:
            continue
        values = config(simulation={"use_scenarios": ["well_specified"]})
        block = reduce(getitem, parents, values)
        block[f"{key}q"] = block.pop(key)
        try:
            checked(values)
        except InputError as error:
            if f"{key}q" in str(error):
                continue
        unnamed.append((*parents, key))
    assert unnamed == []


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"use_cohorts": ["pcb"]}, "use_cohorts names .*pcb"),
        ({"thesis": {"use_models": ["M9"]}}, "thesis.use_models names .*M9"),
        ({"trial": {"models": ["M9"]}}, "trial.* names .*M9"),
        ({"trial": {"truths": {"pbc": {"model": None}}}}, "trial.truths.pbc needs a model"),
        ({"thesis": {"models": {"M1": "~ value(crp)"}}}, "thesis.models.M1, on the cohort pbc: .*'crp'"),
        ({"cohorts": {"pbc": {"marker": [{"formula": "y ~ t", "family": "gamma"}]}}}, "cohorts.pbc: family is one"),
        ({"cohorts": {"pbc": {"marker": ["y ~ t", {"formla": "z ~ t"}]}}}, "cohorts.pbc.marker.1.formla: unknown"),
        ({"cohorts": {"pbc": {"panel": {"models": {"x": ["y ~ t", "y ~ 1"]}}}}}, "cohorts.pbc: Several markers"),
        ({"stages": ["thesys"]}, "stages.0: .*'thesis'"),
        ({"replicates": 1}, "replicates: .*2"),
        ({"results": "a{b}"}, "results: "),
        ({"resource_factors": {"memory": 0}}, "resource_factors.memory: "),
        ({"cohorts": {"../up": {"builtin": "pbc", "marker": "bili ~ year", "max_wait": 1}}}, r"cohorts.\.\./up"),
        ({"cohorts": {"mine": {"visits": "absent.csv", "marker": "y ~ t", "max_wait": 1}}}, "no file absent.csv"),
        ({"cohorts": {"pbc": {"visits": "also.csv"}}}, "cohorts.pbc: give one of"),
        ({"cohorts": {"pbc": {"hazard": "~ I(__import__('os'))"}}}, "cohorts.pbc: .*__import__"),
    ],
)
def test_a_bad_value_is_refused_with_its_place(changes, message):
    with pytest.raises(InputError, match=message):
        checked(config(**changes))


def test_only_the_chosen_cohorts_and_their_truths_are_left():
    values = checked(config(use_cohorts=["pbc"]))
    assert list(values["cohorts"]) == ["pbc"] and list(values["trial"]["truths"]) == ["pbc", "pbc_wrong_model"]


def test_the_settings_are_plain_values_so_that_snakemake_tracks_them():
    values = checked(config())
    assert json.loads(json.dumps(values)) == values
