"""The optimal schedule once it is solved: each wait's expected loss, as a function of time and the patient's state."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.inputs import Patients
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError
from dynrisk.io import storage
from dynrisk.joint.prediction import JointPredictor
from dynrisk.runtime import groups
from dynrisk.scheduling.policies import Clinic
from dynrisk.scheduling.state import alarm_risk, state_of

RISK_KNOTS = np.linspace(0, 1, 12)  # in the root of the risk, as a share of its value at the threshold
_MOST_SDS = 4  # a feature further from those simulated is taken at this distance, so that no fit runs off
_AT_ONCE = 4096


def regressors(features: np.ndarray, centre: np.ndarray, scale: np.ndarray, threshold: float) -> np.ndarray:
    """A broken line in the root of the risk, and a quadratic in the other features whose slopes change with it."""
    nearness = np.minimum(features[:, :1] / np.sqrt(threshold), 1)
    broken_line = np.maximum(1 - np.abs(nearness - RISK_KNOTS) / RISK_KNOTS[1], 0)
    z = np.clip((features[:, 1:] - centre[1:]) / scale[1:], -_MOST_SDS, _MOST_SDS)
    first, second = np.triu_indices(z.shape[1])
    return np.hstack([broken_line, z, z * nearness, z * nearness**2, z[:, first] * z[:, second] * nearness])


class NextVisit(NamedTuple):
    """What the optimal schedule proposes for one patient.

    Attributes
    ----------
    wait, time
        The wait, and the time at which it ends. After an alarm the wait is 0.
    risk, alarm
        The risk of any event within the horizon, and whether it is above the threshold.
    visit
        False if no further visit is worth its cost. The wait then runs to the schedule's end.
    candidates
        wait, time, expected_loss (from now on, if all later choices are optimal) and best.
    """

    wait: float
    time: float
    risk: float
    alarm: bool
    visit: bool
    candidates: pd.DataFrame

    def __str__(self) -> str:
        if self.alarm:
            return f"Alarm: the risk is {self.risk:.1%}, so the schedule ends. See now."
        if not self.visit:
            return f"The risk is {self.risk:.1%}. No further visit before the schedule ends at {self.time:.4g}."
        return f"The risk is {self.risk:.1%}. Wait {self.wait:.3g}, and visit at {self.time:.4g}."


@dataclass(frozen=True, eq=False)
class OptimalSchedule:
    """Made by `optimal_schedule`. It is a policy, as `ScheduleTrial.follow` takes.

    Attributes
    ----------
    model, horizon, threshold, visit_cost, false_alarm_cost
        As they were given.
    times, waits
        The grid, from the schedule's start to its end, and the waits that it chooses among.
    centre, scale, trend
        The mean and SD of the simulated states' features, and their slope on the first: shape (times before the end,
        features).
    coefficients
        Of each wait's expected loss on the `regressors`: shape (times before the end, regressors, waits).
    """

    model: JointPredictor = field(repr=False)
    horizon: float
    threshold: float
    visit_cost: float
    false_alarm_cost: float
    times: np.ndarray = field(repr=False)
    waits: np.ndarray = field(repr=False)
    centre: np.ndarray = field(repr=False)
    scale: np.ndarray = field(repr=False)
    trend: np.ndarray = field(repr=False)
    coefficients: np.ndarray = field(repr=False)

    def __post_init__(self) -> None:
        steps = len(self.times) - 1
        if not isinstance(self.model, JointPredictor) or self.coefficients.shape[::2] != (steps, len(self.waits)):
            raise InputError("The schedule's coefficients do not match its times and waits.")

    @property
    def start(self) -> float:
        """The time of the first visit."""
        return float(self.times[0])

    @property
    def end(self) -> float:
        """The time at which the schedule ends."""
        return float(self.times[-1])

    @property
    def max_wait(self) -> float:
        """The longest wait."""
        return float(self.waits[-1])

    def next_visit(self, patient: Patients, landmark: float) -> NextVisit:
        """The best wait for one patient.

        Parameters
        ----------
        patient
            Their visits and covariates. Visits after the landmark are not used.
        landmark
            Today, at which they are event-free: usually the time of the latest visit.

        Returns
        -------
        NextVisit

        Examples
        --------
        >>> policy.next_visit(patient.assign(y=3), landmark=2).alarm
        True
        """
        landmark = finite_number(landmark, "landmark")
        if not self._covers(np.array(landmark)):
            raise InputError(f"The landmark {landmark:g} is outside the schedule, {self.start:g} to {self.end:g}.")
        risk, waits, losses = self._candidates(self.model.read_one(patient, landmark), np.array([landmark]))
        offered = np.isfinite(losses[0])
        table = pd.DataFrame({"wait": waits[0, offered], "time": landmark + waits[0, offered]})
        table["expected_loss"] = losses[0, offered]
        table["best"] = table.index == table.expected_loss.idxmin()
        wait, time = table.loc[table.best, ["wait", "time"]].iloc[0]
        alarm, visit = bool(risk[0] > self.threshold), bool(self._covers(np.array(time)))
        return NextVisit(float(wait), float(time), float(risk[0]), alarm, visit, table)

    def next_visits(self, histories: Histories, landmarks: float | np.ndarray) -> pd.DataFrame:
        """The best wait for each of many patients.

        Parameters
        ----------
        histories
            As `model.inputs.read` gives them.
        landmarks
            One time, or one for each patient.

        Returns
        -------
        DataFrame
            id, landmark, risk, alarm, wait, visit and expected_loss, as in `NextVisit`. The numbers are NaN where
            the landmark is outside the schedule.

        Examples
        --------
        >>> len(policy.next_visits(policy.model.inputs.read(cohort, 0), landmarks=0))
        400
        """
        today = np.broadcast_to(np.asarray(landmarks, dtype=float), len(histories))
        risk, wait, loss = np.full((3, len(today)), np.nan)
        within, known = np.flatnonzero(self._covers(today)), histories.until(today)
        for group in groups(len(within), _AT_ONCE) if len(within) else ():
            who = within[group]
            risk[who], waits, losses = self._candidates(known.take(who), today[who])
            wait[who], loss[who] = waits[np.arange(len(who)), losses.argmin(axis=1)], losses.min(axis=1)
        return pd.DataFrame(
            {
                "id": histories.ids,
                "landmark": today,
                "risk": risk,
                "alarm": risk > self.threshold,
                "wait": wait,
                "visit": self._covers(today + wait),
                "expected_loss": loss,
            }
        )

    def __call__(self, clinic: Clinic) -> np.ndarray:
        """Each patient's wait, which is endless once the schedule has ended."""
        return self.next_visits(clinic.histories, clinic.today).wait.fillna(np.inf).to_numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the schedule with its model, for `dynrisk.load`. It holds no patient's values.

        Parameters
        ----------
        path
            The file.

        Examples
        --------
        >>> path = getfixture("tmp_path") / "schedule.dynrisk"
        >>> policy.save(path)
        >>> dr.load(path).threshold
        0.2
        """
        storage.save(self, path)

    def losses_at(self, step: int, features: np.ndarray) -> np.ndarray:
        """Each wait's expected loss at one time of the grid: shape (patients, waits)."""
        if step == len(self.coefficients):
            return np.zeros((len(features), len(self.waits)))
        return regressors(features, self.centre[step], self.scale[step], self.threshold) @ self.coefficients[step]

    def typical_waits(self, risks: np.ndarray) -> np.ndarray:
        """The wait at each time before the end, for a patient who is typical of each risk; inf for no further visit."""
        waits = np.zeros((len(self.coefficients), len(risks)))
        for step, (centre, trend) in enumerate(zip(self.centre, self.trend)):
            features = centre + np.outer(np.sqrt(risks) - centre[0], trend)
            features[:, 0] = np.sqrt(risks)
            waits[step] = self.waits[self.losses_at(step, features).argmin(axis=1)]
        return np.where(self._covers(self.times[:-1, None] + waits), waits, np.inf)

    def _covers(self, times: np.ndarray) -> np.ndarray:
        return at_or_before(self.start, times) & ~at_or_before(self.end, times)

    def _candidates(self, histories: Histories, today: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The risks, and the waits with their losses (patients, waits). A wait that is not on offer has loss inf."""
        left = self.end - today
        features = state_of(self.model, histories, today, self.horizon, np.minimum(self.max_wait, left)).features
        place = np.interp(today, self.times, np.arange(len(self.times)))
        losses = np.zeros((len(today), len(self.waits)))
        for step in np.union1d(np.floor(place), np.ceil(place)).astype(int):
            share = 1 - np.abs(place - step)
            losses[share > 0] += share[share > 0, None] * self.losses_at(step, features[share > 0])
        waits, losses = np.minimum(self.waits, left[:, None]), np.maximum(losses, 0)
        # All waits that reach the end are one choice, which the longest stands for.
        losses[:, :-1][at_or_before(self.end, today[:, None] + self.waits[:-1])] = np.inf

        risk = alarm_risk(self.model, histories, today, self.horizon)
        if (alarm := risk > self.threshold).any():
            waits[alarm], losses[alarm] = 0, np.inf
            losses[alarm, 0] = self.false_alarm_cost * self._event_free(histories.take(alarm), today[alarm])
        return risk, waits, losses

    def _event_free(self, histories: Histories, today: np.ndarray) -> np.ndarray:
        """The chance that an alarm today proves false."""
        return np.maximum(1 - alarm_risk(self.model, histories, today, self.end + self.horizon - today), 0)
