"""What a sheet is made with: the model, the horizon, and the rule for the next visit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynrisk.arguments import finite_number
from dynrisk.cohort.histories import Histories
from dynrisk.cohort.time import at_or_before
from dynrisk.errors import InputError, first_few
from dynrisk.joint.prediction import Mixture
from dynrisk.runtime import groups, in_threads
from dynrisk.scheduling.window import Window

_AT_ONCE = 20  # patients, each of whom takes a few megabytes of particles
_NO_PLAN = "Only a joint model or an average of them can set the next visit; this model gives risks alone."


class Waits(NamedTuple):
    """Each patient's wait in the model's unit (0 for now, NaN for none), and a note on it."""

    wait: np.ndarray
    notes: np.ndarray


def _first_that_holds(cases: Mapping[str, Any]) -> np.ndarray:
    return np.select(list(cases.values()), list(cases), "")


def _is_one_of(times: np.ndarray, fitted: Sequence[float]) -> np.ndarray:
    times, known = times[:, None], np.array(fitted)
    return np.any(at_or_before(times, known) & at_or_before(known, times), axis=1)


def _listed(times: Any) -> str:
    return first_few((f"{time:g}" for time in times), 12)


@dataclass(frozen=True)
class Settings:
    """`name` is the model's file. The next visit follows `policy`, or the two limits, or is not given."""

    model: Any
    name: str
    horizon: float
    min_survival: float | None = None
    max_wait: float | None = None
    policy: Any = None

    def __post_init__(self) -> None:
        longest = getattr(self.model, "horizon", self.model.follow_up - self.model.start)
        if finite_number(self.horizon, "horizon", positive=True) > longest:
            raise InputError(f"horizon is {self.span(self.horizon)}, but the model reaches only {self.span(longest)}.")
        if not _is_one_of(np.array([self.horizon]), horizons := getattr(self.model, "horizons", [self.horizon])):
            raise InputError(f"horizon must be one that this model was fitted for: {_listed(horizons)}.")
        if self.min_survival is None and self.max_wait is None:
            return
        if self.policy is not None:
            raise InputError("A saved schedule sets the next visit, so leave out min_survival and max_wait.")
        if not isinstance(self.model, Mixture):
            raise InputError(f"{_NO_PLAN} Leave out min_survival and max_wait.")
        if self.min_survival is None or self.max_wait is None:
            raise InputError("The next visit needs both min_survival and max_wait.")
        finite_number(self.max_wait, "max_wait", positive=True)
        if not 0 < self.min_survival <= 1:
            raise InputError(f"min_survival is a probability, such as 0.9, not {self.min_survival:g}.")

    @property
    def longest_wait(self) -> float | None:
        """Under the policy or the limits."""
        return self.max_wait if self.policy is None else self.policy.max_wait

    def refusals(self, landmarks: pd.Series) -> dict[str, str]:
        """Why the model gives no risk at a patient's time, by id. A landmark model knows only a few."""
        fitted, times = getattr(self.model, "landmarks", None), landmarks.to_numpy()
        if fitted is None:
            return {}
        if self.model.any_landmark:
            known = at_or_before(fitted[0], times) & at_or_before(times, fitted[-1])
            which = f"from {fitted[0]:g} to {fitted[-1]:g}"
        else:
            known, which = _is_one_of(times, fitted), _listed(fitted)
        return {
            id: f"This model gives risks only at the times {which}, and this patient is at {self.span(time)}."
            for id, time in landmarks[~known].items()
        }

    def span(self, length: float) -> str:
        """A length of time with its unit."""
        layout = self.model.inputs.layout
        if layout.unit is None:
            return f"{length:.3g} (in units of {layout.time})"
        return f"1 {layout.unit.removesuffix('s')}" if length == 1 else f"{length:.4g} {layout.unit}"

    @property
    def rule(self) -> str:
        """How the next visit is set, in words."""
        if self.policy is not None:
            return (
                f"See by: as the saved schedule says, or now if the risk of any event within "
                f"{self.span(self.policy.horizon)} is above {100 * self.policy.threshold:g}%."
            )
        if self.min_survival is None or self.max_wait is None:
            return "No rule for the next visit was given." if isinstance(self.model, Mixture) else _NO_PLAN
        return (
            f"See by: when the risk of any event reaches {100 * (1 - self.min_survival):g}%, "
            f"and at the latest after {self.span(self.max_wait)}."
        )

    def waits(self, histories: Histories, today: np.ndarray) -> Waits:
        """For patients who are event-free today, within the model's follow-up."""
        if self.policy is not None:
            return self._by_policy(histories, today)
        if self.min_survival is None or self.max_wait is None:
            return Waits(np.full(len(today), np.nan), np.full(len(today), ""))
        min_survival, max_wait = self.min_survival, self.max_wait

        def of(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            own = histories.take(group)
            window = Window(self.model, own, self.model.member_weights(own, today[group]), today[group], max_wait)
            wait, limit = window.wait(min_survival)
            now = (limit == "min_survival") & (wait <= window.too_soon)
            cases = {
                "The limit on the risk is reached almost at once.": now,
                "The model's follow-up ends on the date to be seen by.": limit == "follow_up",
            }
            return np.where(now, 0, wait), _first_that_holds(cases)

        return Waits(*map(np.concatenate, zip(*in_threads(of, groups(len(today), _AT_ONCE)))))

    def _by_policy(self, histories: Histories, today: np.ndarray) -> Waits:
        found = self.policy.next_visits(histories, today)
        cases = {
            "Outside the time that the schedule covers.": found.wait.isna(),
            "The risk is above the schedule's threshold.": found.alarm,
            "No visit is due before the schedule ends, on the date shown.": ~found.visit,
        }
        return Waits(found.wait.to_numpy(), _first_that_holds(cases))


def provenance(model: Any, name: str) -> str:
    """Which model this is, and what it was learnt from."""
    kinds = {"ModelAverage": "an average of joint models", "StackFit": "a stack of models"}
    kind = kinds.get(type(model).__name__, "a joint model" if isinstance(model, Mixture) else "a landmark model")
    patients, events = getattr(model, "n_patients", None), getattr(model, "n_events", None)
    if patients is None or events is None:
        learnt = "Its numbers of patients and events are not recorded"
    else:
        counts = ", ".join(f"{cause} {count:,}" for cause, count in events.items())
        learnt = f"Fitted on {patients:,} patients with {sum(events.values()):,} events ({counts})"
    return f"Model: {name}, {kind} of {model.inputs.marker}. {learnt}."
