"""What each wait leads to, for simulated patients in many states: the data from which an optimal schedule is fitted."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number, whole_number
from dynrisk.cohort.cohort import Cohort
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.joint.prediction import JointPredictor, fixed_seed
from dynrisk.runtime import in_threads
from dynrisk.scheduling.optimal import OptimalSchedule
from dynrisk.scheduling.state import State, state_of, survival_curve
from dynrisk.simulation.cohorts import Drawn, Population
from dynrisk.simulation.visits import measured, require_alarm_design, with_visit

MOST_STEPS = 200
PATIENTS = 12_000
_USUAL_STEPS = 36
_FOLLOWED = 3  # at each time, one simulated patient in this many is taken through every wait
_UNMEASURED = 0.2  # the share of states with no visit today, as when a clinic plans between visits
_CELLS_IN_STEP = 4  # of the midpoint rule for true survival

Covariates: TypeAlias = Mapping[str, Drawn] | pd.DataFrame | Cohort | None


class Outcome(NamedTuple):
    """What one wait brings to each patient. With no visit at its end there is no `state`."""

    survival: np.ndarray
    step: int
    state: State | None
    false: np.ndarray  # the chance that an alarm at its end is false


class Sample(NamedTuple):
    """States at one time, and the outcome of each wait.

    `luck` is each patient's true survival to some later times, less what their history leads one to expect.
    """

    features: np.ndarray
    weight: np.ndarray
    outcomes: list[Outcome]
    luck: np.ndarray


class Transitions:
    """Simulated patients, taken from each time of a grid through every wait. The arguments are `optimal_schedule`'s.

    Prices do not enter, so one set of transitions serves to solve for many.
    """

    def __init__(
        self,
        model: JointPredictor,
        covariates: Covariates,
        *,
        duration: float,
        horizon: float,
        threshold: float,
        max_wait: float,
        start: float | None = None,
        step: float | None = None,
        patients: int = PATIENTS,
        seed: int | None = 0,
    ) -> None:
        if not isinstance(model, JointPredictor):
            raise InputError(f"An optimal schedule needs one fitted joint model, not {type(model).__name__}.")
        start = model.start if start is None else finite_number(start, "start")
        require_alarm_design(model, start, duration, horizon, threshold)
        self.model, self.horizon, self.threshold = model, float(horizon), float(threshold)
        self._seed, n = fixed_seed(seed), whole_number(patients, "patients", 1000, 200_000)
        elapsed, self._strides = _grid(float(duration), finite_number(max_wait, "max_wait", positive=True), step)
        self.times, self.waits = start + elapsed, elapsed[1] * self._strides
        self._ends = np.append(self.times, self.times[-1] + self.horizon)

        rng = np.random.default_rng([self._seed, 0])
        self._population = Population.draw(model, n, _resampled(model, covariates, n, rng), rng)
        self._cumulative = self._cumulative_hazards()
        self._past = self._past_visits(rng)
        self.samples = in_threads(self._sample, range(len(self.times) - 1), title="Simulating visits")

    def optimism(self, schedule: OptimalSchedule) -> float:
        """By how much the schedule underestimates its own loss, for each later choice, when the patients follow it."""
        population, rng = self._population, np.random.default_rng([self._seed, 2])
        histories, survival, last = population.histories, np.exp(-self._cumulative), len(self.times) - 1
        due, promised, incurred, choices = np.zeros(len(histories), dtype=int), 0.0, 0.0, 0.0
        for step, time in enumerate(self.times[:-1]):
            if not (seen := np.flatnonzero(due == step)).size:
                continue
            histories = with_visit(histories, seen, time, measured(population, seen, time, rng))
            state = self._state(histories.take(seen), step)
            calm, losses = state.risk <= self.threshold, schedule.losses_at(step, state.features)
            planned = seen[calm]
            due[planned] = np.minimum(step + self._strides[losses[calm].argmin(axis=1)], last)
            incurred += (survival[step, planned] - survival[due[planned], planned]).sum()
            if step == 0:
                promised = survival[0, planned] @ losses[calm].min(axis=1)
            else:
                incurred += schedule.visit_cost * survival[step, seen].sum()
                incurred += schedule.false_alarm_cost * survival[-1, seen[~calm]].sum()
                choices += survival[step, planned].sum()
        return max(incurred - promised, 0) / max(choices, survival[0].sum(), 1)

    def _cumulative_hazards(self) -> np.ndarray:
        """Each patient's true one at the grid's times, and last at a horizon past the end."""
        population, steps = self._population, []
        for start, stop in pairwise([self.model.start, *self._ends]):
            cells = _CELLS_IN_STEP * int(np.clip((stop - start) / self.waits[0], 1, 16))
            middles = start + (stop - start) * (np.arange(cells) + 0.5) / cells
            log_hazards = self.model.structure.log_hazards(
                self.model.theta, population.histories, population.path, middles
            )
            steps.append(np.exp(np.minimum(log_hazards, 300)).sum(axis=(1, 2)) * (stop - start) / cells)
        return np.cumsum(steps, axis=0)

    def _past_visits(self, rng: np.random.Generator) -> Histories:
        """Visits at the start and then at random, each patient at a rate of their own, so that states differ widely.

        The state is a posterior, so the rule that led to the earlier visits does not bear on what follows.
        """
        histories = self._population.histories
        chance = 1 / np.exp(rng.uniform(0, np.log(self._strides[-1]), len(histories)))
        for step, time in enumerate(self.times[:-1]):
            seen = np.flatnonzero((rng.random(len(histories)) < chance) | (step == 0))
            histories = with_visit(histories, seen, time, measured(self._population, seen, time, rng))
        return histories

    def _state(self, histories: Histories, step: int) -> State:
        today = self.times[step : step + 1]
        return state_of(self.model, histories, today, self.horizon, np.minimum(self.waits[-1], self.times[-1] - today))

    def _sample(self, step: int) -> Sample:
        # Every time and wait meets the same random numbers. Errors in the fits are then smooth in time, and the
        # schedule is not drawn to times at which the loss happens to be underestimated.
        rng, time, population = np.random.default_rng([self._seed, 1]), self.times[step], self._population
        histories = self._past.until(time)
        due = np.flatnonzero((histories.last_visit != time) & (rng.random(len(histories)) > _UNMEASURED))
        histories = with_visit(histories, due, time, measured(population, due, time, rng))
        state = self._state(histories, step)
        alive = np.exp(self._cumulative[step].min() - self._cumulative[step])
        who = _worth_following(state.risk / self.threshold, alive, len(histories) // _FOLLOWED, rng)
        histories, cumulative = histories.take(who), self._cumulative[:, who]

        outcomes, last = [], len(self.times) - 1
        errors = int(rng.integers(2**63))
        for then in np.minimum(step + self._strides, last):
            after = None
            if then < last:
                values = measured(population, who, self.times[then], np.random.default_rng(errors))
                after = self._state(with_visit(histories, np.arange(len(who)), self.times[then], values), then)
            survival, false = np.exp(cumulative[step] - cumulative[then]), np.exp(cumulative[then] - cumulative[-1])
            outcomes.append(Outcome(survival, then, after, false))
        ends = np.union1d([o.step for o in outcomes], np.linspace(step, last + 1, 5)[1:].round().astype(int))
        expected = survival_curve(self.model, histories, self._ends[np.union1d(step, ends)])
        luck = np.exp(cumulative[step] - cumulative[ends[ends > step]]).T - expected
        return Sample(state.features[who], alive[who] + 1e-300, outcomes, luck)


def _grid(duration: float, max_wait: float, step: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Times from 0 to `duration`, and the waits in steps: each about 1.4 times the one before, up to `max_wait`."""
    max_wait = min(max_wait, duration)
    if step is None:
        longest = max(round(_USUAL_STEPS * max_wait / duration), 4)
    else:
        longest = max(round(max_wait / finite_number(step, "step", positive=True)), 1)
    width = max_wait / longest
    if duration / width > MOST_STEPS:
        raise InputError(f"The duration has over {MOST_STEPS} steps of {width:.3g}. Give a longer step or max_wait.")
    times = np.arange(int(duration / width) + 1) * width
    strides = np.unique(np.round(longest / 2 ** np.arange(0, np.log2(longest) + 0.5, 0.5)).clip(1)).astype(int)
    return np.append(times[~at_or_before(duration, times)], duration), strides


