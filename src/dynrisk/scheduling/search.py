"""Searching sets of visits, for many patients at once, at a cost that grows linearly with their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dynrisk.arguments import finite_number
from dynrisk.errors import InputError
from dynrisk.scheduling.information import Gains

BEAM = 3
TOLERANCE = 0.05
"""The share of the highest gain within which candidates are practically tied."""
_SMALL_GAIN = 0.02  # nats: a smaller gain counts as this, so that the usual margin is never under 0.001
_ROUNDING = 1e-9
_FEW_SETS = 400  # up to four visits among ten times


class Candidates(NamedTuple):
    """Sets of visits for each patient, with their gains."""

    visits: np.ndarray  # marks on the grid of times (patients, candidates, G)
    gain: np.ndarray  # (patients, candidates, replicates)

    def net_gain(self, survival: np.ndarray, visit_cost: float) -> np.ndarray:
        """The gain less the cost of the expected visits: (patients, candidates, replicates)."""
        return self.gain - visit_cost * self.visits @ survival[..., None]

    def margin(self, tolerance: float) -> np.ndarray:
        """How far each patient's candidates may fall behind, in nats, and still be practically tied."""
        return tolerance * np.maximum(self.gain.mean(axis=2).max(axis=1), _SMALL_GAIN) + _ROUNDING

    def best(self, survival: np.ndarray, visit_cost: float, tolerance: float = 0) -> np.ndarray:
        """Each patient's choice: of those tied with the highest net gain, and with as many visits, the latest.

        Where net gains are equal, as when all are zero, fewer visits win.
        """
        net, size = self.net_gain(survival, visit_cost).mean(axis=2), self.visits.sum(axis=2)
        top = (net - _ROUNDING * size).argmax(axis=1)[:, None]
        behind = np.take_along_axis(net, top, axis=1) - net
        tied = (behind <= self.margin(tolerance)[:, None]) & (size == np.take_along_axis(size, top, axis=1))
        lateness = self.visits @ 2.0 ** np.arange(self.visits.shape[2])  # the last visit decides, then the one before
        return np.where(tied, lateness, 0).argmax(axis=1)


def checked_tolerance(tolerance: float) -> float:
    """Refuse a percentage."""
    if finite_number(tolerance, "tolerance") >= 1:
        raise InputError(f"tolerance is a share of the highest gain, such as 0.05, not {tolerance!r}.")
    return float(tolerance)


def thesis_blocks(n_visits: int, steps: int) -> list[range]:
    """The thesis's grid: the window is cut into `steps` for each visit, and visit q lies in the q-th stretch."""
    return [range(q * steps, (q + 1) * steps) for q in range(n_visits)]


def beam_for(allowed: Sequence[range]) -> int:
    """A beam that keeps every set where they are few. The usual one can miss the best set, by a small margin."""
    ending_at, total = {-1: 1}, 0
    for times in allowed:
        ending_at = {time: sum(n for last, n in ending_at.items() if last < time) for time in times}
        total += sum(ending_at.values())
    return total if total <= _FEW_SETS else BEAM


def search(gains: Gains, allowed: Sequence[range], beam: int = BEAM) -> list[Candidates]:
    """The candidates with 1, 2, ... visits, where visit q lies at one of the grid's times `allowed[q]`.

    A set is extended only if it is among the `beam` best that end at its last time. With up to two visits that is
    every set. The search ignores the cost of visits, so that every cost chooses among the same candidates.
    """
    n, grid = gains.survival.shape
    rows = np.arange(n)[:, None]
    # Each kept set has its last time, its marks, its gain, and the part of that which a later visit takes over.
    last = np.array([-1])
    visits = np.zeros((n, 1, grid), bool)
    gain = np.zeros((n, 1, 1))
    later = np.zeros((n, 1, grid, 1))
    found = []
    for times in allowed:
        pairs = [(kept, time) for time in times for kept in np.flatnonzero(last < time)]
        parent, last = np.array(pairs).T
        new = np.arange(len(last))
        visits = visits[:, parent].copy(order="C")
        visits[:, new, last] = True
        patients = np.repeat(np.arange(n), len(last))
        terms = gains.terms(patients, visits.reshape(-1, grid)).reshape(n, len(last), grid, -1)
        gain = gain[:, parent] - later[:, parent, last] + terms[:, new, last]
        found.append(Candidates(visits, gain))
        groups = [np.flatnonzero(last == time) for time in np.unique(last)]
        keep = np.hstack([group[np.argsort(-gain[:, group].mean(axis=2), axis=1)[:, :beam]] for group in groups])
        last, visits, gain, later = last[keep[0]], visits[rows, keep], gain[rows, keep], terms[rows, keep]
    return found


def pooled(found: Sequence[Candidates]) -> Candidates:
    """The candidates of every size together."""
    return Candidates(*(np.concatenate(arrays, axis=1) for arrays in zip(*found)))


def gains_of(gains: Gains, sets: Sequence[Sequence[int]]) -> np.ndarray:
    """The gains of given sets of rising grid positions, for the first patient: shape (sets, replicates)."""
    prefixes = list(dict.fromkeys(tuple(visits[:q]) for visits in sets for q in range(1, len(visits) + 1)))
    marks = np.array([np.isin(np.arange(gains.survival.shape[1]), prefix) for prefix in prefixes])
    terms = dict(zip(prefixes, gains.terms(np.zeros(len(marks), dtype=np.int64), marks)))

    def gain(visits: tuple[int, ...]) -> np.ndarray:
        earlier = visits[:-1]
        return terms[visits][visits[-1]] + (gain(earlier) - terms[earlier][visits[-1]] if earlier else 0)

    return np.array([gain(tuple(visits)) for visits in sets])
