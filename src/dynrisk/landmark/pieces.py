"""Pieces of time in which a baseline hazard is constant. Each holds at least ten events, so that it may be saved."""

from collections.abc import Sequence

import numpy as np

from dynrisk.cohort.follow_up import FollowUp
from dynrisk.cohort.time import at_or_before
from dynrisk.io.privacy import SMALLEST_GROUP

_FINEST = 128  # the shortest piece's share of the whole is one over this
_MOST_PIECES = 24  # that halving may give for each baseline: with many events, more would change no risk


def pieces_of(
    outcomes: FollowUp, stratum: np.ndarray, shape: tuple[int, int], preferred: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """The pieces' edges, and for each stratum, piece and cause the number of its level among the cause's.

    `outcomes` has one row for each patient, and `shape` is the numbers of strata and causes. A baseline breaks at the
    `preferred` times, of which the first and last bound the pieces, and on any grid of events; then pieces are halved.
    """
    inexact = outcomes.clear < outcomes.stop
    ends, counts = np.unique(outcomes.stop[inexact], return_counts=True)
    candidates = np.union1d(preferred, ends[counts >= SMALLEST_GROUP])
    candidates = candidates[np.append(True, ~at_or_before(candidates[1:], candidates[:-1]))]
    # Events known only to an interval say nothing of pieces shorter than that.
    lengths = (outcomes.stop - outcomes.clear)[inexact]
    shortest = max(np.ptp(candidates) / _FINEST, np.median(lengths) if lengths.size else 0.0)
    middle = (outcomes.clear + outcomes.stop) / 2
    own = {
        (g, k): _edges(candidates, np.sort(middle[(stratum == g) & (outcomes.cause == k + 1)]), shortest)
        for g, k in np.ndindex(shape)
    }
    edges = np.unique(np.concatenate(list(own.values())))
    level, taken = np.zeros((shape[0], len(edges) - 1, shape[1]), dtype=int), np.zeros(shape[1], dtype=int)
    for (g, k), breaks in own.items():
        level[g, :, k] = taken[k] + np.searchsorted(breaks, edges[:-1], side="right") - 1
        taken[k] += len(breaks) - 1
    return edges, level


def _edges(candidates: np.ndarray, times: np.ndarray, shortest: float) -> np.ndarray:
    """One baseline's breaks, given its rising event `times`."""
    passed, kept = np.searchsorted(times, candidates, side="right"), [0]
    for place in range(1, len(candidates) - 1):
        if min(passed[place] - passed[kept[-1]], len(times) - passed[place]) >= SMALLEST_GROUP:
            kept.append(place)
    edges, least = candidates[[*kept, -1]], max(SMALLEST_GROUP, len(times) // _MOST_PIECES)
    while True:
        middles = (edges[:-1] + edges[1:]) / 2
        passed, half = np.searchsorted(times, edges, side="right"), np.searchsorted(times, middles, side="right")
        halved = (np.minimum(half - passed[:-1], passed[1:] - half) >= least) & (np.diff(edges) >= 2 * shortest)
        if not halved.any():
            return edges
        edges = np.union1d(edges, middles[halved])


def overlaps(edges: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The length of each (start, stop] in each piece: shape (rows, pieces)."""
    return np.diff(np.clip(edges, start[:, None], stop[:, None]), axis=1)


def piece_of(edges: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The piece that holds each time. Pieces include their ends."""
    return np.sum(~at_or_before(time[:, None], edges[1:-1]), axis=1)
