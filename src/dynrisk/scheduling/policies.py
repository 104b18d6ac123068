"""Rules that say when to see each of many patients next.

A policy is any function from a `Clinic` to one wait for each of its patients.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dynrisk.arguments import finite_number, finite_numbers, whole_number
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.joint.prediction import Mixture
from dynrisk.prediction.predictor import Times
from dynrisk.runtime import groups, in_threads
from dynrisk.scheduling.information import MOST_VISITS, Budget, Gains
from dynrisk.scheduling.search import TOLERANCE, checked_tolerance, pooled, search
from dynrisk.scheduling.window import Window

QUICK = Budget(replicates=1, thetas=64, particles=256, measurements=128, bins=12)
"""Far less effort than `plan_visits` spends. docs/trial.md shows how little that changes the plans."""
_AT_ONCE = 256


@dataclass(frozen=True)
class Clinic:
    """All that a policy may know: each patient's covariates and measurements so far, and the time of the latest.

    Parameters
    ----------
    histories
        The patients' covariates and measurements.
    today
        The time of each one's latest visit.

    Examples
    --------
    >>> clinic = Clinic(fit.inputs.read(patient, 2), today=np.array([2.0]))
    >>> clinic.last_value.tolist()
    [1.4]
    """

    histories: Histories
    today: np.ndarray

    @property
    def last_value(self) -> np.ndarray:
        """Each patient's latest value of the first marker."""
        return self.histories.last_value()


Policy = Callable[[Clinic], np.ndarray | float]


def fixed_interval(interval: float) -> Policy:
    """Everyone, always, after the same wait.

    Parameters
    ----------
    interval
        The wait.

    Returns
    -------
    Policy

    Examples
    --------
    >>> clinic = Clinic(fit.inputs.read(patient, 2), today=np.array([2.0]))
    >>> fixed_interval(0.5)(clinic)
    0.5
    """
    wait = finite_number(interval, "interval", positive=True)
    return lambda clinic: wait


def by_last_value(cutoffs: Times, waits: Times, marker: int = 0) -> Policy:
    """A rule that needs no model: the wait goes by the band in which the marker's latest value lies.

    Parameters
    ----------
    cutoffs
        Rising values, on the scale of the model's marker. A value at a cutoff lies in the band above it.
    waits
        One for each band, from the lowest values up: one more than there are cutoffs.
    marker
        Its position among the model's markers.

    Returns
    -------
    Policy

    Examples
    --------
    >>> seen = Histories(np.array([1, 2]), {}, patient=np.arange(2), time=np.zeros(2), value=np.array([-0.3, 1.4]))
    >>> by_last_value([0, 1], waits=[2, 1, 0.5])(Clinic(seen, today=np.zeros(2))).tolist()
    [2.0, 0.5]
    """
    edges, by_band = np.array(cutoffs, dtype=float, ndmin=1), finite_numbers(waits, "waits", positive=True)
    if len(by_band) != len(edges) + 1 or np.isnan(edges).any() or (np.diff(edges) < 0).any():
        raise InputError("by_last_value needs rising cutoffs, and one wait more than there are cutoffs.")
    return lambda clinic: by_band[np.digitize(clinic.histories.last_value(marker), edges)]


def risk_limit(model: Mixture, *, min_survival: float, max_wait: float, budget: Budget = QUICK) -> Policy:
    """Wait until the chance of being event-free falls to `min_survival`, or for `max_wait`.

    Parameters
    ----------
    model
        A joint model or an average.
    min_survival, max_wait
        As in `plan_visits`.
    budget
        The Monte Carlo effort.

    Returns
    -------
    Policy

    Examples
    --------
    >>> clinic = Clinic(fit.inputs.read(patient, 2), today=np.array([2.0]))
    >>> risk_limit(truth, min_survival=0.9, max_wait=2)(clinic).round(1).tolist()
    [0.7]
    """
    return _Planner(model, min_survival, max_wait, steps=1, max_visits=1, visit_cost=0.0, budget=budget)


