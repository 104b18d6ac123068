"""One marker's design: m(t) = F(t)' coefficients, where F holds the few parts of its formulas that change with time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dynrisk.cohort.histories import Changes, Histories
from dynrisk.cohort.inputs import Inputs
from dynrisk.errors import InputError
from dynrisk.formulas.design import Design, Product, multiply
from dynrisk.formulas.expressions import Memory
from dynrisk.formulas.terms import both_sides, random_terms
from dynrisk.markers.families import FAMILIES, Family
from dynrisk.markers.marker import Marker
from dynrisk.numerics.rules import legendre

_SLOPE_STEP = 1e-6  # of the time span: truncation and rounding errors are both near 1e-10
_AREA_PANELS = 512


@dataclass(frozen=True)
class Path:
    """The fixed and random designs, frozen at the fit. `span` is the longest time, and sets numerical steps.

    Each column is (a function of time) x (a function of the `varying` covariates) x (one of the constant ones).
    The first two make up F, and the last is a patient's multiplier.
    """

    name: str
    family_name: str
    levels: tuple[str, ...]
    time: str
    fixed: Design
    random: Design
    span: float
    varying: tuple[str, ...]

    @classmethod
    def learn(cls, marker: Marker, number: int, inputs: Inputs, histories: Histories, span: float) -> "Path":
        """Expand both formulas on the marker's own values. `number` is its place among the inputs' markers."""
        own, reading, time = histories.of_marker(number), inputs.markers[number], inputs.layout.time
        data = {**own.covariates_at_visits(), time: own.time}
        both = both_sides(marker.formula)[1], random_terms(str(marker.random), inputs.layout.id)
        fixed, random = (Design.learn(terms, data, time, own.ids[own.patient]) for terms in both)
        if not fixed.names or not random.names:
            raise InputError(f"The marker {reading.name!r} needs at least one fixed effect and one random effect.")
        return cls(reading.name, reading.family, reading.levels, time, fixed, random, span, inputs.varying)

    @property
    def family(self) -> Family:
        """Of its values."""
        return FAMILIES[self.family_name]

    @cached_property
    def _columns(self) -> list[tuple[Product, Product]]:
        return [pair for d in (self.fixed, self.random) for pair in zip(d.of_time, d.parts(self.varying)[1])]

    @cached_property
    def functions(self) -> list[tuple[Product, Product]]:
        """F: the distinct pairs of a function of time and one of varying covariates."""
        return list(dict.fromkeys(self._columns))

    @cached_property
    def function_of(self) -> np.ndarray:
        """The place in F of each fixed and then each random column."""
        return np.array([self.functions.index(column) for column in self._columns])

    @cached_property
    def memory(self) -> Memory:
        """Of both formulas, which learnt from the same rows."""
        return {**self.fixed.memory, **self.random.memory}

    def of_time(self, times: np.ndarray | float, kind: str = "value", over: float = 0.0) -> np.ndarray:
        """F with every varying covariate at 1, in a new last axis; or its slope, area, mean or change."""
        return self.basis(np.asarray(times, dtype=float), kind, over)

    def basis(
        self,
        times: np.ndarray,
        kind: str = "value",
        over: float = 0.0,
        whose: tuple[Histories, np.ndarray] | None = None,
        just_before: bool = False,
    ) -> np.ndarray:
        """F in a new last axis, or its "slope", its "area" from 0, that area's "mean", or its "change" `over` a time.

        `whose` is the histories and each time's patient in them. A change reaches back no further than time 0.
        """
        if kind == "change":
            earlier = np.maximum(times - over, 0)
            return self.basis(times, "value", 0, whose, just_before) - self.basis(earlier, "value", 0, whose)
        if kind == "mean":
            times = np.maximum(times, _SLOPE_STEP * self.span)
            return self.basis(times, "area", 0, whose, just_before) / times[..., None]
        result = {"value": self._value, "slope": self._slope, "area": self._area}[kind](times)
        if whose is None or not any(varying for _, varying in self.functions):
            return result
        histories, patient = whose[0], np.broadcast_to(whose[1], times.shape).ravel()
        result *= self._of_varying(histories, patient, times.ravel(), just_before).reshape(result.shape)
        if kind == "area":
            result -= self._area_before_changes(histories, patient, times.ravel(), just_before).reshape(result.shape)
        return result

    def _value(self, times: np.ndarray) -> np.ndarray:
        values = multiply([f for f, _ in self.functions], {self.time: times.ravel()}, self.memory, times.size)
        return values.reshape(*times.shape, len(self.functions))

    def _slope(self, times: np.ndarray) -> np.ndarray:
        after, before = times + _SLOPE_STEP * self.span, np.maximum(times - _SLOPE_STEP * self.span, 0)
        return (self._value(after) - self._value(before)) / (after - before)[..., None]

    def _area(self, times: np.ndarray) -> np.ndarray:
        width = self.span / _AREA_PANELS
        whole = (times / width).astype(int)
        edges = np.arange(whole.max(initial=0) + 1) * width
        pieces = self._integral(edges, edges + width)
        return (pieces.cumsum(axis=0) - pieces)[whole] + self._integral(edges[whole], times)

    def _integral(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        width = stop - start
        return sum(w * self._value(start + x * width) for x, w in zip(*legendre(2)[:2])) * width[..., None]

    def _of_varying(self, histories: Histories, patient: np.ndarray, times: np.ndarray, before: bool) -> np.ndarray:
        data = histories.covariates_at(patient, times, before)
        return multiply([v for _, v in self.functions], data, self.memory, len(times), histories.ids[patient])

    def _area_before_changes(
        self, histories: Histories, patient: np.ndarray, times: np.ndarray, before: bool
    ) -> np.ndarray:
        """What today's covariates would wrongly add to the area: each jump so far, times the area up to it."""
        who, when = histories.changes.patient, histories.changes.time
        jumps = self._of_varying(histories, who, when, False) - self._of_varying(histories, who, when, True)
        jumps[:-1][(np.diff(who) == 0) & (np.diff(when) == 0)] = 0.0  # two rows at one time make one jump
        each = jumps * self._area(np.maximum(when, 0))
        sums = each.cumsum(axis=0)
        sums -= (sums - each)[np.searchsorted(who, who)]
        none = np.zeros((len(histories), len(self.functions)))
        running = replace(histories, covariates={"sum": none}, changes=Changes(who, when, {"sum": sums}))
        return running.covariates_at(patient, times, before)["sum"]

    def multipliers(self, histories: Histories) -> np.ndarray:
        """Each fixed and then each random column's function of the constant covariates: shape (patients, p + q)."""
        constant = [part for design in (self.fixed, self.random) for part in design.parts(self.varying)[0]]
        return multiply(constant, histories.covariates, self.memory, len(histories), histories.ids)

    def at_values(self, own: Histories) -> np.ndarray:
        """F at the marker's own values."""
        of_varying, basis = [varying for _, varying in self.functions], self._value(own.time)
        if any(of_varying):
            basis *= multiply(of_varying, own.covariates_at_visits(), self.memory, len(basis), own.ids[own.patient])
        return basis

    def matrices(self, own: Histories) -> tuple[np.ndarray, np.ndarray]:
        """X and Z at the marker's own values."""
        both = self.at_values(own)[:, self.function_of] * self.multipliers(own)[own.patient]
        return both[:, : len(self.fixed.names)], both[:, len(self.fixed.names) :]
