"""A simulated trial of schedules: the same patients, followed under each policy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.joint.prediction import JointPredictor, fixed_seed
from dynrisk.runtime import progress_bar
from dynrisk.scheduling.policies import Clinic, Policy, fixed_interval
from dynrisk.scheduling.state import alarm_risk
from dynrisk.simulation.cohorts import Drawn, Population
from dynrisk.simulation.trial_outcomes import compare_arms
from dynrisk.simulation.visits import event_free_at, marker_columns, measured, require_alarm_design, with_visit

_CHECKS = 12  # times at which the running prediction is scored
_GOLDEN = (5**0.5 - 1) / 2  # spreads those times evenly, yet in step with no fixed schedule


class ScheduleTrial:
    """New patients, each measured at the start and then whenever a policy says, until an alarm.

    Every policy meets the same paths, event times and, visit by visit, measurement errors. An alarm does not change
    the patient's fate. Visits end at the event or after `duration`. Everyone is then followed for one more `horizon`,
    and an alarm is false if they are still event-free, whenever it sounded.

    Parameters
    ----------
    truth, n, covariates, seed
        The joint model that patients are drawn from, their number, and the rest as in `simulate`.
    model
        The joint model that, at its estimate, judges each visit. Visits measure its markers.
    duration
        The trial's length. With `horizon` added, it must lie within the follow-up of both models.
    horizon, threshold
        An alarm sounds when the risk of any event within `horizon` is above `threshold`.
    start
        By default the start of follow-up. If it is later, only those of the n who are then event-free take part.
    after_alarm
        The interval between visits after an alarm, under every policy. By default there are none.
    min_wait
        No wait is shorter. By default it is 1% of `duration`.

    Examples
    --------
    >>> import dynrisk as dr
    >>> model = dr.JointModel("y ~ time", "~ time").with_parameters(
    ...     marker={"Intercept": 0, "time": 0.2}, sigma=0.3, covariance=[[1, 0], [0, 0.1]],
    ...     association={"death": {"value": 1}}, baseline={"death": -3.5}, follow_up=5,
    ... )
    >>> trial = dr.ScheduleTrial(model, model, 100, duration=4, horizon=1, threshold=0.15)
    >>> int(trial.follow(dr.policies.fixed_interval(1)).visits.max())
    4
    """

    def __init__(
        self,
        truth: JointPredictor,
        model: JointPredictor,
        n: int,
        *,
        duration: float,
        horizon: float,
        threshold: float,
        covariates: Mapping[str, Drawn] | pd.DataFrame | None = None,
        start: float | None = None,
        after_alarm: float | None = None,
        min_wait: float | None = None,
        seed: int | None = 0,
    ) -> None:
        self.seed = fixed_seed(seed)
        drawn = Population.draw(truth, n, covariates, [self.seed, 0])
        self._markers = marker_columns(truth, model)
        self.start = max(truth.start, model.start) if start is None else finite_number(start, "start")
        for each in model, truth:
            require_alarm_design(each, self.start, duration, horizon, threshold)
        self.model, self.duration, self.horizon, self.threshold = model, float(duration), float(horizon), threshold
        self.min_wait = finite_number(duration / 100 if min_wait is None else min_wait, "min_wait", positive=True)
        self.after_alarm = np.inf if after_alarm is None else finite_number(after_alarm, "after_alarm", positive=True)
        self._population = event_free_at(drawn, self.start)
        self._end = np.minimum(self._population.event_time, self.start + self.duration)
        self._evenly: dict[int, pd.DataFrame] = {}

    def follow(self, policy: Policy) -> pd.DataFrame:
        """Follow every patient under one policy.

        Parameters
        ----------
        policy
            A function from a `Clinic` to each patient's wait. It is asked only about patients with no alarm.

        Returns
        -------
        DataFrame
            One row for each patient: end, event (within the trial), event_free (still, a horizon after it), visits,
            alarm (its time), false_alarm, visits_to_alarm, and the sum and number of squared errors of the running
            prediction. Times count from the trial's start.

        Examples
        --------
        >>> trial = dr.ScheduleTrial(truth, fit, 50, covariates={"drug": 0}, duration=4, horizon=1, threshold=0.2)
        >>> len(trial.follow(dr.policies.fixed_interval(1)))
        50
        """
        histories, n = self._population.histories, len(self._end)
        today, alarm, visits_to_alarm = np.full(n, self.start), np.full(n, np.nan), np.zeros(n, dtype=int)
        errors = np.random.default_rng([self.seed, 1])
        while (seen := np.flatnonzero(~at_or_before(self._end, today))).size:
            values = measured(self._population, seen, today[seen], errors)[:, self._markers]
            histories = with_visit(histories, seen, today[seen], values)
            if (watched := seen[np.isnan(alarm[seen])]).size:
                visits_to_alarm[watched] += 1
                risk = alarm_risk(self.model, histories.take(watched), today[watched], self.horizon)
                alarm[watched] = np.where(risk > self.threshold, today[watched], np.nan)
            waits = np.full(n, self.after_alarm)
            if (planned := seen[np.isnan(alarm[seen])]).size:
                waits[planned] = _waits(policy, Clinic(histories.take(planned), today[planned]))
            today[seen] += np.maximum(waits[seen], self.min_wait)
        squares, checks = self._running_errors(histories)
        event_time = self._population.event_time - self.start
        event_free = event_time > self.duration + self.horizon
        return pd.DataFrame(
            {
                "end": self._end - self.start,
                "event": event_time <= self.duration,
                "event_free": event_free,
                "visits": histories.n_visits,
                "alarm": alarm - self.start,
                "false_alarm": event_free & np.isfinite(alarm),
                "visits_to_alarm": visits_to_alarm,
                "squares": squares,
                "checks": checks,
            }
        )

    def with_equal_visits(self, arm: pd.DataFrame) -> pd.DataFrame:
        """The same patients under a fixed schedule that spends as many visits as `arm` did.

        Patients have k or k + 1 evenly spaced visits, in the numbers that come closest to that total.
        """
        total, most = arm.visits.sum(), max(int(self.duration / self.min_wait), 1)
        rate = arm.visits_to_alarm.sum() / arm.alarm.fillna(arm.end).sum() if arm.alarm.ne(0).any() else 0
        k = int(np.clip(rate * self.duration - 1, 1, most))
        while k > 1 and self._even_visits(k).visits.sum() > total:
            k -= 1
        while k < most and self._even_visits(k + 1).visits.sum() < total:
            k += 1
        fewer, more = self._even_visits(k), self._even_visits(k + 1)
        totals = fewer.visits.sum() + np.append(0, (more.visits - fewer.visits).cumsum())
        first = np.abs(totals - total).argmin()
        return pd.concat([more[:first], fewer[first:]])

    def compare(self, policies: Mapping[str, Policy], reference: float) -> pd.DataFrame:
        """The outcomes of several policies.

        Parameters
        ----------
        policies
            By name.
        reference
            The interval of the fixed schedule that all are set against.

        Returns
        -------
        DataFrame
            policy, metric, value, mc_se. Each outcome also comes as a paired difference from the reference
            (`_vs_fixed`), and from the fixed schedule with as many visits (`_vs_equal_visits`).

        Examples
        --------
        >>> trial = dr.ScheduleTrial(truth, fit, 50, covariates={"drug": 0}, duration=4, horizon=1, threshold=0.2)
        >>> trial.compare({"often": dr.policies.fixed_interval(0.5)}, reference=1).columns.tolist()
        ['policy', 'metric', 'value', 'mc_se']
        """
        fixed, tables = self.follow(fixed_interval(reference)), []
        for name, policy in progress_bar("Following patients", steps=policies.items()):
            arm = self.follow(policy)
            others = {"fixed": fixed, "equal_visits": self.with_equal_visits(arm)}
            tables.append(compare_arms(arm, others).assign(policy=name))
        return pd.concat(tables, ignore_index=True)[["policy", "metric", "value", "mc_se"]]

    def _even_visits(self, k: int) -> pd.DataFrame:
        if k not in self._evenly:
            self._evenly[k] = self.follow(fixed_interval(self.duration / k))
        return self._evenly[k]

    def _running_errors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        squares, checks = np.zeros(len(histories)), np.zeros(len(histories), dtype=int)
        for time in self.start + np.arange(1, _CHECKS + 1) * _GOLDEN % 1 * self.duration:
            if (at_risk := self._end > time).any():
                risk = alarm_risk(self.model, histories.take(at_risk).until(time), np.array([time]), self.horizon)
                squares[at_risk] += ((self._population.event_time[at_risk] <= time + self.horizon) - risk) ** 2
                checks += at_risk
        return squares, checks


def _waits(policy: Policy, clinic: Clinic) -> np.ndarray:
    waits = np.asarray(policy(clinic), dtype=float)
    if waits.shape not in ((), clinic.today.shape) or np.isnan(waits).any():
        raise InputError("A policy must return one wait, or one for each patient of the clinic, and no NaN.")
    return waits