def most_informative(
    model: Mixture,
    *,
    min_survival: float,
    max_wait: float,
    steps: int = 5,
    tolerance: float = TOLERANCE,
    budget: Budget = QUICK,
) -> Policy:
    """Of equal steps through the window, the one that `plan_visits` proposes for its information gain.

    Parameters
    ----------
    model
        A joint model or an average.
    min_survival, max_wait, steps, tolerance
        As in `plan_visits`.
    budget
        The Monte Carlo effort.

    Returns
    -------
    Policy

    Examples
    --------
    >>> clinic = Clinic(fit.inputs.read(patient, 2), today=np.array([2.0]))
    >>> wait = most_informative(truth, min_survival=0.5, max_wait=1)(clinic).item()
    >>> 0 < wait <= 1
    True
    """
    return _Planner(model, min_survival, max_wait, steps, 1, visit_cost=0.0, budget=budget, tolerance=tolerance)


def cost_aware(
    model: Mixture,
    *,
    visit_cost: float,
    min_survival: float,
    max_wait: float,
    steps: int = 5,
    max_visits: int = 4,
    tolerance: float = TOLERANCE,
    budget: Budget = QUICK,
) -> Policy:
    """Plan the number and times of visits as `plan_visits(n_visits="auto")` does, and keep the first.

    Parameters
    ----------
    model
        A joint model or an average.
    visit_cost, min_survival, max_wait, steps, max_visits, tolerance
        As in `plan_visits`.
    budget
        The Monte Carlo effort.

    Returns
    -------
    Policy

    Examples
    --------
    >>> clinic = Clinic(fit.inputs.read(patient, 2), today=np.array([2.0]))
    >>> wait = cost_aware(truth, visit_cost=0.01, min_survival=0.5, max_wait=1)(clinic).item()
    >>> 0 < wait <= 1
    True
    """
    return _Planner(model, min_survival, max_wait, steps, max_visits, visit_cost, budget, tolerance)


@dataclass(frozen=True)
class _Planner:
    model: Mixture
    min_survival: float
    max_wait: float
    steps: int
    max_visits: int
    visit_cost: float
    budget: Budget
    tolerance: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.model, Mixture) or finite_number(self.min_survival, "min_survival", positive=True) > 1:
            raise InputError("A policy needs a fitted joint model or an average, and min_survival of at most 1.")
        finite_number(self.max_wait, "max_wait", positive=True)
        finite_number(self.visit_cost, "visit_cost")
        whole_number(self.steps, "steps", 1, 40)
        whole_number(self.max_visits, "max_visits", 1, MOST_VISITS)
        checked_tolerance(self.tolerance)

    def __call__(self, clinic: Clinic) -> np.ndarray:
        def of(group: np.ndarray) -> np.ndarray:
            return self._waits(clinic.histories.take(group), clinic.today[group])

        return np.concatenate(in_threads(of, groups(len(clinic.today), _AT_ONCE)))

    def _waits(self, histories: Histories, today: np.ndarray) -> np.ndarray:
        draws, size = (self.budget.replicates * n for n in (self.budget.thetas, self.budget.particles))
        weights = self.model.member_weights(histories, today, draws)
        window = Window(self.model, histories, weights, today, self.max_wait, draws, size)
        waits = np.outer(window.wait(self.min_survival)[0], np.arange(1, self.steps + 1) / self.steps)
        if self.steps == 1:
            return waits[:, 0]
        visits = min(self.max_visits, self.steps)
        gains = Gains(self.model, histories, weights, today, today[:, None] + waits, self.budget, 0, visits)
        found = pooled(search(gains, [range(self.steps)] * visits))
        patients = np.arange(len(today))
        best = found.visits[patients, found.best(window.survival(waits), self.visit_cost, self.tolerance)]
        return waits[patients, best.argmax(axis=1)]
