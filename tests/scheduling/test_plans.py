"""Plans: their window, their search, and how little a seed matters."""

import itertools

import numpy as np
import pandas as pd
import pytest
from joint import examples, experiments
from joint.brute_force import Plain, history_of
from joint.examples import patient

import dynrisk as dr
from dynrisk.scheduling.information import Budget, Gains
from dynrisk.scheduling.search import beam_for, gains_of, pooled, search, thesis_blocks

KNOWN = examples.truth(causes=experiments.TWO, association=["value", "slope"])
SMALL = Budget(replicates=2, particles=512, measurements=256)


def gains_for(rows, steps):
    histories, times = KNOWN.inputs.read(rows, 2), np.linspace(2, 4, steps + 1)[1:]
    n = len(histories)
    return Gains(KNOWN, histories, np.ones((n, 1)), np.full(n, 2.0), np.tile(times, (n, 1)), SMALL, seed=1, visits=6)


def chosen(found, gains, cost):
    return [tuple(np.flatnonzero(visits[best])) for visits, best in zip(found.visits, found.best(gains.survival, cost))]


@pytest.mark.parametrize("who", [1, 2, 3, 4])
def test_the_search_finds_what_exhaustive_search_finds(who):
    rows = examples.patients().query("id == @who")
    gains = gains_for(rows, 7)
    sets = [visits for n in range(1, 5) for visits in itertools.combinations(range(7), n)]
    gain, expected_visits = (
        gains_of(gains, sets).mean(axis=1),
        np.array([gains.survival[0, list(s)].sum() for s in sets]),
    )
    allowed = [range(7)] * 4
    found, narrow = pooled(search(gains, allowed, beam_for(allowed))), pooled(search(gains, allowed))
    for cost in 0, 0.003, 0.01, 0.03, 0.1:
        net = gain - cost * expected_visits
        assert chosen(found, gains, cost) == [sets[net.argmax()]]
        # The narrow beam of larger problems loses less than the Monte Carlo error that a gain may have.
        assert net[sets.index(chosen(narrow, gains, cost)[0])] > net.max() - 0.001
    gains, blocks = gains_for(rows, 12), thesis_blocks(3, 4)
    sets = list(itertools.product(*blocks))
    assert chosen(search(gains, blocks, beam_for(blocks))[-1], gains, 0) == [
        sets[gains_of(gains, sets).mean(axis=1).argmax()]
    ]


def test_a_higher_cost_never_gives_more_visits_and_the_batch_changes_nothing():
    gains = gains_for(examples.patients(), 7)
    found = pooled(search(gains, [range(7)] * 4))
    counts = np.array([list(map(len, chosen(found, gains, cost))) for cost in [0, *np.geomspace(1e-4, 1, 60)]])
    assert (np.diff(counts, axis=0) <= 0).all() and (counts[0] == 4).all() and (counts[-1] == 1).all()
    alone = pooled(search(gains_for(examples.patients().query("id == 3"), 7), [range(7)] * 4))
    np.testing.assert_allclose(alone.gain[0], found.gain[2], rtol=1e-9)  # rounding


def test_the_search_grows_linearly_with_the_number_of_visits():
    sizes = [candidates.visits.shape[1] for candidates in search(gains_for(patient(), 18), thesis_blocks(6, 3))]
    assert sizes == [3, 9, 27, 27, 27, 27] and beam_for(thesis_blocks(6, 3)) == 3


def test_an_automatic_plan_weighs_gain_against_cost():
    cheap, dear = (
        dr.plan_visits(
            KNOWN, patient(), 2, "auto", min_survival=0.6, max_wait=2, visit_cost=cost, steps=5, max_visits=3
        )
        for cost in (0.0, 0.2)
    )
    assert (len(cheap.times), len(dear.times)) == (3, 1) and cheap.by_number.n_visits.tolist() == [1, 2, 3]
    table = dear.candidates
    np.testing.assert_allclose(table.net, table.ekl - 0.2 * table.expected_visits, atol=1e-12)
    assert table.net.max() - table.net[table.best].item() <= 0.05 * table.ekl.max() and table.tied[table.best].item()


