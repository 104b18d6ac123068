"""Plans of tests for a silent event, against every plan on the grid and against simulated event times."""

import itertools

import numpy as np
import pytest
from joint import examples, experiments
from joint.brute_force import Plain, history_of
from joint.examples import patient
from scipy.special import softmax

import dynrisk as dr
from dynrisk.simulation import trial_detection

KNOWN = examples.truth(causes=experiments.TWO, association=["value", "slope"])
EDGES = np.linspace(1, 6, 1001)  # from the last test; the landmark is 2


def outcomes(cause):
    """Each cell of time and cause: its probability, time, and whether it is silent."""
    plain, history = Plain(KNOWN), history_of(patient(), 2)
    b, log_mass = plain.effects(history, EDGES[0])
    kept = log_mass > log_mass.max() - 16
    chance = softmax(log_mass[kept]) @ plain.cells(b[kept], history[2], EDGES)
    time = np.append(np.tile((EDGES[1:] + EDGES[:-1]) / 2, 2), np.inf)
    silent = np.append(np.repeat([cause in (None, name) for name in KNOWN.causes], 1000), False)
    chance = np.append(chance, 1 - chance.sum()) * (silent | (time > 2))
    return chance / chance.sum(), time, silent


def expected(times, chance, time, silent):
    before = np.searchsorted(times, time)
    found_at = np.array(times)[np.minimum(before, len(times) - 1)]
    return chance @ (before + silent), chance[silent] @ (found_at - time)[silent]


@pytest.mark.parametrize(("cause", "min_gap"), [(None, 0), (KNOWN.causes[0], 0), (None, 1.5)])
def test_the_plan_is_the_best_of_all_on_the_grid(cause, min_gap):
    cells, grid = outcomes(cause), np.linspace(2, 6, 9)
    sets = [(*some, 6.0) for n in range(9) for some in itertools.combinations(grid[:-1], n)]
    values = {times: expected(times, *cells) for times in sets if np.diff([1, *times]).min() >= min_gap}
    for price in 0, 2, 10, 100:
        options = {"tests_per_delay": price, "cause": cause, "min_gap": min_gap, "steps": 8}
        plan = dr.plan_tests(KNOWN, patient(), 2, last_test=1, until=6, **options)
        assert plan.times == min(values, key=lambda times: values[times][0] + price * values[times][1])
        assert (plan.expected_tests, plan.expected_delay) == pytest.approx(values[plan.times], abs=1e-3)
    for row in plan.frontier.itertuples():
        least = min(tests + row.tests_per_delay * delay for tests, delay in values.values())
        assert row.expected_tests + row.tests_per_delay * row.expected_delay == pytest.approx(least, rel=2e-3)


def test_the_frontier_trades_tests_for_delay_and_the_figure_marks_the_plan():
    plan = dr.plan_tests(KNOWN, patient(), 2, last_test=2, until=6, tests_per_delay=10)
    frontier = plan.frontier
    assert (frontier.expected_tests.diff()[1:] > 0).all() and (frontier.expected_delay.diff()[1:] < 0).all()
    assert frontier.times[0] == (6,) and frontier.times[frontier.chosen].item() == plan.times and plan.times[0] > 2
    assert tuple(dr.plots.tests(plan).axes[0].lines[-1].get_xdata()) == plan.times


@pytest.mark.parametrize(
    "bad",
    [{"last_test": 3}, {"until": 2}, {"until": 7}, {"tests_per_delay": -1}, {"cause": "flu"}, {"min_gap": 9}],
    ids=str,
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(dr.InputError, match=next(iter(bad))):
        dr.plan_tests(KNOWN, patient(), 2, **{"last_test": 1, "until": 6, "tests_per_delay": 2, **bad})


def test_in_a_trial_planned_tests_have_the_least_loss_and_fixed_ones_their_count():
    rules = {("planned", 10): trial_detection.planned(10), ("risk", 0.1): trial_detection.above_risk(0.1)}
    rules |= {("fixed", interval): trial_detection.every(interval) for interval in (1, 2)}
    covariates = {"x": lambda rng, n: rng.normal(size=n)}
    arms = trial_detection.follow_tests(KNOWN, KNOWN, 1500, rules, duration=4, visits=8, covariates=covariates, seed=1)
    yearly = arms["fixed", 1]
    assert set(yearly.tests[~yearly.event]) == {4} and not yearly.delay[~yearly.event].any()
    assert yearly.delay[yearly.event].between(0, 1).all() and yearly.delay[yearly.event].mean() > 0.4
    loss = {key: (arm.tests + 10 * arm.delay).mean() for key, arm in arms.items()}
    assert min(loss, key=loss.get) == ("planned", 10)
