"""Sharing work among cores."""

import threading
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joint import examples

import dynrisk as dr
from dynrisk.runtime import available_cores, groups, in_threads


@given(st.integers(0, 500), st.integers(1, 60))
def test_groups_hold_every_position_once_and_in_order(n, most):
    parts = groups(n, most)
    np.testing.assert_array_equal(np.concatenate(parts), np.arange(n))
    assert max(map(len, parts)) <= most


def test_nested_work_shares_out_the_cores():
    assert in_threads(lambda _: available_cores(), range(2), cores=6) == [3, 3]

    def inner_threads(_):
        return set(in_threads(lambda _: threading.get_ident(), range(8))) == {threading.get_ident()}

    assert all(in_threads(inner_threads, range(4), cores=2)) and all(in_threads(inner_threads, range(4), cores=1))


def test_an_interrupt_drops_what_has_not_started():
    started = []

    def work(item):
        started.append(item)
        if item == 0:
            raise KeyboardInterrupt
        time.sleep(0.05)  # so that all of them would take 25 s

    with pytest.raises(KeyboardInterrupt):
        in_threads(work, range(1000), cores=2)
    assert len(started) < 1000


def test_the_cores_change_no_risk_gain_or_criterion(monkeypatch):
    cohort, found = examples.cohort_from(examples.truth(), 300, seed=1), []
    posterior = examples.model().sample(cohort, seed=1, draws=500)
    for cores in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        risks, criteria = (
            posterior.predict(cohort, 2, [1, 2, 3, 4], draws=2000),
            dr.compare({"m": posterior}, cohort, 2),
        )
        found.append((risks, criteria, dr.information_gain(posterior, examples.patient(), 2, [3, (2.5, 4)])))
    for one, two in zip(*found):
        pd.testing.assert_frame_equal(one, two, check_exact=True)