def _resampled(
    model: JointPredictor, covariates: Covariates, n: int, rng: np.random.Generator
) -> Mapping[str, Drawn] | None:
    """The covariates of n patients: rows of a cohort or table, drawn with replacement, or else as they were given."""
    if isinstance(covariates, Cohort):
        covariates = model.inputs.read(covariates).covariates
    if covariates is None:
        return None
    if not isinstance(covariates, Mapping | pd.DataFrame):
        raise InputError(f"covariates is a Cohort, a table or a dict, not {type(covariates).__name__}.")
    columns = {name: np.asarray(values) for name, values in covariates.items() if np.ndim(values) == 1}
    if len(lengths := set(map(len, columns.values()))) > 1 or 0 in lengths:
        raise InputError(f"The covariates need one row for each patient, but their lengths are {sorted(lengths)}.")
    rows = rng.integers(max(lengths, default=1), size=n)
    return dict(covariates) | {name: values[rows] for name, values in columns.items()}


def _worth_following(nearness: np.ndarray, alive: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """About n patients with no alarm, and more of those near one, where choices matter and losses vary.

    They are chosen by their state alone, which leaves a regression on the state unbiased.
    """
    below = nearness <= 1
    if alive[below].sum() < n / 30:  # nearly everyone has an alarm, so the least ill stand in for the few others
        return np.sort(np.argsort(nearness)[:n])
    priority = np.where(below, np.sqrt(nearness) + 0.1, 0)
    return np.flatnonzero(rng.random(len(alive)) < n * priority / priority.sum())
