"""From each covariate's own records to the first values and the changes of all."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dynrisk.cohort.covariates import typed
from dynrisk.cohort.histories import Changes
from dynrisk.cohort.tables import Tables
from dynrisk.cohort.time import latest_row


def merged_changes(
    tables: Tables, levels: Mapping[str, list[str] | None], varying: Sequence[str], end: np.ndarray
) -> tuple[dict[str, Any], Changes]:
    """Each covariate's first values, and a row for each time up to `end` at which one of them really changes."""
    first, recorded, keys = {}, {}, [np.zeros(0, dtype=complex)]
    for name, own_levels in levels.items():
        if name not in varying:
            first[name] = typed(tables.covariate(name), tables.kept.ids, own_levels)
            continue
        rows = tables.records(name, end)
        values = typed(rows.table[name], rows.whose, own_levels)
        starts = np.diff(rows.patient, prepend=-1) > 0
        changed = ~starts & np.append(False, values[1:] != values[:-1])
        first[name], recorded[name] = values[starts], (rows, values)
        keys.append(rows.patient[changed] + 1j * rows.time[changed])
    distinct = np.unique(np.concatenate(keys))  # complex numbers sort by patient, and then by time
    if not len(distinct):
        return first, Changes()
    patient, time = distinct.real.astype(int), distinct.imag.copy()
    then = {
        name: values[latest_row(rows.patient, rows.time, patient, time)] for name, (rows, values) in recorded.items()
    }
    return first, Changes(patient, time, then)
