"""A simulated trial of schedules: the same patients, followed under each policy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.errors import InputError
from dynrisk.joint.prediction import JointPredictor, fixed_seed
from dynrisk.joint.time_nodes import forecast_batch
from dynrisk.runtime import progress_bar
from dynrisk.scheduling.policies import Clinic, Policy, fixed_interval
from dynrisk.simulation.cohorts import Drawn, Population
from dynrisk.simulation.trial_outcomes import compare_arms

_CHECKS = 12  # times at which the running prediction is scored
_GOLDEN = (5**0.5 - 1) / 2  # spreads those times evenly, yet in step with no fixed schedule
_RISK_ERROR = 1e-4


class ScheduleTrial:
    """New patients drawn from `truth`, each measured at time 0 and then whenever a policy says.

    Every policy meets the same paths, event times and, visit by visit, measurement errors. At each visit `model`,
    at its estimate, raises an alarm if the risk of any event within `horizon` is above `threshold`. An alarm changes
    neither the patient's fate nor the schedule. Follow-up ends at the event or at `duration`.

    `covariates` is as in `simulate`. No wait is shorter than `min_wait`, by default 1% of `duration`.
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
        min_wait: float | None = None,
        seed: int | None = 0,
    ) -> None:
        seed = fixed_seed(seed)
        self.duration, self.horizon = finite_number(duration, "duration", True), finite_number(horizon, "horizon", True)
        self.min_wait = finite_number(duration / 100 if min_wait is None else min_wait, "min_wait", positive=True)
        self._population = Population.draw(truth, n, covariates, [seed, 0])
        if not isinstance(model, JointPredictor) or not set(model.inputs.levels) <= set(truth.inputs.levels):
            raise InputError("model must be one fitted joint model, with no covariate that the truth lacks.")
        if not 0 < threshold < 1 or horizon >= duration or duration > min(truth.follow_up, model.follow_up - horizon):
            raise InputError(
                "threshold must lie between 0 and 1, and horizon below duration. Their sum must be within the model's "
                f"follow-up, {model.follow_up:.6g}, and duration within the truth's, {truth.follow_up:.6g}."
            )
        self.model, self.threshold, self.seed = model, threshold, seed
        self._end = np.minimum(self._population.event_time, self.duration)

    def follow(self, policy: Policy) -> pd.DataFrame:
        """One row for each patient: end, event, visits, alarm (the first one's time), false_alarm, visits_to_alarm,
        and the sum and number of squared errors of the running prediction."""
        histories, n = self._population.histories, len(self._end)
        today, alarm, visits_to_alarm = np.zeros(n), np.full(n, np.nan), np.zeros(n, dtype=int)
        errors = np.random.default_rng([self.seed, 1])
        while (seen := np.flatnonzero(today < self._end)).size:
            values = self._population.measure(seen, today[seen], errors.standard_normal((n, 1))[seen])[:, 0]
            histories = _with_visits(histories, seen, today[seen], values)
            if (watched := seen[np.isnan(alarm[seen])]).size:
                visits_to_alarm[watched] += 1
                raised = watched[self._risk(histories.take(watched), today[watched]) > self.threshold]
                alarm[raised] = today[raised]
            waits = np.asarray(policy(Clinic(histories.take(seen), today[seen])), dtype=float)
            if waits.shape not in ((), seen.shape) or np.isnan(waits).any():
                raise InputError("A policy must return one wait, or one for each patient of the clinic, and no NaN.")
            today[seen] += np.maximum(waits, self.min_wait)
        squares, checks = self._running_errors(histories)
        event = self._population.event_time <= self.duration
        return pd.DataFrame(
            {
                "end": self._end,
                "event": event,
                "visits": histories.n_visits,
                "alarm": alarm,
                # A later alarm speaks of a time past the trial's end, so nothing shows it to be false.
                "false_alarm": ~event & (alarm <= self.duration - self.horizon),
                "visits_to_alarm": visits_to_alarm,
                "squares": squares,
                "checks": checks,
            }
        )

    def with_equal_visits(self, arm: pd.DataFrame) -> pd.DataFrame:
        """The same patients under a fixed schedule that spends as many visits as `arm` did.

        Where the interval divides the duration, all who are event-free gain a visit at once. So the first patients
        have an interval just short of the one found, and the rest just beyond it, in the numbers that fill that gap.
        """
        short, long = self.min_wait, self.duration
        for _ in range(30):
            middle = (short + long) / 2
            short, long = (middle, long) if np.ceil(self._end / middle).sum() > arm.visits.sum() else (short, middle)
        more, fewer = (self.follow(fixed_interval(interval)) for interval in (short * (1 - 1e-9), long * (1 + 1e-9)))
        first = (more.visits - fewer.visits).cumsum() <= arm.visits.sum() - fewer.visits.sum()
        return pd.concat([more[first], fewer[~first]])

    def compare(self, policies: Mapping[str, Policy], reference: float) -> pd.DataFrame:
        """policy, metric, value, mc_se. Each outcome also comes as a paired difference from visits every `reference`
        (`_vs_fixed`), and from the fixed schedule with as many visits (`_vs_equal_visits`)."""
        fixed, tables = self.follow(fixed_interval(reference)), []
        for name, policy in progress_bar("Following patients", steps=policies.items()):
            arm = self.follow(policy)
            tables.append(compare_arms(arm, fixed, self.with_equal_visits(arm)).assign(policy=name))
        return pd.concat(tables, ignore_index=True)[["policy", "metric", "value", "mc_se"]]

    def _risk(self, histories: Histories, today: np.ndarray) -> np.ndarray:
        batch = forecast_batch(self.model.structure, histories, today[:, None] + [0, self.horizon], 4)
        batch.calibrate(lambda: batch.incidence(self.model.theta), _RISK_ERROR, (6, 3))
        return batch.incidence(self.model.theta).sum(axis=(1, 2, 3))

    def _running_errors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        squares, checks = np.zeros(len(histories)), np.zeros(len(histories), dtype=int)
        for time in np.arange(1, _CHECKS + 1) * _GOLDEN % 1 * (self.duration - self.horizon):
            if (at_risk := self._end > time).any():
                risk = self._risk(histories.take(at_risk).until(time), np.array([time]))
                squares[at_risk] += ((self._population.event_time[at_risk] <= time + self.horizon) - risk) ** 2
                checks += at_risk
        return squares, checks


def _with_visits(histories: Histories, patient: np.ndarray, time: np.ndarray, value: np.ndarray) -> Histories:
    places = np.searchsorted(histories.patient, patient, side="right")
    pairs = (histories.patient, patient), (histories.time, time), (histories.value, value)
    patient, time, value = (np.insert(old, places, new) for old, new in pairs)
    return Histories(histories.ids, histories.covariates, patient, time, value)
