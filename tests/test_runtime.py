"""Sharing work among cores."""

import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dynrisk.runtime import available_cores, groups, in_threads


@given(st.integers(0, 500), st.integers(1, 60))
def test_groups_hold_every_position_once_and_in_order(n, most):
    parts = groups(n, most)
    np.testing.assert_array_equal(np.concatenate(parts), np.arange(n))
    assert max(map(len, parts)) <= most


def test_nested_work_shares_out_the_cores():
    assert list(in_threads(lambda _: available_cores(), range(2), cores=6)) == [3, 3]

    def inner_threads(_):
        return set(in_threads(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}

    assert all(in_threads(inner_threads, range(4), cores=2)) and all(in_threads(inner_threads, range(4), cores=1))
