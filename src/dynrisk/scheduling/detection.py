"""When to test for a silent event, which shows only at the next test.

With F the risk curve and tests at s_1 < ... < s_n after a clear one at s_0,

    expected tests = sum over j of 1 - F(s_(j-1)),
    expected delay = sum over j of the integral from s_(j-1) to s_j of F(u) - F(s_(j-1)).

Each term depends on two neighbouring tests alone, so the best plan on a grid is a shortest path.
The problem is that of Tomer and others (2022), Statistics in Medicine 41, 2115.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from dynrisk.arguments import finite_number, whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.joint.prediction import Mixture

MOST_STEPS = 400
_CURVE_POINTS = 48  # a cubic spline through these gives the risk at every other time
_PRICES = np.geomspace(0.1, 3e4, 90)  # of the frontier, in tests for a delay as long as the whole plan


class Legs(NamedTuple):
    """The expected tests and delay that each pair of neighbouring tests adds: shape (patients, from, to).

    Place 0 is the last clear test, and the rest are the grid's times. `risk` (patients, places) is the silent event's.
    """

    places: np.ndarray
    risk: np.ndarray
    tests: np.ndarray
    delay: np.ndarray

    @classmethod
    def of(
        cls,
        model: Mixture,
        histories: Histories,
        last_test: float,
        grid: np.ndarray,
        landmark: float,
        silent: np.ndarray,
        points: int = _CURVE_POINTS,
    ) -> "Legs":
        """For patients who were clear at `last_test`, and by the landmark had no event but perhaps a `silent` one.

        `silent` marks causes. The others show at once, and end the tests.
        """
        horizons = np.linspace(0, grid[-1] - last_test, points + 1)
        risks = np.pad(model.risks(histories, last_test, horizons[1:], None, 0).value, ((0, 0), (0, 0), (1, 0)))
        hidden, overt = (CubicSpline(last_test + horizons, risks[:, k].sum(axis=1), axis=1) for k in (silent, ~silent))
        places = np.append(last_test, grid)
        possible = np.maximum(1 - overt([landmark]), 1e-12)
        risk, area = hidden(places) / possible, hidden.antiderivative()(places) / possible
        ended = (overt(places) - overt([landmark])) / possible
        tests = 1 - risk[:, :, None] - ended[:, None, :]
        delay = area[:, None, :] - area[:, :, None] - risk[:, :, None] * (places - places[:, None])
        return cls(places, risk.clip(0, 1), tests.clip(0, 1), np.maximum(delay, 0))

    def following(self, tests_per_delay: float | np.ndarray, min_gap: float = 0) -> np.ndarray:
        """From each place, the next on the cheapest way to the last: shape (patients or prices, places)."""
        cost = self.tests + np.reshape(tests_per_delay, (-1, 1, 1)) * self.delay
        cost[:, ~at_or_before(self.places[:, None] + min_gap, self.places)] = np.inf
        rest, following = np.zeros(cost.shape[:2]), np.zeros(cost.shape[:2], dtype=int)
        for place in reversed(range(len(self.places) - 1)):
            total = cost[:, place, place + 1 :] + rest[:, place + 1 :]
            following[:, place], rest[:, place] = place + 1 + total.argmin(axis=1), total.min(axis=1)
        return following


@dataclass(frozen=True, eq=False)
class DetectionPlan:
    """The tests proposed for one patient. They stop at the first that finds the event.

    Attributes
    ----------
    times
        When to test. The landmark among them means "test now".
    expected_tests
        How many will be made.
    expected_delay
        From the event to the test that finds it, counted as 0 if there is no event by the last test.
    risk
        The probability of the event by the last test.
    frontier
        The best plans at other prices, fewest tests first: tests_per_delay (one price at which the plan is best),
        times, expected_tests, expected_delay and chosen.
    curve
        time and risk, from the last clear test on.
    """

    landmark: float
    times: tuple[float, ...]
    expected_tests: float
    expected_delay: float
    risk: float
    frontier: pd.DataFrame = field(repr=False)
    curve: pd.DataFrame = field(repr=False)

    @property
    def delay_if_event(self) -> float:
        """The expected delay, given an event by the last test."""
        return self.expected_delay / self.risk if self.risk else np.nan

    def __str__(self) -> str:
        return (
            f"Test at {', '.join(f'{time:.4g}' for time in self.times)}. Expect {self.expected_tests:.1f} tests. "
            f"The risk by the last is {self.risk:.0%}, and an event is found {self.delay_if_event:.2g} late on average."
        )


def plan_tests(
    model: Mixture,
    patient: Patients,
    landmark: float,
    *,
    last_test: float,
    until: float,
    tests_per_delay: float,
    cause: str | None = None,
    min_gap: float = 0,
    steps: int = 60,
) -> DetectionPlan:
    """The tests, such as biopsies, with the least expected tests + `tests_per_delay` x expected delay in detection.

    Parameters
    ----------
    model
        A joint model or an average.
    patient
        Their visits and covariates. All visits up to the landmark inform the risk, also those since `last_test`.
    landmark
        Today.
    last_test
        When the patient was last known to be clear. The event may have happened since.
    until
        The time of the final test, which every plan has.
    tests_per_delay
        How many tests it is worth to find the event one unit of time sooner.
    cause
        The silent event. Other causes show at once, and end the tests. By default a test looks for any cause.
    min_gap
        The least time between two tests.
    steps
        Tests may be at the landmark, and at this many equal steps from there to `until`.

    Returns
    -------
    DetectionPlan

    Examples
    --------
    >>> import dynrisk as dr
    >>> model = dr.JointModel("y ~ time", "~ time").with_parameters(
    ...     marker={"Intercept": 0, "time": 0.2}, sigma=0.3, covariance=[[1, 0], [0, 0.1]],
    ...     association={"progression": {"value": 1}}, baseline={"progression": -3.5}, follow_up=5,
    ... )
    >>> patient = pd.DataFrame({"id": 1, "time": [0, 1], "y": [1.0, 1.5]})
    >>> dr.plan_tests(model, patient, 1, last_test=0, until=5, tests_per_delay=4, steps=8).times
    (2.0, 3.5, 5.0)
    """
    if not isinstance(model, Mixture):
        raise InputError(f"Planning needs a fitted joint model or a ModelAverage, not {type(model).__name__}.")
    landmark, last_test = finite_number(landmark, "landmark"), finite_number(last_test, "last_test")
    until, min_gap = finite_number(until, "until"), finite_number(min_gap, "min_gap")
    price, steps = finite_number(tests_per_delay, "tests_per_delay"), whole_number(steps, "steps", 1, MOST_STEPS)
    if not at_or_before(last_test, landmark) or at_or_before(until, landmark):
        raise InputError(
            f"last_test ({last_test:g}) must be at or before the landmark, and until ({until:g}) after it."
        )
    if not (at_or_before(model.start, last_test) and at_or_before(until, model.follow_up)):
        raise InputError(
            f"last_test and until must lie within the model's follow-up, {model.start:.6g} to {model.follow_up:.6g}."
        )
    if not at_or_before(last_test + min_gap, until):
        raise InputError(f"min_gap ({min_gap:g}) leaves no room for a test between last_test and until.")
    if cause is not None and cause not in model.causes:
        raise InputError(f"cause must be one of {list(model.causes)}, not {cause!r}.")

    grid, silent = np.linspace(landmark, until, steps + 1), np.array([cause in (None, k) for k in model.causes])
    grid = grid[1:] if at_or_before(landmark, last_test) else grid
    legs = Legs.of(model, model.read_one(patient, landmark), last_test, grid, landmark, silent)
    prices = np.concatenate([[price, 0], _PRICES / (until - last_test)])
    plans = pd.DataFrame([_walk(legs, following) for following in legs.following(prices, min_gap)])
    plans.insert(0, "tests_per_delay", prices)
    frontier = plans.assign(chosen=plans.index == 0).drop_duplicates("times").sort_values("tests_per_delay")
    times, tests, delay = plans.loc[0, ["times", "expected_tests", "expected_delay"]]
    curve = pd.DataFrame({"time": legs.places, "risk": legs.risk[0]})
    return DetectionPlan(
        landmark, times, float(tests), float(delay), float(legs.risk[0, -1]), frontier.reset_index(drop=True), curve
    )


def _walk(legs: Legs, following: np.ndarray) -> dict[str, object]:
    """The first patient's plan, from the last clear test to the final one."""
    path = [0]
    while path[-1] < len(following) - 1:
        path.append(following[path[-1]])
    return {
        "times": tuple(legs.places[path[1:]].tolist()),
        "expected_tests": legs.tests[0, path[:-1], path[1:]].sum(),
        "expected_delay": legs.delay[0, path[:-1], path[1:]].sum(),
    }