def test_of_practically_tied_times_the_latest_is_taken():
    options = {"min_survival": 0.01, "max_wait": 4, "steps": 20}
    plan, highest = (dr.plan_visits(KNOWN, patient(), 2, **options, tolerance=share) for share in (0.05, 0))
    table = plan.candidates
    assert highest.times == table.times[table.ekl.idxmax()] < plan.times
    assert plan.times == table.times[table.ekl >= 0.95 * table.ekl.max()].max()


def test_like_patients_get_like_plans(pbc_posterior):
    """Over a range of risks the gain is nearly flat through the window, so its maximum jumps about."""
    rows = pd.DataFrame({"id": 1, "year": [0, 1, 2, 3], "age_c": 0, "female": 1})
    plans = [
        dr.plan_visits(pbc_posterior, rows.assign(bili=bili), 3, min_survival=0.8, max_wait=1)
        for bili in np.geomspace(6, 24, 9)
    ]
    steps = [plan.candidates.best.idxmax() for plan in plans]
    assert np.abs(np.diff(steps)).max() <= 1


@pytest.mark.parametrize(("value", "min_survival"), [(1.5, 0.95), (1.5, 0.6), (4, 0.8)])
def test_the_window_ends_where_survival_falls_to_its_limit(value, min_survival):
    rows = patient([0, 2], [value, value])
    plan = dr.plan_visits(KNOWN, rows, 2, 2, min_survival=min_survival, max_wait=4, min_wait=0)
    risks = [Plain(KNOWN).risk(history_of(rows, 2), 2, time - 2).sum() for time in (*plan.times, plan.window_end)]
    # Survival is interpolated between 12 times: good to a hundredth of the risk.
    assert risks == pytest.approx([*plan.risk_while_waiting, 1 - min_survival], rel=0.01)
    assert len(plan.candidates) == 25 and plan.times[0] <= (2 + plan.window_end) / 2 + 1e-12 < plan.times[1]


@pytest.mark.parametrize(
    ("min_survival", "max_wait", "limit"), [(0.95, 1, "min_survival"), (0.5, 0.3, "max_wait"), (0.01, 9, None)]
)
def test_a_plan_names_the_limit_that_binds(min_survival, max_wait, limit):
    plan = dr.plan_visits(KNOWN, patient(), 2, min_survival=min_survival, max_wait=max_wait)
    assert plan.limited_by == limit and (plan.times[-1] == plan.window_end) == bool(limit)
    assert plan.window_end <= min(2 + max_wait, 6)


def test_a_max_wait_that_never_binds_does_not_mean_see_now():
    usual, endless = (dr.plan_visits(KNOWN, patient(), 2, min_survival=0.9, max_wait=wait) for wait in (4, 1e6))
    assert not endless.see_now and endless.times == usual.times


@pytest.mark.parametrize("value", [12, 60, 400])
def test_a_patient_too_ill_to_wait_is_seen_now(value):
    plan = dr.plan_visits(KNOWN, patient([0], [value]), 0, 2, min_survival=0.8, max_wait=1)
    assert plan.see_now and plan.times == (0,) and str(plan).startswith("See now")


@pytest.mark.parametrize("n_visits", [1, 2])
def test_ten_seeds_give_the_same_plan_or_a_tied_one(small_posteriors, n_visits):
    limits = {"min_survival": 0.3, "max_wait": 3, "steps": 5 if n_visits == 1 else 3}
    plans = [
        dr.plan_visits(small_posteriors["value"], patient(), 2, n_visits, **limits, seed=seed) for seed in range(10)
    ]
    best = {plan.times for plan in plans}
    assert all(best <= set(plan.candidates.times[plan.candidates.tied]) for plan in plans)
    assert dr.plan_visits(small_posteriors["value"], patient(), 2, n_visits, **limits, seed=0).candidates.equals(
        plans[0].candidates
    )


@pytest.mark.parametrize(
    "bad",
    [
        {"min_survival": 80},
        {"max_wait": 0},
        {"n_visits": 0},
        {"n_visits": "auto"},
        {"landmark": 6},
        {"tolerance": 5},
        {"markers": []},
        {"markers": ["z"]},
    ],
    ids=str,
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        dr.plan_visits(KNOWN, patient(), **{"landmark": 2, "min_survival": 0.8, "max_wait": 1, **bad})
