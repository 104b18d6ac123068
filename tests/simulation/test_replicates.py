"""Running replicates in batches."""

from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulation.experiment_data import SMALL, scenario, single

import dynrisk as dr
from dynrisk.study.simulation import catalogue
from dynrisk.study.simulation.replicates import Results, run_replicates


def assert_same(one, other):
    for field in fields(Results):
        np.testing.assert_array_equal(getattr(one, field.name), getattr(other, field.name))


def test_a_batch_is_its_replicates_run_apart(tmp_path):
    run_replicates(scenario(**SMALL), [3, 1, 2]).save(tmp_path / "batch.npz")
    assert_same(Results.load(tmp_path / "batch.npz"), Results.combine(map(single, [1, 2, 3])))
    assert not np.array_equal(single(1).scores, single(2).scores)


@settings(max_examples=20)
@given(st.permutations([1, 2, 3, 4]), st.integers(1, 3))
def test_batch_size_and_order_change_nothing(numbers, cut):
    batches = [Results.combine(map(single, part)) for part in (numbers[:cut], numbers[cut:])]
    assert_same(Results.combine(batches), Results.combine(map(single, [1, 2, 3, 4])))


def test_batches_that_overlap_or_differ_are_refused():
    with pytest.raises(dr.InputError, match="more than one batch"):
        Results.combine([single(1), single(1)])
    with pytest.raises(dr.InputError, match="different scenarios"):
        Results.combine([single(1), run_replicates(scenario("biphasic", **SMALL), [2])])


def test_a_larger_study_reuses_the_whole_batches_of_a_smaller():
    assert catalogue.batch_names(60, 25) == ["1-25", "26-50", "51-60"]
    assert catalogue.batch_names(500, 25)[:2] == catalogue.batch_names(50, 25)
