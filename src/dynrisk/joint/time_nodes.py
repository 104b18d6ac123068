"""The times at which the hazards are evaluated, and the kernels' data for them."""

import numpy as np

from dynrisk.cohort.histories import Histories
from dynrisk.joint.baseline import Baseline
from dynrisk.joint.structure import Structure
from dynrisk.kernels.batch import Batch
from dynrisk.kernels.packing import NO_WEIGHT, Nodes
from dynrisk.numerics.ragged import ranks


def _periods(structure: Structure, histories: Histories, start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, ...]:
    """The patient, start and stop of each stretch in which nothing jumps."""
    n, corners = len(stop), structure.corners
    patient = np.concatenate([histories.changes.patient, np.arange(n).repeat(len(corners))])
    time = np.concatenate([histories.changes.time, np.tile(corners, n)])
    inside = (time > start[patient]) & (time < stop[patient])
    patient, time = np.append(np.arange(n), patient[inside]), np.append(start, time[inside])
    order = np.lexsort((time, patient))
    patient, time = patient[order], time[order]
    return patient, time, np.where(np.diff(patient, append=n) > 0, stop[patient], np.roll(time, -1))


def nodes_within(baseline: Baseline, start: np.ndarray, stop: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """The stretch, time and weight of each node, where each stretch has its own count of them."""
    stretch = ranks(counts)[0]
    times, weights = np.empty((2, len(stretch)))
    for size in np.unique(counts[counts > 0]).tolist():
        found = baseline.nodes(start[counts == size], stop[counts == size], size)
        times[counts[stretch] == size], weights[counts[stretch] == size] = (array.ravel() for array in found)
    return stretch, times, weights


def _lived(
    structure: Structure, histories: Histories, start: np.ndarray, stop: np.ndarray, count: int
) -> tuple[np.ndarray, ...]:
    """The patient, time and weight of each node from `start` to `stop`.

    A period has `count` times the root of its share of the patient's time, so the cost is linear in the periods.
    """
    baseline = structure.baseline
    patient, start, end = _periods(structure, histories, start, stop)
    width = baseline.scaled(end) - baseline.scaled(start)
    share = width / np.maximum(np.bincount(patient, width), 1e-300)[patient]
    counts = np.where(width > 0, np.ceil(count * np.sqrt(np.abs(share))), 0).astype(int)
    period, times, weights = nodes_within(baseline, start, end, counts)
    return patient[period], times, weights


def _visited(structure: Structure, n: int, patient: np.ndarray, stratum: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strata that each patient visits, as `Nodes.strata`, and the place among them of each row's."""
    seen = np.zeros((n, len(structure.strata.levels)), dtype=bool)
    seen[patient, stratum] = True
    place = seen.cumsum(axis=1) - 1
    visited = seen[:, None] & (place[:, None] == np.arange(place.max() + 1)[:, None])
    return visited.astype(float), place[patient, stratum]


def batch_of(
    structure: Structure,
    histories: Histories,
    stop: np.ndarray,
    later: tuple[np.ndarray, np.ndarray],
    events: np.ndarray | None = None,
    per_panel: int = 1,
    entry: np.ndarray | None = None,
) -> Batch:
    """Patients who lived to `stop`, and `later` times and weights.

    `stop` is (patients or 1), and the later arrays are (patients or 1, nodes). The time before any `entry` (patients)
    has nodes of its own, which depend on nothing later.
    """
    n, links, size = len(histories), structure.links, structure.baseline.size
    alike = len(stop) == 1 and links.shared and not len(histories.changes.time) and not structure.strata.factors
    rows = 1 if alike else n
    start, stop, count = np.full(rows, structure.baseline.start), np.broadcast_to(stop, rows), structure.time_nodes
    if entry is None:
        lived = _lived(structure, histories, start, stop, count)
    else:
        both = _lived(structure, histories, start, entry, count // 2), _lived(structure, histories, entry, stop, count)
        order = np.argsort(np.append(both[0][0], both[1][0]), kind="stable")
        lived = tuple(np.concatenate(pair)[order] for pair in zip(*both))
    after = np.arange(rows).repeat(later[0].shape[1]), *(np.broadcast_to(a, (rows, a.shape[1])).ravel() for a in later)
    patient, times, weights = map(np.concatenate, zip(lived, after))
    strata, place = np.ones((n, 1, 1)), np.zeros(0)
    if structure.strata.factors and len(times):
        strata, place = _visited(structure, n, patient, structure.stratum(histories, patient, times))
    first = 1 + links.weights.shape[1]
    columns = np.empty((len(times), first + strata.shape[1] * size))
    with np.errstate(divide="ignore"):
        columns[:, 0] = np.maximum(np.log(weights), NO_WEIGHT)
    columns[:, 1:first], splines = links.functions(histories, patient, times), structure.baseline.splines(times)
    if strata.shape[1] > 1:
        splines = np.hstack([splines * (place == k)[:, None] for k in range(strata.shape[1])])
    columns[:, first:] = splines
    inside, outside = np.split(columns, [len(lived[0])])
    nodes = Nodes(np.bincount(lived[0], minlength=rows), inside, outside.reshape(rows, -1, columns.shape[1]), strata)
    markers, index, values = structure.trajectory.rows(histories)
    markers = markers._replace(multipliers=np.hstack([markers.multipliers, links.multipliers(histories)]))
    return Batch(markers, index, values, nodes, structure.index, events, per_panel)


def forecast_batch(structure: Structure, histories: Histories, edges: np.ndarray, per_panel: int) -> Batch:
    """For the panels between `edges`, which start at the landmark: one row of them, or one for each patient."""
    edges = np.atleast_2d(edges)
    times, weights = structure.baseline.nodes(edges[:, :-1], edges[:, 1:], per_panel)
    later = times.reshape(len(edges), -1), weights.reshape(len(edges), -1)
    return batch_of(structure, histories, edges[:, 0], later, per_panel=per_panel)
