"""Patients in rows, as Python has them, to patients in lanes, as the kernels do."""

from typing import NamedTuple

import numpy as np

from dynrisk.kernels.lanes import WIDTH, pack
from dynrisk.kernels.paths import MarkerData
from dynrisk.kernels.patient import TermData
from dynrisk.numerics.ragged import ranks

NO_WEIGHT = -1000.0
"""The log weight of a time node that counts for nothing."""


class Values(NamedTuple):
    """The measured values that are terms of the integral, sorted by patient and marker."""

    counts: np.ndarray  # (patients, markers)
    rows: np.ndarray  # as in `TermData.values`


class Nodes(NamedTuple):
    """Time nodes, with columns as in `TermData.nodes`. They are for each patient, or for one who stands for all."""

    counts: np.ndarray  # of those inside the integrand (patients or 1)
    inside: np.ndarray  # (rows, columns)
    outside: np.ndarray  # (patients or 1, nodes, columns)
    strata: np.ndarray  # (patients, visited, strata)

    @classmethod
    def none(cls, n: int) -> "Nodes":
        """For a model with no hazard."""
        return cls(np.zeros(1, dtype=int), np.zeros((0, 1)), np.zeros((1, 0, 1)), np.zeros((n, 0, 0)))


def _by_block(counts: np.ndarray, order: np.ndarray) -> np.ndarray:
    return pack(counts[order]).max(axis=-1)


def packed(markers: MarkerData, values: Values, nodes: Nodes, order: np.ndarray) -> tuple[MarkerData, TermData]:
    """The kernels' arrays, with the patients in that `order`. The lanes left over in the last block hold no terms."""
    block, lane = np.divmod(np.argsort(order), WIDTH)
    n_markers = values.counts.shape[1]
    value_starts = np.append(0, _by_block(values.counts, order).cumsum())
    value_rows = np.zeros((value_starts[-1], values.rows.shape[1], WIDTH))
    group, rank = ranks(values.counts.ravel())
    patient, marker = np.divmod(group, n_markers)
    value_rows[value_starts[block[patient] * n_markers + marker] + rank, :, lane[patient]] = values.rows

    n_outside, n_columns = nodes.outside.shape[1:]
    if len(nodes.counts) == 1:
        node_rows = np.vstack([nodes.inside, nodes.outside[0]])[..., None].repeat(WIDTH, axis=2)
        spans = np.tile([0, len(nodes.inside), len(node_rows)], (block.max() + 1, 1))
    else:
        sizes = _by_block(nodes.counts, order) + n_outside
        stops = sizes.cumsum()
        spans = np.column_stack([stops - sizes, stops - n_outside, stops])
        node_rows = np.zeros((stops[-1], n_columns, WIDTH))
        node_rows[:, 0] = NO_WEIGHT
        patient, rank = ranks(nodes.counts)
        node_rows[spans[block[patient], 0] + rank, :, lane[patient]] = nodes.inside
        node_rows[spans[block, 1, None] + np.arange(n_outside), :, lane[:, None]] = nodes.outside
    terms = TermData(value_rows, value_starts, node_rows, spans, pack(nodes.strata[order]))
    return MarkerData(*(pack(field[order]) for field in markers)), terms
