"""One patient's information gains and plan of visits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number, finite_numbers, whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.joint.prediction import Mixture, fixed_seed
from dynrisk.scheduling.effort import standard_error, with_enough_effort
from dynrisk.scheduling.information import MOST_VISITS, Gains
from dynrisk.scheduling.search import (
    TOLERANCE,
    Candidates,
    beam_for,
    checked_tolerance,
    gains_of,
    pooled,
    search,
    thesis_blocks,
)
from dynrisk.scheduling.window import Window

MOST_TIMES = 200
_TIED = 3.5  # standard errors of a paired difference: Student's 99% limit for 8 replicates


def _prepare(model: Mixture, patient: Patients, landmark: float) -> tuple[float, Histories, np.ndarray]:
    if not isinstance(model, Mixture):
        raise InputError(f"Planning needs a fitted joint model or a ModelAverage, not {type(model).__name__}.")
    landmark = finite_number(landmark, "landmark")
    history = model.read_one(patient, landmark)
    return landmark, history, model.member_weights(history, landmark)


def _positions(model: Mixture, markers: str | Sequence[str] | None) -> list[int] | None:
    if markers is None:
        return None
    names = [markers] if isinstance(markers, str) else markers
    if not isinstance(names, Sequence) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"markers lists the names of one or more markers, not {markers!r:.80}.")
    return sorted({model.inputs.number_of(name) for name in names})


def _table(times: Sequence[Sequence[float]], gain: np.ndarray, survival: Sequence[float]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "times": [tuple(map(float, t)) for t in times],
            "ekl": np.maximum(gain.mean(axis=1), 0),  # the correction for bias can overshoot a gain of nothing
            "ekl_se": standard_error(gain),
            "survival": survival,
        }
    )


def information_gain(
    model: Mixture,
    patient: Patients,
    landmark: float,
    candidates: Sequence[float | Sequence[float]],
    seed: int | None = 0,
    markers: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """What future visits would tell about the time and cause of the event, in nats.

    Parameters
    ----------
    model
        A joint model or an average. For an average the gain is the models' weighted sum.
    patient, landmark
        One patient's visits and covariates, and today. Covariates that vary keep their latest values.
    candidates
        Each is one visit time or several.
    seed
        Of the Monte Carlo draws.
    markers
        The names of those that a visit measures. By default it measures all.

    Returns
    -------
    DataFrame
        times, ekl, ekl_se (its Monte Carlo error) and survival (to the last visit).

    Examples
    --------
    >>> import dynrisk as dr
    >>> model = dr.JointModel("y ~ time", "~ time").with_parameters(
    ...     marker={"Intercept": 0, "time": 0.2}, sigma=0.3, covariance=[[1, 0], [0, 0.1]],
    ...     association={"death": {"value": 1}}, baseline={"death": -3.5}, follow_up=5,
    ... )
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [1.0, 1.5]})
    >>> dr.information_gain(model, patient, 1, [1.1, 3]).ekl.round(2).tolist()
    [0.03, 0.08]
    """
    landmark, history, weights = _prepare(model, patient, landmark)
    given = [candidates] if isinstance(candidates, int | float) else list(candidates)
    sets = [np.sort(finite_numbers(candidate, "A candidate's times")) for candidate in given]
    grid = np.unique(np.concatenate([np.zeros(0), *sets]))
    if not 0 < len(grid) <= MOST_TIMES or any(len(s) > MOST_VISITS or (np.diff(s) == 0).any() for s in sets):
        raise InputError(
            f"Give from 1 to {MOST_TIMES} times in all, and at most {MOST_VISITS} distinct ones in each candidate."
        )
    if grid[0] <= landmark or not at_or_before(grid[-1], model.follow_up):
        raise InputError(
            f"Candidates are times after the landmark {landmark:g}, up to follow-up's end at {model.follow_up:.6g}."
        )
    places, seed = [np.searchsorted(grid, visits).tolist() for visits in sets], fixed_seed(seed)
    problem = model, history, weights, np.array([landmark]), grid[None]
    make = partial(Gains, *problem, seed=seed, visits=max(map(len, sets)), markers=_positions(model, markers))
    marks = np.array([np.isin(grid, visits) for visits in sets])
    gains, found = with_enough_effort(make, lambda gains: Candidates(marks[None], gains_of(gains, places)[None]))
    gain = found.gain[0]
    return _table([s.tolist() for s in sets], gain, [gains.survival[0, visits[-1]] for visits in places])


@dataclass(frozen=True, eq=False)
class Plan:
    """The visits proposed for one patient.

    Attributes
    ----------
    times
        When to measure. If `see_now`, the patient is too ill to wait and this is the landmark alone.
    limited_by
        "min_survival", "max_wait" or "follow_up" if the last visit sits at that limit; None if it comes sooner.
    window_end
        The latest time that the limits allow.
    risk_while_waiting
        The probability of any event before each visit.
    candidates
        times, ekl, ekl_se, survival, expected_visits, net (ekl less their cost), best (the one proposed), and tied:
        whether the candidate is within the tolerance of the highest net gain, allowing for Monte Carlo error.
    """

    landmark: float
    times: tuple[float, ...]
    see_now: bool
    limited_by: str | None
    window_end: float
    min_survival: float
    risk_while_waiting: tuple[float, ...]
    candidates: pd.DataFrame = field(repr=False)
    model: Mixture = field(repr=False)
    history: Histories = field(repr=False)

    @property
    def by_number(self) -> pd.DataFrame:
        """The best candidate with each number of visits, and `added`: the gain over that with one fewer."""
        table = self.candidates.assign(n_visits=self.candidates.times.map(len))
        ranked = table.sort_values(["n_visits", "best", "net"], ascending=[True, False, False], kind="stable")
        best = ranked.drop_duplicates("n_visits").set_index("n_visits")
        return best.assign(added=best.ekl.diff()).reset_index()

    def __str__(self) -> str:
        return self.describe()

    def describe(self, name_time: Callable[[float], str] = "{:.4g}".format) -> str:
        """The plan in words, as `print` gives it.

        Parameters
        ----------
        name_time
            Turns a time into text, such as a date.

        Returns
        -------
        str

        Examples
        --------
        >>> plan = dr.plan_visits(truth, patient, landmark=2, min_survival=0.8, max_wait=1)
        >>> plan.describe("year {:g}".format)[:15]
        'Visit at year 3'
        """
        if self.see_now:
            return f"See now: the chance of staying event-free falls to {self.min_survival:g} almost at once."
        visits = ", ".join(
            f"{name_time(time)} (risk by then {risk:.1%})" for time, risk in zip(self.times, self.risk_while_waiting)
        )
        limit = f"Limited by {self.limited_by}" if self.limited_by else "No limit binds"
        return f"Visit at {visits}. {limit}. Other candidates tied with it: {self.candidates.tied.sum() - 1}."


def plan_visits(
    model: Mixture,
    patient: Patients,
    landmark: float,
    n_visits: int | Literal["auto"] = 1,
    *,
    min_survival: float,
    max_wait: float,
    visit_cost: float | None = None,
    max_visits: int = 4,
    steps: int | None = None,
    min_wait: float | None = None,
    tolerance: float = TOLERANCE,
    markers: str | Sequence[str] | None = None,
    seed: int | None = 0,
) -> Plan:
    """The visits that tell most about the patient's event, within a window.

    Parameters
    ----------
    model, patient, landmark, markers, seed
        As in `information_gain`.
    n_visits, steps, max_visits, visit_cost
        The window is cut into `n_visits` stretches of `steps` (5) times, one stretch for each visit. With "auto" the
        plan has any 1 to `max_visits` of `steps` (10) equally spaced times, and maximises the gain less `visit_cost`,
        in nats, for each expected visit.
    min_survival, max_wait
        The window ends after `max_wait`, or sooner where the chance of being event-free falls to `min_survival`, or
        at the end of follow-up.
    min_wait
        If risk leaves less than this, the plan is to see the patient now. By default it is 2% of `max_wait`, or of
        the rest of follow-up if that is shorter.
    tolerance
        Candidates that fall behind by less than this share of the highest gain are practically tied. Of those with
        as many visits as the highest, the latest is proposed. With 0 it is the highest itself.

    Returns
    -------
    Plan

    Examples
    --------
    >>> import dynrisk as dr
    >>> model = dr.JointModel("y ~ time", "~ time").with_parameters(
    ...     marker={"Intercept": 0, "time": 0.2}, sigma=0.3, covariance=[[1, 0], [0, 0.1]],
    ...     association={"death": {"value": 1}}, baseline={"death": -3.5}, follow_up=5,
    ... )
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [1.0, 1.5]})
    >>> plan = dr.plan_visits(model, patient, 1, min_survival=0.9, max_wait=1)
    >>> round(plan.times[0], 1), plan.limited_by
    (1.7, 'min_survival')
    """
    landmark, history, weights = _prepare(model, patient, landmark)
    max_wait = finite_number(max_wait, "max_wait", positive=True)
    min_wait = None if min_wait is None else finite_number(min_wait, "min_wait")
    if finite_number(min_survival, "min_survival", positive=True) > 1:
        raise InputError(f"min_survival is a probability, such as 0.8, not {min_survival!r}.")
    if n_visits == "auto" and visit_cost is None:
        raise InputError("n_visits='auto' needs visit_cost: the nats that one visit must earn.")
    cost, tolerance = finite_number(visit_cost or 0.0, "visit_cost"), checked_tolerance(tolerance)
    steps = whole_number((10 if n_visits == "auto" else 5) if steps is None else steps, "steps", 1, 40)
    if n_visits == "auto":
        allowed = [range(steps)] * min(whole_number(max_visits, "max_visits", 1, MOST_VISITS), steps)
    else:
        allowed = thesis_blocks(whole_number(n_visits, "n_visits, unless 'auto',", 1, MOST_VISITS), steps)

    today, seed, chosen = np.array([landmark]), fixed_seed(seed), _positions(model, markers)
    window = Window(model, history, weights, today, max_wait)
    (wait,), (limit,) = window.wait(min_survival)
    grid = np.linspace(landmark, min(landmark + wait, model.follow_up), allowed[-1].stop + 1)[1:]
    if see_now := bool(limit == "min_survival" and wait <= (window.too_soon[0] if min_wait is None else min_wait)):
        grid, survival, found = today, np.ones((1, 1)), Candidates(np.ones((1, 1, 1), bool), np.zeros((1, 1, 2)))
    else:
        survival = window.survival(grid[None] - landmark)
        make = partial(
            Gains, model, history, weights, today, grid[None], seed=seed, visits=len(allowed), markers=chosen
        )

        def candidates_of(gains: Gains) -> Candidates:
            by_size = search(gains, allowed, beam_for(allowed))
            return pooled(by_size) if n_visits == "auto" else by_size[-1]

        _, found = with_enough_effort(make, candidates_of)

    best, net, visits = found.best(survival, cost, tolerance)[0], found.net_gain(survival, cost)[0], found.visits[0]
    behind = net[net.mean(axis=1).argmax()] - net
    candidates = _table([grid[v] for v in visits], found.gain[0], [survival[0, v][-1] for v in visits]).assign(
        expected_visits=visits @ survival[0],
        net=net.mean(axis=1),
        best=np.arange(len(net)) == best,
        tied=behind.mean(axis=1) <= found.margin(tolerance) + _TIED * standard_error(behind),
    )
    limited_by, risks = str(limit) if visits[best, -1] else None, tuple((1 - survival[0, visits[best]]).tolist())
    return Plan(
        landmark,
        candidates.times[best],
        see_now,
        limited_by,
        float(landmark + wait),
        min_survival,
        risks,
        candidates,
        model,
        history,
    )
